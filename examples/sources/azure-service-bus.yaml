# Reads a subscription of a Service Bus topic as the pod's own Azure identity.
apiVersion: tocsin.dev/v1alpha1
kind: EventSource
metadata:
  name: azure-service-bus
spec:
  azureServiceBus:
    order:
      fullyQualifiedNamespace: acme.servicebus.windows.net
      topicName: orders
      subscriptionName: tocsin
      jsonBody: true
