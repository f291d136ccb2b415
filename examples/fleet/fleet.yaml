# Two streams for each van: its average speed over a window matters only while it carries fragile cargo.
#
#   tocsin run examples/fleet
#
# A van is reported within a minute.
apiVersion: tocsin.dev/v1alpha1
kind: EventSource
metadata:
  name: vans
spec:
  state: {id: vans}
  generator:
    position:
      format:
        van: "['van-1', 'van-2', 'van-3']"
        speed: N(82, 15)
      timer: {rate: 6}
      seed: 1
    loading:
      format:
        vehicleId: "['van-1', 'van-2', 'van-3']"
        cargo: "['fragile', 'bulk']"
      timer: {rate: 0.5}
      seed: 2
---
apiVersion: tocsin.dev/v1alpha1
kind: Sensor
metadata:
  name: fleet
spec:
  state: {id: fleet}
  dependencies:
    # The streams name the van differently, and meet on equal keys.
    - name: position
      eventSourceName: vans
      eventName: position
      key: data.van
    - name: loading
      eventSourceName: vans
      eventName: loading
      key: data.vehicleId
  rules:
    - name: rushing
      from: [position]
      steps:
        - window:
            size: 10s
            aggregate:
              speed: avg(data.speed)
              top: max(data.speed)
        - where: '"loading" in latest && latest.loading.cargo == "fragile"'
        - where: data.speed > 80
        - throttle: 1m
  triggers:
    - template:
        name: warn-driver
        conditions: rushing
        log: {}
