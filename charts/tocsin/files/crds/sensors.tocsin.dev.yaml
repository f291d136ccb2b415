# Generated from the models by scripts/generate.py. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: sensors.tocsin.dev}
spec:
  group: tocsin.dev
  scope: Namespaced
  names:
    kind: Sensor
    listKind: SensorList
    plural: sensors
    singular: sensor
    shortNames: [sn]
    categories: [tocsin]
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
      scale: {specReplicasPath: .spec.partitions, statusReplicasPath: .status.partitions, labelSelectorPath: .status.selector}
    additionalPrinterColumns:
    - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
    - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
    - {name: Lag, type: integer, jsonPath: .status.lag}
    - {name: Failed, type: integer, jsonPath: .status.failed}
    - {name: Pending, type: integer, jsonPath: .status.pending, priority: 1}
    - {name: Partitions, type: integer, jsonPath: .status.partitions, priority: 1}
    - {name: Pool, type: string, jsonPath: .status.placement.pool, priority: 1}
    - {name: Leader, type: string, jsonPath: .status.leader}
    - {name: Rollout, type: string, jsonPath: .status.rollout.stage, priority: 1}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    - {name: Message, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].message'}
    schema:
      openAPIV3Schema:
        description: Reads events from an EventBus, applies filters, rules and conditions, and runs triggers.
        type: object
        required: [spec]
        properties:
          apiVersion: {type: string}
          kind: {type: string}
          metadata:
            type: object
            properties:
              name: {type: string, maxLength: 63}
          spec:
            description: Which events to read, and what to do.
            type: object
            required: [dependencies, triggers]
            properties:
              eventBusName: {description: 'The EventBus to use, in the same namespace. A Sensor''s cannot be changed.', type: string}
              replicas: {description: How many pods run. Work that must run once has a leader and standbys., type: integer}
              template:
                description: Settings for the pods.
                type: object
                properties:
                  metadata:
                    description: Labels and annotations for the pods.
                    type: object
                    properties:
                      labels:
                        description: Labels to add.
                        type: object
                        additionalProperties: {type: string}
                      annotations:
                        description: Annotations to add.
                        type: object
                        additionalProperties: {type: string}
                  serviceAccountName: {description: The ServiceAccount that the pods run as., type: string}
                  securityContext: {type: object, x-kubernetes-preserve-unknown-fields: true, description: The pods' security context.}
                  nodeSelector:
                    description: Labels that a node must have.
                    type: object
                    additionalProperties: {type: string}
                  tolerations:
                    description: Tolerations, as in a Pod.
                    type: array
                    items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                  affinity: {type: object, x-kubernetes-preserve-unknown-fields: true, description: 'Affinity, as in a Pod.'}
                  imagePullSecrets:
                    description: Secrets for pulling images, as in a Pod.
                    type: array
                    items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                  priorityClassName: {description: The pods' PriorityClass., type: string}
                  priority: {type: integer, description: The pods' priority. Prefer priorityClassName.}
                  container:
                    description: Settings for the container.
                    type: object
                    properties:
                      resources: {type: object, x-kubernetes-preserve-unknown-fields: true, description: 'Requests and limits, as in a Pod.'}
                      imagePullPolicy:
                        description: When to pull the image.
                        type: string
                        enum: ['', Always, IfNotPresent, Never]
                      securityContext: {type: object, x-kubernetes-preserve-unknown-fields: true, description: The container's security context.}
                      env:
                        description: Environment variables, as in a Pod.
                        type: array
                        items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                      envFrom:
                        description: Sources of environment variables, as in a Pod.
                        type: array
                        items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                      volumeMounts:
                        description: Where to mount the template's volumes.
                        type: array
                        items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                  volumes:
                    description: Volumes, as in a Pod.
                    type: array
                    items: {type: object, x-kubernetes-preserve-unknown-fields: true}
              suspend: {description: Stop the pods. They carry on from the same place when it is unset., type: boolean}
              dependencies:
                description: The events that the Sensor reads.
                type: array
                minItems: 1
                items:
                  description: One event of one EventSource, under a name that rules, conditions and parameters use.
                  type: object
                  required: [name, eventSourceName, eventName]
                  properties:
                    name: {description: Unique among the Sensor's dependencies and rules., type: string, minLength: 1}
                    renamedFrom: {description: Its name before an edit. It takes over the state that was stored under that name., type: string}
                    eventSourceName: {description: 'An EventSource''s name, or a Sensor''s. A * matches any run of characters.', type: string, minLength: 1}
                    eventName: {description: 'The event''s name. A * matches any run of characters, but never an event that a Sensor made.', type: string, minLength: 1}
                    transform:
                      description: Rewrites the data, before the filters.
                      type: object
                      properties:
                        jq: {description: 'A jq program. Its first output, which must be an object, is the new data.', type: string}
                        script: {description: A Lua script that reads the global `event` and returns a table., type: string}
                    split: {type: string, description: 'CEL: a list. Each item becomes the data of an event of its own, before the filters.'}
                    filters:
                      description: Tests that an event must pass.
                      type: object
                      properties:
                        exprs:
                          description: Expressions over the event's data.
                          type: array
                          items:
                            description: Tests several values of the event's data at once.
                            type: object
                            required: [expr, fields]
                            properties:
                              expr: {description: A govaluate expression that must give true., type: string, minLength: 1}
                              fields:
                                description: The names that the expression uses.
                                type: array
                                minItems: 1
                                items:
                                  description: A name for an expression to use.
                                  type: object
                                  required: [name, path]
                                  properties:
                                    name: {description: 'The name, as the expression spells it.', type: string, minLength: 1}
                                    path: {description: A GJSON path into the event's data. It must exist., type: string, minLength: 1}
                        exprLogicalOperator:
                          description: How the items of exprs are joined.
                          type: string
                          enum: [and, or, '']
                        data:
                          description: Tests of single values in the event's data.
                          type: array
                          items:
                            description: Tests one value of the event's data.
                            type: object
                            required: [path, type, value]
                            properties:
                              path: {description: A GJSON path into the event's data., type: string, minLength: 1}
                              type:
                                description: How the event's value is read and compared.
                                type: string
                                enum: [string, number, bool]
                              value:
                                description: Any may match; with != none may. For a string each is an unanchored RE2 pattern.
                                type: array
                                minItems: 1
                                items: {type: string, minLength: 1}
                              comparator:
                                description: Only numbers can be ordered.
                                type: string
                                enum: ['=', '!=', <, <=, '>', '>=', '']
                              template: {description: 'A Go template whose .Input is the value as text, and whose output is tested instead.', type: string}
                        dataLogicalOperator:
                          description: How the items of data are joined.
                          type: string
                          enum: [and, or, '']
                        context:
                          description: A test of the event's context.
                          type: object
                          properties:
                            type: {description: 'The event''s type, such as webhook.', type: string}
                            source: {description: The EventSource's name., type: string}
                            subject: {description: The event's name., type: string}
                            datacontenttype: {description: The media type of the event's data., type: string}
                            id: {description: 'Ignored, as in Argo Events.', type: string}
                            specversion: {description: 'Ignored, as in Argo Events.', type: string}
                            time: {type: string, description: 'Ignored, as in Argo Events.'}
                        time:
                          description: A test of the event's time of day.
                          type: object
                          required: [start, stop]
                          properties:
                            start: {description: 'HH:MM:SS; an event at this time passes.', type: string}
                            stop: {description: 'HH:MM:SS; an event at this time does not. Before start, it means the next day.', type: string}
                            timezone: {description: The IANA time zone of start and stop., type: string}
                        script: {description: A Lua script that reads the global `event` and must return true., type: string}
                    filtersLogicalOperator:
                      description: Joins the kinds of filter.
                      type: string
                      enum: [and, or, '']
                    key: {type: string, description: 'CEL: splits everything downstream, so that each key has its own state, timers and clock.'}
                    time: {type: string, description: 'CEL: the event''s own time, as text such as RFC 3339, or Unix seconds. Default: its arrival.'}
              rules:
                description: Stateful steps between the dependencies and the triggers.
                type: array
                items:
                  description: Turns events into other events, for each key. Later rules and triggers use its name as a dependency's.
                  type: object
                  required: [name]
                  properties:
                    name: {description: Unique among dependencies and rules., type: string, pattern: '^[A-Za-z0-9_][A-Za-z0-9_-]*$'}
                    renamedFrom: {description: Its name before an edit. It takes over the state that was stored under that name., type: string}
                    from:
                      description: 'The input: each event of these dependencies or rules.'
                      type: array
                      items: {type: string}
                    join:
                      description: 'In place of from: the input is matches between them.'
                      type: object
                      required: [conditions]
                      properties:
                        conditions: {description: As a trigger's conditions., type: string}
                        within: {x-kubernetes-int-or-string: true, description: A held event is forgotten this long after its time.}
                        emit:
                          description: With expired, give each held event that within forgets, in place of the matches.
                          type: string
                          enum: [matched, expired]
                        hold:
                          description: Of several events of one name, which is held. With all, each matches every partner until its time is up.
                          type: string
                          enum: [newest, first, all]
                        where: {x-kubernetes-preserve-unknown-fields: true, description: 'CEL: a test on the pair, which it sees as data.NAME.'}
                    key: {type: string, description: 'CEL: with from, a new key for each input event. The word none makes them unkeyed.'}
                    steps:
                      description: What is done to the input, in order.
                      type: array
                      items:
                        description: Exactly one of these fields.
                        type: object
                        properties:
                          where: {x-kubernetes-preserve-unknown-fields: true, description: 'CEL: pass the event if it is true.'}
                          set:
                            type: object
                            additionalProperties: {x-kubernetes-preserve-unknown-fields: true}
                            description: Add or replace these fields, each given as CEL.
                          select:
                            type: object
                            additionalProperties: {x-kubernetes-preserve-unknown-fields: true}
                            description: Keep only these fields, each given as CEL.
                          lookup:
                            description: Add a row of a table.
                            type: object
                            required: [by, as]
                            properties:
                              by: {description: 'CEL: the value to look up, taken as text, like a key.', x-kubernetes-preserve-unknown-fields: true}
                              as: {description: The field that gets the row., type: string, minLength: 1}
                              table: {type: object, x-kubernetes-preserve-unknown-fields: true, description: 'The rows, by key.'}
                              configMap:
                                description: Holds the table as YAML or JSON, or as CSV if the key ends in .csv. Changes take effect.
                                type: object
                                required: [name, key]
                                properties:
                                  name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                  key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                  optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                              from: {type: string, description: 'A keyed dependency or earlier rule: each key''s newest data is its row.'}
                              match:
                                description: With prefix, the longest matching key wins.
                                type: string
                                enum: [exact, prefix]
                              default: {description: The row when none matches. Without it such an event is dropped., x-kubernetes-preserve-unknown-fields: true}
                          sample: {type: number, minimum: 0, maximum: 1, description: 'Pass this share of events, by a hash of their IDs.'}
                          throttle: {x-kubernetes-preserve-unknown-fields: true, description: 'Pass an event, then none for this long: a wait, or {for, by}.'}
                          window:
                            description: Collect events, and emit a summary when the window closes.
                            type: object
                            properties:
                              size: {x-kubernetes-int-or-string: true, description: 'Its length; with gap or count, the longest that it stays open.'}
                              every: {x-kubernetes-int-or-string: true, description: 'Windows end at its multiples since the epoch. Default: size.'}
                              offset: {x-kubernetes-int-or-string: true, description: Windows end this long after those multiples.}
                              calendar:
                                type: string
                                enum: [hour, day, week, month]
                                description: 'In place of size: a window for each of these. Weeks start Monday.'
                              timezone: {type: string, description: 'The IANA time zone of calendar. Default: UTC.'}
                              count: {type: integer, minimum: 1, description: 'The last so many events; with size or gap, the most.'}
                              everyCount: {type: integer, minimum: 1, description: 'Once full, emit after so many more. Default: count.'}
                              gap: {x-kubernetes-int-or-string: true, description: Close this long after the last event.}
                              newestBy: {x-kubernetes-preserve-unknown-fields: true, description: 'CEL: cover only the newest event for each value of this.'}
                              emitEmpty: {type: integer, minimum: 0, maximum: 1000, description: 'Also emit so many empty windows after one that had events. Default: 1 if a later alert, or detect with for, in this rule tests only aggregates, else 0.'}
                              aggregate:
                                description: The summary's fields, each as FUNCTION(EXPR).
                                type: object
                                additionalProperties: {type: string}
                          rolling:
                            description: Add aggregates over recent events to every event.
                            type: object
                            required: [aggregate]
                            properties:
                              size: {x-kubernetes-int-or-string: true, description: Cover the events of this long before.}
                              count: {type: integer, minimum: 1, description: Cover the last so many events.}
                              newestBy: {x-kubernetes-preserve-unknown-fields: true, description: 'CEL: cover only the newest event for each value of this.'}
                              resetWhen: {x-kubernetes-preserve-unknown-fields: true, description: 'CEL: an event for which it is true empties the window.'}
                              emitOnExpiry: {type: boolean, description: 'With size, also emit when events leave. Default: true if a later alert, or detect with for, in this rule tests only aggregates.'}
                              aggregate:
                                description: The added fields, each as FUNCTION(EXPR).
                                type: object
                                minProperties: 1
                                additionalProperties: {type: string}
                          zscore:
                            description: Add how unusual a value is.
                            type: object
                            required: [value]
                            properties:
                              value: {description: 'CEL: the number to score.', x-kubernetes-preserve-unknown-fields: true}
                              count: {type: integer, minimum: 1, description: 'Compare with the last so many values. Default: all.'}
                              warmup: {description: The score is 0 until the key has had this many earlier values., type: integer, minimum: 0}
                          detect:
                            description: Emit the events at which a value changes, or a test holds.
                            type: object
                            properties:
                              value: {x-kubernetes-preserve-unknown-fields: true, description: 'CEL: what is watched. Tests read it as value and previous.'}
                              when: {x-kubernetes-preserve-unknown-fields: true, description: 'CEL: a hit whenever it is true.'}
                              becomes: {x-kubernetes-preserve-unknown-fields: true, description: 'CEL: a hit when it is true and was last false.'}
                              increasesBy: {x-kubernetes-preserve-unknown-fields: true, description: 'A hit on a rise of at least this: 5, 0.5 or "10%".'}
                              decreasesBy: {x-kubernetes-preserve-unknown-fields: true, description: A hit on a fall of at least this.}
                              changesBy: {x-kubernetes-preserve-unknown-fields: true, description: A hit on a rise or fall of at least this.}
                              times: {type: integer, minimum: 1, description: 'Emit only this event of a run; with within, this hit.'}
                              within: {x-kubernetes-int-or-string: true, description: 'Count the hits of this long, whatever is between them.'}
                              for: {x-kubernetes-int-or-string: true, description: Emit once a run has lasted this long.}
                          alert:
                            description: Raise, escalate and clear an alert.
                            type: object
                            properties:
                              when: {x-kubernetes-preserve-unknown-fields: true, description: 'CEL: raise when it is true.'}
                              for: {description: How long it must stay true first., x-kubernetes-int-or-string: true}
                              clearWhen: {x-kubernetes-preserve-unknown-fields: true, description: 'CEL: clear when it is true. Default: when is false.'}
                              clearFor: {description: How long that must stay so first., x-kubernetes-int-or-string: true}
                              silentFor: {x-kubernetes-int-or-string: true, description: 'In place of when: raise once a key is silent so long.'}
                              expect:
                                description: Keys that silentFor watches even before their first event.
                                type: array
                                items: {x-kubernetes-preserve-unknown-fields: true}
                              escalateAfter: {x-kubernetes-int-or-string: true, description: 'Escalate once, so long after the raise, if still open.'}
                              repeatEvery: {x-kubernetes-int-or-string: true, description: 'While it is open, emit a reminder this often.'}
                              staleAfter: {x-kubernetes-int-or-string: true, description: Clear it this long after the key's last usable event.}
                              muteWhen: {x-kubernetes-preserve-unknown-fields: true, description: 'CEL: while it is true of the newest event, emit no raise.'}
                          fsm:
                            description: Run a state machine, and emit its transitions.
                            type: object
                            required: [initial, transitions]
                            properties:
                              initial: {description: The state that a key enters at its first event., type: string, minLength: 1}
                              transitions:
                                description: On an event, the first that applies is taken.
                                type: array
                                minItems: 1
                                items:
                                  type: object
                                  required: [to]
                                  properties:
                                    from: {type: string, minLength: 1, description: 'The state that it leaves. Default: any.'}
                                    to: {description: The state that it enters., type: string, minLength: 1}
                                    when: {x-kubernetes-preserve-unknown-fields: true, description: 'CEL: take it on an event for which this is true.'}
                                    after: {x-kubernetes-int-or-string: true, description: 'In place of when: take it this long after from was entered.'}
                          sequence:
                            description: Emit events that come in stages, one after another.
                            type: object
                            required: [stages, within]
                            properties:
                              stages:
                                description: The stages, in order.
                                type: array
                                minItems: 1
                                items:
                                  description: Its tests also see matched.STAGE and matched.last. An unusable test is false.
                                  type: object
                                  required: [name, when]
                                  properties:
                                    name: {description: The field that gets its events' data., type: string, pattern: '^[A-Za-z0-9_][A-Za-z0-9_-]*$'}
                                    when: {description: 'CEL: the events that it takes.', x-kubernetes-preserve-unknown-fields: true}
                                    unless: {x-kubernetes-preserve-unknown-fields: true, description: 'CEL: an event that ends the wait for this stage.'}
                                    times: {description: How many events it takes., type: integer, minimum: 1}
                                    orMore: {description: Go on taking events until the next stage takes one., type: boolean}
                              within: {description: 'How long an attempt may take, from its first event.', x-kubernetes-int-or-string: true}
                              strict: {description: An event that an attempt does not take ends it., type: boolean}
                              overlap: {description: Emit every complete attempt. By default the oldest ends all the others., type: boolean}
                              emit:
                                description: With expired, emit each attempt that within ends, in place of the complete ones.
                                type: string
                                enum: [matched, expired]
                        minProperties: 1
                        maxProperties: 1
                  x-kubernetes-validations:
                  - {rule: (has(self.from) && self.from.size() > 0) != has(self.join), message: give exactly one of from and join}
              keyTTL: {x-kubernetes-int-or-string: true, description: 'An idle key is forgotten this long after its last event. Default: 7d, or the longest duration.'}
              maxKeys: {description: 'Past this many keys, the one seen longest ago is forgotten.', type: integer, minimum: 1}
              lateness: {x-kubernetes-int-or-string: true, description: 'How long events wait for earlier ones. Default: 5s if a dependency has time, else 0.'}
              limits:
                description: Bounds on dedupe memory, windows and waiting events.
                type: object
                properties:
                  dedupeWindow: {description: How long an event's ID is remembered., x-kubernetes-int-or-string: true}
                  dedupeIds: {description: The most IDs remembered; the oldest go first., type: integer, minimum: 1}
                  windowEvents: {description: The most events that one key holds in one step or join., type: integer, minimum: 1}
                  hops: {description: The most publications by Sensors that may follow from one event., type: integer, minimum: 1, maximum: 1000}
                  splitItems: {description: The longest list that split takes., type: integer, minimum: 1}
                  sequenceAttempts: {description: The most attempts that one key has in one sequence., type: integer, minimum: 1}
                  waitingEvents: {description: The most events that wait for one key's clock., type: integer, minimum: 1}
              triggers:
                description: The actions. Each is independent of the others.
                type: array
                minItems: 1
                maxItems: 500
                items:
                  description: An action, and how it is delivered.
                  type: object
                  required: [template]
                  properties:
                    template:
                      description: The trigger's name, its conditions and its action.
                      type: object
                      required: [name]
                      properties:
                        http:
                          description: Send an HTTP request.
                          type: object
                          required: [url]
                          properties:
                            parameters:
                              description: Values from the events, written into this block's fields.
                              type: array
                              items:
                                description: One value, and where it is written.
                                type: object
                                required: [src]
                                properties:
                                  src:
                                    description: Where the value comes from.
                                    type: object
                                    required: [dependencyName]
                                    properties:
                                      dependencyName: {description: The dependency or rule whose event is read., type: string, minLength: 1}
                                      dataKey: {description: A path into the event's data., type: string}
                                      dataTemplate: {description: A Go template whose .Input is the event's data., type: string}
                                      contextKey: {description: 'A field of the event''s context, such as id or time, or key.', type: string}
                                      contextTemplate: {description: A Go template whose .Input is the event's context., type: string}
                                      value: {type: string, description: The text to use when nothing else gives a value.}
                                      useRawData: {description: 'Keep a key''s JSON type, and read a template''s output as JSON.', type: boolean}
                                      urlEscape:
                                        description: How an event's text is encoded in a URL. segment encodes / and % too; path keeps / and valid %XX, and refuses . and .. segments; none pastes the text in.
                                        type: string
                                        enum: [segment, path, none]
                                  dest: {description: The path that it is written to., type: string}
                                  operation:
                                    description: append and prepend join text onto what is there. Ignored in a payload.
                                    type: string
                                    enum: [overwrite, append, prepend, '']
                            payload:
                              type: array
                              items:
                                description: One value, and where it is written.
                                type: object
                                required: [src]
                                properties:
                                  src:
                                    description: Where the value comes from.
                                    type: object
                                    required: [dependencyName]
                                    properties:
                                      dependencyName: {description: The dependency or rule whose event is read., type: string, minLength: 1}
                                      dataKey: {description: A path into the event's data., type: string}
                                      dataTemplate: {description: A Go template whose .Input is the event's data., type: string}
                                      contextKey: {description: 'A field of the event''s context, such as id or time, or key.', type: string}
                                      contextTemplate: {description: A Go template whose .Input is the event's context., type: string}
                                      value: {type: string, description: The text to use when nothing else gives a value.}
                                      useRawData: {description: 'Keep a key''s JSON type, and read a template''s output as JSON.', type: boolean}
                                      urlEscape:
                                        description: How an event's text is encoded in a URL. segment encodes / and % too; path keeps / and valid %XX, and refuses . and .. segments; none pastes the text in.
                                        type: string
                                        enum: [segment, path, none]
                                  dest: {description: The path that it is written to., type: string}
                                  operation:
                                    description: append and prepend join text onto what is there. Ignored in a payload.
                                    type: string
                                    enum: [overwrite, append, prepend, '']
                              description: The items of the JSON document to send.
                            payloadFrom: {type: string, description: A dependency or rule whose event's data is sent whole.}
                            url: {description: Where to send the request., type: string}
                            method: {description: 'GET, POST, PUT, PATCH or DELETE.', type: string}
                            timeout: {description: Seconds that one attempt may take. 0 means 60., type: integer, minimum: 0, maximum: 86400}
                            host: {description: 'The Host header, if it is not the URL''s host.', type: string}
                            headers:
                              description: Fixed headers.
                              type: object
                              additionalProperties: {type: string}
                            dynamicHeaders:
                              description: Headers from the events; dest is the header's name.
                              type: array
                              items:
                                description: One value, and where it is written.
                                type: object
                                required: [src]
                                properties:
                                  src:
                                    description: Where the value comes from.
                                    type: object
                                    required: [dependencyName]
                                    properties:
                                      dependencyName: {description: The dependency or rule whose event is read., type: string, minLength: 1}
                                      dataKey: {description: A path into the event's data., type: string}
                                      dataTemplate: {description: A Go template whose .Input is the event's data., type: string}
                                      contextKey: {description: 'A field of the event''s context, such as id or time, or key.', type: string}
                                      contextTemplate: {description: A Go template whose .Input is the event's context., type: string}
                                      value: {type: string, description: The text to use when nothing else gives a value.}
                                      useRawData: {description: 'Keep a key''s JSON type, and read a template''s output as JSON.', type: boolean}
                                      urlEscape:
                                        description: How an event's text is encoded in a URL. segment encodes / and % too; path keeps / and valid %XX, and refuses . and .. segments; none pastes the text in.
                                        type: string
                                        enum: [segment, path, none]
                                  dest: {description: The path that it is written to., type: string}
                                  operation:
                                    description: append and prepend join text onto what is there. Ignored in a payload.
                                    type: string
                                    enum: [overwrite, append, prepend, '']
                            secureHeaders:
                              description: Headers from Secrets or ConfigMaps.
                              type: array
                              items:
                                description: A header whose value is kept in a Secret or ConfigMap.
                                type: object
                                required: [name, valueFrom]
                                properties:
                                  name: {description: The header's name., type: string, minLength: 1}
                                  valueFrom:
                                    description: Where its value is kept.
                                    type: object
                                    properties:
                                      secretKeyRef:
                                        description: A key of a Secret.
                                        type: object
                                        required: [name, key]
                                        properties:
                                          name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                          key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                          optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                                      configMapKeyRef:
                                        description: A key of a ConfigMap.
                                        type: object
                                        required: [name, key]
                                        properties:
                                          name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                          key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                          optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                            basicAuth:
                              description: HTTP basic authentication.
                              type: object
                              properties:
                                username:
                                  description: The Secret key that holds the user name.
                                  type: object
                                  required: [name, key]
                                  properties:
                                    name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                    key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                    optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                                password:
                                  description: The Secret key that holds the password.
                                  type: object
                                  required: [name, key]
                                  properties:
                                    name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                    key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                    optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                            tls:
                              description: A private CA or a client certificate.
                              type: object
                              properties:
                                caCertSecret:
                                  description: The CA to trust, in place of the system's.
                                  type: object
                                  required: [name, key]
                                  properties:
                                    name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                    key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                    optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                                clientCertSecret:
                                  description: A client certificate, in PEM.
                                  type: object
                                  required: [name, key]
                                  properties:
                                    name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                    key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                    optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                                clientKeySecret:
                                  description: The client certificate's key, in PEM.
                                  type: object
                                  required: [name, key]
                                  properties:
                                    name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                    key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                    optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                                enabled: {description: Use TLS with the system's CAs., type: boolean}
                                insecureSkipVerify: {description: Accept any server certificate., type: boolean}
                              x-kubernetes-validations:
                              - {rule: has(self.clientCertSecret) == has(self.clientKeySecret), message: 'give both clientCertSecret and clientKeySecret, or neither'}
                        emit:
                          description: Publish an event that Sensors can depend on.
                          type: object
                          required: [eventName]
                          properties:
                            parameters:
                              description: Values from the events, written into this block's fields.
                              type: array
                              items:
                                description: One value, and where it is written.
                                type: object
                                required: [src]
                                properties:
                                  src:
                                    description: Where the value comes from.
                                    type: object
                                    required: [dependencyName]
                                    properties:
                                      dependencyName: {description: The dependency or rule whose event is read., type: string, minLength: 1}
                                      dataKey: {description: A path into the event's data., type: string}
                                      dataTemplate: {description: A Go template whose .Input is the event's data., type: string}
                                      contextKey: {description: 'A field of the event''s context, such as id or time, or key.', type: string}
                                      contextTemplate: {description: A Go template whose .Input is the event's context., type: string}
                                      value: {type: string, description: The text to use when nothing else gives a value.}
                                      useRawData: {description: 'Keep a key''s JSON type, and read a template''s output as JSON.', type: boolean}
                                      urlEscape:
                                        description: How an event's text is encoded in a URL. segment encodes / and % too; path keeps / and valid %XX, and refuses . and .. segments; none pastes the text in.
                                        type: string
                                        enum: [segment, path, none]
                                  dest: {description: The path that it is written to., type: string}
                                  operation:
                                    description: append and prepend join text onto what is there. Ignored in a payload.
                                    type: string
                                    enum: [overwrite, append, prepend, '']
                            payload:
                              type: array
                              items:
                                description: One value, and where it is written.
                                type: object
                                required: [src]
                                properties:
                                  src:
                                    description: Where the value comes from.
                                    type: object
                                    required: [dependencyName]
                                    properties:
                                      dependencyName: {description: The dependency or rule whose event is read., type: string, minLength: 1}
                                      dataKey: {description: A path into the event's data., type: string}
                                      dataTemplate: {description: A Go template whose .Input is the event's data., type: string}
                                      contextKey: {description: 'A field of the event''s context, such as id or time, or key.', type: string}
                                      contextTemplate: {description: A Go template whose .Input is the event's context., type: string}
                                      value: {type: string, description: The text to use when nothing else gives a value.}
                                      useRawData: {description: 'Keep a key''s JSON type, and read a template''s output as JSON.', type: boolean}
                                      urlEscape:
                                        description: How an event's text is encoded in a URL. segment encodes / and % too; path keeps / and valid %XX, and refuses . and .. segments; none pastes the text in.
                                        type: string
                                        enum: [segment, path, none]
                                  dest: {description: The path that it is written to., type: string}
                                  operation:
                                    description: append and prepend join text onto what is there. Ignored in a payload.
                                    type: string
                                    enum: [overwrite, append, prepend, '']
                              description: The items of the JSON document to send.
                            payloadFrom: {type: string, description: A dependency or rule whose event's data is sent whole.}
                            eventName: {description: The name by which dependencies take the event., type: string, minLength: 1}
                            partitionKey: {type: string, description: 'A CEL expression for the event''s context.partitionKey, over its data and the firing''s key.'}
                        log:
                          description: Log the events.
                          type: object
                          properties:
                            intervalSeconds: {description: Log at most one firing in this many seconds; count the rest., type: integer, minimum: 0}
                        k8s:
                          description: Create, change or delete a Kubernetes object.
                          type: object
                          required: [source]
                          properties:
                            source:
                              description: Where the object comes from. It is read again for every firing.
                              type: object
                              properties:
                                resource: {type: object, x-kubernetes-preserve-unknown-fields: true, description: The object itself.}
                                inline: {type: string, description: 'The object, as YAML text.'}
                                configmap:
                                  description: A key of a ConfigMap that holds the object.
                                  type: object
                                  required: [name, key]
                                  properties:
                                    name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                    key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                    optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                                file:
                                  description: A file in the Sensor's pod.
                                  type: object
                                  required: [path]
                                  properties:
                                    path: {description: The file's path., type: string}
                                url:
                                  description: A file on a web server.
                                  type: object
                                  required: [path]
                                  properties:
                                    path: {description: The URL. It must answer 200., type: string}
                                    verifyCert: {description: Verify the server's certificate., type: boolean}
                                git:
                                  description: A file in a Git repository.
                                  type: object
                                  required: [url, filePath]
                                  properties:
                                    url: {description: 'The repository, over HTTPS or SSH.', type: string, minLength: 1}
                                    filePath: {description: 'The file, from the repository''s root.', type: string, minLength: 1}
                                    branch: {description: A branch., type: string, pattern: '^[^\s:*^~?\[\\]*$'}
                                    tag: {description: A tag. It wins over branch., type: string, pattern: '^[^\s:*^~?\[\\]*$'}
                                    ref: {description: 'A full ref, or a commit''s hash. It wins over tag and branch.', type: string, pattern: '^[^\s:*^~?\[\\]*$'}
                                    cloneDirectory: {description: 'The folder for the clone. Without it, a temporary one.', type: string}
                                    creds:
                                      description: A user name, and a password or token, for HTTPS.
                                      type: object
                                      properties:
                                        username:
                                          description: The Secret key that holds the user name.
                                          type: object
                                          required: [name, key]
                                          properties:
                                            name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                            key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                            optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                                        password:
                                          description: The Secret key that holds the password.
                                          type: object
                                          required: [name, key]
                                          properties:
                                            name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                            key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                            optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                                    sshKeySecret:
                                      description: A private key, for SSH.
                                      type: object
                                      required: [name, key]
                                      properties:
                                        name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                        key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                        optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                                    insecureIgnoreHostKey: {description: Accept any SSH host key., type: boolean}
                                    githubApp:
                                      description: Log in as a GitHub App, over HTTPS.
                                      type: object
                                      required: [appID, installationID, privateKey]
                                      properties:
                                        appID: {description: The app's ID., type: integer, minimum: 0, exclusiveMinimum: true}
                                        installationID: {description: The installation's ID., type: integer, minimum: 0, exclusiveMinimum: true}
                                        privateKey:
                                          description: The app's private key, in PEM.
                                          type: object
                                          required: [name, key]
                                          properties:
                                            name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                            key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                            optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                                    remote: {description: 'Not supported yet: put the remote''s address in url.', x-kubernetes-preserve-unknown-fields: true}
                                s3:
                                  description: An object in a bucket.
                                  type: object
                                  required: [bucket]
                                  properties:
                                    accessKey:
                                      description: The access key ID. Without it, the pod's own identity.
                                      type: object
                                      required: [name, key]
                                      properties:
                                        name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                        key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                        optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                                    secretKey:
                                      description: The secret access key.
                                      type: object
                                      required: [name, key]
                                      properties:
                                        name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                        key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                        optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                                    bucket:
                                      description: The bucket and key.
                                      type: object
                                      required: [name]
                                      properties:
                                        name: {description: The bucket's name., type: string}
                                        key: {description: The object's key., type: string}
                                    endpoint: {description: 'The service''s HOST:PORT. Without it, AWS.', type: string}
                                    region: {description: 'The bucket''s region. Without it, us-east-1.', type: string}
                                    insecure: {description: Use plain HTTP., type: boolean}
                                    caCertificate:
                                      description: The CA to trust, in place of the system's.
                                      type: object
                                      required: [name, key]
                                      properties:
                                        name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                        key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                        optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                                    events: {description: 'Not supported: it has no meaning in a trigger.', x-kubernetes-preserve-unknown-fields: true}
                                    filter: {description: 'Not supported: it has no meaning in a trigger.', x-kubernetes-preserve-unknown-fields: true}
                                    metadata: {description: 'Not supported: it has no meaning in a trigger.', x-kubernetes-preserve-unknown-fields: true}
                            parameters:
                              description: Values from the events, written into the object.
                              type: array
                              items:
                                description: One value, and where it is written.
                                type: object
                                required: [src]
                                properties:
                                  src:
                                    description: Where the value comes from.
                                    type: object
                                    required: [dependencyName]
                                    properties:
                                      dependencyName: {description: The dependency or rule whose event is read., type: string, minLength: 1}
                                      dataKey: {description: A path into the event's data., type: string}
                                      dataTemplate: {description: A Go template whose .Input is the event's data., type: string}
                                      contextKey: {description: 'A field of the event''s context, such as id or time, or key.', type: string}
                                      contextTemplate: {description: A Go template whose .Input is the event's context., type: string}
                                      value: {type: string, description: The text to use when nothing else gives a value.}
                                      useRawData: {description: 'Keep a key''s JSON type, and read a template''s output as JSON.', type: boolean}
                                      urlEscape:
                                        description: How an event's text is encoded in a URL. segment encodes / and % too; path keeps / and valid %XX, and refuses . and .. segments; none pastes the text in.
                                        type: string
                                        enum: [segment, path, none]
                                  dest: {description: The path that it is written to., type: string}
                                  operation:
                                    description: append and prepend join text onto what is there. Ignored in a payload.
                                    type: string
                                    enum: [overwrite, append, prepend, '']
                            operation:
                              description: update and patch create an object that is missing; delete passes it over.
                              type: string
                              enum: [create, update, patch, delete, '']
                            patchStrategy:
                              description: How patch is sent. The default is application/merge-patch+json.
                              type: string
                              enum: [application/merge-patch+json, application/strategic-merge-patch+json, application/apply-patch+yaml, '']
                            liveObject: {description: 'For update: write the parameters into the object in the cluster.', type: boolean}
                        argoWorkflow:
                          description: Start or steer an Argo Workflow.
                          type: object
                          required: [source, operation]
                          properties:
                            source:
                              description: Where the object comes from. It is read again for every firing.
                              type: object
                              properties:
                                resource: {type: object, x-kubernetes-preserve-unknown-fields: true, description: The object itself.}
                                inline: {type: string, description: 'The object, as YAML text.'}
                                configmap:
                                  description: A key of a ConfigMap that holds the object.
                                  type: object
                                  required: [name, key]
                                  properties:
                                    name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                    key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                    optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                                file:
                                  description: A file in the Sensor's pod.
                                  type: object
                                  required: [path]
                                  properties:
                                    path: {description: The file's path., type: string}
                                url:
                                  description: A file on a web server.
                                  type: object
                                  required: [path]
                                  properties:
                                    path: {description: The URL. It must answer 200., type: string}
                                    verifyCert: {description: Verify the server's certificate., type: boolean}
                                git:
                                  description: A file in a Git repository.
                                  type: object
                                  required: [url, filePath]
                                  properties:
                                    url: {description: 'The repository, over HTTPS or SSH.', type: string, minLength: 1}
                                    filePath: {description: 'The file, from the repository''s root.', type: string, minLength: 1}
                                    branch: {description: A branch., type: string, pattern: '^[^\s:*^~?\[\\]*$'}
                                    tag: {description: A tag. It wins over branch., type: string, pattern: '^[^\s:*^~?\[\\]*$'}
                                    ref: {description: 'A full ref, or a commit''s hash. It wins over tag and branch.', type: string, pattern: '^[^\s:*^~?\[\\]*$'}
                                    cloneDirectory: {description: 'The folder for the clone. Without it, a temporary one.', type: string}
                                    creds:
                                      description: A user name, and a password or token, for HTTPS.
                                      type: object
                                      properties:
                                        username:
                                          description: The Secret key that holds the user name.
                                          type: object
                                          required: [name, key]
                                          properties:
                                            name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                            key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                            optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                                        password:
                                          description: The Secret key that holds the password.
                                          type: object
                                          required: [name, key]
                                          properties:
                                            name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                            key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                            optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                                    sshKeySecret:
                                      description: A private key, for SSH.
                                      type: object
                                      required: [name, key]
                                      properties:
                                        name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                        key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                        optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                                    insecureIgnoreHostKey: {description: Accept any SSH host key., type: boolean}
                                    githubApp:
                                      description: Log in as a GitHub App, over HTTPS.
                                      type: object
                                      required: [appID, installationID, privateKey]
                                      properties:
                                        appID: {description: The app's ID., type: integer, minimum: 0, exclusiveMinimum: true}
                                        installationID: {description: The installation's ID., type: integer, minimum: 0, exclusiveMinimum: true}
                                        privateKey:
                                          description: The app's private key, in PEM.
                                          type: object
                                          required: [name, key]
                                          properties:
                                            name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                            key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                            optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                                    remote: {description: 'Not supported yet: put the remote''s address in url.', x-kubernetes-preserve-unknown-fields: true}
                                s3:
                                  description: An object in a bucket.
                                  type: object
                                  required: [bucket]
                                  properties:
                                    accessKey:
                                      description: The access key ID. Without it, the pod's own identity.
                                      type: object
                                      required: [name, key]
                                      properties:
                                        name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                        key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                        optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                                    secretKey:
                                      description: The secret access key.
                                      type: object
                                      required: [name, key]
                                      properties:
                                        name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                        key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                        optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                                    bucket:
                                      description: The bucket and key.
                                      type: object
                                      required: [name]
                                      properties:
                                        name: {description: The bucket's name., type: string}
                                        key: {description: The object's key., type: string}
                                    endpoint: {description: 'The service''s HOST:PORT. Without it, AWS.', type: string}
                                    region: {description: 'The bucket''s region. Without it, us-east-1.', type: string}
                                    insecure: {description: Use plain HTTP., type: boolean}
                                    caCertificate:
                                      description: The CA to trust, in place of the system's.
                                      type: object
                                      required: [name, key]
                                      properties:
                                        name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                        key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                        optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                                    events: {description: 'Not supported: it has no meaning in a trigger.', x-kubernetes-preserve-unknown-fields: true}
                                    filter: {description: 'Not supported: it has no meaning in a trigger.', x-kubernetes-preserve-unknown-fields: true}
                                    metadata: {description: 'Not supported: it has no meaning in a trigger.', x-kubernetes-preserve-unknown-fields: true}
                            parameters:
                              description: Values from the events, written into the object.
                              type: array
                              items:
                                description: One value, and where it is written.
                                type: object
                                required: [src]
                                properties:
                                  src:
                                    description: Where the value comes from.
                                    type: object
                                    required: [dependencyName]
                                    properties:
                                      dependencyName: {description: The dependency or rule whose event is read., type: string, minLength: 1}
                                      dataKey: {description: A path into the event's data., type: string}
                                      dataTemplate: {description: A Go template whose .Input is the event's data., type: string}
                                      contextKey: {description: 'A field of the event''s context, such as id or time, or key.', type: string}
                                      contextTemplate: {description: A Go template whose .Input is the event's context., type: string}
                                      value: {type: string, description: The text to use when nothing else gives a value.}
                                      useRawData: {description: 'Keep a key''s JSON type, and read a template''s output as JSON.', type: boolean}
                                      urlEscape:
                                        description: How an event's text is encoded in a URL. segment encodes / and % too; path keeps / and valid %XX, and refuses . and .. segments; none pastes the text in.
                                        type: string
                                        enum: [segment, path, none]
                                  dest: {description: The path that it is written to., type: string}
                                  operation:
                                    description: append and prepend join text onto what is there. Ignored in a payload.
                                    type: string
                                    enum: [overwrite, append, prepend, '']
                            operation:
                              description: submit sends the object. The rest use only its name, namespace and kind.
                              type: string
                              enum: [submit, submit-from, resubmit, retry, resume, suspend, stop, terminate]
                            args:
                              description: Flags of the argo command, such as -p NAME=VALUE. Others are refused.
                              type: array
                              items: {type: string}
                        slack:
                          description: Post a message in Slack.
                          type: object
                          required: [slackToken]
                          properties:
                            parameters:
                              description: Values from the events, written into this block's fields.
                              type: array
                              items:
                                description: One value, and where it is written.
                                type: object
                                required: [src]
                                properties:
                                  src:
                                    description: Where the value comes from.
                                    type: object
                                    required: [dependencyName]
                                    properties:
                                      dependencyName: {description: The dependency or rule whose event is read., type: string, minLength: 1}
                                      dataKey: {description: A path into the event's data., type: string}
                                      dataTemplate: {description: A Go template whose .Input is the event's data., type: string}
                                      contextKey: {description: 'A field of the event''s context, such as id or time, or key.', type: string}
                                      contextTemplate: {description: A Go template whose .Input is the event's context., type: string}
                                      value: {type: string, description: The text to use when nothing else gives a value.}
                                      useRawData: {description: 'Keep a key''s JSON type, and read a template''s output as JSON.', type: boolean}
                                      urlEscape:
                                        description: How an event's text is encoded in a URL. segment encodes / and % too; path keeps / and valid %XX, and refuses . and .. segments; none pastes the text in.
                                        type: string
                                        enum: [segment, path, none]
                                  dest: {description: The path that it is written to., type: string}
                                  operation:
                                    description: append and prepend join text onto what is there. Ignored in a payload.
                                    type: string
                                    enum: [overwrite, append, prepend, '']
                            slackToken:
                              description: A bot token with the scope chat:write.
                              type: object
                              required: [name, key]
                              properties:
                                name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                            channel: {description: The channel's name or ID., type: string}
                            message: {description: The text., type: string}
                            attachments: {description: 'A list of attachments, as JSON text.', type: string}
                            blocks: {description: 'A list of Block Kit blocks, as JSON text.', type: string}
                            thread:
                              description: Gathers messages in threads.
                              type: object
                              properties:
                                messageAggregationKey: {description: Messages with the same key reply to the first of them., type: string}
                                broadcastMessageToChannel: {description: Show replies in the channel too., type: boolean}
                            sender:
                              description: The name and icon to show.
                              type: object
                              properties:
                                username: {description: The name to show., type: string}
                                icon: {description: 'An emoji, such as :bell:, or an image''s URL.', type: string}
                            apiURL: {description: 'The Web API''s address, as for GovSlack.', type: string}
                        email:
                          description: Send mail.
                          type: object
                          required: [host]
                          properties:
                            parameters:
                              description: Values from the events, written into this block's fields.
                              type: array
                              items:
                                description: One value, and where it is written.
                                type: object
                                required: [src]
                                properties:
                                  src:
                                    description: Where the value comes from.
                                    type: object
                                    required: [dependencyName]
                                    properties:
                                      dependencyName: {description: The dependency or rule whose event is read., type: string, minLength: 1}
                                      dataKey: {description: A path into the event's data., type: string}
                                      dataTemplate: {description: A Go template whose .Input is the event's data., type: string}
                                      contextKey: {description: 'A field of the event''s context, such as id or time, or key.', type: string}
                                      contextTemplate: {description: A Go template whose .Input is the event's context., type: string}
                                      value: {type: string, description: The text to use when nothing else gives a value.}
                                      useRawData: {description: 'Keep a key''s JSON type, and read a template''s output as JSON.', type: boolean}
                                      urlEscape:
                                        description: How an event's text is encoded in a URL. segment encodes / and % too; path keeps / and valid %XX, and refuses . and .. segments; none pastes the text in.
                                        type: string
                                        enum: [segment, path, none]
                                  dest: {description: The path that it is written to., type: string}
                                  operation:
                                    description: append and prepend join text onto what is there. Ignored in a payload.
                                    type: string
                                    enum: [overwrite, append, prepend, '']
                            host: {description: The SMTP server., type: string, minLength: 1}
                            port: {description: 0 means 587. 465 is TLS; others use STARTTLS if it is offered., type: integer, minimum: 0, maximum: 65535}
                            username: {description: The name to log in with., type: string}
                            smtpPassword:
                              description: The password. It is sent over TLS only, or on loopback.
                              type: object
                              required: [name, key]
                              properties:
                                name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                            from: {description: 'The sender''s address. Without it, username.', type: string}
                            to:
                              description: The recipients. Each gets a mail of its own.
                              type: array
                              maxItems: 100
                              items: {type: string}
                            subject: {description: The subject. Line breaks become spaces., type: string}
                            body: {description: The text., type: string}
                        awsLambda:
                          description: Invoke an AWS Lambda function.
                          type: object
                          required: [region, functionName]
                          properties:
                            accessKey:
                              description: The access key ID. Without it, the pod's own identity.
                              type: object
                              required: [name, key]
                              properties:
                                name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                            secretKey:
                              description: The secret access key.
                              type: object
                              required: [name, key]
                              properties:
                                name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                            region: {description: 'The AWS region, such as eu-west-1.', type: string, minLength: 1}
                            roleARN: {description: A role to assume., type: string}
                            parameters:
                              description: Values from the events, written into this block's fields.
                              type: array
                              items:
                                description: One value, and where it is written.
                                type: object
                                required: [src]
                                properties:
                                  src:
                                    description: Where the value comes from.
                                    type: object
                                    required: [dependencyName]
                                    properties:
                                      dependencyName: {description: The dependency or rule whose event is read., type: string, minLength: 1}
                                      dataKey: {description: A path into the event's data., type: string}
                                      dataTemplate: {description: A Go template whose .Input is the event's data., type: string}
                                      contextKey: {description: 'A field of the event''s context, such as id or time, or key.', type: string}
                                      contextTemplate: {description: A Go template whose .Input is the event's context., type: string}
                                      value: {type: string, description: The text to use when nothing else gives a value.}
                                      useRawData: {description: 'Keep a key''s JSON type, and read a template''s output as JSON.', type: boolean}
                                      urlEscape:
                                        description: How an event's text is encoded in a URL. segment encodes / and % too; path keeps / and valid %XX, and refuses . and .. segments; none pastes the text in.
                                        type: string
                                        enum: [segment, path, none]
                                  dest: {description: The path that it is written to., type: string}
                                  operation:
                                    description: append and prepend join text onto what is there. Ignored in a payload.
                                    type: string
                                    enum: [overwrite, append, prepend, '']
                            payload:
                              type: array
                              items:
                                description: One value, and where it is written.
                                type: object
                                required: [src]
                                properties:
                                  src:
                                    description: Where the value comes from.
                                    type: object
                                    required: [dependencyName]
                                    properties:
                                      dependencyName: {description: The dependency or rule whose event is read., type: string, minLength: 1}
                                      dataKey: {description: A path into the event's data., type: string}
                                      dataTemplate: {description: A Go template whose .Input is the event's data., type: string}
                                      contextKey: {description: 'A field of the event''s context, such as id or time, or key.', type: string}
                                      contextTemplate: {description: A Go template whose .Input is the event's context., type: string}
                                      value: {type: string, description: The text to use when nothing else gives a value.}
                                      useRawData: {description: 'Keep a key''s JSON type, and read a template''s output as JSON.', type: boolean}
                                      urlEscape:
                                        description: How an event's text is encoded in a URL. segment encodes / and % too; path keeps / and valid %XX, and refuses . and .. segments; none pastes the text in.
                                        type: string
                                        enum: [segment, path, none]
                                  dest: {description: The path that it is written to., type: string}
                                  operation:
                                    description: append and prepend join text onto what is there. Ignored in a payload.
                                    type: string
                                    enum: [overwrite, append, prepend, '']
                              description: The items of the JSON document to send.
                            payloadFrom: {type: string, description: A dependency or rule whose event's data is sent whole.}
                            functionName: {description: The function's name or ARN., type: string, minLength: 1}
                            invocationType:
                              description: RequestResponse waits for the result; Event only queues the call.
                              type: string
                              enum: [RequestResponse, Event, DryRun]
                        openWhisk:
                          description: Invoke an OpenWhisk action.
                          type: object
                          required: [host, actionName]
                          properties:
                            parameters:
                              description: Values from the events, written into this block's fields.
                              type: array
                              items:
                                description: One value, and where it is written.
                                type: object
                                required: [src]
                                properties:
                                  src:
                                    description: Where the value comes from.
                                    type: object
                                    required: [dependencyName]
                                    properties:
                                      dependencyName: {description: The dependency or rule whose event is read., type: string, minLength: 1}
                                      dataKey: {description: A path into the event's data., type: string}
                                      dataTemplate: {description: A Go template whose .Input is the event's data., type: string}
                                      contextKey: {description: 'A field of the event''s context, such as id or time, or key.', type: string}
                                      contextTemplate: {description: A Go template whose .Input is the event's context., type: string}
                                      value: {type: string, description: The text to use when nothing else gives a value.}
                                      useRawData: {description: 'Keep a key''s JSON type, and read a template''s output as JSON.', type: boolean}
                                      urlEscape:
                                        description: How an event's text is encoded in a URL. segment encodes / and % too; path keeps / and valid %XX, and refuses . and .. segments; none pastes the text in.
                                        type: string
                                        enum: [segment, path, none]
                                  dest: {description: The path that it is written to., type: string}
                                  operation:
                                    description: append and prepend join text onto what is there. Ignored in a payload.
                                    type: string
                                    enum: [overwrite, append, prepend, '']
                            payload:
                              type: array
                              items:
                                description: One value, and where it is written.
                                type: object
                                required: [src]
                                properties:
                                  src:
                                    description: Where the value comes from.
                                    type: object
                                    required: [dependencyName]
                                    properties:
                                      dependencyName: {description: The dependency or rule whose event is read., type: string, minLength: 1}
                                      dataKey: {description: A path into the event's data., type: string}
                                      dataTemplate: {description: A Go template whose .Input is the event's data., type: string}
                                      contextKey: {description: 'A field of the event''s context, such as id or time, or key.', type: string}
                                      contextTemplate: {description: A Go template whose .Input is the event's context., type: string}
                                      value: {type: string, description: The text to use when nothing else gives a value.}
                                      useRawData: {description: 'Keep a key''s JSON type, and read a template''s output as JSON.', type: boolean}
                                      urlEscape:
                                        description: How an event's text is encoded in a URL. segment encodes / and % too; path keeps / and valid %XX, and refuses . and .. segments; none pastes the text in.
                                        type: string
                                        enum: [segment, path, none]
                                  dest: {description: The path that it is written to., type: string}
                                  operation:
                                    description: append and prepend join text onto what is there. Ignored in a payload.
                                    type: string
                                    enum: [overwrite, append, prepend, '']
                              description: The items of the JSON document to send.
                            payloadFrom: {type: string, description: A dependency or rule whose event's data is sent whole.}
                            host: {description: 'The API host. Without a scheme, https is used.', type: string, minLength: 1}
                            actionName: {description: 'The action: NAME or PACKAGE/NAME.', type: string, minLength: 1}
                            namespace: {description: 'The action''s namespace. Without it, that of the key.', type: string}
                            version: {description: 'The API''s version. Without it, v1.', type: string}
                            authToken:
                              description: The API key, as UUID:KEY.
                              type: object
                              required: [name, key]
                              properties:
                                name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                        custom:
                          description: Call a gRPC server of your own.
                          type: object
                          required: [serverURL, spec]
                          properties:
                            parameters:
                              description: Values from the events, written into the fetched resource.
                              type: array
                              items:
                                description: One value, and where it is written.
                                type: object
                                required: [src]
                                properties:
                                  src:
                                    description: Where the value comes from.
                                    type: object
                                    required: [dependencyName]
                                    properties:
                                      dependencyName: {description: The dependency or rule whose event is read., type: string, minLength: 1}
                                      dataKey: {description: A path into the event's data., type: string}
                                      dataTemplate: {description: A Go template whose .Input is the event's data., type: string}
                                      contextKey: {description: 'A field of the event''s context, such as id or time, or key.', type: string}
                                      contextTemplate: {description: A Go template whose .Input is the event's context., type: string}
                                      value: {type: string, description: The text to use when nothing else gives a value.}
                                      useRawData: {description: 'Keep a key''s JSON type, and read a template''s output as JSON.', type: boolean}
                                      urlEscape:
                                        description: How an event's text is encoded in a URL. segment encodes / and % too; path keeps / and valid %XX, and refuses . and .. segments; none pastes the text in.
                                        type: string
                                        enum: [segment, path, none]
                                  dest: {description: The path that it is written to., type: string}
                                  operation:
                                    description: append and prepend join text onto what is there. Ignored in a payload.
                                    type: string
                                    enum: [overwrite, append, prepend, '']
                            payload:
                              type: array
                              items:
                                description: One value, and where it is written.
                                type: object
                                required: [src]
                                properties:
                                  src:
                                    description: Where the value comes from.
                                    type: object
                                    required: [dependencyName]
                                    properties:
                                      dependencyName: {description: The dependency or rule whose event is read., type: string, minLength: 1}
                                      dataKey: {description: A path into the event's data., type: string}
                                      dataTemplate: {description: A Go template whose .Input is the event's data., type: string}
                                      contextKey: {description: 'A field of the event''s context, such as id or time, or key.', type: string}
                                      contextTemplate: {description: A Go template whose .Input is the event's context., type: string}
                                      value: {type: string, description: The text to use when nothing else gives a value.}
                                      useRawData: {description: 'Keep a key''s JSON type, and read a template''s output as JSON.', type: boolean}
                                      urlEscape:
                                        description: How an event's text is encoded in a URL. segment encodes / and % too; path keeps / and valid %XX, and refuses . and .. segments; none pastes the text in.
                                        type: string
                                        enum: [segment, path, none]
                                  dest: {description: The path that it is written to., type: string}
                                  operation:
                                    description: append and prepend join text onto what is there. Ignored in a payload.
                                    type: string
                                    enum: [overwrite, append, prepend, '']
                              description: The items of the JSON document to send.
                            payloadFrom: {type: string, description: A dependency or rule whose event's data is sent whole.}
                            serverURL: {description: 'The server''s HOST:PORT.', type: string, minLength: 1}
                            spec:
                              description: Sent to FetchResource, as YAML.
                              type: object
                              additionalProperties: {type: string}
                            secure: {description: Use TLS., type: boolean}
                            certSecret:
                              description: The CA to trust, in place of the system's.
                              type: object
                              required: [name, key]
                              properties:
                                name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                            serverNameOverride: {description: The name to expect in the server's certificate., type: string}
                        kafka:
                          description: Send a message to a Kafka topic.
                          type: object
                          required: [url, topic]
                          properties:
                            url: {description: 'One or more brokers, as HOST:PORT, separated by commas.', type: string}
                            topic: {description: The topic's name., type: string}
                            tls:
                              description: TLS for the connections.
                              type: object
                              properties:
                                caCertSecret:
                                  description: The CA to trust, in place of the system's.
                                  type: object
                                  required: [name, key]
                                  properties:
                                    name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                    key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                    optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                                clientCertSecret:
                                  description: A client certificate, in PEM.
                                  type: object
                                  required: [name, key]
                                  properties:
                                    name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                    key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                    optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                                clientKeySecret:
                                  description: The client certificate's key, in PEM.
                                  type: object
                                  required: [name, key]
                                  properties:
                                    name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                    key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                    optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                                enabled: {description: Use TLS with the system's CAs., type: boolean}
                                insecureSkipVerify: {description: Accept any server certificate., type: boolean}
                              x-kubernetes-validations:
                              - {rule: has(self.clientCertSecret) == has(self.clientKeySecret), message: 'give both clientCertSecret and clientKeySecret, or neither'}
                            sasl:
                              description: A login.
                              type: object
                              required: [userSecret, passwordSecret]
                              properties:
                                mechanism: {description: 'PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512.', type: string}
                                userSecret:
                                  description: The user name.
                                  type: object
                                  required: [name, key]
                                  properties:
                                    name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                    key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                    optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                                passwordSecret:
                                  description: The password.
                                  type: object
                                  required: [name, key]
                                  properties:
                                    name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                    key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                    optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                            version: {description: 'Has no effect: each broker is asked what it speaks.', type: string}
                            parameters:
                              description: Values from the events, written into this block's fields.
                              type: array
                              items:
                                description: One value, and where it is written.
                                type: object
                                required: [src]
                                properties:
                                  src:
                                    description: Where the value comes from.
                                    type: object
                                    required: [dependencyName]
                                    properties:
                                      dependencyName: {description: The dependency or rule whose event is read., type: string, minLength: 1}
                                      dataKey: {description: A path into the event's data., type: string}
                                      dataTemplate: {description: A Go template whose .Input is the event's data., type: string}
                                      contextKey: {description: 'A field of the event''s context, such as id or time, or key.', type: string}
                                      contextTemplate: {description: A Go template whose .Input is the event's context., type: string}
                                      value: {type: string, description: The text to use when nothing else gives a value.}
                                      useRawData: {description: 'Keep a key''s JSON type, and read a template''s output as JSON.', type: boolean}
                                      urlEscape:
                                        description: How an event's text is encoded in a URL. segment encodes / and % too; path keeps / and valid %XX, and refuses . and .. segments; none pastes the text in.
                                        type: string
                                        enum: [segment, path, none]
                                  dest: {description: The path that it is written to., type: string}
                                  operation:
                                    description: append and prepend join text onto what is there. Ignored in a payload.
                                    type: string
                                    enum: [overwrite, append, prepend, '']
                            payload:
                              type: array
                              items:
                                description: One value, and where it is written.
                                type: object
                                required: [src]
                                properties:
                                  src:
                                    description: Where the value comes from.
                                    type: object
                                    required: [dependencyName]
                                    properties:
                                      dependencyName: {description: The dependency or rule whose event is read., type: string, minLength: 1}
                                      dataKey: {description: A path into the event's data., type: string}
                                      dataTemplate: {description: A Go template whose .Input is the event's data., type: string}
                                      contextKey: {description: 'A field of the event''s context, such as id or time, or key.', type: string}
                                      contextTemplate: {description: A Go template whose .Input is the event's context., type: string}
                                      value: {type: string, description: The text to use when nothing else gives a value.}
                                      useRawData: {description: 'Keep a key''s JSON type, and read a template''s output as JSON.', type: boolean}
                                      urlEscape:
                                        description: How an event's text is encoded in a URL. segment encodes / and % too; path keeps / and valid %XX, and refuses . and .. segments; none pastes the text in.
                                        type: string
                                        enum: [segment, path, none]
                                  dest: {description: The path that it is written to., type: string}
                                  operation:
                                    description: append and prepend join text onto what is there. Ignored in a payload.
                                    type: string
                                    enum: [overwrite, append, prepend, '']
                              description: The items of the JSON document to send.
                            payloadFrom: {type: string, description: A dependency or rule whose event's data is sent whole.}
                            partitioningKey: {type: string, description: The message's key. One key always goes to one partition.}
                            partition: {description: 'Has no effect, as in Argo Events: use partitioningKey.', type: integer}
                            headers:
                              description: Fixed headers.
                              type: object
                              additionalProperties: {type: string}
                            secureHeaders:
                              description: Headers from Secrets or ConfigMaps.
                              type: array
                              items:
                                description: A header whose value is kept in a Secret or ConfigMap.
                                type: object
                                required: [name, valueFrom]
                                properties:
                                  name: {description: The header's name., type: string, minLength: 1}
                                  valueFrom:
                                    description: Where its value is kept.
                                    type: object
                                    properties:
                                      secretKeyRef:
                                        description: A key of a Secret.
                                        type: object
                                        required: [name, key]
                                        properties:
                                          name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                          key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                          optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                                      configMapKeyRef:
                                        description: A key of a ConfigMap.
                                        type: object
                                        required: [name, key]
                                        properties:
                                          name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                          key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                          optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                            requiredAcks:
                              description: '1: the leader''s word is enough. 0 or -1: all in sync.'
                              type: integer
                              enum: [-1, 0, 1]
                            compress: {description: Compress with Snappy., type: boolean}
                            flushFrequency: {description: Milliseconds to wait for messages to send together., type: integer, minimum: 0, maximum: 10000}
                            schemaRegistry:
                              description: Send the payload as Avro.
                              type: object
                              required: [url]
                              properties:
                                url: {description: The registry's URL., type: string, pattern: '^https?://\S+$'}
                                schemaId: {description: The schema that a trigger writes with. A message names its own., type: integer, minimum: 0, maximum: 2147483648, exclusiveMaximum: true}
                                auth:
                                  description: HTTP basic authentication.
                                  type: object
                                  properties:
                                    username:
                                      description: The Secret key that holds the user name.
                                      type: object
                                      required: [name, key]
                                      properties:
                                        name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                        key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                        optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                                    password:
                                      description: The Secret key that holds the password.
                                      type: object
                                      required: [name, key]
                                      properties:
                                        name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                        key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                        optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                        nats:
                          description: Publish a message to a NATS subject.
                          type: object
                          required: [url, subject]
                          properties:
                            url: {description: 'One or more addresses, separated by commas.', type: string}
                            auth:
                              description: How to log in.
                              type: object
                              properties:
                                basic:
                                  description: A user name and password.
                                  type: object
                                  properties:
                                    username:
                                      description: The Secret key that holds the user name.
                                      type: object
                                      required: [name, key]
                                      properties:
                                        name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                        key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                        optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                                    password:
                                      description: The Secret key that holds the password.
                                      type: object
                                      required: [name, key]
                                      properties:
                                        name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                        key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                        optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                                token:
                                  description: A token.
                                  type: object
                                  required: [name, key]
                                  properties:
                                    name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                    key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                    optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                                nkey:
                                  description: A user's NKey seed.
                                  type: object
                                  required: [name, key]
                                  properties:
                                    name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                    key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                    optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                                credential:
                                  description: 'A .creds file: a user''s JWT and seed.'
                                  type: object
                                  required: [name, key]
                                  properties:
                                    name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                    key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                    optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                            tls:
                              description: TLS for the connection.
                              type: object
                              properties:
                                caCertSecret:
                                  description: The CA to trust, in place of the system's.
                                  type: object
                                  required: [name, key]
                                  properties:
                                    name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                    key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                    optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                                clientCertSecret:
                                  description: A client certificate, in PEM.
                                  type: object
                                  required: [name, key]
                                  properties:
                                    name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                    key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                    optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                                clientKeySecret:
                                  description: The client certificate's key, in PEM.
                                  type: object
                                  required: [name, key]
                                  properties:
                                    name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                    key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                    optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                                enabled: {description: Use TLS with the system's CAs., type: boolean}
                                insecureSkipVerify: {description: Accept any server certificate., type: boolean}
                              x-kubernetes-validations:
                              - {rule: has(self.clientCertSecret) == has(self.clientKeySecret), message: 'give both clientCertSecret and clientKeySecret, or neither'}
                            parameters:
                              description: Values from the events, written into this block's fields.
                              type: array
                              items:
                                description: One value, and where it is written.
                                type: object
                                required: [src]
                                properties:
                                  src:
                                    description: Where the value comes from.
                                    type: object
                                    required: [dependencyName]
                                    properties:
                                      dependencyName: {description: The dependency or rule whose event is read., type: string, minLength: 1}
                                      dataKey: {description: A path into the event's data., type: string}
                                      dataTemplate: {description: A Go template whose .Input is the event's data., type: string}
                                      contextKey: {description: 'A field of the event''s context, such as id or time, or key.', type: string}
                                      contextTemplate: {description: A Go template whose .Input is the event's context., type: string}
                                      value: {type: string, description: The text to use when nothing else gives a value.}
                                      useRawData: {description: 'Keep a key''s JSON type, and read a template''s output as JSON.', type: boolean}
                                      urlEscape:
                                        description: How an event's text is encoded in a URL. segment encodes / and % too; path keeps / and valid %XX, and refuses . and .. segments; none pastes the text in.
                                        type: string
                                        enum: [segment, path, none]
                                  dest: {description: The path that it is written to., type: string}
                                  operation:
                                    description: append and prepend join text onto what is there. Ignored in a payload.
                                    type: string
                                    enum: [overwrite, append, prepend, '']
                            payload:
                              type: array
                              items:
                                description: One value, and where it is written.
                                type: object
                                required: [src]
                                properties:
                                  src:
                                    description: Where the value comes from.
                                    type: object
                                    required: [dependencyName]
                                    properties:
                                      dependencyName: {description: The dependency or rule whose event is read., type: string, minLength: 1}
                                      dataKey: {description: A path into the event's data., type: string}
                                      dataTemplate: {description: A Go template whose .Input is the event's data., type: string}
                                      contextKey: {description: 'A field of the event''s context, such as id or time, or key.', type: string}
                                      contextTemplate: {description: A Go template whose .Input is the event's context., type: string}
                                      value: {type: string, description: The text to use when nothing else gives a value.}
                                      useRawData: {description: 'Keep a key''s JSON type, and read a template''s output as JSON.', type: boolean}
                                      urlEscape:
                                        description: How an event's text is encoded in a URL. segment encodes / and % too; path keeps / and valid %XX, and refuses . and .. segments; none pastes the text in.
                                        type: string
                                        enum: [segment, path, none]
                                  dest: {description: The path that it is written to., type: string}
                                  operation:
                                    description: append and prepend join text onto what is there. Ignored in a payload.
                                    type: string
                                    enum: [overwrite, append, prepend, '']
                              description: The items of the JSON document to send.
                            payloadFrom: {type: string, description: A dependency or rule whose event's data is sent whole.}
                            subject: {description: The subject to publish to., type: string}
                        sql:
                          description: Run a statement on PostgreSQL, MySQL or SQLite.
                          type: object
                          required: [urlSecret, statement]
                          properties:
                            urlSecret:
                              description: The Secret key that holds a postgresql://, mysql:// or sqlite:/// URL.
                              type: object
                              required: [name, key]
                              properties:
                                name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                            tls:
                              description: Requires TLS, with a private CA or a client certificate if given.
                              type: object
                              properties:
                                caCertSecret:
                                  description: The CA to trust, in place of the system's.
                                  type: object
                                  required: [name, key]
                                  properties:
                                    name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                    key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                    optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                                clientCertSecret:
                                  description: A client certificate, in PEM.
                                  type: object
                                  required: [name, key]
                                  properties:
                                    name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                    key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                    optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                                clientKeySecret:
                                  description: The client certificate's key, in PEM.
                                  type: object
                                  required: [name, key]
                                  properties:
                                    name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                    key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                    optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                                enabled: {description: Use TLS with the system's CAs., type: boolean}
                                insecureSkipVerify: {description: Accept any server certificate., type: boolean}
                              x-kubernetes-validations:
                              - {rule: has(self.clientCertSecret) == has(self.clientKeySecret), message: 'give both clientCertSecret and clientKeySecret, or neither'}
                            parameters:
                              description: Values from the events, written into this block's fields.
                              type: array
                              items:
                                description: One value, and where it is written.
                                type: object
                                required: [src]
                                properties:
                                  src:
                                    description: Where the value comes from.
                                    type: object
                                    required: [dependencyName]
                                    properties:
                                      dependencyName: {description: The dependency or rule whose event is read., type: string, minLength: 1}
                                      dataKey: {description: A path into the event's data., type: string}
                                      dataTemplate: {description: A Go template whose .Input is the event's data., type: string}
                                      contextKey: {description: 'A field of the event''s context, such as id or time, or key.', type: string}
                                      contextTemplate: {description: A Go template whose .Input is the event's context., type: string}
                                      value: {type: string, description: The text to use when nothing else gives a value.}
                                      useRawData: {description: 'Keep a key''s JSON type, and read a template''s output as JSON.', type: boolean}
                                      urlEscape:
                                        description: How an event's text is encoded in a URL. segment encodes / and % too; path keeps / and valid %XX, and refuses . and .. segments; none pastes the text in.
                                        type: string
                                        enum: [segment, path, none]
                                  dest: {description: The path that it is written to., type: string}
                                  operation:
                                    description: append and prepend join text onto what is there. Ignored in a payload.
                                    type: string
                                    enum: [overwrite, append, prepend, '']
                            payload:
                              type: array
                              items:
                                description: One value, and where it is written.
                                type: object
                                required: [src]
                                properties:
                                  src:
                                    description: Where the value comes from.
                                    type: object
                                    required: [dependencyName]
                                    properties:
                                      dependencyName: {description: The dependency or rule whose event is read., type: string, minLength: 1}
                                      dataKey: {description: A path into the event's data., type: string}
                                      dataTemplate: {description: A Go template whose .Input is the event's data., type: string}
                                      contextKey: {description: 'A field of the event''s context, such as id or time, or key.', type: string}
                                      contextTemplate: {description: A Go template whose .Input is the event's context., type: string}
                                      value: {type: string, description: The text to use when nothing else gives a value.}
                                      useRawData: {description: 'Keep a key''s JSON type, and read a template''s output as JSON.', type: boolean}
                                      urlEscape:
                                        description: How an event's text is encoded in a URL. segment encodes / and % too; path keeps / and valid %XX, and refuses . and .. segments; none pastes the text in.
                                        type: string
                                        enum: [segment, path, none]
                                  dest: {description: The path that it is written to., type: string}
                                  operation:
                                    description: append and prepend join text onto what is there. Ignored in a payload.
                                    type: string
                                    enum: [overwrite, append, prepend, '']
                              description: The items of the JSON document to send.
                            payloadFrom: {type: string, description: A dependency or rule whose event's data is sent whole.}
                            statement: {description: 'One statement. :name is the payload''s field of that name, and :firing is the firing''s ID.', type: string, minLength: 1}
                            timeout: {description: Seconds that one attempt may take., type: integer, minimum: 1, maximum: 86400}
                        cassandra:
                          description: Run a statement on Cassandra or ScyllaDB.
                          type: object
                          required: [statement, hosts]
                          properties:
                            parameters:
                              description: Values from the events, written into this block's fields.
                              type: array
                              items:
                                description: One value, and where it is written.
                                type: object
                                required: [src]
                                properties:
                                  src:
                                    description: Where the value comes from.
                                    type: object
                                    required: [dependencyName]
                                    properties:
                                      dependencyName: {description: The dependency or rule whose event is read., type: string, minLength: 1}
                                      dataKey: {description: A path into the event's data., type: string}
                                      dataTemplate: {description: A Go template whose .Input is the event's data., type: string}
                                      contextKey: {description: 'A field of the event''s context, such as id or time, or key.', type: string}
                                      contextTemplate: {description: A Go template whose .Input is the event's context., type: string}
                                      value: {type: string, description: The text to use when nothing else gives a value.}
                                      useRawData: {description: 'Keep a key''s JSON type, and read a template''s output as JSON.', type: boolean}
                                      urlEscape:
                                        description: How an event's text is encoded in a URL. segment encodes / and % too; path keeps / and valid %XX, and refuses . and .. segments; none pastes the text in.
                                        type: string
                                        enum: [segment, path, none]
                                  dest: {description: The path that it is written to., type: string}
                                  operation:
                                    description: append and prepend join text onto what is there. Ignored in a payload.
                                    type: string
                                    enum: [overwrite, append, prepend, '']
                            payload:
                              type: array
                              items:
                                description: One value, and where it is written.
                                type: object
                                required: [src]
                                properties:
                                  src:
                                    description: Where the value comes from.
                                    type: object
                                    required: [dependencyName]
                                    properties:
                                      dependencyName: {description: The dependency or rule whose event is read., type: string, minLength: 1}
                                      dataKey: {description: A path into the event's data., type: string}
                                      dataTemplate: {description: A Go template whose .Input is the event's data., type: string}
                                      contextKey: {description: 'A field of the event''s context, such as id or time, or key.', type: string}
                                      contextTemplate: {description: A Go template whose .Input is the event's context., type: string}
                                      value: {type: string, description: The text to use when nothing else gives a value.}
                                      useRawData: {description: 'Keep a key''s JSON type, and read a template''s output as JSON.', type: boolean}
                                      urlEscape:
                                        description: How an event's text is encoded in a URL. segment encodes / and % too; path keeps / and valid %XX, and refuses . and .. segments; none pastes the text in.
                                        type: string
                                        enum: [segment, path, none]
                                  dest: {description: The path that it is written to., type: string}
                                  operation:
                                    description: append and prepend join text onto what is there. Ignored in a payload.
                                    type: string
                                    enum: [overwrite, append, prepend, '']
                              description: The items of the JSON document to send.
                            payloadFrom: {type: string, description: A dependency or rule whose event's data is sent whole.}
                            statement: {description: 'One statement. :name is the payload''s field of that name, and :firing is the firing''s ID.', type: string, minLength: 1}
                            timeout: {description: Seconds that one attempt may take., type: integer, minimum: 1, maximum: 86400}
                            hosts:
                              description: Nodes to contact first, as HOST or HOST:PORT, all on one port.
                              type: array
                              minItems: 1
                              items: {type: string}
                            keyspace: {description: The keyspace of tables that the statement names without one., type: string}
                            consistency:
                              description: How many replicas must answer.
                              type: string
                              enum: [ANY, ONE, TWO, THREE, QUORUM, ALL, LOCAL_ONE, LOCAL_QUORUM, EACH_QUORUM]
                            auth:
                              description: The role and password to log in with.
                              type: object
                              properties:
                                username:
                                  description: The Secret key that holds the user name.
                                  type: object
                                  required: [name, key]
                                  properties:
                                    name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                    key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                    optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                                password:
                                  description: The Secret key that holds the password.
                                  type: object
                                  required: [name, key]
                                  properties:
                                    name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                    key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                    optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                            tls:
                              description: Turns TLS on, with a private CA or a client certificate if given.
                              type: object
                              properties:
                                caCertSecret:
                                  description: The CA to trust, in place of the system's.
                                  type: object
                                  required: [name, key]
                                  properties:
                                    name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                    key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                    optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                                clientCertSecret:
                                  description: A client certificate, in PEM.
                                  type: object
                                  required: [name, key]
                                  properties:
                                    name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                    key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                    optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                                clientKeySecret:
                                  description: The client certificate's key, in PEM.
                                  type: object
                                  required: [name, key]
                                  properties:
                                    name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                    key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                    optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                                enabled: {description: Use TLS with the system's CAs., type: boolean}
                                insecureSkipVerify: {description: Accept any server certificate., type: boolean}
                              x-kubernetes-validations:
                              - {rule: has(self.clientCertSecret) == has(self.clientKeySecret), message: 'give both clientCertSecret and clientKeySecret, or neither'}
                        notify:
                          description: Send a message to Teams, PagerDuty, Discord and more.
                          type: object
                          required: [urlsSecret]
                          properties:
                            parameters:
                              description: Values from the events, written into this block's fields.
                              type: array
                              items:
                                description: One value, and where it is written.
                                type: object
                                required: [src]
                                properties:
                                  src:
                                    description: Where the value comes from.
                                    type: object
                                    required: [dependencyName]
                                    properties:
                                      dependencyName: {description: The dependency or rule whose event is read., type: string, minLength: 1}
                                      dataKey: {description: A path into the event's data., type: string}
                                      dataTemplate: {description: A Go template whose .Input is the event's data., type: string}
                                      contextKey: {description: 'A field of the event''s context, such as id or time, or key.', type: string}
                                      contextTemplate: {description: A Go template whose .Input is the event's context., type: string}
                                      value: {type: string, description: The text to use when nothing else gives a value.}
                                      useRawData: {description: 'Keep a key''s JSON type, and read a template''s output as JSON.', type: boolean}
                                      urlEscape:
                                        description: How an event's text is encoded in a URL. segment encodes / and % too; path keeps / and valid %XX, and refuses . and .. segments; none pastes the text in.
                                        type: string
                                        enum: [segment, path, none]
                                  dest: {description: The path that it is written to., type: string}
                                  operation:
                                    description: append and prepend join text onto what is there. Ignored in a payload.
                                    type: string
                                    enum: [overwrite, append, prepend, '']
                            urlsSecret:
                              description: The Secret key that holds Apprise URLs, one on each line.
                              type: object
                              required: [name, key]
                              properties:
                                name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                            title: {description: The message's title., type: string}
                            body: {description: 'The message, as plain text.', type: string}
                            severity:
                              description: Each service shows it in its own way, as a colour, an icon or a priority.
                              type: string
                              enum: [info, success, warning, failure]
                        azureEventHubs:
                          description: Send an event to an Azure event hub.
                          type: object
                          required: [hubName]
                          properties:
                            fqdn: {description: 'The namespace''s host, as NAME.servicebus.windows.net.', type: string}
                            hubName: {description: The event hub's name., type: string}
                            sharedAccessKeyName:
                              description: The name of a shared access key.
                              type: object
                              required: [name, key]
                              properties:
                                name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                            sharedAccessKey:
                              description: That key. Without it, the pod's own identity.
                              type: object
                              required: [name, key]
                              properties:
                                name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                            connectionString:
                              description: In place of fqdn and the key.
                              type: object
                              required: [name, key]
                              properties:
                                name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                            parameters:
                              description: Values from the events, written into this block's fields.
                              type: array
                              items:
                                description: One value, and where it is written.
                                type: object
                                required: [src]
                                properties:
                                  src:
                                    description: Where the value comes from.
                                    type: object
                                    required: [dependencyName]
                                    properties:
                                      dependencyName: {description: The dependency or rule whose event is read., type: string, minLength: 1}
                                      dataKey: {description: A path into the event's data., type: string}
                                      dataTemplate: {description: A Go template whose .Input is the event's data., type: string}
                                      contextKey: {description: 'A field of the event''s context, such as id or time, or key.', type: string}
                                      contextTemplate: {description: A Go template whose .Input is the event's context., type: string}
                                      value: {type: string, description: The text to use when nothing else gives a value.}
                                      useRawData: {description: 'Keep a key''s JSON type, and read a template''s output as JSON.', type: boolean}
                                      urlEscape:
                                        description: How an event's text is encoded in a URL. segment encodes / and % too; path keeps / and valid %XX, and refuses . and .. segments; none pastes the text in.
                                        type: string
                                        enum: [segment, path, none]
                                  dest: {description: The path that it is written to., type: string}
                                  operation:
                                    description: append and prepend join text onto what is there. Ignored in a payload.
                                    type: string
                                    enum: [overwrite, append, prepend, '']
                            payload:
                              type: array
                              items:
                                description: One value, and where it is written.
                                type: object
                                required: [src]
                                properties:
                                  src:
                                    description: Where the value comes from.
                                    type: object
                                    required: [dependencyName]
                                    properties:
                                      dependencyName: {description: The dependency or rule whose event is read., type: string, minLength: 1}
                                      dataKey: {description: A path into the event's data., type: string}
                                      dataTemplate: {description: A Go template whose .Input is the event's data., type: string}
                                      contextKey: {description: 'A field of the event''s context, such as id or time, or key.', type: string}
                                      contextTemplate: {description: A Go template whose .Input is the event's context., type: string}
                                      value: {type: string, description: The text to use when nothing else gives a value.}
                                      useRawData: {description: 'Keep a key''s JSON type, and read a template''s output as JSON.', type: boolean}
                                      urlEscape:
                                        description: How an event's text is encoded in a URL. segment encodes / and % too; path keeps / and valid %XX, and refuses . and .. segments; none pastes the text in.
                                        type: string
                                        enum: [segment, path, none]
                                  dest: {description: The path that it is written to., type: string}
                                  operation:
                                    description: append and prepend join text onto what is there. Ignored in a payload.
                                    type: string
                                    enum: [overwrite, append, prepend, '']
                              description: The items of the JSON document to send.
                            payloadFrom: {type: string, description: A dependency or rule whose event's data is sent whole.}
                        azureServiceBus:
                          description: Send a message to Azure Service Bus.
                          type: object
                          properties:
                            connectionString:
                              description: Without it, the pod's own identity.
                              type: object
                              required: [name, key]
                              properties:
                                name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                            fullyQualifiedNamespace: {description: 'Without connectionString: NAME.servicebus.windows.net.', type: string}
                            queueName: {description: The queue. It wins over topicName., type: string}
                            topicName: {description: The topic., type: string}
                            tls:
                              description: The CA to trust, and a client certificate.
                              type: object
                              properties:
                                caCertSecret:
                                  description: The CA to trust, in place of the system's.
                                  type: object
                                  required: [name, key]
                                  properties:
                                    name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                    key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                    optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                                clientCertSecret:
                                  description: A client certificate, in PEM.
                                  type: object
                                  required: [name, key]
                                  properties:
                                    name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                    key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                    optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                                clientKeySecret:
                                  description: The client certificate's key, in PEM.
                                  type: object
                                  required: [name, key]
                                  properties:
                                    name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                    key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                    optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                                enabled: {description: Use TLS with the system's CAs., type: boolean}
                                insecureSkipVerify: {description: Accept any server certificate., type: boolean}
                              x-kubernetes-validations:
                              - {rule: has(self.clientCertSecret) == has(self.clientKeySecret), message: 'give both clientCertSecret and clientKeySecret, or neither'}
                            parameters:
                              description: Values from the events, written into this block's fields.
                              type: array
                              items:
                                description: One value, and where it is written.
                                type: object
                                required: [src]
                                properties:
                                  src:
                                    description: Where the value comes from.
                                    type: object
                                    required: [dependencyName]
                                    properties:
                                      dependencyName: {description: The dependency or rule whose event is read., type: string, minLength: 1}
                                      dataKey: {description: A path into the event's data., type: string}
                                      dataTemplate: {description: A Go template whose .Input is the event's data., type: string}
                                      contextKey: {description: 'A field of the event''s context, such as id or time, or key.', type: string}
                                      contextTemplate: {description: A Go template whose .Input is the event's context., type: string}
                                      value: {type: string, description: The text to use when nothing else gives a value.}
                                      useRawData: {description: 'Keep a key''s JSON type, and read a template''s output as JSON.', type: boolean}
                                      urlEscape:
                                        description: How an event's text is encoded in a URL. segment encodes / and % too; path keeps / and valid %XX, and refuses . and .. segments; none pastes the text in.
                                        type: string
                                        enum: [segment, path, none]
                                  dest: {description: The path that it is written to., type: string}
                                  operation:
                                    description: append and prepend join text onto what is there. Ignored in a payload.
                                    type: string
                                    enum: [overwrite, append, prepend, '']
                            payload:
                              type: array
                              items:
                                description: One value, and where it is written.
                                type: object
                                required: [src]
                                properties:
                                  src:
                                    description: Where the value comes from.
                                    type: object
                                    required: [dependencyName]
                                    properties:
                                      dependencyName: {description: The dependency or rule whose event is read., type: string, minLength: 1}
                                      dataKey: {description: A path into the event's data., type: string}
                                      dataTemplate: {description: A Go template whose .Input is the event's data., type: string}
                                      contextKey: {description: 'A field of the event''s context, such as id or time, or key.', type: string}
                                      contextTemplate: {description: A Go template whose .Input is the event's context., type: string}
                                      value: {type: string, description: The text to use when nothing else gives a value.}
                                      useRawData: {description: 'Keep a key''s JSON type, and read a template''s output as JSON.', type: boolean}
                                      urlEscape:
                                        description: How an event's text is encoded in a URL. segment encodes / and % too; path keeps / and valid %XX, and refuses . and .. segments; none pastes the text in.
                                        type: string
                                        enum: [segment, path, none]
                                  dest: {description: The path that it is written to., type: string}
                                  operation:
                                    description: append and prepend join text onto what is there. Ignored in a payload.
                                    type: string
                                    enum: [overwrite, append, prepend, '']
                              description: The items of the JSON document to send.
                            payloadFrom: {type: string, description: A dependency or rule whose event's data is sent whole.}
                            subscriptionName: {description: 'Has no effect: a topic''s message goes to all its subscriptions.', type: string}
                        pulsar:
                          description: Not supported yet.
                          x-kubernetes-preserve-unknown-fields: true
                          type: object
                          x-kubernetes-validations:
                          - {rule: 'false', message: pulsar is not supported yet}
                        name: {description: Unique among the Sensor's triggers., type: string, minLength: 1}
                        renamedFrom: {description: Its name before an edit. It takes over the state that was stored under that name., type: string}
                        conditions: {description: 'Names joined by &&, || and parentheses, or X -> Y, or X -> !Y. Default: all dependencies.', type: string}
                        conditionsWithin: {x-kubernetes-int-or-string: true, description: A held event is forgotten this long after its time.}
                        conditionsHold:
                          description: Of several events of one name, which is held. With all, each matches every partner until its time is up.
                          type: string
                          enum: [newest, first, all]
                        conditionsReset:
                          description: When to forget all held events, by arrival.
                          type: array
                          items:
                            type: object
                            required: [byTime]
                            properties:
                              byTime:
                                type: object
                                required: [cron]
                                properties:
                                  cron: {description: A five-field cron schedule., type: string}
                                  timezone: {description: The IANA time zone of the schedule., type: string}
                                description: Forget held events on a schedule.
                      x-kubernetes-validations:
                      - {rule: '(has(self.http) ? 1 : 0) + (has(self.emit) ? 1 : 0) + (has(self.log) ? 1 : 0) + (has(self.k8s) ? 1 : 0) + (has(self.argoWorkflow) ? 1 : 0) + (has(self.slack) ? 1 : 0) + (has(self.email) ? 1 : 0) + (has(self.awsLambda) ? 1 : 0) + (has(self.openWhisk) ? 1 : 0) + (has(self.custom) ? 1 : 0) + (has(self.kafka) ? 1 : 0) + (has(self.nats) ? 1 : 0) + (has(self.sql) ? 1 : 0) + (has(self.cassandra) ? 1 : 0) + (has(self.notify) ? 1 : 0) + (has(self.azureEventHubs) ? 1 : 0) + (has(self.azureServiceBus) ? 1 : 0) + (has(self.pulsar) ? 1 : 0) == 1', message: 'give exactly one trigger type, such as http, k8s or log'}
                    renamedFrom: {description: The same as template.renamedFrom., type: string}
                    parameters:
                      description: Edits to the template, from the events. A dest starts with the type, as in http.url.
                      type: array
                      items:
                        description: One value, and where it is written.
                        type: object
                        required: [src]
                        properties:
                          src:
                            description: Where the value comes from.
                            type: object
                            required: [dependencyName]
                            properties:
                              dependencyName: {description: The dependency or rule whose event is read., type: string, minLength: 1}
                              dataKey: {description: A path into the event's data., type: string}
                              dataTemplate: {description: A Go template whose .Input is the event's data., type: string}
                              contextKey: {description: 'A field of the event''s context, such as id or time, or key.', type: string}
                              contextTemplate: {description: A Go template whose .Input is the event's context., type: string}
                              value: {type: string, description: The text to use when nothing else gives a value.}
                              useRawData: {description: 'Keep a key''s JSON type, and read a template''s output as JSON.', type: boolean}
                              urlEscape:
                                description: How an event's text is encoded in a URL. segment encodes / and % too; path keeps / and valid %XX, and refuses . and .. segments; none pastes the text in.
                                type: string
                                enum: [segment, path, none]
                          dest: {description: The path that it is written to., type: string}
                          operation:
                            description: append and prepend join text onto what is there. Ignored in a payload.
                            type: string
                            enum: [overwrite, append, prepend, '']
                    policy:
                      description: What counts as success.
                      type: object
                      properties:
                        status:
                          description: The status codes to accept.
                          type: object
                          required: [allow]
                          properties:
                            allow:
                              description: The status codes that mean success, in place of 2xx.
                              type: array
                              minItems: 1
                              items: {type: integer, minimum: 100, maximum: 599}
                        k8s:
                          description: The state that the object must reach.
                          type: object
                          properties:
                            labels:
                              description: Succeed once the object has all of these labels.
                              type: object
                              additionalProperties: {type: string}
                            until: {type: string, description: 'CEL on object: succeed once it is true.'}
                            failWhen: {type: string, description: 'CEL on object: fail as soon as it is true.'}
                            timeout: {x-kubernetes-int-or-string: true, description: Fail after waiting this long. 1h if until is set.}
                            backoff:
                              description: Paces and counts the checks, without until or timeout.
                              type: object
                              properties:
                                steps: {description: 'Attempts in all, the first included. 0 means 5.', type: integer, minimum: 0}
                                duration: {description: 'The first wait, such as 2s. A bare integer is nanoseconds.', x-kubernetes-int-or-string: true}
                                factor: {description: Multiplies the wait each time. 0 means 1., type: number, minimum: 0}
                                jitter: {description: 'Adds up to this share of the wait, at random.', type: number, minimum: 0}
                            errorOnBackoffTimeout: {description: 'Fail, not succeed, when backoff''s checks run out.', type: boolean}
                    retryStrategy:
                      description: How to retry. Without it there is one attempt.
                      type: object
                      properties:
                        steps: {description: 'Attempts in all, the first included. 0 means 5.', type: integer, minimum: 0}
                        duration: {description: 'The first wait, such as 2s. A bare integer is nanoseconds.', x-kubernetes-int-or-string: true}
                        factor: {description: Multiplies the wait each time. 0 means 1., type: number, minimum: 0}
                        jitter: {description: 'Adds up to this share of the wait, at random.', type: number, minimum: 0}
                        stopOn:
                          description: Statuses of a reply that end the attempts at once, such as 400 and 404.
                          type: array
                          items: {type: integer, minimum: 100, maximum: 599}
                    result:
                      description: Publish how each firing ended, with the reply, as an event.
                      type: object
                      required: [eventName]
                      properties:
                        eventName: {description: The name by which dependencies take the event., type: string, minLength: 1}
                        maxBytes: {description: 'Past this size the reply''s body, rows or object are left out, and then the events.', x-kubernetes-int-or-string: true}
                    rateLimit:
                      description: Limits how often the action is attempted.
                      type: object
                      required: [requestsPerUnit]
                      properties:
                        requestsPerUnit: {description: The most attempts in any one unit of time., type: integer, minimum: 1}
                        unit: {description: 'Second, Minute or Hour, in any letter case, singular or plural.', type: string}
                        scope:
                          description: 'What the limit is for: each partition, the whole Sensor, or each key.'
                          type: string
                          enum: [partition, sensor, key]
                    atLeastOnce: {type: boolean, description: 'An action under way at a crash is repeated with the same ID, unless this is false. With true, unkeyed firings also run one at a time, in order.'}
                    concurrency: {type: integer, minimum: 1, maximum: 10000, description: The most firings that run at once. One key's always run in order.}
                    suspend: {description: Its firings are decided and wait on the bus. They run in order once this is removed., type: boolean}
                    supersede: {description: 'A new firing replaces those of its key that have not started, or that wait to retry. Firings without a key count as one key''s.', type: boolean}
                    dlqTrigger: {type: object, x-kubernetes-preserve-unknown-fields: true, description: 'A trigger that runs when every attempt has failed, with the same events and $failure. Both need atLeastOnce: true.'}
                  x-kubernetes-validations:
                  - {rule: '!has(self.dlqTrigger) || has(self.atLeastOnce) && self.atLeastOnce', message: 'a trigger with a dlqTrigger needs atLeastOnce: true'}
              partitions: {description: 'Splits the keys between this many sets of pods. Change it at any time, or use kubectl scale.', type: integer, minimum: 1, maximum: 64, default: 1}
              state:
                description: How state is kept, and its limits.
                type: object
                properties:
                  id: {description: 'Names the state, so that a resource that is made again, renamed or restored with this id carries on. Up to 63 letters, digits, -, . and _. Without it, the state goes with the resource.', type: string, pattern: '^([A-Za-z0-9]([-._A-Za-z0-9]{0,61}[A-Za-z0-9])?)?$'}
                  retain: {description: How long state with an id outlives its resource on a managed bus., x-kubernetes-int-or-string: true}
                  persistence:
                    description: With memory, held events, rule state and timers are lost at a restart. The place in the stream and pending firings are always kept.
                    type: string
                    enum: [journal, memory]
                  snapshotEvery:
                    description: How often the journal is compacted. Sooner gives faster restarts.
                    type: object
                    properties:
                      seconds: {description: Seconds since the last snapshot., type: integer, minimum: 1}
                      events: {description: 'Events since the last snapshot. For a large state this is a lower bound: the journal since then must also have reached half that snapshot''s size.', type: integer, minimum: 1}
                  maxPendingFirings: {description: 'With this many firings unfinished, reading stops and events wait on the bus.', type: integer, minimum: 1}
                  maxPendingBytes: {description: 'The same limit, on the size of their events.', x-kubernetes-int-or-string: true}
                  maxFailedBytes: {description: 'Room for firings that failed for good. When it is full nothing is dropped: further ones stay pending until you retry or drop some.', x-kubernetes-int-or-string: true}
                  failedRetention: {description: How long a firing that failed for good is kept., x-kubernetes-int-or-string: true}
                  maxSuspendedBytes: {description: 'Room on the bus for the firings of suspended triggers. When it is full, reading stops.', x-kubernetes-int-or-string: true}
                  firingLog:
                    description: What `tocsin firings`, `why` and `backfill` know of the past.
                    type: object
                    properties:
                      enabled: {description: 'With false, nothing is logged, and what was logged is deleted.', type: boolean}
                      retention: {description: How long an ending is kept., x-kubernetes-int-or-string: true}
                      maxBytes: {description: 'The room that it may take on the bus, for each partition.', x-kubernetes-int-or-string: true}
                  history: {description: Recent steps kept in memory for `tocsin why`. 0 keeps none., type: integer, minimum: 0, maximum: 1000000}
              startFrom: {description: 'Where a Sensor with no state starts: now, earliest, a time such as 2026-01-05T09:30:00Z, or a duration before its creation, such as 2h.', type: string}
              errorOnFailedRound: {description: Halt the Sensor once a firing has failed for good., type: boolean}
              loggingFields:
                description: Fields added to each of the Sensor's log lines.
                type: object
                additionalProperties: {type: string}
              revisionHistoryLimit: {type: integer, minimum: 0, description: How many old ReplicaSets are kept.}
            x-kubernetes-validations:
            - {rule: '(has(self.eventBusName) && self.eventBusName != '''' ? self.eventBusName : ''default'') == (has(oldSelf.eventBusName) && oldSelf.eventBusName != '''' ? oldSelf.eventBusName : ''default'')', message: 'eventBusName cannot be changed, since a Sensor''s state lives on its bus: make a new Sensor'}
            - {rule: '!has(self.partitions) || self.partitions == 1 || self.dependencies.exists(d, has(d.key))', message: 'partitions split keys: give a dependency a key'}
            - {rule: '!has(self.rules) || self.rules.size() == 0 || self.triggers.all(t, has(t.template.conditions))', message: a Sensor with rules must give every trigger conditions}
          status:
            description: Written by the operator.
            type: object
            default: {observedGeneration: -1}
            properties:
              conditions:
                description: Ready is true only when the pods work. Stalled means that a person must act.
                type: array
                items:
                  type: object
                  required: [type, status]
                  properties:
                    type: {description: 'What the condition is about, such as Ready, Reconciling or Stalled.', type: string}
                    status:
                      description: Whether it holds.
                      type: string
                      enum: ['True', 'False', Unknown]
                    reason: {description: 'The cause, as one stable word.', type: string}
                    message: {description: 'The cause, for people.', type: string}
                    lastTransitionTime: {description: When the status last changed., type: string, format: date-time}
                    observedGeneration: {description: The generation that the condition describes., type: integer, format: int64}
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [type]
              observedGeneration: {description: The generation last acted on., type: integer, format: int64, default: -1}
              partitions: {description: How many its state is stored in. It follows spec.partitions., type: integer}
              selector: {description: 'The label selector of its own pods, for autoscalers.', type: string}
              lag: {description: Events on the bus that are not yet read., type: integer}
              pending: {description: Firings that have not finished., type: integer}
              failed: {description: 'Firings that failed for good, and are kept.', type: integer}
              triggers:
                description: How each trigger is doing.
                type: array
                items:
                  type: object
                  properties:
                    name: {description: The trigger., type: string}
                    pending: {description: Its firings that have not finished., type: integer}
                    failed: {description: 'Its firings that failed for good, and are kept.', type: integer}
                    lastError: {description: The kind of its last error. It never quotes an event., type: string}
                    lastErrorTime: {description: When that was., type: string, format: date-time}
              placement:
                description: Where it runs, if a SensorPool selects it.
                type: object
                properties:
                  pool: {description: The SensorPool that runs it. Absent if it has pods of its own., type: string}
                  podSelector: {description: The label selector of the pool's pods that run it., type: string}
                  message: {description: 'Where it runs, and why.', type: string}
                  crashedGeneration: {description: The generation that crashed the pool's pods., type: integer, format: int64}
              stateId: {description: 'The spec.state.id that it holds, which no other can claim meanwhile.', type: string}
              journals:
                description: When each partition's journal began, in Unix microseconds. The operator notices a loss by it.
                type: object
                additionalProperties: {type: integer, format: int64}
              losses:
                description: The newest loss of each kind in the last day.
                type: array
                items:
                  type: object
                  properties:
                    reason: {description: 'JournalLost, StreamGap or StreamRecreated.', type: string}
                    message: {description: What was lost., type: string}
                    noticed: {description: When the operator learned of it., type: string, format: date-time}
              leader: {description: 'The pod that leads, or that of each partition, with commas between.', type: string}
              rollout:
                description: Its part in a rollout of the operator's, during one.
                type: object
                properties:
                  stage: {description: 'Waiting, Rolling, Failing, or Stopped by another''s failure.', type: string}
                  message: {description: What that means., type: string}
