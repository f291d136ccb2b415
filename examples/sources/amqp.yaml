# Reads a RabbitMQ queue. It is named and durable, so it keeps messages while the source is away.
apiVersion: tocsin.dev/v1alpha1
kind: EventSource
metadata:
  name: amqp
spec:
  amqp:
    orders:
      url: amqp://localhost:5672
      auth:
        username: {name: amqp-example, key: user}
        password: {name: amqp-example, key: password}
      exchangeName: shop
      exchangeType: topic
      routingKey: orders.#
      queueDeclare:
        name: tocsin-orders
        durable: true
        arguments: "x-queue-type: quorum"
      jsonBody: true
---
apiVersion: v1
kind: Secret
metadata:
  name: amqp-example
stringData:
  user: tocsin
  password: change-me
