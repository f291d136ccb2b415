# Reads an Azure storage queue whose senders write JSON in base64.
apiVersion: tocsin.dev/v1alpha1
kind: EventSource
metadata:
  name: azure-queue-storage
spec:
  azureQueueStorage:
    order:
      connectionString: {name: storage, key: connection-string}
      queueName: orders
      decodeMessage: true
      jsonBody: true
