tests:
  - name: a burst of edits gives one rebuild for each site, with the newest edit
    steps:
      - {at: 0s, event: edit, data: {body: {site: blog, revision: 1}}}
      - {at: 5s, event: edit, data: {body: {site: shop, revision: 7}}}
      - {at: 20s, event: edit, data: {body: {site: blog, revision: 2}}}
      - {at: 25s, restart: true}
    until: 10m
    expect:
      - {at: 35s, trigger: rebuild, key: shop}
      - {at: 50s, trigger: rebuild, key: blog, events: {settled: {edits: 2, newest: {revision: 2}}}}

  - name: edits that never pause still give a rebuild after five minutes
    steps:
      - {at: 0s, event: edit, data: {body: {site: blog}}, times: 20, every: 17s}
    expect:
      - {at: 5m, trigger: rebuild, key: blog}
