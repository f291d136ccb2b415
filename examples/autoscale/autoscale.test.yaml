tests:
  - name: each meter has its own alert, under the key that the source gave it
    steps:
      - {event: reading, data: {body: {meter: m1, watts: 12000}}}
      - {event: reading, data: {body: {meter: m2, watts: 300}}}
      - {at: 1m, event: reading, data: {body: {meter: m1, watts: 400}}}
    expect:
      - {at: 0s, trigger: report, key: m1, events: {overload: {alert: {state: raised}}}}
      - {at: 1m, trigger: report, key: m1, events: {overload: {alert: {state: cleared}}}}
