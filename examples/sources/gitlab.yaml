# Receives GitLab's webhooks. Set webhook.url, and the hook is registered on the project too.
apiVersion: tocsin.dev/v1alpha1
kind: EventSource
metadata:
  name: gitlab
spec:
  service:
    ports:
      - port: 12002
  gitlab:
    push:
      webhook:
        port: "12002"
        endpoint: /gitlab
        # url: https://hooks.example.com
      secretToken: {name: gitlab-example, key: hook-secret}
      accessToken: {name: gitlab-example, key: api-token}
      gitlabBaseURL: https://gitlab.example.com
      projects: [acme/shop]
      events: [PushEvents, MergeRequestsEvents]
---
apiVersion: v1
kind: Secret
metadata:
  name: gitlab-example
stringData:
  hook-secret: change-me
  api-token: change-me
