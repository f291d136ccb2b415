# Reads a Kafka topic through a consumer group, with a SCRAM login over TLS.
apiVersion: tocsin.dev/v1alpha1
kind: EventSource
metadata:
  name: kafka
spec:
  state: {id: kafka}
  kafka:
    orders:
      url: kafka-0.example.com:9093,kafka-1.example.com:9093
      topic: orders
      consumerGroup:
        groupName: tocsin
      jsonBody: true
      tls:
        enabled: true
      sasl:
        mechanism: SCRAM-SHA-512
        userSecret: {name: kafka-example, key: user}
        passwordSecret: {name: kafka-example, key: password}
---
apiVersion: v1
kind: Secret
metadata:
  name: kafka-example
stringData:
  user: tocsin
  password: change-me
