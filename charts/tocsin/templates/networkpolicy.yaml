{{- if .Values.networkPolicy.enabled }}
{{- $name := include "tocsin.fullname" . }}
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
    {{- /* The API server calls these, from an address that differs in every cluster. */}}
    {{- if .Values.validatingWebhook.enabled }}
    - ports: [{port: 9443}]
    {{- end }}
    {{- if .Values.viewers.enabled }}
    - ports: [{port: 7779}]
    {{- end }}
{{- /* Without watchNamespaces the operator makes these, in each namespace that has a bus. */}}
{{- range $namespace := .Values.watchNamespaces }}
{{- range $whose, $spec := include "tocsin.networkPolicies" $ | fromYaml }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $name }}-{{ $whose }}
  namespace: {{ $namespace | quote }}
  labels:
    {{- include "tocsin.labels" $ | nindent 4 }}
spec:
  {{- toYaml $spec | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}
