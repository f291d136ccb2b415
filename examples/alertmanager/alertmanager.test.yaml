tests:
  - name: an alert is sent each minute while it is open, and then with its end
    steps:
      - {at: 0s, event: depth, data: {body: {queue: mail, depth: 5000}}}
      - {at: 3m30s, event: depth, data: {body: {queue: mail, depth: 10}}}
    until: 1h
    expect:
      - at: 2m
        trigger: page
        payload:
          - labels: {alertname: QueueLong, queue: mail}
            annotations: {summary: mail holds 5000 messages}
            startsAt: 2026-01-05T00:02:00Z
      - {at: 3m, trigger: page, payload: [{startsAt: 2026-01-05T00:02:00Z}]}
      - {at: 3m30s, trigger: page, payload: [{labels: {queue: mail}, endsAt: 2026-01-05T00:03:30Z}]}
