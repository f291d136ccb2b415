# Builds each push in a Job, and shows on GitHub that the commit is pending, and then how it ended.
#
#   tocsin test examples/build-on-push    # the test scripts the Job and GitHub's replies
#
# To use it, fill in the Secret, put your build in the Job, and point the repository's webhook at /push.
apiVersion: tocsin.dev/v1alpha1
kind: EventSource
metadata:
  name: repository
spec:
  service:
    ports:
      - {port: 12554}
  github:
    push:
      webhook: {port: "12554", endpoint: /push}
      webhookSecret: {name: build-on-push, key: hook-secret}
---
apiVersion: v1
kind: Secret
metadata:
  name: build-on-push
stringData:
  hook-secret: change-me
  authorization: Bearer change-me
---
apiVersion: tocsin.dev/v1alpha1
kind: Sensor
metadata:
  name: build-on-push
spec:
  state: {id: build-on-push}
  template:
    serviceAccountName: build-on-push
  dependencies:
    - name: push
      eventSourceName: repository
      eventName: push
      key: data.body.after
      filters:
        data:
          - {path: body.X-GitHub-Event, type: string, value: [^push$]}
          # Deleting a branch is a push too.
          - {path: body.deleted, type: bool, value: ["false"]}
    - {name: built, eventSourceName: build-on-push, eventName: built, key: data.key}
  rules:
    - name: status
      from: [push, built]
      steps:
        - select:
            repository: '(context.input == "push" ? data : data.events.push).body.repository.full_name'
            commit: key
            state: 'context.input == "push" ? "pending" : data.outcome == "succeeded" ? "success" : "failure"'
  triggers:
    - template:
        name: build
        conditions: push
        k8s:
          source:
            resource:
              apiVersion: batch/v1
              kind: Job
              metadata:
                generateName: build-
              spec:
                backoffLimit: 0
                activeDeadlineSeconds: 1740
                ttlSecondsAfterFinished: 86400
                template:
                  spec:
                    restartPolicy: Never
                    containers:
                      - {name: build, image: "busybox:1.37", command: [echo, building], args: [COMMIT]}
          parameters:
            - {src: {dependencyName: push, dataKey: body.after}, dest: spec.template.spec.containers.0.args.0}
      concurrency: 5
      policy:
        k8s:
          until: object.status.conditions.exists(c, c.type == "Complete" && c.status == "True")
          failWhen: object.status.conditions.exists(c, c.type == "Failed" && c.status == "True")
          timeout: 30m
      # A large push must fit in the result, which carries it.
      result: {eventName: built, maxBytes: 2Mi}
    - template:
        name: report
        conditions: status
        http:
          url: https://api.github.com/
          secureHeaders:
            - {name: Authorization, valueFrom: {secretKeyRef: {name: build-on-push, key: authorization}}}
          payload:
            - {src: {dependencyName: status, dataKey: state}, dest: state}
            - {src: {dependencyName: status, value: tocsin/build}, dest: context}
          parameters:
            - src:
                dependencyName: status
                dataTemplate: "repos/{{ .Input.repository }}/statuses/{{ .Input.commit }}"
                urlEscape: path
              dest: url
              operation: append
      retryStrategy: {steps: 5, duration: 2s, factor: 2, stopOn: [401, 404, 422]}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: build-on-push
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: build-on-push
rules:
  - {apiGroups: [batch], resources: [jobs], verbs: [create, get, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: build-on-push
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: build-on-push}
subjects:
  - {kind: ServiceAccount, name: build-on-push}
