tests:
  - name: the newest build is deployed once the scan is in
    steps:
      - {at: 0m, event: build, data: {body: {image: "shop:1.3.9"}}}
      - {at: 1m, event: build, data: {body: {image: "shop:1.4.0"}}}
      - {at: 2m, restart: true}
      - {at: 3m, event: scan, data: {body: {findings: 0}}}
    expect:
      - {at: 3m, trigger: deploy, payload: {image: "shop:1.4.0", findings: 0}}

  - name: a build alone deploys nothing
    steps:
      - {event: build, data: {body: {image: "shop:1.4.0"}}}
    expect: []
