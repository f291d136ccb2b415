# Ships each order once, however often the shop reports it within a day.
#
#   tocsin run examples/deduplicate
#   curl localhost:12552/orders -d '{"id": 1001}'
#   curl localhost:12552/orders -d '{"id": 1001}'
apiVersion: tocsin.dev/v1alpha1
kind: EventSource
metadata:
  name: storefront
spec:
  service:
    ports:
      - {port: 12552}
  webhook:
    order: {port: "12552", endpoint: /orders}
---
apiVersion: tocsin.dev/v1alpha1
kind: Sensor
metadata:
  name: deduplicate
spec:
  state: {id: deduplicate}
  dependencies:
    - {name: order, eventSourceName: storefront, eventName: order, key: data.body.id}
  rules:
    - name: first
      from: [order]
      steps:
        - throttle: 24h
  triggers:
    - template: {name: ship, conditions: first, log: {}}
