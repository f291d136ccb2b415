# Reports a device that has sent nothing for 15 seconds, and again when it is back.
#
#   tocsin run examples/silent-device
#
# meter-3 never speaks, so it is reported after 15 seconds. The generator stops after 20, and the others follow.
# To bring one back:
#
#   tocsin emit meters/heartbeat --data '{"device": "meter-3"}'
apiVersion: tocsin.dev/v1alpha1
kind: EventSource
metadata:
  name: meters
spec:
  state: {id: meters}
  generator:
    heartbeat:
      format:
        device: "['meter-1', 'meter-2']"
        battery: U(100)
      timer: {rate: 2, times: 40}
      seed: 1
---
apiVersion: tocsin.dev/v1alpha1
kind: Sensor
metadata:
  name: silent-device
spec:
  state: {id: silent-device}
  dependencies:
    - name: heartbeat
      eventSourceName: meters
      eventName: heartbeat
      key: data.device
  rules:
    - name: silence
      from: [heartbeat]
      steps:
        - alert:
            silentFor: 15s
            # Any device is watched from its first heartbeat. These are watched from the start.
            expect: [meter-1, meter-2, meter-3]
  triggers:
    - template:
        name: report
        conditions: silence
        log: {}
