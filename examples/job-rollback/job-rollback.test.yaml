tests:
  - name: a migration that completes is reported, and nothing is rolled back
    replies:
      migrate:
        - {after: 3m, object: {status: {conditions: [{type: Complete, status: "True"}]}}}
    steps:
      - {event: release, data: {body: {version: 1.4.0}}}
    until: 1h
    expect:
      - {at: 0s, trigger: migrate, outcome: succeeded}
      - {at: 3m, trigger: report, events: {ended: {outcome: succeeded, result: {object: {kind: Job}}}}}

  - name: a migration that fails is reported and rolled back
    replies:
      migrate:
        - {after: 3m, object: {status: {conditions: [{type: Failed, status: "True"}]}}}
    steps:
      - {event: release, data: {body: {version: 1.4.0}}}
    until: 1h
    expect:
      - {trigger: migrate, outcome: failed}
      - {at: 3m, trigger: report, events: {ended: {outcome: failed}}}
      - {at: 3m, trigger: roll-back, resource: {spec: {template: {spec: {containers: [{args: [1.4.0]}]}}}}}

  - name: a migration that hangs is rolled back when its time is up
    replies:
      migrate:
        - {object: {status: {active: 1}}}
    steps:
      - {event: release, data: {body: {version: 1.4.0}}}
    until: 1h
    expect:
      - {trigger: migrate, failure: did not succeed within}
      - {at: 30m, trigger: report}
      - {at: 30m, trigger: roll-back}
