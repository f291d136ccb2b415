# A Sensor whose partitions an autoscaler sets from its lag. docs/partitions.md says what the cluster needs for that.
#
#   tocsin run examples/autoscale
#   curl --json '{"meter": "m1", "watts": 12000}' localhost:12588/reading
apiVersion: tocsin.dev/v1alpha1
kind: EventSource
metadata:
  name: grid
spec:
  service:
    ports:
      - {port: 12588}
  webhook:
    reading: {port: "12588", endpoint: /reading, partitionKey: data.body.meter}
---
apiVersion: tocsin.dev/v1alpha1
kind: Sensor
metadata:
  name: meters
spec:
  # It gives no partitions, so that applying this file again does not undo what the autoscaler did.
  state: {id: meters}
  dependencies:
    - {name: reading, eventSourceName: grid, eventName: reading, key: context.partitionKey}
  rules:
    - name: overload
      from: [reading]
      steps:
        - alert: {when: data.body.watts > 10000}
  triggers:
    - template: {name: report, conditions: overload, log: {}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: meters
spec:
  scaleTargetRef: {apiVersion: tocsin.dev/v1alpha1, kind: Sensor, name: meters}
  minReplicas: 1
  maxReplicas: 8
  metrics:
    - type: External
      external:
        metric:
          name: tocsin_sensor_lag_events
          selector:
            matchLabels: {sensor_name: meters}
        # One partition for each 50,000 events that wait.
        target: {type: AverageValue, averageValue: "50000"}
  behavior:
    # A resize pauses the Sensor, and a Sensor that keeps up has no lag however busy it is. So it changes seldom.
    scaleUp:
      stabilizationWindowSeconds: 60
      policies:
        - {type: Percent, value: 100, periodSeconds: 300}
    scaleDown:
      stabilizationWindowSeconds: 3600
      policies:
        - {type: Percent, value: 50, periodSeconds: 1800}
