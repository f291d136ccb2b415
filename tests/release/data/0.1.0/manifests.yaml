# What the release ran when it stored the samples beside this file. Each wait is either a minute, and so over by the
# time that a test opens a sample, or a century.
apiVersion: tocsin.dev/v1alpha1
kind: EventSource
metadata: {name: src}
spec:
  webhook:
    a: {port: "$PORT", endpoint: /a}
    b: {port: "$PORT", endpoint: /b}
    timed: {port: "$PORT", endpoint: /timed}
    job: {port: "$PORT", endpoint: /job}
  generator:
    made: {format: {v: 1}, timer: {rate: 100, times: 3}}
  calendar:
    minute: {interval: 1m, persistence: {catchup: {enabled: true}}}
---
apiVersion: tocsin.dev/v1alpha1
kind: Sensor
metadata: {name: steps}
spec:
  partitions: $PARTITIONS
  keyTTL: 36500d
  limits: {dedupeWindow: 36500d}
  # So that a journal holds a snapshot and the changes after it.
  state: {snapshotEvery: {events: 5}}
  dependencies:
    - {name: a, eventSourceName: src, eventName: a, key: data.body.k}
    - {name: b, eventSourceName: src, eventName: b, key: data.body.k}
  rules:
    - name: window
      from: [a]
      steps:
        - window: {count: 4, aggregate: {all: collect(data.body.v), middle: median(data.body.v), kinds: distinct(data.body.v)}}
    - name: rolling
      from: [a]
      steps:
        - rolling: {aggregate: {events: count(), oldest: first(data.body.v)}}
        - rolling: {size: 36500d, aggregate: {peak: max(data.body.v), mean: avg(data.body.v)}}
    - {name: zscore, from: [a], steps: [{zscore: {value: data.body.v, count: 10, warmup: 3}}]}
    - {name: fell, from: [a], steps: [{detect: {value: data.body.v, decreasesBy: 50}}]}
    - {name: often, from: [a], steps: [{detect: {when: data.body.v > 0, times: 4, within: 36500d}}]}
    - {name: alert, from: [a], steps: [{alert: {when: data.body.v > 80}}]}
    - name: fsm
      from: [a]
      steps:
        - fsm:
            initial: low
            transitions:
              - {from: low, to: high, when: data.body.v > 80}
              - {from: high, to: low, when: data.body.v < 80}
    - {name: throttle, from: [a], steps: [{throttle: 36500d}]}
    - {name: join, join: {conditions: a && b}}
    - {name: recalled, from: [b], steps: [{select: {before: latest.a.body.v}}]}
  triggers:
    - template: {name: window, conditions: window, http: {url: $SINK/window, payloadFrom: window}}
    - template: {name: rolling, conditions: rolling, http: {url: $SINK/rolling, payloadFrom: rolling}}
    - template: {name: zscore, conditions: zscore, http: {url: $SINK/zscore, payloadFrom: zscore}}
    - template: {name: fell, conditions: fell, http: {url: $SINK/fell, payloadFrom: fell}}
    - template: {name: often, conditions: often, http: {url: $SINK/often, payloadFrom: often}}
    - template: {name: alert, conditions: alert, http: {url: $SINK/alert, payloadFrom: alert}}
    - template: {name: fsm, conditions: fsm, http: {url: $SINK/fsm, payloadFrom: fsm}}
    - template: {name: throttle, conditions: throttle, http: {url: $SINK/throttle, payloadFrom: throttle}}
    - template: {name: join, conditions: join, http: {url: $SINK/join, payloadFrom: join}}
    - template: {name: recalled, conditions: recalled, http: {url: $SINK/recalled, payloadFrom: recalled}}
    - template: {name: held, conditions: a && b, http: {url: $SINK/held, payloadFrom: a}}
    - template: {name: followed, conditions: a -> b, http: {url: $SINK/followed, payloadFrom: a}}
---
apiVersion: tocsin.dev/v1alpha1
kind: Sensor
metadata: {name: timers}
spec:
  partitions: $PARTITIONS
  keyTTL: 36500d
  dependencies:
    - {name: timed, eventSourceName: src, eventName: timed, key: data.body.k}
    - {name: never, eventSourceName: src, eventName: never, key: data.body.k}
  rules:
    - {name: burst, from: [timed], steps: [{window: {gap: 1m, aggregate: {total: sum(data.body.v)}}}]}
    - {name: tumbling, from: [timed], steps: [{window: {size: 1m, aggregate: {total: sum(data.body.v)}}}]}
    - {name: sliding, from: [timed], steps: [{window: {size: 2m, every: 1m, aggregate: {peak: max(data.body.v)}}}]}
    - {name: silent, from: [timed], steps: [{alert: {silentFor: 1m}}]}
    - {name: lasting, from: [timed], steps: [{detect: {when: data.body.v > 0, for: 1m}}]}
    - {name: stuck, from: [timed], steps: [{fsm: {initial: open, transitions: [{from: open, to: stuck, after: 1m}]}}]}
  triggers:
    - template: {name: burst, conditions: burst, http: {url: $SINK/burst, payloadFrom: burst}}
    - template: {name: tumbling, conditions: tumbling, http: {url: $SINK/tumbling, payloadFrom: tumbling}}
    - template: {name: sliding, conditions: sliding, http: {url: $SINK/sliding, payloadFrom: sliding}}
    - template: {name: silent, conditions: silent, http: {url: $SINK/silent, payloadFrom: silent}}
    - template: {name: lasting, conditions: lasting, http: {url: $SINK/lasting, payloadFrom: lasting}}
    - template: {name: stuck, conditions: stuck, http: {url: $SINK/stuck, payloadFrom: stuck}}
    - template: {name: absent, conditions: "timed -> !never", conditionsWithin: 1m, http: {url: $SINK/absent, payloadFrom: timed}}
---
apiVersion: tocsin.dev/v1alpha1
kind: Sensor
metadata: {name: waiting}
spec:
  partitions: $PARTITIONS
  keyTTL: 36500d
  lateness: 1m
  dependencies:
    - {name: timed, eventSourceName: src, eventName: timed, key: data.body.k, time: data.body.v}
  rules:
    - {name: waited, from: [timed], steps: [{window: {count: 2, aggregate: {all: collect(data.body.v)}}}]}
  triggers:
    - template: {name: waited, conditions: waited, http: {url: $SINK/waited, payloadFrom: waited}}
---
apiVersion: tocsin.dev/v1alpha1
kind: Sensor
metadata: {name: firings}
spec:
  partitions: $PARTITIONS
  state: {failedRetention: 36500d}
  dependencies:
    - {name: job, eventSourceName: src, eventName: job, key: data.body.k}
  triggers:
    - template: {name: pending, http: {url: $SINK/pending, payloadFrom: job}}
      retryStrategy: {steps: 1000, duration: 1s}
    - template: {name: kept, http: {url: $SINK/kept, payloadFrom: job}}
      retryStrategy: {steps: 1}
