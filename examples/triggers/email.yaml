# Mails each release to a list.
apiVersion: tocsin.dev/v1alpha1
kind: Sensor
metadata:
  name: release-email
spec:
  state: {id: release-email}
  dependencies:
    - {name: release, eventSourceName: releases, eventName: published}
  triggers:
    - template:
        name: email
        email:
          host: smtp.example.com
          port: 587
          username: tocsin
          smtpPassword: {name: smtp, key: password}
          from: Releases <releases@example.com>
          to: [engineering@example.com]
          subject: "Released: "
          parameters:
            - {src: {dependencyName: release, dataKey: body.service}, dest: subject, operation: append}
            - {src: {dependencyName: release, dataTemplate: "Version {{ .Input.body.version }} is out."}, dest: body}
---
apiVersion: v1
kind: Secret
metadata:
  name: smtp
stringData:
  password: change-me
