# Generated from the models by scripts/generate.py. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: eventsources.tocsin.dev}
spec:
  group: tocsin.dev
  scope: Namespaced
  names:
    kind: EventSource
    listKind: EventSourceList
    plural: eventsources
    singular: eventsource
    shortNames: [es]
    categories: [tocsin]
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
    - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
    - {name: Leader, type: string, jsonPath: .status.leader, priority: 1}
    - {name: Rollout, type: string, jsonPath: .status.rollout.stage, priority: 1}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    - {name: Message, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].message'}
    schema:
      openAPIV3Schema:
        description: Listens to the outside world, and publishes what it hears on an EventBus.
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
            description: What to listen to.
            type: object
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
              bitbucket:
                description: Bitbucket Cloud's webhooks.
                type: object
                additionalProperties:
                  description: Receives Bitbucket Cloud's webhooks. With auth and webhook.url, it registers them too.
                  type: object
                  required: [webhook]
                  properties:
                    metadata:
                      description: Added to each event's data, as metadata.
                      type: object
                      additionalProperties: {type: string}
                    partitionKey: {type: string, description: CEL for context.partitionKey. Argo's Sensors do not see such events.}
                    filter:
                      description: Keeps only the events that pass.
                      type: object
                      properties:
                        expression: {type: string, description: An expr-lang test over the data's top-level keys.}
                    webhook:
                      description: Where requests are received.
                      type: object
                      required: [endpoint, port]
                      properties:
                        endpoint: {description: 'The path. {name} matches any one segment, and {name:pattern} an RE2 pattern.', type: string}
                        port: {description: The port to listen on., x-kubernetes-int-or-string: true}
                        method: {description: 'The HTTP method, in any case.', type: string}
                        url: {description: The public base URL. Used only to register hooks., type: string}
                        authSecret:
                          description: 'A token to be sent as Authorization: Bearer TOKEN.'
                          type: object
                          required: [name, key]
                          properties:
                            name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                            key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                            optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                        rotation:
                          description: Go on accepting a replaced token or signing secret for a time.
                          type: object
                          properties:
                            overlap: {description: After a Secret changes. Only a pod that saw the old value can accept it., x-kubernetes-int-or-string: true}
                            previousToken:
                              description: Accepted like authSecret, until `until`.
                              type: object
                              required: [name, key]
                              properties:
                                name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                            previousSigningSecret:
                              description: Accepted like the entry's signing secret, until `until`.
                              type: object
                              required: [name, key]
                              properties:
                                name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                            until: {description: 'When those two end, in RFC 3339.', type: string}
                        serverCertSecret:
                          description: A certificate in PEM, to serve HTTPS.
                          type: object
                          required: [name, key]
                          properties:
                            name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                            key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                            optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                        serverKeySecret:
                          description: The certificate's key, in PEM.
                          type: object
                          required: [name, key]
                          properties:
                            name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                            key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                            optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                        maxPayloadSize: {description: 'The largest body in bytes, compressed or not.', type: integer, minimum: 0, exclusiveMinimum: true}
                        maxConcurrentRequests: {description: More requests than this at once get 503., type: integer, minimum: 0, exclusiveMinimum: true}
                        readTimeout: {description: How long a sender has to send its body., x-kubernetes-int-or-string: true}
                        metadata:
                          description: Added to each event's data, as metadata.
                          type: object
                          additionalProperties: {type: string}
                    events:
                      description: What the hook is registered for. It does not filter what arrives.
                      type: array
                      items: {type: string}
                    deleteHookOnFinish: {description: 'Has no effect, and is warned of: hooks are never removed.', type: boolean}
                    webhookSecret:
                      description: The secret that each request must be signed with.
                      type: object
                      required: [name, key]
                      properties:
                        name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                        key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                        optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                    auth:
                      description: Credentials to register hooks with.
                      type: object
                      properties:
                        basic:
                          description: An account and its API token.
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
                        oauthToken:
                          description: An access token.
                          type: object
                          required: [name, key]
                          properties:
                            name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                            key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                            optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                    repositories:
                      description: Repositories to register a hook on.
                      type: array
                      items:
                        type: object
                        required: [owner, repositorySlug]
                        properties:
                          owner: {description: The workspace., type: string, minLength: 1}
                          repositorySlug: {description: 'The repository, as in its URL.', type: string, minLength: 1}
                    bitbucketBaseURL: {description: Where the API is., type: string}
                    owner: {description: 'With repositorySlug, the old way to name one repository.', type: string}
                    repositorySlug: {description: 'With owner, the old way to name one repository.', type: string}
                    projectKey: {description: 'Not needed: owner and repositorySlug name a repository.', type: string}
              bitbucketserver:
                description: Bitbucket Server's webhooks.
                type: object
                additionalProperties:
                  description: Receives Bitbucket Server's webhooks. With accessToken, webhook.url and a target, it registers them too.
                  type: object
                  required: [webhook]
                  properties:
                    metadata:
                      description: Added to each event's data, as metadata.
                      type: object
                      additionalProperties: {type: string}
                    partitionKey: {type: string, description: CEL for context.partitionKey. Argo's Sensors do not see such events.}
                    filter:
                      description: Keeps only the events that pass.
                      type: object
                      properties:
                        expression: {type: string, description: An expr-lang test over the data's top-level keys.}
                    webhook:
                      description: Where requests are received.
                      type: object
                      required: [endpoint, port]
                      properties:
                        endpoint: {description: 'The path. {name} matches any one segment, and {name:pattern} an RE2 pattern.', type: string}
                        port: {description: The port to listen on., x-kubernetes-int-or-string: true}
                        method: {description: 'The HTTP method, in any case.', type: string}
                        url: {description: The public base URL. Used only to register hooks., type: string}
                        authSecret:
                          description: 'A token to be sent as Authorization: Bearer TOKEN.'
                          type: object
                          required: [name, key]
                          properties:
                            name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                            key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                            optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                        rotation:
                          description: Go on accepting a replaced token or signing secret for a time.
                          type: object
                          properties:
                            overlap: {description: After a Secret changes. Only a pod that saw the old value can accept it., x-kubernetes-int-or-string: true}
                            previousToken:
                              description: Accepted like authSecret, until `until`.
                              type: object
                              required: [name, key]
                              properties:
                                name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                            previousSigningSecret:
                              description: Accepted like the entry's signing secret, until `until`.
                              type: object
                              required: [name, key]
                              properties:
                                name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                            until: {description: 'When those two end, in RFC 3339.', type: string}
                        serverCertSecret:
                          description: A certificate in PEM, to serve HTTPS.
                          type: object
                          required: [name, key]
                          properties:
                            name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                            key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                            optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                        serverKeySecret:
                          description: The certificate's key, in PEM.
                          type: object
                          required: [name, key]
                          properties:
                            name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                            key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                            optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                        maxPayloadSize: {description: 'The largest body in bytes, compressed or not.', type: integer, minimum: 0, exclusiveMinimum: true}
                        maxConcurrentRequests: {description: More requests than this at once get 503., type: integer, minimum: 0, exclusiveMinimum: true}
                        readTimeout: {description: How long a sender has to send its body., x-kubernetes-int-or-string: true}
                        metadata:
                          description: Added to each event's data, as metadata.
                          type: object
                          additionalProperties: {type: string}
                    events:
                      description: What the hook is registered for. It does not filter what arrives.
                      type: array
                      items: {type: string}
                    deleteHookOnFinish: {description: 'Has no effect, and is warned of: hooks are never removed.', type: boolean}
                    webhookSecret:
                      description: The secret that each request must be signed with.
                      type: object
                      required: [name, key]
                      properties:
                        name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                        key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                        optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                    accessToken:
                      description: A token, to register hooks and look up pull requests.
                      type: object
                      required: [name, key]
                      properties:
                        name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                        key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                        optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                    bitbucketserverBaseURL: {description: 'Where the API is, as https://git.example.com/rest.', type: string}
                    tls:
                      description: TLS for calls to the API.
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
                    repositories:
                      description: Repositories to register a hook on.
                      type: array
                      items:
                        type: object
                        required: [projectKey, repositorySlug]
                        properties:
                          projectKey: {description: The project's key., type: string, minLength: 1}
                          repositorySlug: {description: 'The repository, as in its URL.', type: string, minLength: 1}
                    projects:
                      description: Keys of projects, each of whose repositories gets a hook.
                      type: array
                      items: {type: string}
                    checkInterval: {description: How often the hooks are checked., x-kubernetes-int-or-string: true}
                    oneEventPerChange: {description: 'Split repo:refs_changed into an event for each change.', type: boolean}
                    skipBranchRefsChangedOnOpenPR: {description: 'Leave out of repo:refs_changed each branch whose new commit is in an open pull request.', type: boolean}
                    projectKey: {description: 'With repositorySlug, the old way to name one repository.', type: string}
                    repositorySlug: {description: 'With projectKey, the old way to name one repository.', type: string}
              calendar:
                description: Ticks of an interval or a cron schedule.
                type: object
                additionalProperties:
                  description: Emits eventTime, the scheduled time, at each tick.
                  type: object
                  properties:
                    metadata:
                      description: Added to each event's data, as metadata.
                      type: object
                      additionalProperties: {type: string}
                    partitionKey: {type: string, description: CEL for context.partitionKey. Argo's Sensors do not see such events.}
                    filter:
                      description: Keeps only the events that pass.
                      type: object
                      properties:
                        expression: {type: string, description: An expr-lang test over the data's top-level keys.}
                    schedule: {type: string, description: A cron schedule of five fields. It wins over interval.}
                    interval: {x-kubernetes-int-or-string: true, description: 'The time between ticks, and before the first.'}
                    timezone: {description: 'The IANA zone of schedule, exclusionDates and eventTime.', type: string}
                    exclusionDates:
                      description: Days with no ticks, as 2026-12-25 or EXDATE:20261225T000000Z.
                      type: array
                      items: {type: string}
                    persistence:
                      type: object
                      properties:
                        catchup:
                          description: Sends the ticks that were missed while no replica ran.
                          type: object
                          properties:
                            enabled: {description: 'Send missed ticks at the start, the newest 1000 at most.', type: boolean}
                            maxDuration: {x-kubernetes-int-or-string: true, description: Leave out missed ticks that are older than this.}
                        configMap:
                          description: 'Not needed: the last tick is kept on the bus.'
                          type: object
                          properties:
                            name: {description: Not used., type: string}
                            createIfNotExist: {description: Not used., type: boolean}
                      description: What happens to ticks that were missed.
              file:
                description: Changes to the files in a folder.
                type: object
                additionalProperties:
                  description: Emits name and op when a file in a folder changes.
                  type: object
                  required: [eventType, watchPathConfig]
                  properties:
                    metadata:
                      description: Added to each event's data, as metadata.
                      type: object
                      additionalProperties: {type: string}
                    partitionKey: {type: string, description: CEL for context.partitionKey. Argo's Sensors do not see such events.}
                    filter:
                      description: Keeps only the events that pass.
                      type: object
                      properties:
                        expression: {type: string, description: An expr-lang test over the data's top-level keys.}
                    eventType:
                      description: The kind of change to emit.
                      type: string
                      enum: [CREATE, WRITE, REMOVE, RENAME, CHMOD]
                    watchPathConfig:
                      description: Which files to watch.
                      type: object
                      required: [directory]
                      properties:
                        directory: {description: 'The folder, as an absolute path.', type: string}
                        path: {description: The name of one file in it., type: string}
                        pathRegexp: {type: string, description: 'An RE2 pattern, searched for in each file''s name.'}
                    polling: {description: 'Read the folder every 100 ms, as a network volume needs.', type: boolean}
              generator:
                description: Made-up events at a steady rate.
                type: object
                additionalProperties:
                  description: Emits made-up events at a steady rate.
                  type: object
                  required: [format, timer]
                  properties:
                    metadata:
                      description: Added to each event's data, as metadata.
                      type: object
                      additionalProperties: {type: string}
                    partitionKey: {type: string, description: CEL for context.partitionKey. Argo's Sensors do not see such events.}
                    filter:
                      description: Keeps only the events that pass.
                      type: object
                      properties:
                        expression: {type: string, description: An expr-lang test over the data's top-level keys.}
                    format: {description: 'The event''s data. Each text N(mean, deviation), U(max) or [''a'', ''b''] becomes a random draw.', type: object, x-kubernetes-preserve-unknown-fields: true}
                    timer:
                      description: When events are emitted.
                      type: object
                      required: [rate]
                      properties:
                        rate: {description: Events a second. It may be a fraction., type: number, minimum: 0, exclusiveMinimum: true}
                        times: {type: integer, minimum: 0, description: How many events in all. Without it they never end.}
                        delay: {description: 'The wait before the first event: milliseconds, or a duration such as 2s.', x-kubernetes-int-or-string: true}
                    seed: {type: integer, description: Makes the draws the same on every run.}
              github:
                description: GitHub's webhooks.
                type: object
                additionalProperties:
                  description: Receives GitHub's webhooks. With webhook.url, and apiToken or githubApp, it registers them too.
                  type: object
                  required: [webhook]
                  properties:
                    metadata:
                      description: Added to each event's data, as metadata.
                      type: object
                      additionalProperties: {type: string}
                    partitionKey: {type: string, description: CEL for context.partitionKey. Argo's Sensors do not see such events.}
                    filter:
                      description: Keeps only the events that pass.
                      type: object
                      properties:
                        expression: {type: string, description: An expr-lang test over the data's top-level keys.}
                    webhook:
                      description: Where requests are received.
                      type: object
                      required: [endpoint, port]
                      properties:
                        endpoint: {description: 'The path. {name} matches any one segment, and {name:pattern} an RE2 pattern.', type: string}
                        port: {description: The port to listen on., x-kubernetes-int-or-string: true}
                        method: {description: 'The HTTP method, in any case.', type: string}
                        url: {description: The public base URL. Used only to register hooks., type: string}
                        authSecret:
                          description: 'A token to be sent as Authorization: Bearer TOKEN.'
                          type: object
                          required: [name, key]
                          properties:
                            name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                            key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                            optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                        rotation:
                          description: Go on accepting a replaced token or signing secret for a time.
                          type: object
                          properties:
                            overlap: {description: After a Secret changes. Only a pod that saw the old value can accept it., x-kubernetes-int-or-string: true}
                            previousToken:
                              description: Accepted like authSecret, until `until`.
                              type: object
                              required: [name, key]
                              properties:
                                name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                            previousSigningSecret:
                              description: Accepted like the entry's signing secret, until `until`.
                              type: object
                              required: [name, key]
                              properties:
                                name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                            until: {description: 'When those two end, in RFC 3339.', type: string}
                        serverCertSecret:
                          description: A certificate in PEM, to serve HTTPS.
                          type: object
                          required: [name, key]
                          properties:
                            name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                            key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                            optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                        serverKeySecret:
                          description: The certificate's key, in PEM.
                          type: object
                          required: [name, key]
                          properties:
                            name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                            key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                            optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                        maxPayloadSize: {description: 'The largest body in bytes, compressed or not.', type: integer, minimum: 0, exclusiveMinimum: true}
                        maxConcurrentRequests: {description: More requests than this at once get 503., type: integer, minimum: 0, exclusiveMinimum: true}
                        readTimeout: {description: How long a sender has to send its body., x-kubernetes-int-or-string: true}
                        metadata:
                          description: Added to each event's data, as metadata.
                          type: object
                          additionalProperties: {type: string}
                    events:
                      description: What the hook is registered for. It does not filter what arrives.
                      type: array
                      items: {type: string}
                    deleteHookOnFinish: {description: 'Has no effect, and is warned of: hooks are never removed.', type: boolean}
                    webhookSecret:
                      description: The secret that each request must be signed with.
                      type: object
                      required: [name, key]
                      properties:
                        name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                        key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                        optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                    apiToken:
                      description: A token that may write webhooks.
                      type: object
                      required: [name, key]
                      properties:
                        name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                        key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                        optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                    githubApp:
                      description: An app that may write webhooks, in place of apiToken.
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
                    repositories:
                      description: Repositories to register a hook on.
                      type: array
                      items:
                        type: object
                        required: [owner, names]
                        properties:
                          owner: {description: A user or an organization., type: string, minLength: 1}
                          names:
                            description: Repositories of that owner.
                            type: array
                            minItems: 1
                            items: {type: string}
                    organizations:
                      description: Organizations to register a hook on.
                      type: array
                      items: {type: string}
                    active: {description: Whether the registered hook is switched on., type: boolean}
                    contentType:
                      description: What the registered hook sends.
                      type: string
                      enum: ['', json, form]
                    insecure: {description: Tell GitHub not to check the certificate of webhook.url., type: boolean}
                    githubBaseURL: {description: A GitHub Enterprise server., type: string}
                    githubUploadURL: {description: 'Not needed: nothing is uploaded.', type: string}
                    owner: {description: 'With repository, the old way to name one repository.', type: string}
                    repository: {description: 'With owner, the old way to name one repository.', type: string}
                    id: {description: 'Not needed: the hook is found by its URL.', type: integer}
              gitlab:
                description: GitLab's webhooks.
                type: object
                additionalProperties:
                  description: Receives GitLab's webhooks. With accessToken, webhook.url and projects or groups, it registers them too.
                  type: object
                  required: [webhook]
                  properties:
                    metadata:
                      description: Added to each event's data, as metadata.
                      type: object
                      additionalProperties: {type: string}
                    partitionKey: {type: string, description: CEL for context.partitionKey. Argo's Sensors do not see such events.}
                    filter:
                      description: Keeps only the events that pass.
                      type: object
                      properties:
                        expression: {type: string, description: An expr-lang test over the data's top-level keys.}
                    webhook:
                      description: Where requests are received.
                      type: object
                      required: [endpoint, port]
                      properties:
                        endpoint: {description: 'The path. {name} matches any one segment, and {name:pattern} an RE2 pattern.', type: string}
                        port: {description: The port to listen on., x-kubernetes-int-or-string: true}
                        method: {description: 'The HTTP method, in any case.', type: string}
                        url: {description: The public base URL. Used only to register hooks., type: string}
                        authSecret:
                          description: 'A token to be sent as Authorization: Bearer TOKEN.'
                          type: object
                          required: [name, key]
                          properties:
                            name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                            key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                            optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                        rotation:
                          description: Go on accepting a replaced token or signing secret for a time.
                          type: object
                          properties:
                            overlap: {description: After a Secret changes. Only a pod that saw the old value can accept it., x-kubernetes-int-or-string: true}
                            previousToken:
                              description: Accepted like authSecret, until `until`.
                              type: object
                              required: [name, key]
                              properties:
                                name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                            previousSigningSecret:
                              description: Accepted like the entry's signing secret, until `until`.
                              type: object
                              required: [name, key]
                              properties:
                                name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                            until: {description: 'When those two end, in RFC 3339.', type: string}
                        serverCertSecret:
                          description: A certificate in PEM, to serve HTTPS.
                          type: object
                          required: [name, key]
                          properties:
                            name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                            key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                            optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                        serverKeySecret:
                          description: The certificate's key, in PEM.
                          type: object
                          required: [name, key]
                          properties:
                            name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                            key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                            optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                        maxPayloadSize: {description: 'The largest body in bytes, compressed or not.', type: integer, minimum: 0, exclusiveMinimum: true}
                        maxConcurrentRequests: {description: More requests than this at once get 503., type: integer, minimum: 0, exclusiveMinimum: true}
                        readTimeout: {description: How long a sender has to send its body., x-kubernetes-int-or-string: true}
                        metadata:
                          description: Added to each event's data, as metadata.
                          type: object
                          additionalProperties: {type: string}
                    events:
                      description: What the hook is registered for. It does not filter what arrives.
                      type: array
                      items: {type: string}
                    deleteHookOnFinish: {description: 'Has no effect, and is warned of: hooks are never removed.', type: boolean}
                    secretToken:
                      description: What X-Gitlab-Token must be.
                      type: object
                      required: [name, key]
                      properties:
                        name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                        key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                        optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                    accessToken:
                      description: A token with the api scope, to register hooks.
                      type: object
                      required: [name, key]
                      properties:
                        name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                        key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                        optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                    gitlabBaseURL: {description: 'The instance, as https://gitlab.com.', type: string}
                    projects:
                      description: Projects to register a hook on, by ID or path.
                      type: array
                      items: {type: string}
                    groups:
                      description: Groups to register a hook on, by ID or path.
                      type: array
                      items: {type: string}
                    projectID: {description: The old way to name one project., type: string}
                    enableSSLVerification: {description: Whether GitLab checks the certificate of webhook.url., type: boolean}
              resource:
                description: Changes to Kubernetes objects.
                type: object
                additionalProperties:
                  description: Watches one kind of object. The pod's ServiceAccount must be allowed to list and watch it.
                  type: object
                  required: [version, resource, eventTypes]
                  properties:
                    metadata:
                      description: Added to each event's data, as metadata.
                      type: object
                      additionalProperties: {type: string}
                    partitionKey: {type: string, description: CEL for context.partitionKey. Argo's Sensors do not see such events.}
                    group: {description: 'The API group, such as apps; empty for the core group.', type: string}
                    version: {description: 'The API version, such as v1.', type: string, minLength: 1}
                    resource: {description: 'The plural in lower case, such as deployments.', type: string, minLength: 1}
                    namespace: {description: The namespace to watch; empty for all., type: string}
                    eventTypes:
                      description: The kinds of change to emit.
                      type: array
                      minItems: 1
                      items:
                        type: string
                        enum: [ADD, UPDATE, DELETE]
                    filter:
                      description: Which objects count.
                      type: object
                      properties:
                        prefix: {description: What its name starts with., type: string}
                        labels:
                          description: Gaining a match is an ADD, and losing one a DELETE.
                          type: array
                          items:
                            description: A test of one label, made by the API server.
                            type: object
                            required: [key]
                            properties:
                              key: {description: The label's name., type: string, pattern: '^([a-z0-9][-.a-z0-9]*/)?[A-Za-z0-9][-_.A-Za-z0-9]*$'}
                              operation:
                                description: How to compare. ! means that the label is absent.
                                type: string
                                enum: ['', '=', ==, '!=', in, notin, exists, '!', gt, lt]
                              value: {description: 'The value; for in and notin, several with commas between them.', type: string}
                        fields:
                          description: Tests of its fields.
                          type: array
                          items:
                            description: A test of one field. A missing field fails it, and one that is not text counts as empty.
                            type: object
                            required: [key]
                            properties:
                              key: {description: 'A GJSON path into the object, such as status.phase.', type: string}
                              operation:
                                description: Whether the pattern must match, or must not.
                                type: string
                                enum: ['', '=', ==, '!=']
                              value: {description: 'An RE2 pattern, searched for in the field.', type: string}
                        createdBy: {type: string, description: Only objects made no later than this time.}
                        afterStart: {description: No ADD for objects made before this entry's first start., type: boolean}
              slack:
                description: A Slack app's events, commands and interactions.
                type: object
                additionalProperties:
                  description: Receives a Slack app's events, slash commands and interactions.
                  type: object
                  required: [webhook]
                  properties:
                    metadata:
                      description: Added to each event's data, as metadata.
                      type: object
                      additionalProperties: {type: string}
                    partitionKey: {type: string, description: CEL for context.partitionKey. Argo's Sensors do not see such events.}
                    filter:
                      description: Keeps only the events that pass.
                      type: object
                      properties:
                        expression: {type: string, description: An expr-lang test over the data's top-level keys.}
                    webhook:
                      description: Where requests are received.
                      type: object
                      required: [endpoint, port]
                      properties:
                        endpoint: {description: 'The path. {name} matches any one segment, and {name:pattern} an RE2 pattern.', type: string}
                        port: {description: The port to listen on., x-kubernetes-int-or-string: true}
                        method: {description: 'The HTTP method, in any case.', type: string}
                        url: {description: The public base URL. Used only to register hooks., type: string}
                        authSecret:
                          description: 'A token to be sent as Authorization: Bearer TOKEN.'
                          type: object
                          required: [name, key]
                          properties:
                            name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                            key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                            optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                        rotation:
                          description: Go on accepting a replaced token or signing secret for a time.
                          type: object
                          properties:
                            overlap: {description: After a Secret changes. Only a pod that saw the old value can accept it., x-kubernetes-int-or-string: true}
                            previousToken:
                              description: Accepted like authSecret, until `until`.
                              type: object
                              required: [name, key]
                              properties:
                                name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                            previousSigningSecret:
                              description: Accepted like the entry's signing secret, until `until`.
                              type: object
                              required: [name, key]
                              properties:
                                name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                            until: {description: 'When those two end, in RFC 3339.', type: string}
                        serverCertSecret:
                          description: A certificate in PEM, to serve HTTPS.
                          type: object
                          required: [name, key]
                          properties:
                            name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                            key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                            optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                        serverKeySecret:
                          description: The certificate's key, in PEM.
                          type: object
                          required: [name, key]
                          properties:
                            name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                            key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                            optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                        maxPayloadSize: {description: 'The largest body in bytes, compressed or not.', type: integer, minimum: 0, exclusiveMinimum: true}
                        maxConcurrentRequests: {description: More requests than this at once get 503., type: integer, minimum: 0, exclusiveMinimum: true}
                        readTimeout: {description: How long a sender has to send its body., x-kubernetes-int-or-string: true}
                        metadata:
                          description: Added to each event's data, as metadata.
                          type: object
                          additionalProperties: {type: string}
                    signingSecret:
                      description: The app's signing secret.
                      type: object
                      required: [name, key]
                      properties:
                        name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                        key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                        optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                    token:
                      description: The app's verification token, which each body must then hold.
                      type: object
                      required: [name, key]
                      properties:
                        name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                        key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                        optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
              stripe:
                description: Stripe's webhooks.
                type: object
                additionalProperties:
                  description: Receives Stripe's webhooks. Its events hold event and metadata.
                  type: object
                  required: [webhook]
                  properties:
                    metadata:
                      description: Added to each event's data, as metadata.
                      type: object
                      additionalProperties: {type: string}
                    partitionKey: {type: string, description: CEL for context.partitionKey. Argo's Sensors do not see such events.}
                    filter:
                      description: Keeps only the events that pass.
                      type: object
                      properties:
                        expression: {type: string, description: An expr-lang test over the data's top-level keys.}
                    webhook:
                      description: Where requests are received.
                      type: object
                      required: [endpoint, port]
                      properties:
                        endpoint: {description: 'The path. {name} matches any one segment, and {name:pattern} an RE2 pattern.', type: string}
                        port: {description: The port to listen on., x-kubernetes-int-or-string: true}
                        method: {description: 'The HTTP method, in any case.', type: string}
                        url: {description: The public base URL. Used only to register hooks., type: string}
                        authSecret:
                          description: 'A token to be sent as Authorization: Bearer TOKEN.'
                          type: object
                          required: [name, key]
                          properties:
                            name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                            key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                            optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                        rotation:
                          description: Go on accepting a replaced token or signing secret for a time.
                          type: object
                          properties:
                            overlap: {description: After a Secret changes. Only a pod that saw the old value can accept it., x-kubernetes-int-or-string: true}
                            previousToken:
                              description: Accepted like authSecret, until `until`.
                              type: object
                              required: [name, key]
                              properties:
                                name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                            previousSigningSecret:
                              description: Accepted like the entry's signing secret, until `until`.
                              type: object
                              required: [name, key]
                              properties:
                                name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                            until: {description: 'When those two end, in RFC 3339.', type: string}
                        serverCertSecret:
                          description: A certificate in PEM, to serve HTTPS.
                          type: object
                          required: [name, key]
                          properties:
                            name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                            key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                            optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                        serverKeySecret:
                          description: The certificate's key, in PEM.
                          type: object
                          required: [name, key]
                          properties:
                            name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                            key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                            optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                        maxPayloadSize: {description: 'The largest body in bytes, compressed or not.', type: integer, minimum: 0, exclusiveMinimum: true}
                        maxConcurrentRequests: {description: More requests than this at once get 503., type: integer, minimum: 0, exclusiveMinimum: true}
                        readTimeout: {description: How long a sender has to send its body., x-kubernetes-int-or-string: true}
                        metadata:
                          description: Added to each event's data, as metadata.
                          type: object
                          additionalProperties: {type: string}
                    webhookSecret:
                      description: The endpoint's signing secret, whsec_ included.
                      type: object
                      required: [name, key]
                      properties:
                        name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                        key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                        optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                    eventFilter:
                      description: The types to emit, such as charge.failed; empty for all.
                      type: array
                      items: {type: string}
                    createWebhook: {description: 'Register webhook.url as an endpoint, unless it is one already.', type: boolean}
                    apiKey:
                      description: A key that may write webhook endpoints, for createWebhook.
                      type: object
                      required: [name, key]
                      properties:
                        name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                        key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                        optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                    stripeBaseURL: {description: Where the API is., type: string}
              webhook:
                description: HTTP requests, CloudEvents included.
                type: object
                additionalProperties:
                  description: Turns HTTP requests into events with header, body, path, query and metadata.
                  type: object
                  required: [endpoint, port]
                  properties:
                    endpoint: {description: 'The path. {name} matches any one segment, and {name:pattern} an RE2 pattern.', type: string}
                    port: {description: The port to listen on., x-kubernetes-int-or-string: true}
                    method: {description: 'The HTTP method, in any case.', type: string}
                    url: {description: The public base URL. Used only to register hooks., type: string}
                    authSecret:
                      description: 'A token to be sent as Authorization: Bearer TOKEN.'
                      type: object
                      required: [name, key]
                      properties:
                        name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                        key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                        optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                    rotation:
                      description: Go on accepting a replaced token or signing secret for a time.
                      type: object
                      properties:
                        overlap: {description: After a Secret changes. Only a pod that saw the old value can accept it., x-kubernetes-int-or-string: true}
                        previousToken:
                          description: Accepted like authSecret, until `until`.
                          type: object
                          required: [name, key]
                          properties:
                            name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                            key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                            optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                        previousSigningSecret:
                          description: Accepted like the entry's signing secret, until `until`.
                          type: object
                          required: [name, key]
                          properties:
                            name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                            key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                            optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                        until: {description: 'When those two end, in RFC 3339.', type: string}
                    serverCertSecret:
                      description: A certificate in PEM, to serve HTTPS.
                      type: object
                      required: [name, key]
                      properties:
                        name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                        key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                        optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                    serverKeySecret:
                      description: The certificate's key, in PEM.
                      type: object
                      required: [name, key]
                      properties:
                        name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                        key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                        optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                    maxPayloadSize: {description: 'The largest body in bytes, compressed or not.', type: integer, minimum: 0, exclusiveMinimum: true}
                    maxConcurrentRequests: {description: More requests than this at once get 503., type: integer, minimum: 0, exclusiveMinimum: true}
                    readTimeout: {description: How long a sender has to send its body., x-kubernetes-int-or-string: true}
                    metadata:
                      description: Added to each event's data, as metadata.
                      type: object
                      additionalProperties: {type: string}
                    partitionKey: {type: string, description: CEL for context.partitionKey. Argo's Sensors do not see such events.}
                    filter:
                      description: Keeps only the events that pass.
                      type: object
                      properties:
                        expression: {type: string, description: An expr-lang test over the data's top-level keys.}
                    hmac:
                      description: Refuses requests whose body is not signed.
                      type: object
                      required: [secret]
                      properties:
                        secret:
                          description: The key that the sender signs with.
                          type: object
                          required: [name, key]
                          properties:
                            name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                            key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                            optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                        header: {description: 'Holds the signature, bare or as in sha256=SIGNATURE.', type: string, pattern: '^[-_A-Za-z0-9]+$'}
                        algorithm:
                          description: The hash function.
                          type: string
                          enum: [sha1, sha256, sha512]
                        encoding:
                          description: How the signature is written.
                          type: string
                          enum: [hex, base64]
              amqp:
                description: Messages from RabbitMQ, or another AMQP 0-9-1 server.
                type: object
                additionalProperties:
                  description: Messages that an exchange routes to a queue. Each is acknowledged once the bus has it.
                  type: object
                  properties:
                    metadata:
                      description: Added to each event's data, as metadata.
                      type: object
                      additionalProperties: {type: string}
                    partitionKey: {type: string, description: CEL for context.partitionKey. Argo's Sensors do not see such events.}
                    filter:
                      description: Keeps only the events that pass.
                      type: object
                      properties:
                        expression: {type: string, description: An expr-lang test over the data's top-level keys.}
                    jsonBody: {description: 'Read each body as JSON, and pass over one that is not.', type: boolean}
                    connectionBackoff:
                      description: The waits between connection attempts. They stop growing after `steps`; attempts never stop.
                      type: object
                      properties:
                        steps: {description: 'Attempts in all, the first included. 0 means 5.', type: integer, minimum: 0}
                        duration: {description: 'The first wait, such as 2s. A bare integer is nanoseconds.', x-kubernetes-int-or-string: true}
                        factor: {description: Multiplies the wait each time. 0 means 1., type: number, minimum: 0}
                        jitter: {description: 'Adds up to this share of the wait, at random.', type: number, minimum: 0}
                    url: {description: 'The server: amqp://HOST:PORT/VHOST or amqps://.', type: string}
                    urlSecret:
                      description: The URL, in place of url.
                      type: object
                      required: [name, key]
                      properties:
                        name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                        key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                        optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                    auth:
                      description: A user name and password, in place of the URL's.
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
                      description: TLS for the connection, whatever the URL's scheme.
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
                    id: {type: string, description: 'CEL for the event''s ID, such as data.messageId, so that a redelivery is a duplicate.'}
                    exchangeName: {description: 'The exchange. Without one, queueDeclare.name is read as it is.', type: string}
                    exchangeType: {description: 'direct, fanout, topic, headers, or a plugin''s type.', type: string}
                    routingKey: {description: The key that binds the queue to the exchange., type: string}
                    exchangeDeclare:
                      description: Without it, the exchange is durable.
                      type: object
                      properties:
                        durable: {description: It outlasts a restart of the server., type: boolean}
                        autoDelete: {description: It is deleted with its last binding., type: boolean}
                        internal: {description: Only other exchanges can publish to it., type: boolean}
                        noWait: {description: 'Has no effect: the server''s answer is always awaited.', type: boolean}
                    queueDeclare:
                      description: Without it, the queue is unnamed and exclusive.
                      type: object
                      properties:
                        name: {description: 'The queue''s name. Without one, the server makes one up for each connection.', type: string}
                        durable: {description: It outlasts a restart of the server., type: boolean}
                        autoDelete: {description: It is deleted when its last consumer leaves., type: boolean}
                        exclusive: {description: 'It belongs to our connection, and is deleted when that ends.', type: boolean}
                        noWait: {description: 'Has no effect: the server''s answer is always awaited.', type: boolean}
                        arguments: {description: 'The x-arguments, as YAML text.', type: string}
                    queueBind:
                      description: How the queue is bound.
                      type: object
                      properties:
                        noWait: {description: 'Has no effect: the server''s answer is always awaited.', type: boolean}
                    consume:
                      description: How the queue is read.
                      type: object
                      properties:
                        consumerTag: {description: The consumer's name on the server., type: string}
                        autoAck: {description: 'Has no effect: a message is acknowledged once the bus has it.', type: boolean}
                        exclusive: {description: No other consumer may read the queue., type: boolean}
                        noLocal: {description: 'Has no effect: the source publishes nothing.', type: boolean}
                        noWait: {description: 'Has no effect: the server''s answer is always awaited.', type: boolean}
              generic:
                description: Events that a gRPC server of yours streams.
                type: object
                additionalProperties:
                  description: Events that a gRPC server of yours streams. Nothing is acknowledged, so a broken stream can lose some.
                  type: object
                  required: [url, config]
                  properties:
                    metadata:
                      description: Added to each event's data, as metadata.
                      type: object
                      additionalProperties: {type: string}
                    partitionKey: {type: string, description: CEL for context.partitionKey. Argo's Sensors do not see such events.}
                    filter:
                      description: Keeps only the events that pass.
                      type: object
                      properties:
                        expression: {type: string, description: An expr-lang test over the data's top-level keys.}
                    jsonBody: {description: 'Read each body as JSON, and pass over one that is not.', type: boolean}
                    url: {description: 'The server, as HOST:PORT.', type: string, pattern: '^(dns:///)?[^\s/@]+$'}
                    config: {description: Text that is passed to the server as it is., type: string, minLength: 1}
                    insecure: {description: Connect without TLS., type: boolean}
                    certSecret:
                      description: The CA to trust, in place of the system's.
                      type: object
                      required: [name, key]
                      properties:
                        name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                        key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                        optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                    authSecret:
                      description: A bearer token for the server.
                      type: object
                      required: [name, key]
                      properties:
                        name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                        key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                        optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
              jetstream:
                description: Messages of a NATS JetStream stream.
                type: object
                additionalProperties:
                  description: Messages of a JetStream stream, from the source's first start on. None is missed while it is away.
                  type: object
                  required: [url, subject, stream]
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
                    metadata:
                      description: Added to each event's data, as metadata.
                      type: object
                      additionalProperties: {type: string}
                    partitionKey: {type: string, description: CEL for context.partitionKey. Argo's Sensors do not see such events.}
                    filter:
                      description: Keeps only the events that pass.
                      type: object
                      properties:
                        expression: {type: string, description: An expr-lang test over the data's top-level keys.}
                    jsonBody: {description: 'Read each body as JSON, and pass over one that is not.', type: boolean}
                    connectionBackoff:
                      description: The waits between connection attempts. They stop growing after `steps`; attempts never stop.
                      type: object
                      properties:
                        steps: {description: 'Attempts in all, the first included. 0 means 5.', type: integer, minimum: 0}
                        duration: {description: 'The first wait, such as 2s. A bare integer is nanoseconds.', x-kubernetes-int-or-string: true}
                        factor: {description: Multiplies the wait each time. 0 means 1., type: number, minimum: 0}
                        jitter: {description: 'Adds up to this share of the wait, at random.', type: number, minimum: 0}
                    subject: {description: The subject to read; * and > are wildcards., type: string}
                    stream: {description: The stream's name. It must exist., type: string, pattern: '^[^\s.*>/\\]+$'}
                    spread: {description: 'Every replica reads. Messages then keep no order, and gaps in the stream are not counted.', type: boolean}
              kafka:
                description: Messages of a Kafka topic.
                type: object
                additionalProperties:
                  description: Messages of a Kafka topic, in each partition's order. None is missed while the source is away.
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
                    metadata:
                      description: Added to each event's data, as metadata.
                      type: object
                      additionalProperties: {type: string}
                    partitionKey: {type: string, description: CEL for context.partitionKey. Argo's Sensors do not see such events.}
                    filter:
                      description: Keeps only the events that pass.
                      type: object
                      properties:
                        expression: {type: string, description: An expr-lang test over the data's top-level keys.}
                    jsonBody: {description: 'Read each body as JSON, and pass over one that is not.', type: boolean}
                    connectionBackoff:
                      description: The waits between connection attempts. They stop growing after `steps`; attempts never stop.
                      type: object
                      properties:
                        steps: {description: 'Attempts in all, the first included. 0 means 5.', type: integer, minimum: 0}
                        duration: {description: 'The first wait, such as 2s. A bare integer is nanoseconds.', x-kubernetes-int-or-string: true}
                        factor: {description: Multiplies the wait each time. 0 means 1., type: number, minimum: 0}
                        jitter: {description: 'Adds up to this share of the wait, at random.', type: number, minimum: 0}
                    consumerGroup:
                      description: Read the whole topic through this group.
                      type: object
                      required: [groupName]
                      properties:
                        groupName: {description: The group's name., type: string, minLength: 1}
                        oldest: {description: 'A new group starts at the oldest message, not after the newest.', type: boolean}
                        rebalanceStrategy: {description: 'How members share the partitions: range, roundrobin or sticky.', type: string}
                    partition: {description: 'Without a group: the one partition to read, from the first start on.', x-kubernetes-int-or-string: true}
                    limitEventsPerSecond: {description: The most to read from each partition. 0 is no limit., type: integer, minimum: 0}
                    schemaRegistry:
                      description: With jsonBody, bodies are Avro and become JSON.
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
                    awsMskIamAuth:
                      description: Log in with IAM, in place of sasl.
                      type: object
                      required: [region]
                      properties:
                        region: {description: The cluster's AWS region., type: string, pattern: '^[-a-z0-9]+$'}
                    config: {description: 'Not supported: these are settings of Argo''s Go client.', x-kubernetes-preserve-unknown-fields: true}
                    spread: {description: 'Every replica joins consumerGroup, and reads its share of the partitions.', type: boolean}
              mqtt:
                description: Messages on an MQTT topic.
                type: object
                additionalProperties:
                  description: Messages on an MQTT topic. The broker keeps those of QoS 1 and 2 until the bus has them.
                  type: object
                  required: [url, topic, clientId]
                  properties:
                    metadata:
                      description: Added to each event's data, as metadata.
                      type: object
                      additionalProperties: {type: string}
                    partitionKey: {type: string, description: CEL for context.partitionKey. Argo's Sensors do not see such events.}
                    filter:
                      description: Keeps only the events that pass.
                      type: object
                      properties:
                        expression: {type: string, description: An expr-lang test over the data's top-level keys.}
                    jsonBody: {description: 'Read each body as JSON, and pass over one that is not.', type: boolean}
                    connectionBackoff:
                      description: The waits between connection attempts. They stop growing after `steps`; attempts never stop.
                      type: object
                      properties:
                        steps: {description: 'Attempts in all, the first included. 0 means 5.', type: integer, minimum: 0}
                        duration: {description: 'The first wait, such as 2s. A bare integer is nanoseconds.', x-kubernetes-int-or-string: true}
                        factor: {description: Multiplies the wait each time. 0 means 1., type: number, minimum: 0}
                        jitter: {description: 'Adds up to this share of the wait, at random.', type: number, minimum: 0}
                    url: {description: 'The broker: tcp://, ssl://, ws:// or wss://.', type: string}
                    topic: {description: 'The topic; + and # are wildcards.', type: string}
                    clientId: {description: Names the session. No other client may use it., type: string, minLength: 1}
                    id: {type: string, description: 'CEL for the event''s ID, such as data.body.id, so that a redelivery is a duplicate.'}
                    auth:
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
                    tls:
                      description: TLS for the connection, whatever the URL's scheme.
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
              nats:
                description: Messages on a core NATS subject.
                type: object
                additionalProperties:
                  description: Messages on a NATS subject. The server keeps none, so those sent while the source is away are lost.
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
                    metadata:
                      description: Added to each event's data, as metadata.
                      type: object
                      additionalProperties: {type: string}
                    partitionKey: {type: string, description: CEL for context.partitionKey. Argo's Sensors do not see such events.}
                    filter:
                      description: Keeps only the events that pass.
                      type: object
                      properties:
                        expression: {type: string, description: An expr-lang test over the data's top-level keys.}
                    jsonBody: {description: 'Read each body as JSON, and pass over one that is not.', type: boolean}
                    connectionBackoff:
                      description: The waits between connection attempts. They stop growing after `steps`; attempts never stop.
                      type: object
                      properties:
                        steps: {description: 'Attempts in all, the first included. 0 means 5.', type: integer, minimum: 0}
                        duration: {description: 'The first wait, such as 2s. A bare integer is nanoseconds.', x-kubernetes-int-or-string: true}
                        factor: {description: Multiplies the wait each time. 0 means 1., type: number, minimum: 0}
                        jitter: {description: 'Adds up to this share of the wait, at random.', type: number, minimum: 0}
                    subject: {description: The subject to read; * and > are wildcards., type: string}
                    queue: {description: 'A queue group, whose members share the messages.', type: string, pattern: ^\S*$}
              redis:
                description: Messages on Redis channels.
                type: object
                additionalProperties:
                  description: Messages on Redis channels. The server keeps none, so those sent while the source is away are lost.
                  type: object
                  required: [hostAddress, channels]
                  properties:
                    hostAddress: {description: 'The server, as HOST:PORT.', type: string}
                    username: {description: The ACL user's name., type: string}
                    password:
                      description: The password.
                      type: object
                      required: [name, key]
                      properties:
                        name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                        key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                        optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                    db: {description: The database's number., type: integer, minimum: 0}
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
                    metadata:
                      description: Added to each event's data, as metadata.
                      type: object
                      additionalProperties: {type: string}
                    partitionKey: {type: string, description: CEL for context.partitionKey. Argo's Sensors do not see such events.}
                    filter:
                      description: Keeps only the events that pass.
                      type: object
                      properties:
                        expression: {type: string, description: An expr-lang test over the data's top-level keys.}
                    jsonBody: {description: 'Read each body as JSON, and pass over one that is not.', type: boolean}
                    channels:
                      description: Exact names; no patterns.
                      type: array
                      minItems: 1
                      items: {type: string, minLength: 1}
                    namespace: {description: 'Has no effect: the password''s Secret is in the EventSource''s namespace.', type: string}
              redisStream:
                description: Entries of Redis streams.
                type: object
                additionalProperties:
                  description: Entries of Redis streams, from the group's creation on. Each is acknowledged once the bus has it.
                  type: object
                  required: [hostAddress, streams]
                  properties:
                    hostAddress: {description: 'The server, as HOST:PORT.', type: string}
                    username: {description: The ACL user's name., type: string}
                    password:
                      description: The password.
                      type: object
                      required: [name, key]
                      properties:
                        name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                        key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                        optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                    db: {description: The database's number., type: integer, minimum: 0}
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
                    metadata:
                      description: Added to each event's data, as metadata.
                      type: object
                      additionalProperties: {type: string}
                    partitionKey: {type: string, description: CEL for context.partitionKey. Argo's Sensors do not see such events.}
                    filter:
                      description: Keeps only the events that pass.
                      type: object
                      properties:
                        expression: {type: string, description: An expr-lang test over the data's top-level keys.}
                    streams:
                      description: The streams' keys. One that is missing is created.
                      type: array
                      minItems: 1
                      items: {type: string, minLength: 1}
                    consumerGroup: {description: The group to read through. Its members share the entries., type: string}
                    maxMsgCountPerRead: {description: Entries per stream and read. 0 means 10., type: integer, minimum: 0, maximum: 10000}
              sqs:
                description: Messages of an Amazon SQS queue.
                type: object
                additionalProperties:
                  description: Messages of an SQS queue. Each is deleted once the bus has it, and every replica reads.
                  type: object
                  required: [region, queue]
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
                    metadata:
                      description: Added to each event's data, as metadata.
                      type: object
                      additionalProperties: {type: string}
                    partitionKey: {type: string, description: CEL for context.partitionKey. Argo's Sensors do not see such events.}
                    filter:
                      description: Keeps only the events that pass.
                      type: object
                      properties:
                        expression: {type: string, description: An expr-lang test over the data's top-level keys.}
                    jsonBody: {description: 'Read each body as JSON, and pass over one that is not.', type: boolean}
                    queue: {description: 'The queue''s name, not its URL or ARN.', type: string, pattern: '^[-\w]+(\.fifo)?$'}
                    queueAccountId: {description: 'The account that owns the queue, if it is another.', type: string}
                    waitTimeSeconds: {description: How long a poll waits for a message. 0 means 3., type: integer, minimum: 0, maximum: 20}
                    dlq: {description: 'Leave a bad message in the queue, for its redrive policy to move.', type: boolean}
                    endpoint: {description: A URL to use in place of Amazon's., type: string, pattern: '^(https?://\S+)?$'}
                    sessionToken:
                      description: The token that goes with temporary keys.
                      type: object
                      required: [name, key]
                      properties:
                        name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                        key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                        optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
              http:
                description: What an HTTP API answers when it is polled.
                type: object
                additionalProperties:
                  description: Asks an HTTP API, and emits status, headers and body for each item of its answer.
                  type: object
                  required: [url]
                  properties:
                    metadata:
                      description: Added to each event's data, as metadata.
                      type: object
                      additionalProperties: {type: string}
                    partitionKey: {type: string, description: CEL for context.partitionKey. Argo's Sensors do not see such events.}
                    filter:
                      description: Keeps only the events that pass.
                      type: object
                      properties:
                        expression: {type: string, description: An expr-lang test over the data's top-level keys.}
                    interval: {description: The time from the start of one poll to the start of the next., x-kubernetes-int-or-string: true}
                    timeout: {description: How long one poll may take., x-kubernetes-int-or-string: true}
                    id: {type: string, description: CEL over item or row. One whose ID was in the last successful poll is not emitted again.}
                    initial:
                      description: With skip, the very first poll only takes note.
                      type: string
                      enum: [emit, skip]
                    onError:
                      description: Whether a failed poll shows in the status, or becomes an event with error.
                      type: string
                      enum: [status, emit]
                    maxItems: {description: A poll that gives more items or rows fails., type: integer, minimum: 1, maximum: 100000}
                    maxBytes: {description: A poll whose answer is larger than this fails., type: integer, minimum: 1024}
                    url: {description: The address to ask., type: string}
                    host: {description: 'The Host header, if it is not the URL''s host.', type: string}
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
                    method: {description: 'GET, HEAD or POST.', type: string}
                    body: {description: The body of a POST. Give its Content-Type in headers., type: string}
                    items: {type: string, description: 'CEL over status, headers and body that gives a list. Without it, a reply is one item.'}
                    maxPages: {description: 'How many pages of Link: rel=next one poll reads.', type: integer, minimum: 1, maximum: 1000}
              prometheus:
                description: The series of a Prometheus query.
                type: object
                additionalProperties:
                  description: Runs an instant query, and emits labels, value and time for each series.
                  type: object
                  required: [url, query]
                  properties:
                    metadata:
                      description: Added to each event's data, as metadata.
                      type: object
                      additionalProperties: {type: string}
                    partitionKey: {type: string, description: CEL for context.partitionKey. Argo's Sensors do not see such events.}
                    filter:
                      description: Keeps only the events that pass.
                      type: object
                      properties:
                        expression: {type: string, description: An expr-lang test over the data's top-level keys.}
                    interval: {description: The time from the start of one poll to the start of the next., x-kubernetes-int-or-string: true}
                    timeout: {description: How long one poll may take., x-kubernetes-int-or-string: true}
                    id: {type: string, description: CEL over item or row. One whose ID was in the last successful poll is not emitted again.}
                    initial:
                      description: With skip, the very first poll only takes note.
                      type: string
                      enum: [emit, skip]
                    onError:
                      description: Whether a failed poll shows in the status, or becomes an event with error.
                      type: string
                      enum: [status, emit]
                    maxItems: {description: A poll that gives more items or rows fails., type: integer, minimum: 1, maximum: 100000}
                    maxBytes: {description: A poll whose answer is larger than this fails., type: integer, minimum: 1024}
                    url: {description: 'The server''s address, without /api/v1/query.', type: string}
                    host: {description: 'The Host header, if it is not the URL''s host.', type: string}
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
                    query: {description: A PromQL query that gives an instant vector or a scalar., type: string, minLength: 1}
              sql:
                description: The rows of a query on PostgreSQL, MySQL or SQLite.
                type: object
                additionalProperties:
                  description: Runs a query, and emits each row as body.
                  type: object
                  required: [urlSecret, query]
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
                    metadata:
                      description: Added to each event's data, as metadata.
                      type: object
                      additionalProperties: {type: string}
                    partitionKey: {type: string, description: CEL for context.partitionKey. Argo's Sensors do not see such events.}
                    filter:
                      description: Keeps only the events that pass.
                      type: object
                      properties:
                        expression: {type: string, description: An expr-lang test over the data's top-level keys.}
                    interval: {description: The time from the start of one poll to the start of the next., x-kubernetes-int-or-string: true}
                    timeout: {description: How long one poll may take., x-kubernetes-int-or-string: true}
                    id: {type: string, description: CEL over item or row. One whose ID was in the last successful poll is not emitted again.}
                    initial:
                      description: With skip, the very first poll only takes note.
                      type: string
                      enum: [emit, skip]
                    onError:
                      description: Whether a failed poll shows in the status, or becomes an event with error.
                      type: string
                      enum: [status, emit]
                    maxItems: {description: A poll that gives more items or rows fails., type: integer, minimum: 1, maximum: 100000}
                    maxBytes: {description: A poll whose answer is larger than this fails., type: integer, minimum: 1024}
                    query: {description: 'One statement that only reads. It may use :cursor.', type: string, minLength: 1}
                    cursor:
                      description: Makes each poll go on from the last.
                      type: object
                      required: [column, start]
                      properties:
                        column: {description: 'A column of the result, whose newest value is bound as :cursor.', type: string, minLength: 1}
                        start: {description: 'The value of :cursor until a row has been read: a number, or text such as a time.', x-kubernetes-preserve-unknown-fields: true}
              azureEventsHub:
                description: Events of an Azure event hub.
                type: object
                additionalProperties:
                  description: Events of an event hub, in each partition's order, from the source's first start on.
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
                    metadata:
                      description: Added to each event's data, as metadata.
                      type: object
                      additionalProperties: {type: string}
                    partitionKey: {type: string, description: CEL for context.partitionKey. Argo's Sensors do not see such events.}
                    filter:
                      description: Keeps only the events that pass.
                      type: object
                      properties:
                        expression: {type: string, description: An expr-lang test over the data's top-level keys.}
                    jsonBody: {description: 'Read each body as JSON, and pass over one that is not.', type: boolean}
                    consumerGroup: {description: The consumer group to read through., type: string, minLength: 1}
              azureQueueStorage:
                description: Messages of an Azure storage queue.
                type: object
                additionalProperties:
                  description: Messages of an Azure storage queue. Each is deleted once the bus has it, and every replica reads.
                  type: object
                  required: [queueName]
                  properties:
                    metadata:
                      description: Added to each event's data, as metadata.
                      type: object
                      additionalProperties: {type: string}
                    partitionKey: {type: string, description: CEL for context.partitionKey. Argo's Sensors do not see such events.}
                    filter:
                      description: Keeps only the events that pass.
                      type: object
                      properties:
                        expression: {type: string, description: An expr-lang test over the data's top-level keys.}
                    jsonBody: {description: 'Read each body as JSON, and pass over one that is not.', type: boolean}
                    queueName: {description: The queue's name., type: string, pattern: '^[-a-z0-9]+$'}
                    connectionString:
                      description: Without it, the pod's own identity.
                      type: object
                      required: [name, key]
                      properties:
                        name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                        key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                        optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                    storageAccountName: {description: 'The account, without connectionString.', type: string, pattern: '^[a-z0-9]*$'}
                    decodeMessage: {description: 'Undo base64 first, which many senders apply.', type: boolean}
                    dlq: {description: 'Leave a bad message in the queue, for something else to move.', type: boolean}
                    waitTimeInSeconds: {description: The wait after an empty poll. 0 means 3., type: integer, minimum: 0, maximum: 3600}
              azureServiceBus:
                description: Messages from Azure Service Bus.
                type: object
                additionalProperties:
                  description: Messages of a Service Bus queue or subscription. Each is completed once the bus has it.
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
                    metadata:
                      description: Added to each event's data, as metadata.
                      type: object
                      additionalProperties: {type: string}
                    partitionKey: {type: string, description: CEL for context.partitionKey. Argo's Sensors do not see such events.}
                    filter:
                      description: Keeps only the events that pass.
                      type: object
                      properties:
                        expression: {type: string, description: An expr-lang test over the data's top-level keys.}
                    jsonBody: {description: 'Read each body as JSON, and pass over one that is not.', type: boolean}
                    subscriptionName: {description: The subscription of topicName., type: string}
                    deferDelete: {description: 'Has no effect: a message is completed once the bus has it.', type: boolean}
              minio:
                description: Changes to the objects in a MinIO bucket.
                type: object
                additionalProperties:
                  description: Changes to the objects in a MinIO bucket. Objects that are written while it is away are found afterwards.
                  type: object
                  required: [endpoint, bucket, accessKey, secretKey]
                  properties:
                    metadata:
                      description: Added to each event's data, as metadata.
                      type: object
                      additionalProperties: {type: string}
                    partitionKey: {type: string, description: CEL for context.partitionKey. Argo's Sensors do not see such events.}
                    endpoint: {description: 'The server, as HOST:PORT.', type: string}
                    bucket:
                      type: object
                      required: [name]
                      properties:
                        name: {description: The bucket's name., type: string, pattern: '^[-\w.]+$'}
                        key: {description: 'Has no effect: use filter.', type: string}
                      description: The bucket.
                    accessKey:
                      description: The access key.
                      type: object
                      required: [name, key]
                      properties:
                        name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                        key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                        optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                    secretKey:
                      description: The secret key.
                      type: object
                      required: [name, key]
                      properties:
                        name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                        key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                        optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                    events:
                      description: Such as s3:ObjectCreated:Put. Without any, every creation and removal.
                      type: array
                      items: {type: string, pattern: '^s3:[\w:*]+$'}
                    filter:
                      description: Which objects count.
                      type: object
                      properties:
                        prefix: {description: What the key starts with., type: string}
                        suffix: {description: What the key ends with., type: string}
                    region: {description: 'The server''s region. Without it, us-east-1.', type: string}
                    insecure: {description: Use plain HTTP., type: boolean}
                    caCertificate:
                      description: The CA to trust, in place of the system's.
                      type: object
                      required: [name, key]
                      properties:
                        name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                        key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                        optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
              pubSub:
                description: Messages from Google Cloud Pub/Sub.
                type: object
                additionalProperties:
                  description: Messages of a Pub/Sub subscription. Each is acknowledged once the bus has it.
                  type: object
                  properties:
                    metadata:
                      description: Added to each event's data, as metadata.
                      type: object
                      additionalProperties: {type: string}
                    partitionKey: {type: string, description: CEL for context.partitionKey. Argo's Sensors do not see such events.}
                    filter:
                      description: Keeps only the events that pass.
                      type: object
                      properties:
                        expression: {type: string, description: An expr-lang test over the data's top-level keys.}
                    jsonBody: {description: 'Read each body as JSON, and pass over one that is not.', type: boolean}
                    projectID: {description: 'The subscription''s project. Default: the credentials''.', type: string}
                    topic: {description: 'The topic. With it, a missing subscription is made, and a missing topic too.', type: string}
                    topicProjectID: {description: 'The topic''s project, if it is another.', type: string}
                    subscriptionID: {description: 'Without it, one is named after the entry.', type: string}
                    credentialSecret:
                      description: 'A service account''s key. Default: the pod''s identity.'
                      type: object
                      required: [name, key]
                      properties:
                        name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                        key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                        optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                    deleteSubscriptionOnFinish: {description: 'Has no effect, and is warned of.', type: boolean}
              gerrit:
                description: Gerrit's webhooks.
                type: object
                additionalProperties:
                  description: Receives Gerrit's webhooks, which are not signed. With auth and webhook.url, it registers them too.
                  type: object
                  required: [webhook]
                  properties:
                    metadata:
                      description: Added to each event's data, as metadata.
                      type: object
                      additionalProperties: {type: string}
                    partitionKey: {type: string, description: CEL for context.partitionKey. Argo's Sensors do not see such events.}
                    filter:
                      description: Keeps only the events that pass.
                      type: object
                      properties:
                        expression: {type: string, description: An expr-lang test over the data's top-level keys.}
                    webhook:
                      description: Where requests are received.
                      type: object
                      required: [endpoint, port]
                      properties:
                        endpoint: {description: 'The path. {name} matches any one segment, and {name:pattern} an RE2 pattern.', type: string}
                        port: {description: The port to listen on., x-kubernetes-int-or-string: true}
                        method: {description: 'The HTTP method, in any case.', type: string}
                        url: {description: The public base URL. Used only to register hooks., type: string}
                        authSecret:
                          description: 'A token to be sent as Authorization: Bearer TOKEN.'
                          type: object
                          required: [name, key]
                          properties:
                            name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                            key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                            optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                        rotation:
                          description: Go on accepting a replaced token or signing secret for a time.
                          type: object
                          properties:
                            overlap: {description: After a Secret changes. Only a pod that saw the old value can accept it., x-kubernetes-int-or-string: true}
                            previousToken:
                              description: Accepted like authSecret, until `until`.
                              type: object
                              required: [name, key]
                              properties:
                                name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                            previousSigningSecret:
                              description: Accepted like the entry's signing secret, until `until`.
                              type: object
                              required: [name, key]
                              properties:
                                name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                            until: {description: 'When those two end, in RFC 3339.', type: string}
                        serverCertSecret:
                          description: A certificate in PEM, to serve HTTPS.
                          type: object
                          required: [name, key]
                          properties:
                            name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                            key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                            optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                        serverKeySecret:
                          description: The certificate's key, in PEM.
                          type: object
                          required: [name, key]
                          properties:
                            name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                            key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                            optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                        maxPayloadSize: {description: 'The largest body in bytes, compressed or not.', type: integer, minimum: 0, exclusiveMinimum: true}
                        maxConcurrentRequests: {description: More requests than this at once get 503., type: integer, minimum: 0, exclusiveMinimum: true}
                        readTimeout: {description: How long a sender has to send its body., x-kubernetes-int-or-string: true}
                        metadata:
                          description: Added to each event's data, as metadata.
                          type: object
                          additionalProperties: {type: string}
                    projects:
                      description: Projects to register the hook on.
                      type: array
                      items: {type: string}
                    hookName: {description: The hook's name in each project., type: string}
                    events:
                      description: What the hook is registered for. Without any, everything.
                      type: array
                      items: {type: string}
                    gerritBaseURL: {description: The server., type: string}
                    auth:
                      description: A user who may edit the projects, and an HTTP password.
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
                    sslVerify: {description: Whether Gerrit checks the certificate of webhook.url., type: boolean}
                    maxTries: {description: How often Gerrit tries to deliver an event. 0 leaves it to Gerrit., type: integer, minimum: 0}
                    deleteHookOnFinish: {description: 'Has no effect, and is warned of: hooks are never removed.', type: boolean}
              sns:
                description: Messages of an Amazon SNS topic.
                type: object
                additionalProperties:
                  description: Receives an SNS topic's messages, and checks their signatures. With webhook.url, it subscribes too.
                  type: object
                  required: [region, webhook, topicArn]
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
                    metadata:
                      description: Added to each event's data, as metadata.
                      type: object
                      additionalProperties: {type: string}
                    partitionKey: {type: string, description: CEL for context.partitionKey. Argo's Sensors do not see such events.}
                    filter:
                      description: Keeps only the events that pass.
                      type: object
                      properties:
                        expression: {type: string, description: An expr-lang test over the data's top-level keys.}
                    webhook:
                      description: Where requests are received.
                      type: object
                      required: [endpoint, port]
                      properties:
                        endpoint: {description: 'The path. {name} matches any one segment, and {name:pattern} an RE2 pattern.', type: string}
                        port: {description: The port to listen on., x-kubernetes-int-or-string: true}
                        method: {description: 'The HTTP method, in any case.', type: string}
                        url: {description: The public base URL. Used only to register hooks., type: string}
                        authSecret:
                          description: 'A token to be sent as Authorization: Bearer TOKEN.'
                          type: object
                          required: [name, key]
                          properties:
                            name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                            key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                            optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                        rotation:
                          description: Go on accepting a replaced token or signing secret for a time.
                          type: object
                          properties:
                            overlap: {description: After a Secret changes. Only a pod that saw the old value can accept it., x-kubernetes-int-or-string: true}
                            previousToken:
                              description: Accepted like authSecret, until `until`.
                              type: object
                              required: [name, key]
                              properties:
                                name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                            previousSigningSecret:
                              description: Accepted like the entry's signing secret, until `until`.
                              type: object
                              required: [name, key]
                              properties:
                                name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                            until: {description: 'When those two end, in RFC 3339.', type: string}
                        serverCertSecret:
                          description: A certificate in PEM, to serve HTTPS.
                          type: object
                          required: [name, key]
                          properties:
                            name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                            key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                            optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                        serverKeySecret:
                          description: The certificate's key, in PEM.
                          type: object
                          required: [name, key]
                          properties:
                            name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                            key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                            optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                        maxPayloadSize: {description: 'The largest body in bytes, compressed or not.', type: integer, minimum: 0, exclusiveMinimum: true}
                        maxConcurrentRequests: {description: More requests than this at once get 503., type: integer, minimum: 0, exclusiveMinimum: true}
                        readTimeout: {description: How long a sender has to send its body., x-kubernetes-int-or-string: true}
                        metadata:
                          description: Added to each event's data, as metadata.
                          type: object
                          additionalProperties: {type: string}
                    topicArn: {description: The topic. Messages of any other are refused., type: string, pattern: ^\S.*$}
                    validateSignature: {description: 'Turn off only for an imitation of SNS, which cannot sign.', type: boolean}
                    endpoint: {description: A URL to use in place of Amazon's., type: string, pattern: '^(https?://\S+)?$'}
              storageGrid:
                description: A StorageGRID bucket's notifications.
                type: object
                additionalProperties:
                  description: Receives a bucket's notifications. With authToken and webhook.url, it sets them up too.
                  type: object
                  required: [webhook]
                  properties:
                    metadata:
                      description: Added to each event's data, as metadata.
                      type: object
                      additionalProperties: {type: string}
                    partitionKey: {type: string, description: CEL for context.partitionKey. Argo's Sensors do not see such events.}
                    filter:
                      description: Which objects count.
                      type: object
                      properties:
                        prefix: {description: What the key starts with., type: string}
                        suffix: {description: What the key ends with., type: string}
                    webhook:
                      description: Where requests are received.
                      type: object
                      required: [endpoint, port]
                      properties:
                        endpoint: {description: 'The path. {name} matches any one segment, and {name:pattern} an RE2 pattern.', type: string}
                        port: {description: The port to listen on., x-kubernetes-int-or-string: true}
                        method: {description: 'The HTTP method, in any case.', type: string}
                        url: {description: The public base URL. Used only to register hooks., type: string}
                        authSecret:
                          description: 'A token to be sent as Authorization: Bearer TOKEN.'
                          type: object
                          required: [name, key]
                          properties:
                            name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                            key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                            optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                        rotation:
                          description: Go on accepting a replaced token or signing secret for a time.
                          type: object
                          properties:
                            overlap: {description: After a Secret changes. Only a pod that saw the old value can accept it., x-kubernetes-int-or-string: true}
                            previousToken:
                              description: Accepted like authSecret, until `until`.
                              type: object
                              required: [name, key]
                              properties:
                                name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                            previousSigningSecret:
                              description: Accepted like the entry's signing secret, until `until`.
                              type: object
                              required: [name, key]
                              properties:
                                name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                                key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                                optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                            until: {description: 'When those two end, in RFC 3339.', type: string}
                        serverCertSecret:
                          description: A certificate in PEM, to serve HTTPS.
                          type: object
                          required: [name, key]
                          properties:
                            name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                            key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                            optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                        serverKeySecret:
                          description: The certificate's key, in PEM.
                          type: object
                          required: [name, key]
                          properties:
                            name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                            key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                            optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                        maxPayloadSize: {description: 'The largest body in bytes, compressed or not.', type: integer, minimum: 0, exclusiveMinimum: true}
                        maxConcurrentRequests: {description: More requests than this at once get 503., type: integer, minimum: 0, exclusiveMinimum: true}
                        readTimeout: {description: How long a sender has to send its body., x-kubernetes-int-or-string: true}
                        metadata:
                          description: Added to each event's data, as metadata.
                          type: object
                          additionalProperties: {type: string}
                    bucket: {description: The bucket to set notifications up for., type: string}
                    events:
                      description: Such as s3:ObjectCreated:*. Without any, every creation and removal.
                      type: array
                      items: {type: string}
                    topicArn: {description: The URN by which the bucket names this endpoint., type: string}
                    apiURL: {description: 'The tenant API, as https://grid.example.com/api/v3.', type: string}
                    authToken:
                      description: A token for the tenant API.
                      type: object
                      required: [name, key]
                      properties:
                        name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                        key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                        optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                    tls:
                      description: TLS for the tenant API.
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
                    region: {description: 'Has no effect: topicArn holds the region.', type: string}
              sftp:
                description: Changes to the files on an SFTP server.
                type: object
                additionalProperties:
                  description: Emits name and op when a file in a folder on an SFTP server changes, during a stop too.
                  type: object
                  required: [address, username, eventType, watchPathConfig]
                  properties:
                    metadata:
                      description: Added to each event's data, as metadata.
                      type: object
                      additionalProperties: {type: string}
                    partitionKey: {type: string, description: CEL for context.partitionKey. Argo's Sensors do not see such events.}
                    filter:
                      description: Keeps only the events that pass.
                      type: object
                      properties:
                        expression: {type: string, description: An expr-lang test over the data's top-level keys.}
                    address:
                      description: The server, as HOST:PORT.
                      type: object
                      required: [name, key]
                      properties:
                        name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                        key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                        optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                    username:
                      description: The user name.
                      type: object
                      required: [name, key]
                      properties:
                        name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                        key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                        optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                    password:
                      description: The password.
                      type: object
                      required: [name, key]
                      properties:
                        name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                        key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                        optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                    sshKeySecret:
                      description: A private key, with no passphrase.
                      type: object
                      required: [name, key]
                      properties:
                        name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                        key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                        optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                    hostKey:
                      description: The server's public keys, as ssh-keyscan prints them.
                      type: object
                      required: [name, key]
                      properties:
                        name: {description: 'The object''s name, in this namespace.', type: string, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
                        key: {description: The key within it., type: string, pattern: '^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$'}
                        optional: {description: Start even if it is missing; whatever needs its value then fails., type: boolean}
                    eventType:
                      description: CREATE is a file that is new or changed, and WRITE one that is changed.
                      type: string
                      enum: [CREATE, WRITE, REMOVE]
                    watchPathConfig:
                      description: Which files to watch.
                      type: object
                      required: [directory]
                      properties:
                        directory: {description: 'The folder, as an absolute path.', type: string}
                        path: {description: The name of one file in it., type: string}
                        pathRegexp: {type: string, description: 'An RE2 pattern, searched for in each file''s name.'}
                    pollIntervalDuration: {description: The time between two listings., x-kubernetes-int-or-string: true}
              emitter:
                description: Not supported yet.
                x-kubernetes-preserve-unknown-fields: true
                type: object
                x-kubernetes-validations:
                - {rule: 'false', message: emitter is not supported yet}
              hdfs:
                description: Not supported yet.
                x-kubernetes-preserve-unknown-fields: true
                type: object
                x-kubernetes-validations:
                - {rule: 'false', message: hdfs is not supported yet}
              mns:
                description: Not supported yet.
                x-kubernetes-preserve-unknown-fields: true
                type: object
                x-kubernetes-validations:
                - {rule: 'false', message: mns is not supported yet}
              nsq:
                description: Not supported yet.
                x-kubernetes-preserve-unknown-fields: true
                type: object
                x-kubernetes-validations:
                - {rule: 'false', message: nsq is not supported yet}
              pulsar:
                description: Not supported yet.
                x-kubernetes-preserve-unknown-fields: true
                type: object
                x-kubernetes-validations:
                - {rule: 'false', message: pulsar is not supported yet}
              service:
                description: A Service in front of the pods, for sources that listen.
                type: object
                properties:
                  ports:
                    description: Ports, as in a Service. With none, no Service is made.
                    type: array
                    items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                  clusterIP: {description: 'A fixed address, or None for a headless Service.', type: string}
                  metadata:
                    description: Labels and annotations for the Service.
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
              state:
                description: Names its entries' saved positions.
                type: object
                properties:
                  id: {description: 'Names the state, so that a resource that is made again, renamed or restored with this id carries on. Up to 63 letters, digits, -, . and _. Without it, the state goes with the resource.', type: string, pattern: '^([A-Za-z0-9]([-._A-Za-z0-9]{0,61}[A-Za-z0-9])?)?$'}
                  retain: {description: How long state with an id outlives its resource on a managed bus., x-kubernetes-int-or-string: true}
            x-kubernetes-validations:
            - {rule: '(has(self.bitbucket) ? 1 : 0) + (has(self.bitbucketserver) ? 1 : 0) + (has(self.calendar) ? 1 : 0) + (has(self.file) ? 1 : 0) + (has(self.generator) ? 1 : 0) + (has(self.github) ? 1 : 0) + (has(self.gitlab) ? 1 : 0) + (has(self.resource) ? 1 : 0) + (has(self.slack) ? 1 : 0) + (has(self.stripe) ? 1 : 0) + (has(self.webhook) ? 1 : 0) + (has(self.amqp) ? 1 : 0) + (has(self.generic) ? 1 : 0) + (has(self.jetstream) ? 1 : 0) + (has(self.kafka) ? 1 : 0) + (has(self.mqtt) ? 1 : 0) + (has(self.nats) ? 1 : 0) + (has(self.redis) ? 1 : 0) + (has(self.redisStream) ? 1 : 0) + (has(self.sqs) ? 1 : 0) + (has(self.http) ? 1 : 0) + (has(self.prometheus) ? 1 : 0) + (has(self.sql) ? 1 : 0) + (has(self.azureEventsHub) ? 1 : 0) + (has(self.azureQueueStorage) ? 1 : 0) + (has(self.azureServiceBus) ? 1 : 0) + (has(self.minio) ? 1 : 0) + (has(self.pubSub) ? 1 : 0) + (has(self.gerrit) ? 1 : 0) + (has(self.sns) ? 1 : 0) + (has(self.storageGrid) ? 1 : 0) + (has(self.sftp) ? 1 : 0) + (has(self.emitter) ? 1 : 0) + (has(self.hdfs) ? 1 : 0) + (has(self.mns) ? 1 : 0) + (has(self.nsq) ? 1 : 0) + (has(self.pulsar) ? 1 : 0) > 0', message: 'add an event, under a type such as webhook or calendar'}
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
        x-kubernetes-validations:
        - {rule: '!has(self.spec.service) || !has(self.spec.service.ports) || self.spec.service.ports.size() == 0 || self.metadata.name.size() <= 47 && self.metadata.name.matches(''^[a-z][^.]*$'')', message: 'with a Service, the name starts with a letter and has at most 47 characters and no dot'}
