# Pages once for each target that Prometheus has found down for two minutes, and again when it is back.
#
#   tocsin run examples/prometheus-page
#
# Give it your Prometheus, and your own Apprise URLs, such as pagerduty://INTEGRATION_KEY@API_KEY?action=map.
apiVersion: tocsin.dev/v1alpha1
kind: EventSource
metadata:
  name: metrics
spec:
  state: {id: metrics}
  prometheus:
    up:
      url: http://localhost:9090
      # Not "up == 0": the alert clears on a good reading, so it must get those too.
      query: up
      interval: 30s
---
apiVersion: v1
kind: Secret
metadata:
  name: on-call
stringData:
  urls: json://localhost:8080
---
apiVersion: tocsin.dev/v1alpha1
kind: Sensor
metadata:
  name: prometheus-page
spec:
  state: {id: prometheus-page}
  dependencies:
    - {name: up, eventSourceName: metrics, eventName: up, key: data.labels.job + "/" + data.labels.instance}
  rules:
    - name: down
      from: [up]
      steps:
        - alert: {when: data.value == 0, for: 2m}
        - select:
            # PagerDuty's incident is found by the title, so the clear must have the same one.
            title: key + " is down"
            body: 'data.alert.state == "raised" ? "Prometheus cannot scrape it" : "It is back"'
            severity: 'data.alert.state == "raised" ? "failure" : "success"'
  triggers:
    - template:
        name: page
        conditions: down
        notify:
          urlsSecret: {name: on-call, key: urls}
          parameters:
            - {src: {dependencyName: down, dataKey: title}, dest: title}
            - {src: {dependencyName: down, dataKey: body}, dest: body}
            - {src: {dependencyName: down, dataKey: severity}, dest: severity}
      retryStrategy: {steps: 10, duration: 30s}
