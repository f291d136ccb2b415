{{- if .Values.podMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "tocsin.metadata" . | nindent 2 }}
    {{- with .Values.podMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  namespaceSelector:
    {{- if .Values.watchNamespaces }}
    matchNames: {{ append .Values.watchNamespaces .Release.Namespace | uniq | toJson }}
    {{- else }}
    any: true
    {{- end }}
  selector:
    matchLabels:
      app.kubernetes.io/name: tocsin
    matchExpressions:
      - {key: app.kubernetes.io/component, operator: In, values: [operator, eventsource, sensor, sensorpool]}
  podMetricsEndpoints:
    - port: metrics
      interval: {{ .Values.podMonitor.interval }}
      # The operator's metrics name the namespace of the resource, not of its own pod.
      honorLabels: true
{{- end }}
