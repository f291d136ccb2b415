tests:
  - name: a warm freezer is raised once, escalated and cleared, across a restart
    steps:
      - {at: 0s, event: telemetry, data: {device: freezer-2, temp: -18}, times: 5, every: 4s}
      - {at: 20s, restart: true}
      - {at: 45s, event: telemetry, data: {device: freezer-2, temp: -20.5}}
      - {at: 50s, event: telemetry, data: {device: freezer-2, temp: -22}}
    expect:
      - at: 10s
        trigger: tell-staff
        key: freezer-2
        events: {warm: {alert: {state: raised}, limit: {holds: vaccines}}}
      - {at: 40s, trigger: tell-staff, events: {warm: {alert: {state: escalated}}}}
      - {at: 40s, trigger: page-manager, key: freezer-2}
      - {at: 50s, trigger: tell-staff, events: {warm: {alert: {state: cleared, seconds: 40}}}}

  - name: a door opened for a moment raises nothing
    steps:
      - {at: 0s, event: telemetry, data: {device: freezer-2, temp: -10}}
      - {at: 8s, event: telemetry, data: {device: freezer-2, temp: -21}}
    until: 5m
    expect: []

  - name: each freezer has its own limit, and an unlisted one the default
    steps:
      - {event: telemetry, data: {device: freezer-1, temp: -14}}
      - {event: telemetry, data: {device: freezer-9, temp: -14}}
    until: 20s
    expect:
      - {at: 10s, trigger: tell-staff, key: freezer-9}
