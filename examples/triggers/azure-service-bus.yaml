# Sends each release to a queue of Azure Service Bus.
apiVersion: tocsin.dev/v1alpha1
kind: Sensor
metadata:
  name: release-azure-service-bus
spec:
  state: {id: release-azure-service-bus}
  dependencies:
    - {name: release, eventSourceName: releases, eventName: published}
  triggers:
    - template:
        name: azure-service-bus
        azureServiceBus:
          connectionString: {name: service-bus, key: connection-string}
          queueName: releases
          payloadFrom: release
