# An event for each new release of a project, and none for those that it already has.
apiVersion: tocsin.dev/v1alpha1
kind: EventSource
metadata:
  name: http
spec:
  state: {id: http}
  http:
    releases:
      url: https://api.example.com/releases
      interval: 5m
      items: body
      id: item.id
      initial: skip
