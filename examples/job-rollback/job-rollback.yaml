# Runs a migration Job for each release and reports how it ended. If it failed, a second Job rolls it back.
#
#   tocsin test examples/job-rollback    # the test scripts what becomes of the Jobs
#
# In a cluster, apply this file in a namespace that has an EventBus named default, and post
# {"version": "1.4.0"} to http://migrations-eventsource-svc:12540/releases. Once the cause of a failure is mended, this
# runs the migration again, in one new Job:
#
#   tocsin failed retry -n NAMESPACE sensor/migrate --trigger migrate
apiVersion: tocsin.dev/v1alpha1
kind: EventSource
metadata:
  name: migrations
spec:
  service:
    ports:
      - {port: 12540}
  webhook:
    release: {port: "12540", endpoint: /releases}
---
apiVersion: tocsin.dev/v1alpha1
kind: Sensor
metadata:
  name: migrate
spec:
  state: {id: migrate}
  template:
    serviceAccountName: migrate
  dependencies:
    - {name: release, eventSourceName: migrations, eventName: release}
    # The Sensor reads its own result.
    - {name: ended, eventSourceName: migrate, eventName: ended}
  rules:
    - name: failed
      from: [ended]
      steps:
        - where: data.outcome == "failed"
  triggers:
    - template:
        name: migrate
        conditions: release
        k8s:
          source:
            resource:
              apiVersion: batch/v1
              kind: Job
              metadata:
                generateName: migrate-
              spec:
                backoffLimit: 0
                activeDeadlineSeconds: 1740   # Kubernetes ends it before the policy gives up on it
                template:
                  spec:
                    restartPolicy: Never
                    containers:
                      - {name: migrate, image: "busybox:1.37", command: [echo, migrating to], args: [VERSION]}
          parameters:
            - {src: {dependencyName: release, dataKey: body.version}, dest: spec.template.spec.containers.0.args.0}
      concurrency: 1
      policy:
        k8s:
          until: object.status.conditions.exists(c, c.type == "Complete" && c.status == "True")
          failWhen: object.status.conditions.exists(c, c.type == "Failed" && c.status == "True")
          timeout: 30m
      result: {eventName: ended}
    - template:
        name: report
        conditions: ended
        log: {}
    - template:
        name: roll-back
        conditions: failed
        k8s:
          source:
            resource:
              apiVersion: batch/v1
              kind: Job
              metadata:
                generateName: roll-back-
              spec:
                template:
                  spec:
                    restartPolicy: Never
                    containers:
                      - {name: roll-back, image: "busybox:1.37", command: [echo, undoing], args: [VERSION]}
          parameters:
            - src: {dependencyName: failed, dataKey: events.release.body.version}
              dest: spec.template.spec.containers.0.args.0
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: migrate
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: migrate
rules:
  - {apiGroups: [batch], resources: [jobs], verbs: [create, get, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: migrate
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: migrate}
subjects:
  - {kind: ServiceAccount, name: migrate}
