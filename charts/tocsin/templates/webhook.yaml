{{- if .Values.validatingWebhook.enabled }}
{{- $service := include "tocsin.fullname" . }}
{{- $name := printf "%s.%s" $service .Release.Namespace }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: {{ $name }}
  labels:
    {{- include "tocsin.labels" . | nindent 4 }}
webhooks:
  - name: validate.tocsin.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 10
    {{- /* The operator adds caBundle. Helm, Argo CD and Flux leave alone a field that they did not set. */}}
    clientConfig:
      service: {namespace: {{ .Release.Namespace | quote }}, name: {{ $service }}, path: /validate, port: 443}
    rules:
      - apiGroups: [tocsin.dev]
        apiVersions: [v1alpha1]
        operations: [CREATE, UPDATE]
        resources: [eventbus, eventsources, sensors, sensorpools]
        scope: Namespaced
    {{- with .Values.watchNamespaces }}
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: In, values: {{ toJson . }}}
    {{- end }}
{{- if .Values.rbac.create }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-webhook
  labels:
    {{- include "tocsin.labels" . | nindent 4 }}
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [{{ $name }}]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}-webhook
  labels:
    {{- include "tocsin.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}-webhook}
{{ include "tocsin.subjects" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $service }}-webhook
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "tocsin.labels" . | nindent 4 }}
rules:
  # RBAC cannot limit create to a name.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ $service }}-webhook]
    verbs: [get, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $service }}-webhook
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "tocsin.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $service }}-webhook}
{{ include "tocsin.subjects" . }}
{{- end }}
{{- end }}
