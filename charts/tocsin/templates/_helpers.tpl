{{- define "tocsin.fullname" -}}
{{- $name := ternary .Release.Name (printf "%s-tocsin" .Release.Name) (contains "tocsin" .Release.Name) -}}
{{- .Values.fullnameOverride | default $name | trunc 53 | trimSuffix "-" -}}
{{- end -}}

{{- define "tocsin.serviceAccountName" -}}
{{- .Values.serviceAccount.name | default (include "tocsin.fullname" .) -}}
{{- end -}}

{{- define "tocsin.image" -}}
{{- if .Values.image.digest -}}
{{ .Values.image.repository }}@{{ .Values.image.digest }}
{{- else -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end -}}
{{- end -}}

{{- define "tocsin.selector" -}}
app.kubernetes.io/name: tocsin
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/component: operator
{{- end -}}

{{- define "tocsin.labels" -}}
{{ include "tocsin.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{/* The name, namespace and labels of most of the chart's objects. */}}
{{- define "tocsin.metadata" -}}
name: {{ include "tocsin.fullname" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "tocsin.labels" . | nindent 2 }}
{{- end -}}

{{- define "tocsin.subjects" -}}
subjects:
  - kind: ServiceAccount
    name: {{ include "tocsin.serviceAccountName" . }}
    namespace: {{ .Release.Namespace | quote }}
{{- end -}}

{{- define "tocsin.rules" -}}
rules:
  - apiGroups: [tocsin.dev]
    resources: [eventbus, eventsources, sensors, sensorpools]
    verbs: [get, list, watch]
  # Where owner references are policed, blockOwnerDeletion needs the finalizers subresource. No finalizer is ever set.
  - apiGroups: [tocsin.dev]
    resources:
      - eventbus/status
      - eventsources/status
      - sensors/status
      - sensorpools/status
      - eventbus/finalizers
      - eventsources/finalizers
      - sensors/finalizers
      - sensorpools/finalizers
    verbs: [update]
  - apiGroups: [apps]
    resources: [deployments, statefulsets]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [configmaps, services]
    verbs: [get, list, watch, create, patch, delete]
  # By name only: the buses' credentials, and whether a Secret that a resource names has its key.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, create, patch, delete]
  # By name only: whether a bus's volumes go with it. Changing an object's owner takes the right to delete it.
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get, patch, delete]
  # Annotating a pool's pod makes the kubelet deliver an edit at once.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch, patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  {{- if empty .Values.watchNamespaces }}
  # While networkPolicy is off, it only removes those that it made while that was on.
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    resourceNames: [tocsin-managed-buses, tocsin-managed-sensors]
    verbs: [get, delete{{ if .Values.networkPolicy.enabled }}, create, patch{{ end }}]
  {{- end }}
{{- end -}}

{{/* The specs of the policies in each namespace that is served. */}}
{{- define "tocsin.networkPolicies" -}}
{{- $operator := dict
  "namespaceSelector" (dict "matchLabels" (dict "kubernetes.io/metadata.name" .Release.Namespace))
  "podSelector" (dict "matchLabels" (include "tocsin.selector" . | fromYaml)) -}}
buses:
  podSelector:
    matchLabels: {app.kubernetes.io/name: tocsin, app.kubernetes.io/component: eventbus}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 4222, protocol: TCP}]
      from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: tocsin}
        {{- toYaml (list $operator) | nindent 8 }}
    - ports: [{port: 6222, protocol: TCP}]
      from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: tocsin, app.kubernetes.io/component: eventbus}
    - ports: [{port: 8222, protocol: TCP}]
      from:
        {{- toYaml (prepend (.Values.networkPolicy.metricsFrom | default list) $operator) | nindent 8 }}
sensors:
  podSelector:
    matchLabels: {app.kubernetes.io/name: tocsin}
    matchExpressions:
      - {key: app.kubernetes.io/component, operator: In, values: [sensor, sensorpool]}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 7777, protocol: TCP}]
      from:
        {{- toYaml (prepend (.Values.networkPolicy.metricsFrom | default list) $operator) | nindent 8 }}
{{- end -}}
