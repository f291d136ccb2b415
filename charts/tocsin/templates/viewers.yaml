{{- if and .Values.viewers.enabled .Values.rbac.create }}
{{- $name := include "tocsin.fullname" . }}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-gate
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "tocsin.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [services/proxy]
    resourceNames: ["{{ $name }}:viewers"]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}-gate
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "tocsin.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-gate}
subjects: {{ toJson .Values.viewers.subjects }}
{{- range $namespace := .Values.watchNamespaces | default (list "") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ ternary "ClusterRole" "Role" (empty $namespace) }}
metadata:
  name: {{ $name }}-viewer
  {{- with $namespace }}
  namespace: {{ . | quote }}
  {{- end }}
  labels:
    {{- include "tocsin.labels" $ | nindent 4 }}
rules:
  - apiGroups: [tocsin.dev]
    resources: [eventbus, eventsources, sensors, sensorpools]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [tocsin-viewer]
    verbs: [get]
{{- end }}
{{- end }}
