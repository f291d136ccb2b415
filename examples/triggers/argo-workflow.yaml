# Starts the WorkflowTemplate rollout for each release.
apiVersion: tocsin.dev/v1alpha1
kind: Sensor
metadata:
  name: release-argo-workflow
spec:
  state: {id: release-argo-workflow}
  template:
    serviceAccountName: workflow-starter
  dependencies:
    - {name: release, eventSourceName: releases, eventName: published}
  triggers:
    - template:
        name: argo-workflow
        argoWorkflow:
          operation: submit-from
          args: [--parameter, version=]
          source:
            resource:
              apiVersion: argoproj.io/v1alpha1
              kind: WorkflowTemplate
              metadata:
                name: rollout
      parameters:
        - {src: {dependencyName: release, dataKey: body.version}, dest: argoWorkflow.args.1, operation: append}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: workflow-starter
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: workflow-starter
rules:
  - {apiGroups: [argoproj.io], resources: [workflows], verbs: [create, get]}
  - {apiGroups: [argoproj.io], resources: [workflowtemplates], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: workflow-starter
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: workflow-starter}
subjects:
  - {kind: ServiceAccount, name: workflow-starter}
