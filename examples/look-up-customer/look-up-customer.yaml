# Looks each order's customer up in a CRM, and then decides: a gold customer's order goes by express, and an order whose
# customer cannot be found out goes to a person.
#
#   tocsin test examples/look-up-customer    # the test scripts the CRM's replies
#
# To run it, point the URL at a service of your own that answers with {"tier": "gold"} or the like:
#
#   tocsin run examples/look-up-customer
#   curl -i localhost:12530/orders -d '{"id": 1001, "customer": "ada"}'
#   tocsin why EVENT_ID                      # from the header Tocsin-Event-Id
apiVersion: tocsin.dev/v1alpha1
kind: EventSource
metadata:
  name: store
spec:
  service:
    ports:
      - {port: 12530}
  webhook:
    order: {port: "12530", endpoint: /orders}
---
apiVersion: tocsin.dev/v1alpha1
kind: Sensor
metadata:
  name: orders
spec:
  state: {id: orders}
  dependencies:
    - {name: order, eventSourceName: store, eventName: order}
  triggers:
    - template:
        name: look-up
        http:
          url: http://crm.shop.svc/customers/
          method: GET
          timeout: 5
          parameters:
            - {src: {dependencyName: order, dataKey: body.customer}, dest: url, operation: append}
      retryStrategy: {steps: 3, duration: 2s, factor: 2, stopOn: [404]}
      result: {eventName: customer}
---
apiVersion: tocsin.dev/v1alpha1
kind: Sensor
metadata:
  name: shipping
spec:
  state: {id: shipping}
  dependencies:
    # The result holds the order too, so there is nothing to join.
    - {name: customer, eventSourceName: orders, eventName: customer, key: data.events.order.body.id}
  rules:
    - name: gold
      from: [customer]
      steps:
        - where: data.outcome == "succeeded" && data.result.body.tier == "gold"
    - name: ordinary
      from: [customer]
      steps:
        - where: data.outcome == "succeeded" && data.result.body.tier != "gold"
    - name: unknown
      from: [customer]
      steps:
        - where: data.outcome != "succeeded"
  triggers:
    - template: {name: express, conditions: gold, log: {}}
    - template: {name: standard, conditions: ordinary, log: {}}
    - template: {name: review, conditions: unknown, log: {}}
