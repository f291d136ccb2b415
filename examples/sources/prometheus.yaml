# An event for each file system, every 30 seconds.
apiVersion: tocsin.dev/v1alpha1
kind: EventSource
metadata:
  name: prometheus
spec:
  state: {id: prometheus}
  prometheus:
    disk:
      url: http://prometheus.monitoring.svc:9090
      query: node_filesystem_avail_bytes
      interval: 30s
