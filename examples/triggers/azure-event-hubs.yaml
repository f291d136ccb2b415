# Sends each release to an Azure event hub.
apiVersion: tocsin.dev/v1alpha1
kind: Sensor
metadata:
  name: release-azure-event-hubs
spec:
  state: {id: release-azure-event-hubs}
  dependencies:
    - {name: release, eventSourceName: releases, eventName: published}
  triggers:
    - template:
        name: azure-event-hubs
        azureEventHubs:
          fqdn: acme.servicebus.windows.net
          hubName: releases
          sharedAccessKeyName: {name: hub, key: key-name}
          sharedAccessKey: {name: hub, key: key}
          payloadFrom: release
