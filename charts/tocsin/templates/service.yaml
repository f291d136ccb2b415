apiVersion: v1
kind: Service
metadata:
  {{- include "tocsin.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "tocsin.selector" . | nindent 4 }}
  ports:
    - {name: metrics, port: 7777, targetPort: metrics}
