tests:
  - name: a device is reported once when it falls silent, and again when it is back
    steps:
      - {at: 0s, event: heartbeat, data: {device: meter-1}, times: 7, every: 10s}
      - {at: 0s, event: heartbeat, data: {device: meter-2, battery: 3}, times: 2, every: 10s}
      - {at: 20s, restart: true}
      - {at: 55s, event: heartbeat, data: {device: meter-2, battery: 100}}
    until: 1m
    expect:
      - {at: 15s, trigger: report, key: meter-3, events: {silence: {alert: {state: raised}}}}
      - {at: 25s, trigger: report, key: meter-2, events: {silence: {battery: 3, alert: {state: raised}}}}
      - {at: 55s, trigger: report, key: meter-2, events: {silence: {battery: 100, alert: {state: cleared}}}}

  - name: a device that is not listed is watched from its first heartbeat
    steps:
      - {at: 5s, event: heartbeat, data: {device: meter-4}}
    until: 1m
    expect:
      - {at: 15s, trigger: report, times: 3}
      - {at: 20s, trigger: report, key: meter-4}
