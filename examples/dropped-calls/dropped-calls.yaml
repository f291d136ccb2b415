# Makes an offer to a customer whose calls keep dropping, at most once a day. The calls split into two paths,
# which a join brings together again.
#
#   tocsin run examples/dropped-calls
#
# Each of the two known customers gets one offer within a minute, and no second one.
apiVersion: tocsin.dev/v1alpha1
kind: EventSource
metadata:
  name: network
spec:
  state: {id: network}
  generator:
    call:
      format:
        phone: "['555-0101', '555-0102', '555-0199']"
        outcome: "['completed', 'completed', 'dropped']"
        seconds: U(900)
      timer: {rate: 3}
      seed: 1
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: customers
data:
  customers.csv: |
    phone,name,plan
    555-0101,Ada,gold
    555-0102,Grace,basic
---
apiVersion: tocsin.dev/v1alpha1
kind: Sensor
metadata:
  name: dropped-calls
spec:
  state: {id: dropped-calls}
  dependencies:
    - name: call
      eventSourceName: network
      eventName: call
      key: data.phone
  rules:
    - name: dropped
      from: [call]
      steps:
        - where: data.outcome == "dropped"
        # A number that is not in the table goes no further.
        - lookup:
            by: key
            as: customer
            configMap: {name: customers, key: customers.csv}
    # One path: the second short call in five days.
    - name: short
      from: [dropped]
      steps:
        - where: data.seconds < 300
        - rolling: {size: 5d, aggregate: {calls: count()}}
        - where: data.calls >= 2
    # The other: the third call of any length in a week.
    - name: frequent
      from: [dropped]
      steps:
        - rolling: {size: 7d, aggregate: {calls: count()}}
        - where: data.calls >= 3
    - name: offer
      join: {conditions: short || frequent}
      steps:
        - select:
            customer: "has(data.short) ? data.short.customer : data.frequent.customer"
            reason: "has(data.short) ? 'short calls dropped' : 'many calls dropped'"
        - throttle: 1d
  triggers:
    - template:
        name: make-offer
        conditions: offer
        log: {}
