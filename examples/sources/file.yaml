# An event for each new CSV file. In a pod, mount the folder through spec.template.
#
#   mkdir -p /tmp/inbox && tocsin run examples/sources/file.yaml
#   touch /tmp/inbox/orders.csv
apiVersion: tocsin.dev/v1alpha1
kind: EventSource
metadata:
  name: file
spec:
  state: {id: file}
  file:
    upload:
      eventType: CREATE
      watchPathConfig:
        directory: /tmp/inbox
        pathRegexp: '\.csv$'
