# Sends each release to a Kafka topic, keyed by its service.
apiVersion: tocsin.dev/v1alpha1
kind: Sensor
metadata:
  name: release-kafka
spec:
  state: {id: release-kafka}
  dependencies:
    - {name: release, eventSourceName: releases, eventName: published}
  triggers:
    - template:
        name: kafka
        kafka:
          url: kafka.example.com:9093
          topic: releases
          tls:
            enabled: true
          parameters:
            - {src: {dependencyName: release, dataKey: body.service}, dest: partitioningKey}
          payloadFrom: release
      # One at a time, so that releases reach the topic in order.
      atLeastOnce: true
