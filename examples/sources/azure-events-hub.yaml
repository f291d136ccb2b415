# Reads every partition of an Azure event hub.
apiVersion: tocsin.dev/v1alpha1
kind: EventSource
metadata:
  name: azure-events-hub
spec:
  state: {id: azure-events-hub}
  azureEventsHub:
    reading:
      fqdn: acme.servicebus.windows.net
      hubName: readings
      sharedAccessKeyName: {name: hub, key: key-name}
      sharedAccessKey: {name: hub, key: key}
      jsonBody: true
