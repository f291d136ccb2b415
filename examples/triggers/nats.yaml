# Publishes each release on a NATS subject named after its service.
apiVersion: tocsin.dev/v1alpha1
kind: Sensor
metadata:
  name: release-nats
spec:
  state: {id: release-nats}
  dependencies:
    - {name: release, eventSourceName: releases, eventName: published}
  triggers:
    - template:
        name: nats
        nats:
          url: nats://nats.example.com:4222
          subject: releases.
          parameters:
            - {src: {dependencyName: release, dataKey: body.service}, dest: subject, operation: append}
          payloadFrom: release
