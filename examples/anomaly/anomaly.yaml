# An anomaly pipeline for pumps: statistics of a sample, a z-score, a linear score, and a state machine on top.
#
#   tocsin run examples/anomaly
#
# Statistics are logged every 30 seconds. Noise alone makes a pump suspect about once a minute.
apiVersion: tocsin.dev/v1alpha1
kind: EventSource
metadata:
  name: pumps
spec:
  state: {id: pumps}
  generator:
    reading:
      format:
        pump: "['pump-1', 'pump-2']"
        vibration: N(5, 0.5)
        load: U(1)
      timer: {rate: 10}
      seed: 1
---
apiVersion: tocsin.dev/v1alpha1
kind: Sensor
metadata:
  name: anomaly
spec:
  state: {id: anomaly}
  dependencies:
    - name: reading
      eventSourceName: pumps
      eventName: reading
      key: data.pump
  rules:
    - name: statistics
      from: [reading]
      steps:
        - sample: 0.5
        - window:
            size: 30s
            aggregate:
              samples: count()
              mean: avg(data.vibration)
              deviation: stddev(data.vibration)
    - name: health
      from: [reading]
      steps:
        - zscore: {value: data.vibration, count: 200, warmup: 20}
        - set:
            score: 0.25 * math.abs(data.zscore) + 0.3 * data.load
        - fsm:
            initial: normal
            transitions:
              - {from: normal, to: suspect, when: data.score > 0.9}
              - {from: suspect, to: faulty, when: data.score > 0.9}
              - {from: suspect, to: normal, after: 10s}
              - {from: faulty, to: normal, after: 5m}
  triggers:
    - template:
        name: report-statistics
        conditions: statistics
        log: {}
    - template:
        name: report-health
        conditions: health
        log: {}
