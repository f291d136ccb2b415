tests:
  - name: each commit is deployed when its own build and scan have passed
    steps:
      - {at: 0m, event: build, data: {body: {commit: aaa, result: passed}}}
      - {at: 1m, event: scan, data: {body: {commit: bbb, result: passed}}}
      - {at: 2m, restart: true}
      - {at: 3m, event: build, data: {body: {commit: bbb, result: passed}}}
      - {at: 4m, event: scan, data: {body: {commit: aaa, result: passed}}}
    expect:
      - {at: 3m, trigger: deploy, key: bbb}
      - {at: 4m, trigger: deploy, key: aaa, events: {build: {body: {commit: aaa}}, scan: {body: {commit: aaa}}}}

  - name: a failed scan deploys nothing
    steps:
      - {event: build, data: {body: {commit: aaa, result: passed}}}
      - {event: scan, data: {body: {commit: aaa, result: failed}}}
    expect: []

  - name: a build over an hour old no longer counts
    steps:
      - {at: 0m, event: build, data: {body: {commit: aaa, result: passed}}}
      - {at: 61m, event: scan, data: {body: {commit: aaa, result: passed}}}
    expect: []

  - name: redelivered events deploy once
    steps:
      - {at: 0s, event: build, id: b1, data: {body: {commit: aaa, result: passed}}, times: 2, every: 1m}
      - {at: 1s, event: scan, id: s1, data: {body: {commit: aaa, result: passed}}, times: 2, every: 1m}
    expect:
      - {at: 1s, trigger: deploy}
