# An event whenever a pod of the shop is made or deleted. Under tocsin run, KUBECONFIG names the cluster.
# To act once on a pod that fails, see ../job-on-pod-failure.
apiVersion: tocsin.dev/v1alpha1
kind: EventSource
metadata:
  name: resource
spec:
  state: {id: resource}
  template:
    serviceAccountName: pod-watcher
  resource:
    shop-pod:
      version: v1
      resource: pods
      namespace: default
      eventTypes: [ADD, DELETE]
      filter:
        afterStart: true
        labels:
          - {key: app, value: shop}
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
