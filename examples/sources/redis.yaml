# Listens on a Redis channel. What is sent while it is away is lost: redis-stream.yaml misses nothing.
apiVersion: tocsin.dev/v1alpha1
kind: EventSource
metadata:
  name: redis
spec:
  redis:
    deploys:
      hostAddress: localhost:6379
      channels: [deploys]
      jsonBody: true
