# Reports a nightly job that has not checked in for 25 hours, and again when it does.
#
#   tocsin run examples/heartbeat
#   curl -X POST localhost:12553/ping/backup    # the last line of the job
#   tocsin state --key backup                   # when it will be missed
apiVersion: tocsin.dev/v1alpha1
kind: EventSource
metadata:
  name: jobs
spec:
  service:
    ports:
      - {port: 12553}
  webhook:
    ping: {port: "12553", endpoint: "/ping/{job}"}
---
apiVersion: tocsin.dev/v1alpha1
kind: Sensor
metadata:
  name: heartbeat
spec:
  state: {id: heartbeat}
  dependencies:
    - {name: ping, eventSourceName: jobs, eventName: ping, key: data.path.job}
  rules:
    - name: missed
      from: [ping]
      steps:
        - alert: {silentFor: 25h, expect: [backup, invoices]}
  triggers:
    - template: {name: report, conditions: missed, log: {}}
