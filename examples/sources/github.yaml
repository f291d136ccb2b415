# Receives GitHub's webhooks. Set webhook.url, and the hook is registered on both repositories too.
apiVersion: tocsin.dev/v1alpha1
kind: EventSource
metadata:
  name: github
spec:
  service:
    ports:
      - port: 12001
  github:
    push:
      webhook:
        port: "12001"
        endpoint: /github
        # url: https://hooks.example.com
      webhookSecret: {name: github-example, key: hook-secret}
      apiToken: {name: github-example, key: api-token}
      repositories:
        - owner: acme
          names: [shop, billing]
      events: [push, pull_request]
---
apiVersion: v1
kind: Secret
metadata:
  name: github-example
stringData:
  hook-secret: change-me
  api-token: change-me
