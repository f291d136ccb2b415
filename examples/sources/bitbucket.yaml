# Receives Bitbucket Cloud's webhooks. Set webhook.url, and the hook is registered on the repository too.
apiVersion: tocsin.dev/v1alpha1
kind: EventSource
metadata:
  name: bitbucket
spec:
  service:
    ports:
      - port: 12003
  bitbucket:
    push:
      webhook:
        port: "12003"
        endpoint: /bitbucket
        # url: https://hooks.example.com
      webhookSecret: {name: bitbucket-example, key: hook-secret}
      auth:
        oauthToken: {name: bitbucket-example, key: api-token}
      repositories:
        - {owner: acme, repositorySlug: shop}
      events: ["repo:push"]
---
apiVersion: v1
kind: Secret
metadata:
  name: bitbucket-example
stringData:
  hook-secret: change-me
  api-token: change-me
