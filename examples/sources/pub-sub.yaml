# Reads a Pub/Sub subscription as the pod's own Google identity, and makes it if it is missing.
apiVersion: tocsin.dev/v1alpha1
kind: EventSource
metadata:
  name: pub-sub
spec:
  pubSub:
    order:
      projectID: acme-shop
      topic: orders
      subscriptionID: orders-tocsin
      jsonBody: true
