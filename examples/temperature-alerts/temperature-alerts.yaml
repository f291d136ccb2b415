# Raises an alert when a freezer stays too warm, escalates it if it lasts, and says when it clears.
#
#   tocsin run examples/temperature-alerts
#
# Within a minute freezer-2 is raised. The waits are seconds so that you can watch; real ones would be minutes.
apiVersion: tocsin.dev/v1alpha1
kind: EventSource
metadata:
  name: freezers
spec:
  state: {id: freezers}
  generator:
    telemetry:
      format:
        device: "['freezer-1', 'freezer-2']"
        temp: N(-17, 2)
      timer: {rate: 2}
      seed: 1
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: freezer-limits
data:
  limits.yaml: |
    freezer-1: {warmest: -12, holds: ice cream}
    freezer-2: {warmest: -20, holds: vaccines}
---
apiVersion: tocsin.dev/v1alpha1
kind: Sensor
metadata:
  name: temperature-alerts
spec:
  state: {id: temperature-alerts}
  dependencies:
    - name: telemetry
      eventSourceName: freezers
      eventName: telemetry
      key: data.device
  rules:
    - name: warm
      from: [telemetry]
      steps:
        - lookup:
            by: key
            as: limit
            configMap: {name: freezer-limits, key: limits.yaml}
            default: {warmest: -15}
        - alert:
            when: data.temp > data.limit.warmest
            for: 10s
            # A degree lower, so that readings around the limit do not make the alert flap.
            clearWhen: data.temp < data.limit.warmest - 1
            escalateAfter: 30s
    - name: escalations
      from: [warm]
      steps:
        - where: data.alert.state == "escalated"
  triggers:
    - template:
        name: tell-staff
        conditions: warm
        log: {}
    - template:
        name: page-manager
        conditions: escalations
        log: {}
