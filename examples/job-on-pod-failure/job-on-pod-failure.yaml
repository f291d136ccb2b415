# Runs one Job for each pod of the shop that fails. Apply it in the namespace default, beside an EventBus, and then:
#
#   kubectl run doomed --image busybox:1.37 --labels app=shop --restart Never -- false
apiVersion: tocsin.dev/v1alpha1
kind: EventSource
metadata:
  name: pods
spec:
  state: {id: pods}
  template:
    serviceAccountName: pod-watcher
  resource:
    failed:
      version: v1
      resource: pods
      namespace: default
      # A pod that came and failed while the source was stopped can be an ADD.
      eventTypes: [ADD, UPDATE]
      filter:
        afterStart: true
        labels:
          - {key: app, value: shop}
        fields:
          - {key: status.phase, value: ^Failed$}
---
apiVersion: tocsin.dev/v1alpha1
kind: Sensor
metadata:
  name: job-on-pod-failure
spec:
  state: {id: job-on-pod-failure}
  template:
    serviceAccountName: diagnose
  dependencies:
    - {name: pod, eventSourceName: pods, eventName: failed, key: data.body.metadata.uid}
  rules:
    - name: justFailed
      from: [pod]
      steps:
        - where: data.oldBody == null || data.oldBody.status.phase != "Failed"
        - throttle: 7d
  triggers:
    - template:
        name: diagnose
        conditions: justFailed
        k8s:
          source:
            resource:
              apiVersion: batch/v1
              kind: Job
              metadata:
                generateName: diagnose-
              spec:
                ttlSecondsAfterFinished: 86400
                template:
                  spec:
                    restartPolicy: Never
                    containers:
                      - {name: diagnose, image: "busybox:1.37", command: [echo, looking into], args: [POD]}
          parameters:
            - src: {dependencyName: justFailed, dataKey: body.metadata.name}
              dest: spec.template.spec.containers.0.args.0
      retryStrategy: {steps: 5, duration: 2s, factor: 2}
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
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: pod-watcher
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: pod-watcher}
subjects:
  - {kind: ServiceAccount, name: pod-watcher}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: diagnose
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: diagnose
rules:
  - {apiGroups: [batch], resources: [jobs], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: diagnose
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: diagnose}
subjects:
  - {kind: ServiceAccount, name: diagnose}
