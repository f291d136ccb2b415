# Announces each release wherever the Secret's Apprise URLs lead, such as Teams or Discord.
apiVersion: tocsin.dev/v1alpha1
kind: Sensor
metadata:
  name: release-notify
spec:
  state: {id: release-notify}
  dependencies:
    - {name: release, eventSourceName: releases, eventName: published}
  triggers:
    - template:
        name: notify
        notify:
          urlsSecret: {name: announcements, key: urls}
          title: A new release
          severity: success
          parameters:
            - {src: {dependencyName: release, dataKey: body.service}, dest: body}
