# Reads a Redis stream through a consumer group of its own.
apiVersion: tocsin.dev/v1alpha1
kind: EventSource
metadata:
  name: redis-stream
spec:
  redisStream:
    jobs:
      hostAddress: localhost:6379
      streams: [jobs]
      consumerGroup: tocsin
