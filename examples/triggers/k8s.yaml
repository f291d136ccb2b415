# Runs a Job for each release, five at a time. The other releases wait their turn, through restarts too.
apiVersion: tocsin.dev/v1alpha1
kind: Sensor
metadata:
  name: release-k8s
spec:
  state: {id: release-k8s}
  template:
    serviceAccountName: job-runner
  dependencies:
    - {name: release, eventSourceName: releases, eventName: published}
  triggers:
    - template:
        name: k8s
        k8s:
          operation: create
          source:
            resource:
              apiVersion: batch/v1
              kind: Job
              metadata:
                generateName: smoke-test-
              spec:
                ttlSecondsAfterFinished: 3600
                template:
                  spec:
                    restartPolicy: Never
                    containers:
                      - name: test
                        image: busybox:1.37
                        command: [echo, testing]
                        args: [SERVICE]
          parameters:
            - {src: {dependencyName: release, dataKey: body.service}, dest: spec.template.spec.containers.0.args.0}
      concurrency: 5
      policy:
        k8s:
          until: object.status.conditions.exists(c, c.type == "Complete" && c.status == "True")
          failWhen: object.status.conditions.exists(c, c.type == "Failed" && c.status == "True")
          timeout: 30m
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: job-runner
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: job-runner
rules:
  - {apiGroups: [batch], resources: [jobs], verbs: [create, get, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: job-runner
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: job-runner}
subjects:
  - {kind: ServiceAccount, name: job-runner}
