# Subscribes to an SNS topic as the pod's own AWS identity, and checks each message's signature.
apiVersion: tocsin.dev/v1alpha1
kind: EventSource
metadata:
  name: sns
spec:
  service:
    ports:
      - port: 12000
  sns:
    alarm:
      region: eu-west-1
      topicArn: arn:aws:sns:eu-west-1:123456789012:alarms
      webhook:
        port: "12000"
        endpoint: /sns
        url: https://hooks.example.com
