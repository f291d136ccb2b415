tests:
  - name: a commit is pending while it builds, and then a success
    replies:
      build:
        - {after: 3m, object: {status: {conditions: [{type: Complete, status: "True"}]}}}
    steps:
      - &push
        event: push
        data: {body: {X-GitHub-Event: push, deleted: false, after: 9f2c1ab, repository: {full_name: acme/shop}}}
    until: 1h
    expect:
      - {trigger: build, outcome: succeeded, resource: {spec: {template: {spec: {containers: [{args: [9f2c1ab]}]}}}}}
      - {at: 0m, trigger: report, payload: {state: pending, context: tocsin/build}}
      - at: 3m
        trigger: report
        payload: {state: success}
        template: {http: {url: "https://api.github.com/repos/acme/shop/statuses/9f2c1ab"}}

  - name: a failure is reported after "pending", even if GitHub was briefly down
    replies:
      build:
        - {after: 1s, object: {status: {conditions: [{type: Failed, status: "True"}]}}}
      report:
        - {status: 502, times: 2}
        - {status: 201}
    steps: [*push]
    until: 1h
    expect:
      - {trigger: build, outcome: failed}
      - {trigger: report, payload: {state: pending}, attempts: [0s, 2s, 6s]}
      - {trigger: report, payload: {state: failure}, attempts: [6s]}

  - name: a ping and a deleted branch build nothing
    steps:
      - {event: push, data: {body: {X-GitHub-Event: ping}}}
      - {event: push, data: {body: {X-GitHub-Event: push, deleted: true, after: "0000000"}}}
    expect: []
