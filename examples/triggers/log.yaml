# Logs each release.
apiVersion: tocsin.dev/v1alpha1
kind: Sensor
metadata:
  name: release-log
spec:
  state: {id: release-log}
  dependencies:
    - {name: release, eventSourceName: releases, eventName: published}
  triggers:
    - template:
        name: log
        log: {}
