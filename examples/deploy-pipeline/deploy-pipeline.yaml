# When a build and a scan have both come in, calls a deployer, with retries; if that fails for good, pages someone.
# `make demo` runs this, with a stand-in for both on port 12501. With nothing there, the firing fails and is kept:
#
#   tocsin run examples/deploy-pipeline
#   curl localhost:12500/build -d '{"image": "shop:1.4.0"}'
#   curl localhost:12500/scan -d '{"findings": 0}'
#   tocsin failed list
apiVersion: tocsin.dev/v1alpha1
kind: EventSource
metadata:
  name: ci
spec:
  service:
    ports:
      - {port: 12500}
  webhook:
    build: {port: "12500", endpoint: /build}
    scan: {port: "12500", endpoint: /scan}
---
apiVersion: tocsin.dev/v1alpha1
kind: Sensor
metadata:
  name: deploy-pipeline
spec:
  state: {id: deploy-pipeline}
  dependencies:
    - {name: build, eventSourceName: ci, eventName: build}
    - {name: scan, eventSourceName: ci, eventName: scan}
  triggers:
    - template:
        name: deploy
        conditions: build && scan
        http:
          url: http://127.0.0.1:12501/deploy
          payload:
            - {src: {dependencyName: build, dataKey: body.image}, dest: image}
            - {src: {dependencyName: scan, dataKey: body.findings, useRawData: true}, dest: findings}
      atLeastOnce: true
      retryStrategy: {steps: 3, duration: 200ms, factor: 2}
      rateLimit: {requestsPerUnit: 10, unit: Second}
      dlqTrigger:
        template:
          name: page
          http:
            url: http://127.0.0.1:12501/page
            payloadFrom: $failure
        atLeastOnce: true
