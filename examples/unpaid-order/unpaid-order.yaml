# Sends a reminder when an order has not been paid within 15 minutes.
#
#   tocsin run examples/unpaid-order
#   curl localhost:12520/orders -d '{"id": 1001, "total": 25}'
#   tocsin state                                              # shows the timer
#   curl localhost:12520/payments -d '{"orderId": 1001}'      # or do not, and wait
apiVersion: tocsin.dev/v1alpha1
kind: EventSource
metadata:
  name: shop
spec:
  service:
    ports:
      - {port: 12520}
  webhook:
    order: {port: "12520", endpoint: /orders}
    payment: {port: "12520", endpoint: /payments}
---
apiVersion: tocsin.dev/v1alpha1
kind: Sensor
metadata:
  name: unpaid-order
spec:
  state: {id: unpaid-order}
  dependencies:
    - name: order
      eventSourceName: shop
      eventName: order
      key: data.body.id
    - name: payment
      eventSourceName: shop
      eventName: payment
      key: data.body.orderId
  triggers:
    - template:
        name: remind
        conditions: "order -> !payment"
        conditionsWithin: 15m
        log: {}
    - template:
        name: ship
        conditions: order -> payment
        log: {}
