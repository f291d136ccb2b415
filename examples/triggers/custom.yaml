# Hands each release to a gRPC server of your own.
apiVersion: tocsin.dev/v1alpha1
kind: Sensor
metadata:
  name: release-custom
spec:
  state: {id: release-custom}
  dependencies:
    - {name: release, eventSourceName: releases, eventName: published}
  triggers:
    - template:
        name: custom
        custom:
          serverURL: deployer.example.com:9000
          secure: true
          spec:
            pipeline: production
          payloadFrom: release
