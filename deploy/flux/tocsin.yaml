# Installs the operator. Set the url to your clone of Tocsin, and the image to the one that you built.
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata:
  name: tocsin
  namespace: flux-system
spec:
  interval: 10m
  url: https://git.example.com/platform/tocsin.git
  ref: {branch: main}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: tocsin
  namespace: flux-system
spec:
  interval: 10m
  releaseName: tocsin
  targetNamespace: tocsin-system
  install: {createNamespace: true}
  test: {enable: true}
  chart:
    spec:
      chart: ./charts/tocsin
      sourceRef: {kind: GitRepository, name: tocsin}
  values:
    image:
      repository: registry.example.com/tocsin
    replicaCount: 2
