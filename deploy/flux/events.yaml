# Applies your own EventBuses, EventSources, Sensors and SensorPools.
# Flux reads their Ready and Stalled conditions as they are.
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: events
  namespace: flux-system
spec:
  interval: 10m
  # Until the CRDs are in place, the apply fails and is tried again.
  retryInterval: 30s
  sourceRef: {kind: GitRepository, name: flux-system}
  path: ./events
  prune: true
  wait: true
  timeout: 6m
