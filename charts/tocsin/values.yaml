image:
  # -- The image of the operator and of every EventSource and Sensor pod.
  repository: tocsin
  # -- Its tag. Empty means the chart's appVersion.
  tag: ""
  # -- A sha256:... digest, which takes the place of the tag.
  digest: ""
  # -- The pull policy of every pod, the bus's included.
  pullPolicy: IfNotPresent

# -- Pull Secrets of every pod, as `- name: NAME`. Each must exist in every namespace that has pods.
imagePullSecrets: []

# -- Operator pods. One holds the Lease and works; the others stand by.
replicaCount: 1

# -- The namespaces to serve. Empty means all. With any, the chart makes Roles in them and no ClusterRole.
watchNamespaces: []

# -- The operator's log level: debug, info, warning or error.
logLevel: info

# -- The names of the chart's objects. Empty means the release's name, with `-tocsin` if it lacks that.
fullnameOverride: ""

crds:
  # -- Install and upgrade the CRDs with the release.
  enabled: true
  # -- Leave the CRDs, and so every EventBus, EventSource and Sensor, in place on uninstall.
  keep: true

bus:
  # -- A NATS image that serves every EventBus, whatever its `version`.
  image: ""
  # -- The image for each `version` that an EventBus may name.
  versions:
    latest: nats:2.15.1
    2.15.1: nats:2.15.1
    2.10.29: nats:2.10.29
    2.9.16: nats:2.9.16
    2.9.12: nats:2.9.12
    2.9.10: nats:2.9.10
    2.9.1: nats:2.9.25
    2.8.2: nats:2.9.25
    2.8.2-alpine: nats:2.9.25
    2.8.1: nats:2.9.25
    2.8.1-alpine: nats:2.9.25
  # -- Resources of a bus pod whose EventBus gives none.
  resources:
    requests: {cpu: 50m, memory: 128Mi}

pods:
  # -- Resources of an EventSource, Sensor or pool pod whose template gives none. Unless its requests name memory, they get 64Mi, 56Mi and 128Mi.
  resources:
    requests: {cpu: 20m}

# -- Resources of the operator.
resources:
  requests: {cpu: 50m, memory: 128Mi}
  limits: {memory: 512Mi}

# -- The operator pod's security context.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}

# -- The operator container's security context.
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

# -- More labels for the operator's pods.
podLabels: {}
# -- Annotations for the operator's pods.
podAnnotations: {}
# -- More environment variables for the operator.
extraEnv: []
# -- The operator's node selector.
nodeSelector: {}
# -- The operator's tolerations.
tolerations: []
# -- The operator's affinity. Empty means that replicas prefer nodes of their own.
affinity: {}
# -- The operator's priority class.
priorityClassName: ""

serviceAccount:
  # -- Make the operator's ServiceAccount.
  create: true
  # -- Its name. Empty means the name of the chart's other objects.
  name: ""
  # -- Its annotations.
  annotations: {}

rbac:
  # -- Make the operator's roles and bindings.
  create: true
  # -- Add Tocsin's kinds to the built-in view, edit and admin roles. Not with watchNamespaces.
  aggregate: true

rollout:
  # -- How many EventSources, Sensors and pools get a new image or new pod settings at a time.
  maxConcurrent: 10

validatingWebhook:
  # -- Refuse an invalid resource when it is applied. While the operator is away, resources go in unchecked.
  enabled: false

tracing:
  # -- An OTLP/HTTP collector, such as http://collector.monitoring:4318, to which pods send spans.
  endpoint: ""
  # -- The share of new traces that are sent. One that a sender began follows the sender's choice.
  sampleRatio: 1

viewers:
  # -- Let those with the tocsin-viewer role look at Sensors and their events, with no right to act.
  enabled: false
  # -- Who may reach the operator's gate for viewers. It shows nothing without a namespace's key.
  subjects:
    - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}

podDisruptionBudget:
  # -- Keep an operator pod running through node drains. Needs replicaCount of 2 or more.
  enabled: false

podMonitor:
  # -- Make a PodMonitor for the operator, which also reports on the buses, and all EventSource and Sensor pods. Needs the Prometheus Operator.
  enabled: false
  # -- How often to scrape.
  interval: 30s
  # -- Labels by which Prometheus selects it.
  labels: {}

prometheusRule:
  # -- Make a PrometheusRule with Tocsin's alerts. Needs the Prometheus Operator.
  enabled: false
  # -- Labels by which Prometheus selects it.
  labels: {}

grafanaDashboard:
  # -- Make a ConfigMap with the dashboard, for Grafana's sidecar.
  enabled: false
  # -- Labels by which the sidecar selects it.
  labels:
    grafana_dashboard: "1"

networkPolicy:
  # -- Limit who may reach the operator, the buses and the Sensors.
  enabled: false
  # -- The peers that may scrape metrics, as in a NetworkPolicy's `from`.
  metricsFrom:
    - namespaceSelector:
        matchLabels:
          kubernetes.io/metadata.name: monitoring

# -- Unused. Helm passes it to a subchart.
global: {}
