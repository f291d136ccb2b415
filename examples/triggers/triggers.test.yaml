tests:
  - name: each trigger builds its action from the release
    steps:
      - {event: release, data: {body: {service: shop, version: 1.4.0}}}
    expect:
      - {trigger: log}
      - trigger: http
        template: {http: {url: https://catalogue.example.com/services/shop}}
        payload: {version: 1.4.0}
      - trigger: k8s
        resource:
          metadata: {generateName: smoke-test-}
          spec: {template: {spec: {containers: [{args: [shop]}]}}}
      - {trigger: argo-workflow, template: {argoWorkflow: {args: [--parameter, version=1.4.0]}}}
      - {trigger: slack, template: {slack: {message: shop 1.4.0 is out, thread: {messageAggregationKey: shop}}}}
      - {trigger: email, template: {email: {subject: "Released: shop", body: Version 1.4.0 is out.}}}
      - {trigger: aws-lambda, payload: {service: shop}}
      - {trigger: openwhisk, payload: {release: {service: shop, version: 1.4.0}}}
      - {trigger: custom, payload: {body: {service: shop}}}
      - {trigger: nats, template: {nats: {subject: releases.shop}}}
      - {trigger: kafka, template: {kafka: {partitioningKey: shop}}}
      - {trigger: sql, payload: {service: shop}}
      - {trigger: cassandra, payload: {service: shop, version: 1.4.0}}
      - {trigger: notify, template: {notify: {body: shop}}}
      - {trigger: azure-event-hubs, payload: {body: {service: shop}}}
      - {trigger: azure-service-bus, payload: {body: {service: shop}}}
