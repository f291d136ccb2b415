tests:
  - name: a full batch goes at once, and the rest a minute after its first event
    steps:
      - {at: 0s, event: signUp, data: {body: {email: ada@example.com}}, times: 100, every: 100ms}
      - {at: 20s, event: signUp, data: {body: {email: bo@example.com}}}
      - {at: 30s, event: signUp, data: {body: {email: cy@example.com}}}
    until: 10m
    expect:
      - {at: 9900ms, trigger: upload, events: {batch: {size: 100}}}
      - {at: 80s, trigger: upload, events: {batch: {items: [{email: bo@example.com}, {email: cy@example.com}]}}}
