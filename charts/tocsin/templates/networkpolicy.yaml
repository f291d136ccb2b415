{{- if .Values.networkPolicy.enabled }}
{{- $name := include "tocsin.fullname" . }}
{{- $operator := dict
  "namespaceSelector" (dict "matchLabels" (dict "kubernetes.io/metadata.name" .Release.Namespace))
  "podSelector" (dict "matchLabels" (include "tocsin.selector" . | fromYaml)) }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "tocsin.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "tocsin.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 7777}]
      from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: tocsin, app.kubernetes.io/component: test}
        {{- with .Values.networkPolicy.metricsFrom }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- range .Values.watchNamespaces }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $name }}-buses
  namespace: {{ . | quote }}
  labels:
    {{- include "tocsin.labels" $ | nindent 4 }}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: tocsin, app.kubernetes.io/component: eventbus}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 4222}]
      from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: tocsin}
        {{- toYaml (list $operator) | nindent 8 }}
    - ports: [{port: 6222}]
      from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: tocsin, app.kubernetes.io/component: eventbus}
    {{- with $.Values.networkPolicy.metricsFrom }}
    - ports: [{port: 8222}]
      from:
        {{- toYaml . | nindent 8 }}
    {{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $name }}-sensors
  namespace: {{ . | quote }}
  labels:
    {{- include "tocsin.labels" $ | nindent 4 }}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: tocsin}
    matchExpressions:
      - {key: app.kubernetes.io/component, operator: In, values: [sensor, sensorpool]}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 7777}]
      from:
        {{- toYaml (prepend ($.Values.networkPolicy.metricsFrom | default list) $operator) | nindent 8 }}
{{- end }}
{{- end }}
