# Reads an SQS queue as the pod's own AWS identity. A body that is not JSON is left for the redrive policy.
apiVersion: tocsin.dev/v1alpha1
kind: EventSource
metadata:
  name: sqs
spec:
  sqs:
    uploads:
      region: eu-west-1
      queue: uploads
      waitTimeSeconds: 20
      jsonBody: true
      dlq: true
