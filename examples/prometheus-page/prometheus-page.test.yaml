tests:
  - name: a target that stays down is paged once, and again when it is back
    steps:
      - {at: 0s, event: up, data: {labels: {job: shop, instance: "a:80"}, value: 0}, times: 8, every: 30s}
      - {at: 4m, event: up, data: {labels: {job: shop, instance: "b:80"}, value: 1}}
      - {at: 5m, event: up, data: {labels: {job: shop, instance: "a:80"}, value: 1}}
    expect:
      - {at: 2m, trigger: page, key: "shop/a:80", template: {notify: {title: "shop/a:80 is down", severity: failure}}}
      - {at: 5m, trigger: page, key: "shop/a:80", template: {notify: {title: "shop/a:80 is down", severity: success}}}

  - name: one failed scrape pages nobody
    steps:
      - {at: 0s, event: up, data: {labels: {job: shop, instance: "a:80"}, value: 0}}
      - {at: 30s, event: up, data: {labels: {job: shop, instance: "a:80"}, value: 1}}
    until: 10m
    expect: []
