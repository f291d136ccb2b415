# Deploys a commit once its build and its scan have both passed, in either order, within an hour of each other.
#
#   tocsin run examples/build-and-scan
#   curl localhost:12510/build -d '{"commit": "9f2c1ab", "result": "passed"}'
#   curl localhost:12510/scan -d '{"commit": "9f2c1ab", "result": "passed"}'
apiVersion: tocsin.dev/v1alpha1
kind: EventSource
metadata:
  name: pipeline
spec:
  service:
    ports:
      - {port: 12510}
  webhook:
    build: {port: "12510", endpoint: /build}
    scan: {port: "12510", endpoint: /scan}
---
apiVersion: tocsin.dev/v1alpha1
kind: Sensor
metadata:
  name: build-and-scan
spec:
  # With an id, held builds outlast a Sensor that is deleted and applied again.
  state: {id: build-and-scan}
  dependencies:
    - name: build
      eventSourceName: pipeline
      eventName: build
      # With a key, a build pairs only with a scan of the same commit.
      key: data.body.commit
      filters: &passed
        data:
          - {path: body.result, type: string, value: ["^passed$"]}
    - name: scan
      eventSourceName: pipeline
      eventName: scan
      key: data.body.commit
      filters: *passed
  triggers:
    - template:
        name: deploy
        conditions: build && scan
        conditionsWithin: 1h
        log: {}
