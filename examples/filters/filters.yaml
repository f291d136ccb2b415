# Previews a pull request that has the label "preview", is no draft, and is small, unless it is from a bot.
#
#   tocsin test examples/filters
#   tocsin run examples/filters
#   curl localhost:12590/pull -d '{"number": 7, "title": "Fix Login", "author": "ada", "draft": false,
#     "labels": [{"name": "preview"}], "files": [{"lines": 12}]}'
apiVersion: tocsin.dev/v1alpha1
kind: EventSource
metadata:
  name: forge
spec:
  webhook:
    pull: {port: "12590", endpoint: /pull}
    # Stands in for the service that would build the preview.
    previews: {port: "12590", endpoint: /previews}
---
apiVersion: tocsin.dev/v1alpha1
kind: Sensor
metadata:
  name: previews
spec:
  state: {id: previews}
  dependencies:
    - name: pull
      eventSourceName: forge
      eventName: pull
      # The filters and the payload see what the transform gives.
      transform:
        jq: .body.lines = ([.body.files[].lines] | add // 0)
      filters:
        exprs:
          - expr: "!draft && lines <= 500"
            fields:
              - {name: draft, path: body.draft}
              - {name: lines, path: body.lines}
        data:
          # Counts the labels that match.
          - {path: 'body.labels.#(name=="preview")#|#', type: number, comparator: ">", value: ["0"]}
          # None of these patterns may match.
          - {path: body.author, type: string, comparator: "!=", value: ['\[bot\]$', "^renovate$"]}
  triggers:
    - template:
        name: preview
        http:
          url: http://127.0.0.1:12590/previews
          payload:
            - src:
                dependencyName: pull
                dataTemplate: "pr-{{ .Input.body.number }}-{{ .Input.body.title | kebabcase | trunc 20 }}"
              dest: name
            - src: {dependencyName: pull, dataKey: body.labels.#.name, useRawData: true}
              dest: labels
            - src: {dependencyName: pull, dataKey: body.region, value: eu}
              dest: region
