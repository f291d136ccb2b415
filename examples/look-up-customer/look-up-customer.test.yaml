tests:
  - name: a gold customer's order goes by express, and another's does not
    replies:
      look-up:
        - {body: {tier: gold}}
        - {body: {tier: basic}}
    steps:
      - {at: 0s, event: order, data: {body: {id: 1001, customer: ada}}}
      - {at: 1m, event: order, data: {body: {id: 1002, customer: bob}}}
    expect:
      - {at: 0s, trigger: look-up, template: {http: {url: "http://crm.shop.svc/customers/ada"}}}
      - {at: 0s, trigger: express, key: 1001}
      - {at: 1m, trigger: look-up}
      - {at: 1m, trigger: standard, key: 1002}

  - name: the decision waits for a CRM that is briefly down
    replies:
      look-up:
        - {status: 503, times: 2}
        - {body: {tier: gold}}
    steps:
      - {event: order, data: {body: {id: 1001, customer: ada}}}
    until: 1m
    expect:
      - {trigger: look-up, attempts: [0s, 2s, 6s], outcome: succeeded}
      - {at: 6s, trigger: express}

  - name: an unknown customer is not asked about twice, and goes to a person
    replies:
      look-up:
        - {status: 404, body: no such customer}
    steps:
      - {event: order, data: {body: {id: 1001, customer: nobody}}}
    until: 1m
    expect:
      - {trigger: look-up, attempts: 1, outcome: failed, failure: HTTP 404}
      - {trigger: review, events: {unknown: {result: {status: 404, body: no such customer}}}}
