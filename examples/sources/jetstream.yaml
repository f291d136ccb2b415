# Reads a JetStream stream, which must exist, through a durable consumer.
apiVersion: tocsin.dev/v1alpha1
kind: EventSource
metadata:
  name: jetstream
spec:
  state: {id: jetstream}
  jetstream:
    orders:
      url: nats://localhost:4222
      stream: ORDERS
      subject: orders.*
      jsonBody: true
