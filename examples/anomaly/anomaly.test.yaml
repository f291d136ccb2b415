tests:
  - name: two spikes in a row make a pump faulty, for five minutes
    steps:
      # Twenty readings with a mean of 5 and a deviation of 0.5.
      - {at: 1s, event: reading, data: {pump: pump-1, vibration: 4.5, load: 0.5}, times: 10, every: 1s}
      - {at: 11s, event: reading, data: {pump: pump-1, vibration: 5.5, load: 0.5}, times: 10, every: 1s}
      - {at: 21s, restart: true}
      - {at: 22s, event: reading, data: {pump: pump-1, vibration: 8, load: 0.5}, times: 2}
    until: 10m
    expect:
      - at: 22s
        trigger: report-health
        key: pump-1
        events: {health: {zscore: 6, score: 1.65, fsm: {from: normal, to: suspect}}}
      - {at: 23s, trigger: report-health, events: {health: {fsm: {to: faulty}}}}
      - {at: 30s, trigger: report-statistics, key: pump-1}
      - {at: 5m23s, trigger: report-health, events: {health: {fsm: {to: normal}}}}

  - name: a lone spike is forgotten after ten seconds
    steps:
      - {at: 1s, event: reading, data: {pump: pump-1, vibration: 5, load: 0.2}, times: 20, every: 1s}
      - {at: 25s, event: reading, data: {pump: pump-1, vibration: 9, load: 0.2}}
    until: 10m
    expect:
      - {at: 25s, trigger: report-health, events: {health: {fsm: {to: suspect}}}}
      - {at: 30s, trigger: report-statistics}
      - {at: 35s, trigger: report-health, events: {health: {fsm: {from: suspect, to: normal}}}}

  - name: a steady pump gives statistics only
    steps:
      - {at: 1s, event: reading, data: {pump: pump-2, vibration: 5, load: 1}, times: 25, every: 1s}
    until: 1m
    expect:
      - {at: 30s, trigger: report-statistics, key: pump-2, events: {statistics: {mean: 5, deviation: 0}}}
