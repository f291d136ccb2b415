tests:
  - name: an order is shipped once in a day, even across a restart
    steps:
      - {at: 0h, event: order, data: {body: {id: 1001}}, times: 3}
      - {at: 1h, event: order, data: {body: {id: 1002}}}
      - {at: 2h, restart: true}
      - {at: 3h, event: order, data: {body: {id: 1001}}}
      - {at: 25h, event: order, data: {body: {id: 1001}}}
    expect:
      - {at: 0h, trigger: ship, key: 1001}
      - {at: 1h, trigger: ship, key: 1002}
      - {at: 25h, trigger: ship, key: 1001}

  - name: a redelivery with the same event ID never reaches the rule
    steps:
      - {at: 0m, event: order, id: delivery-1, data: {body: {id: 1001}}}
      - {at: 1m, event: order, id: delivery-1, data: {body: {id: 1002}}}
    expect:
      - {trigger: ship, key: 1001}
