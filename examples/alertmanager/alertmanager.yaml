# Tells Alertmanager of a queue that has been long for two minutes, keeps the alert alive, and resolves it.
#
#   tocsin run examples/alertmanager    # with Alertmanager on localhost:9093
#   curl localhost:12555/depth -d '{"queue": "mail", "depth": 5000}'
apiVersion: tocsin.dev/v1alpha1
kind: EventSource
metadata:
  name: queues
spec:
  service:
    ports:
      - {port: 12555}
  webhook:
    depth: {port: "12555", endpoint: /depth}
---
apiVersion: tocsin.dev/v1alpha1
kind: Sensor
metadata:
  name: alertmanager
spec:
  state: {id: alertmanager}
  dependencies:
    - {name: depth, eventSourceName: queues, eventName: depth, key: data.body.queue}
  rules:
    - name: long
      from: [depth]
      steps:
        - alert: {when: data.body.depth > 1000, for: 2m, repeatEvery: 1m}
        - select:
            alerts: >-
              [{"labels": {"alertname": "QueueLong", "queue": key},
                "annotations": {"summary": "%s holds %s messages".format([key, data.body.depth])},
                "startsAt": data.alert.since,
                ?"endsAt": data.alert.state == "cleared" ? optional.of(context.time) : optional.none()}]
  triggers:
    - template:
        name: page
        conditions: long
        http:
          url: http://localhost:9093/api/v2/alerts
          payload:
            - {src: {dependencyName: long, dataKey: alerts, useRawData: true}}
      retryStrategy: {steps: 5, duration: 2s, factor: 2, stopOn: [400]}
