# Subscribes to an MQTT topic, and keeps only the hot readings. No other client may have this clientId.
apiVersion: tocsin.dev/v1alpha1
kind: EventSource
metadata:
  name: mqtt
spec:
  state: {id: mqtt}
  mqtt:
    hot:
      url: tcp://localhost:1883
      topic: plant/+/temperature
      clientId: tocsin-plant
      jsonBody: true
      filter:
        expression: body.celsius > 80
