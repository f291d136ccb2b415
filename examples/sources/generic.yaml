# Takes events from a gRPC server of yours that implements generic.Eventing.
apiVersion: tocsin.dev/v1alpha1
kind: EventSource
metadata:
  name: generic
spec:
  generic:
    tickets:
      url: localhost:8080
      insecure: true
      config: "project: ops"
      jsonBody: true
