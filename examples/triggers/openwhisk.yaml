# Invokes an OpenWhisk action for each release.
apiVersion: tocsin.dev/v1alpha1
kind: Sensor
metadata:
  name: release-openwhisk
spec:
  state: {id: release-openwhisk}
  dependencies:
    - {name: release, eventSourceName: releases, eventName: published}
  triggers:
    - template:
        name: openwhisk
        openWhisk:
          host: openwhisk.example.com
          actionName: releases/record
          authToken: {name: openwhisk, key: key}
          payload:
            - {src: {dependencyName: release, dataKey: body, useRawData: true}, dest: release}
---
apiVersion: v1
kind: Secret
metadata:
  name: openwhisk
stringData:
  key: change:me
