tests:
  - name: a job that skips a night is reported, and so is one that never ran
    steps:
      - {at: 2h, event: ping, data: {path: {job: backup}}}
      - {at: 50h, event: ping, data: {path: {job: backup}}}
    expect:
      - {at: 25h, trigger: report, key: invoices, events: {missed: {alert: {state: raised}}}}
      - {at: 27h, trigger: report, key: backup, events: {missed: {alert: {state: raised}}}}
      - {at: 50h, trigger: report, key: backup, events: {missed: {alert: {state: cleared}}}}
