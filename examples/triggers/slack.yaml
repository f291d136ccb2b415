# Announces each release in Slack, in one thread for each service.
apiVersion: tocsin.dev/v1alpha1
kind: Sensor
metadata:
  name: release-slack
spec:
  state: {id: release-slack}
  dependencies:
    - {name: release, eventSourceName: releases, eventName: published}
  triggers:
    - template:
        name: slack
        slack:
          slackToken: {name: slack-bot, key: token}
          channel: releases
          parameters:
            - src: {dependencyName: release, dataTemplate: "{{ .Input.body.service }} {{ .Input.body.version }} is out"}
              dest: message
            - {src: {dependencyName: release, dataKey: body.service}, dest: thread.messageAggregationKey}
      # Slack takes about one message a second in a channel.
      rateLimit: {requestsPerUnit: 1, unit: Second}
      retryStrategy: {steps: 5}
---
apiVersion: v1
kind: Secret
metadata:
  name: slack-bot
stringData:
  token: change-me
