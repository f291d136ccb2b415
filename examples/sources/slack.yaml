# One request URL for a Slack app's events, slash commands and interactions.
apiVersion: tocsin.dev/v1alpha1
kind: EventSource
metadata:
  name: slack
spec:
  service:
    ports:
      - port: 12005
  slack:
    app:
      webhook:
        port: "12005"
        endpoint: /slack
      signingSecret: {name: slack-example, key: signing-secret}
---
apiVersion: v1
kind: Secret
metadata:
  name: slack-example
stringData:
  signing-secret: change-me
