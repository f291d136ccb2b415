tests:
  - name: a second short call brings an offer, and the next comes a day later at the earliest
    steps:
      - {at: 0s, event: call, data: {phone: 555-0101, outcome: dropped, seconds: 40}, times: 3, every: 1h}
      - {at: 12h, restart: true}
      - {at: 24h, event: call, data: {phone: 555-0101, outcome: dropped, seconds: 40}}
      - {at: 26h, event: call, data: {phone: 555-0101, outcome: dropped, seconds: 800}}
    expect:
      - at: 1h
        trigger: make-offer
        key: 555-0101
        events: {offer: {customer: {name: Ada, plan: gold}, reason: short calls dropped}}
      - {at: 26h, trigger: make-offer, events: {offer: {reason: many calls dropped}}}

  - name: long calls need three in a week
    steps:
      - {at: 0s, event: call, data: {phone: 555-0102, outcome: dropped, seconds: 600}, times: 3, every: 4d}
      - {at: 9d, event: call, data: {phone: 555-0102, outcome: dropped, seconds: 600}}
    expect:
      - {at: 9d, trigger: make-offer, key: 555-0102, events: {offer: {customer: {name: Grace}}}}

  - name: completed calls and unknown numbers bring nothing
    steps:
      - {event: call, data: {phone: 555-0101, outcome: completed, seconds: 10}, times: 5}
      - {event: call, data: {phone: 555-0199, outcome: dropped, seconds: 10}, times: 5}
    expect: []
