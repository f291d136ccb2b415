# Emits an event for each CSV file that is written under incoming/ in a MinIO bucket.
apiVersion: tocsin.dev/v1alpha1
kind: EventSource
metadata:
  name: minio
spec:
  state: {id: minio}
  minio:
    upload:
      endpoint: minio.storage.svc:9000
      insecure: true
      bucket: {name: reports}
      events: ["s3:ObjectCreated:*"]
      filter: {prefix: incoming/, suffix: .csv}
      accessKey: {name: minio, key: access-key}
      secretKey: {name: minio, key: secret-key}
