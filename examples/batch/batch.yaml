# Passes sign-ups on in lists of 100. A shorter list goes a minute after its first sign-up.
#
#   tocsin run examples/batch
#   curl localhost:12551/sign-ups -d '{"email": "ada@example.com"}'
apiVersion: tocsin.dev/v1alpha1
kind: EventSource
metadata:
  name: accounts
spec:
  service:
    ports:
      - {port: 12551}
  webhook:
    sign-up: {port: "12551", endpoint: /sign-ups}
---
apiVersion: tocsin.dev/v1alpha1
kind: Sensor
metadata:
  name: batch
spec:
  state: {id: batch}
  dependencies:
    - {name: signUp, eventSourceName: accounts, eventName: sign-up}
  rules:
    - name: batch
      from: [signUp]
      steps:
        - window: {count: 100, size: 1m, aggregate: {items: collect(data.body), size: count()}}
  triggers:
    - template: {name: upload, conditions: batch, log: {}}
