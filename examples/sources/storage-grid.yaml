# Has a StorageGRID bucket send a notification for each new object.
apiVersion: tocsin.dev/v1alpha1
kind: EventSource
metadata:
  name: storage-grid
spec:
  service:
    ports:
      - port: 12000
  storageGrid:
    upload:
      apiURL: https://grid.example.com/api/v3
      authToken: {name: grid, key: token}
      bucket: reports
      topicArn: urn:acme:sns:us-east-1::reports
      events: ["s3:ObjectCreated:*"]
      webhook:
        port: "12000"
        endpoint: /grid
        url: https://hooks.example.com
