# An event for each changed ref. Set webhook.url, and each repository of the project gets the hook.
apiVersion: tocsin.dev/v1alpha1
kind: EventSource
metadata:
  name: bitbucketserver
spec:
  service:
    ports:
      - port: 12004
  bitbucketserver:
    push:
      webhook:
        port: "12004"
        endpoint: /bitbucketserver
        # url: https://hooks.example.com
      webhookSecret: {name: bitbucketserver-example, key: hook-secret}
      accessToken: {name: bitbucketserver-example, key: api-token}
      bitbucketserverBaseURL: https://git.example.com/rest
      projects: [ACME]
      events: ["repo:refs_changed"]
      oneEventPerChange: true
---
apiVersion: v1
kind: Secret
metadata:
  name: bitbucketserver-example
stringData:
  hook-secret: change-me
  api-token: change-me
