# bus.sqlite was left by this Sensor: one event held, one alert open, one firing between attempts and one kept.
apiVersion: tocsin.dev/v1alpha1
kind: Sensor
metadata: {name: s}
spec:
  state: {failedRetention: 100000d}
  dependencies:
    - {name: a, eventSourceName: src, eventName: a}
    - {name: b, eventSourceName: src, eventName: b}
  rules:
    - {name: hot, from: [a, b], steps: [{alert: {when: data.body.v > 80}}]}
  triggers:
    - template: {name: pair, conditions: a && b, http: {url: SINK/pair, payloadFrom: a}}
    - template: {name: alert, conditions: hot, http: {url: SINK/alert, payloadFrom: hot}}
    - template: {name: patient, conditions: a, http: {url: SINK/patient, payloadFrom: a}}
      retryStrategy: {steps: 100, duration: 2s}
      rateLimit: {requestsPerUnit: 10}
