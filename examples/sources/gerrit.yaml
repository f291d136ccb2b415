# Registers a hook with Gerrit's webhooks plugin, and receives each new patch set.
apiVersion: tocsin.dev/v1alpha1
kind: EventSource
metadata:
  name: gerrit
spec:
  service:
    ports:
      - port: 12000
  gerrit:
    patchset:
      gerritBaseURL: https://review.example.com
      auth:
        username: {name: gerrit, key: username}
        password: {name: gerrit, key: http-password}
      projects: [acme/shop]
      hookName: tocsin
      events: [patchset-created]
      webhook:
        port: "12000"
        endpoint: /gerrit
        url: http://gerrit-eventsource-svc.ci.svc:12000
