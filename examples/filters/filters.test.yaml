tests:
  - name: a small, labelled pull request gets a preview
    steps:
      - event: pull
        data:
          body: &pull
            number: 1000001
            title: Fix Login
            author: ada
            draft: false
            labels: [{name: bug}, {name: preview}]
            files: [{lines: 200}, {lines: 300}]
    expect:
      - trigger: preview
        payload: {name: pr-1000001-fix-login, labels: [bug, preview], region: eu}

  - name: each filter can stop one
    steps:
      - {event: pull, data: {body: {<<: *pull, draft: true}}}
      - {event: pull, data: {body: {<<: *pull, files: [{lines: 200}, {lines: 301}]}}}
      - {event: pull, data: {body: {<<: *pull, labels: [{name: no-preview}]}}}
      - {event: pull, data: {body: {<<: *pull, author: "updater[bot]"}}}
      - {event: pull, data: {body: {<<: *pull, author: renovate}}}
    expect: []

  - name: an event of another shape is dropped, and the next one counts
    steps:
      - {event: pull, data: {body: ping}}
      - {event: pull, data: {body: {<<: *pull, region: us}}}
    expect:
      - {trigger: preview, payload: {region: us}}
