# Rebuilds a site once, 30 seconds after the last of a burst of edits.
#
#   tocsin run examples/debounce
#   curl localhost:12550/edits -d '{"site": "blog", "revision": 1}'
#   curl localhost:12550/edits -d '{"site": "blog", "revision": 2}'
apiVersion: tocsin.dev/v1alpha1
kind: EventSource
metadata:
  name: cms
spec:
  service:
    ports:
      - {port: 12550}
  webhook:
    edit: {port: "12550", endpoint: /edits}
---
apiVersion: tocsin.dev/v1alpha1
kind: Sensor
metadata:
  name: debounce
spec:
  state: {id: debounce}
  dependencies:
    - {name: edit, eventSourceName: cms, eventName: edit, key: data.body.site}
  rules:
    - name: settled
      from: [edit]
      steps:
        - window: {gap: 30s, size: 5m, aggregate: {newest: last(data.body), edits: count()}}
  triggers:
    - template: {name: rebuild, conditions: settled, log: {}}
