apiVersion: v1
kind: Service
metadata:
  {{- include "tocsin.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "tocsin.selector" . | nindent 4 }}
  ports:
    - {name: metrics, port: 7777, targetPort: metrics}
    {{- if .Values.viewers.enabled }}
    - {name: viewers, port: 7779, targetPort: viewers}
    {{- end }}
    {{- if .Values.validatingWebhook.enabled }}
    - {name: webhook, port: 443, targetPort: webhook}
    {{- end }}
