# The events that every Sensor in this folder reads. Run it with the trigger that you want to try:
#
#   tocsin run examples/triggers/releases.yaml examples/triggers/log.yaml
#   curl localhost:12600/release -d '{"service": "shop", "version": "1.4.0"}'
apiVersion: tocsin.dev/v1alpha1
kind: EventSource
metadata:
  name: releases
spec:
  service:
    ports:
      - {port: 12600}
  webhook:
    published: {port: "12600", endpoint: /release}
