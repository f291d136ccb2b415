# An event whenever a failed pod of the shop changes. Under tocsin run, KUBECONFIG names the cluster.
apiVersion: tocsin.dev/v1alpha1
kind: EventSource
metadata:
  name: resource
spec:
  template:
    serviceAccountName: pod-watcher
  resource:
    failed-pod:
      version: v1
      resource: pods
      namespace: default
      eventTypes: [UPDATE]
      filter:
        labels:
          - {key: app, value: shop}
        fields:
          - {key: status.phase, value: ^Failed$}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: pod-watcher
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: pod-watcher
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: pod-watcher
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: pod-watcher
subjects:
  - kind: ServiceAccount
    name: pod-watcher
