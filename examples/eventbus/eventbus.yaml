# A namespace's bus: three JetStream servers, each with a volume. `tocsin run` needs none.
apiVersion: tocsin.dev/v1alpha1
kind: EventBus
metadata:
  name: default
spec:
  jetstream:
    version: latest
    persistence:
      volumeSize: 10Gi
