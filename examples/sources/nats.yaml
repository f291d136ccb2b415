# Listens on a core NATS subject. What is sent while it is away is lost: jetstream.yaml misses nothing.
apiVersion: tocsin.dev/v1alpha1
kind: EventSource
metadata:
  name: nats
spec:
  nats:
    readings:
      url: nats://localhost:4222
      subject: readings.>
      jsonBody: true
