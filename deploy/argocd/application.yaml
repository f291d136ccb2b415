# Installs the operator. Set repoURL to your clone of Tocsin, and the image to the one that you built.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: tocsin
  namespace: argocd
spec:
  project: default
  source:
    repoURL: https://git.example.com/platform/tocsin.git
    targetRevision: main
    path: charts/tocsin
    helm:
      valuesObject:
        image:
          repository: registry.example.com/tocsin
        replicaCount: 2
  destination:
    server: https://kubernetes.default.svc
    namespace: tocsin-system
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    syncOptions: [CreateNamespace=true, ServerSideApply=true]
    managedNamespaceMetadata:
      labels:
        pod-security.kubernetes.io/enforce: restricted
