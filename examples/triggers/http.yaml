# Tells an API of each release, with a token from a Secret. An API that already knows may answer 409.
apiVersion: tocsin.dev/v1alpha1
kind: Sensor
metadata:
  name: release-http
spec:
  state: {id: release-http}
  dependencies:
    - {name: release, eventSourceName: releases, eventName: published}
  triggers:
    - template:
        name: http
        http:
          url: https://catalogue.example.com/services/
          method: PUT
          secureHeaders:
            - name: Authorization
              valueFrom:
                secretKeyRef: {name: catalogue, key: authorization}
          parameters:
            - {src: {dependencyName: release, dataKey: body.service}, dest: url, operation: append}
          payload:
            - {src: {dependencyName: release, dataKey: body.version}, dest: version}
      policy:
        status: {allow: [200, 201, 409]}
      retryStrategy: {steps: 5, duration: 1s, factor: 2}
---
apiVersion: v1
kind: Secret
metadata:
  name: catalogue
stringData:
  authorization: Bearer change-me
