tests:
  - name: a pod that fails, and then changes again and again, gets one Job
    steps:
      - at: 0s
        event: pod
        data:
          body: &failed {metadata: {name: shop-1, uid: u1}, status: {phase: Failed}}
          oldBody: {status: {phase: Running}}
      - {at: 1s, event: pod, data: {body: *failed, oldBody: *failed}, times: 2}
      # After a long stop, the source no longer knows what the pod was before.
      - {at: 1h, restart: true}
      - {at: 2h, event: pod, data: {body: *failed, oldBody: null}}
      # It is deleted a month later, which is one more update.
      - {at: 30d, event: pod, data: {body: *failed, oldBody: *failed}}
    expect:
      - {at: 0s, trigger: diagnose, resource: {spec: {template: {spec: {containers: [{args: [shop-1]}]}}}}}

  - name: a new pod with the same name gets a Job of its own
    steps:
      - {event: pod, data: {body: {metadata: {name: shop-1, uid: u1}}, oldBody: {status: {phase: Running}}}}
      - {event: pod, data: {body: {metadata: {name: shop-1, uid: u2}}, oldBody: null}}
    expect:
      - {trigger: diagnose, key: u1}
      - {trigger: diagnose, key: u2}
