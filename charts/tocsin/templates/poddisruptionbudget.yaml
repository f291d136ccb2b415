{{- if .Values.podDisruptionBudget.enabled }}
{{- if lt (int .Values.replicaCount) 2 }}
{{- fail "podDisruptionBudget.enabled needs a replicaCount of 2 or more, since no pod could be spared" }}
{{- end }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "tocsin.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "tocsin.selector" . | nindent 6 }}
{{- end }}
