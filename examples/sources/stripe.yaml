# Failed and disputed charges. The signing secret is on the endpoint's page in Stripe's dashboard.
apiVersion: tocsin.dev/v1alpha1
kind: EventSource
metadata:
  name: stripe
spec:
  service:
    ports:
      - port: 12006
  stripe:
    trouble:
      webhook:
        port: "12006"
        endpoint: /stripe
      webhookSecret: {name: stripe-example, key: signing-secret}
      eventFilter: [charge.failed, charge.dispute.created]
---
apiVersion: v1
kind: Secret
metadata:
  name: stripe-example
stringData:
  signing-secret: change-me
