# Three endpoints on one port: an open one, one with a token, and one with a signature.
#
#   tocsin run examples/sources/webhook.yaml
#   curl -i localhost:12000/orders/7 -H 'Idempotency-Key: order-7' -d '{"total": 30}'
#   curl -i localhost:12000/deploy -H 'Authorization: Bearer change-me' -d '{"env": "prod"}'
apiVersion: tocsin.dev/v1alpha1
kind: EventSource
metadata:
  name: webhook
spec:
  service:
    ports:
      - port: 12000
  webhook:
    order:
      port: "12000"
      endpoint: /orders/{id}
      filter:
        expression: body.total > 0
    deploy:
      port: "12000"
      endpoint: /deploy
      authSecret: {name: webhook-example, key: token}
      maxPayloadSize: 65536
    signed:
      port: "12000"
      endpoint: /signed
      hmac:
        secret: {name: webhook-example, key: signing-key}
        header: X-Signature
---
apiVersion: v1
kind: Secret
metadata:
  name: webhook-example
stringData:
  token: change-me
  signing-key: change-me
