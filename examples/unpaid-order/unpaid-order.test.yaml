tests:
  - name: only the unpaid order gets a reminder, even after a restart
    steps:
      - {at: 0m, event: order, data: {body: {id: 1001, total: 25}}}
      - {at: 1m, event: order, data: {body: {id: 1002, total: 80}}}
      - {at: 5m, event: payment, data: {body: {orderId: 1001}}}
      - {at: 10m, restart: true}
    until: 1h
    expect:
      - {at: 5m, trigger: ship, key: 1001}
      - {at: 16m, trigger: remind, key: 1002, events: {order: {body: {total: 80}}}}

  - name: a payment at the last moment counts
    steps:
      - {at: 0m, event: order, data: {body: {id: 1001}}}
      - {at: 15m, event: payment, data: {body: {orderId: 1001}}}
    until: 1h
    expect:
      - {at: 15m, trigger: ship}

  - name: a late payment still ships
    steps:
      - {at: 0m, event: order, data: {body: {id: 1001}}}
      - {at: 40m, event: payment, data: {body: {orderId: 1001}}}
    expect:
      - {at: 15m, trigger: remind}
      - {at: 40m, trigger: ship}
