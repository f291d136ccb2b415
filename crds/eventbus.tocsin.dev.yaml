# Generated from the models by scripts/generate.py. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: eventbus.tocsin.dev}
spec:
  group: tocsin.dev
  scope: Namespaced
  names:
    kind: EventBus
    listKind: EventBusList
    plural: eventbus
    singular: eventbus
    shortNames: [eb]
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
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    - {name: Message, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].message'}
    schema:
      openAPIV3Schema:
        description: Stores the events of a namespace's EventSources, and the state of its Sensors.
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
            description: Which bus to run or use.
            type: object
            properties:
              jetstream:
                description: NATS JetStream servers that the operator runs.
                type: object
                required: [version]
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
                  replicas: {description: 'How many servers run: 1, or 3 and more.', type: integer}
                  persistence:
                    description: A volume for each server. Without one, a server's data goes with its pod.
                    type: object
                    properties:
                      storageClassName: {type: string, description: The StorageClass. The default is the cluster's.}
                      accessMode:
                        description: The volumes' access mode.
                        type: string
                        enum: [ReadWriteOnce, ReadWriteOncePod, ReadWriteMany]
                      volumeSize: {description: The size of each volume. Events may fill 60% of it., x-kubernetes-int-or-string: true}
                      retain: {description: 'The volumes and credentials outlive the EventBus, and one of the same name takes them over.', type: boolean}
                  maxPayload: {description: 'The largest message that the servers take, such as 8MB.', x-kubernetes-int-or-string: true}
                  containerTemplate:
                    description: Settings for the NATS container.
                    type: object
                    properties:
                      resources: {type: object, x-kubernetes-preserve-unknown-fields: true, description: 'Requests and limits, as in a Pod.'}
                      imagePullPolicy:
                        description: When to pull the image.
                        type: string
                        enum: ['', Always, IfNotPresent, Never]
                      securityContext: {type: object, x-kubernetes-preserve-unknown-fields: true, description: The container's security context.}
                  metricsContainerTemplate:
                    description: Accepted from Argo Events. No metrics sidecar runs.
                    type: object
                    properties:
                      resources: {type: object, x-kubernetes-preserve-unknown-fields: true, description: 'Requests and limits, as in a Pod.'}
                      imagePullPolicy:
                        description: When to pull the image.
                        type: string
                        enum: ['', Always, IfNotPresent, Never]
                      securityContext: {type: object, x-kubernetes-preserve-unknown-fields: true, description: The container's security context.}
                  version: {description: 'The NATS version, or latest. The chart maps it to an image.', type: string, minLength: 1}
                  settings: {description: Lines for the jetstream block of the servers' configuration., type: string}
                  startArgs:
                    description: More arguments for nats-server.
                    type: array
                    items: {type: string}
                  streamConfig: {description: 'YAML text with any of maxAge (168h), maxMsgs (no limit), maxBytes, replicas, duplicates (5m), discard. An edit is applied in place.', type: string}
                  reloaderContainerTemplate:
                    description: Accepted from Argo Events. No reloader sidecar runs.
                    type: object
                    properties:
                      resources: {type: object, x-kubernetes-preserve-unknown-fields: true, description: 'Requests and limits, as in a Pod.'}
                      imagePullPolicy:
                        description: When to pull the image.
                        type: string
                        enum: ['', Always, IfNotPresent, Never]
                      securityContext: {type: object, x-kubernetes-preserve-unknown-fields: true, description: The container's security context.}
                x-kubernetes-validations:
                - {rule: '!has(self.replicas) || self.replicas == 1 || self.replicas >= 3', message: 'replicas is 1, or 3 and more'}
              jetstreamExotic:
                description: NATS JetStream servers that already exist.
                type: object
                required: [url]
                properties:
                  url: {description: 'One or more nats:// or tls:// addresses, separated by commas.', type: string}
                  stream: {description: The event stream's name and subject prefix. Give each namespace its own to share a server., type: string, pattern: '^[-_a-zA-Z0-9]{1,64}$'}
                  accessSecret:
                    description: YAML with username and password, or with token.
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
                  streamConfig: {description: 'YAML text with any of maxAge (168h), maxMsgs (no limit), maxBytes, replicas, duplicates (5m), discard. Used only to create a missing stream.', type: string}
              nats:
                description: Argo Events' NATS Streaming bus, which runs as JetStream here.
                type: object
                properties:
                  native:
                    description: Runs as JetStream, with a warning. Prefer jetstream.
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
                      replicas: {description: How many servers run. Fewer than 3 means 3., type: integer}
                      persistence:
                        description: A volume for each server. Without one, a server's data goes with its pod.
                        type: object
                        properties:
                          storageClassName: {type: string, description: The StorageClass. The default is the cluster's.}
                          accessMode:
                            description: The volumes' access mode.
                            type: string
                            enum: [ReadWriteOnce, ReadWriteOncePod, ReadWriteMany]
                          volumeSize: {description: The size of each volume. Events may fill 60% of it., x-kubernetes-int-or-string: true}
                          retain: {description: 'The volumes and credentials outlive the EventBus, and one of the same name takes them over.', type: boolean}
                      maxPayload: {description: 'The largest message that the servers take, such as 8MB.', x-kubernetes-int-or-string: true}
                      containerTemplate:
                        description: Settings for the NATS container.
                        type: object
                        properties:
                          resources: {type: object, x-kubernetes-preserve-unknown-fields: true, description: 'Requests and limits, as in a Pod.'}
                          imagePullPolicy:
                            description: When to pull the image.
                            type: string
                            enum: ['', Always, IfNotPresent, Never]
                          securityContext: {type: object, x-kubernetes-preserve-unknown-fields: true, description: The container's security context.}
                      metricsContainerTemplate:
                        description: Accepted from Argo Events. No metrics sidecar runs.
                        type: object
                        properties:
                          resources: {type: object, x-kubernetes-preserve-unknown-fields: true, description: 'Requests and limits, as in a Pod.'}
                          imagePullPolicy:
                            description: When to pull the image.
                            type: string
                            enum: ['', Always, IfNotPresent, Never]
                          securityContext: {type: object, x-kubernetes-preserve-unknown-fields: true, description: The container's security context.}
                      auth:
                        description: Accepted from Argo Events. The bus always has auth.
                        type: string
                        enum: ['', none, token]
                      maxAge: {x-kubernetes-int-or-string: true, description: How long events are kept. The default is 7 days.}
                      maxMsgs: {type: integer, minimum: 0, description: How many events are kept. The default is no limit.}
                      maxBytes: {description: The most bytes of events kept., type: string, pattern: '^(\d+ ?([KMGTkmgt][Bb]?)?)?$'}
                      maxSubs: {type: integer, description: Accepted from Argo Events. It has no effect on JetStream.}
                      raftHeartbeatTimeout: {description: Accepted from Argo Events. It has no effect on JetStream., type: string}
                      raftElectionTimeout: {description: Accepted from Argo Events. It has no effect on JetStream., type: string}
                      raftLeaseTimeout: {description: Accepted from Argo Events. It has no effect on JetStream., type: string}
                      raftCommitTimeout: {description: Accepted from Argo Events. It has no effect on JetStream., type: string}
                  exotic:
                    description: Not supported yet.
                    x-kubernetes-preserve-unknown-fields: true
                    type: object
                    x-kubernetes-validations:
                    - {rule: 'false', message: exotic is not supported yet}
                x-kubernetes-validations:
                - {rule: has(self.native) || has(self.exotic), message: 'give native, or use jetstream in place of nats'}
              kafka:
                description: Not supported yet.
                x-kubernetes-preserve-unknown-fields: true
                type: object
                x-kubernetes-validations:
                - {rule: 'false', message: kafka is not supported yet}
            x-kubernetes-validations:
            - {rule: '(has(self.jetstream) ? 1 : 0) + (has(self.jetstreamExotic) ? 1 : 0) + (has(self.nats) ? 1 : 0) + (has(self.kafka) ? 1 : 0) == 1', message: 'give exactly one of jetstream, jetstreamExotic and nats'}
            - {rule: 'has(self.jetstreamExotic) || has(oldSelf.jetstreamExotic) || ((has(oldSelf.jetstream) ? (has(oldSelf.jetstream.replicas) ? oldSelf.jetstream.replicas : 3) : has(oldSelf.nats) && has(oldSelf.nats.native) ? (has(oldSelf.nats.native.replicas) && oldSelf.nats.native.replicas > 3 ? oldSelf.nats.native.replicas : 3) : 0) == 1 ? (has(self.jetstream) ? (has(self.jetstream.replicas) ? self.jetstream.replicas : 3) : has(self.nats) && has(self.nats.native) ? (has(self.nats.native.replicas) && self.nats.native.replicas > 3 ? self.nats.native.replicas : 3) : 0) == 1 : (has(self.jetstream) ? (has(self.jetstream.replicas) ? self.jetstream.replicas : 3) : has(self.nats) && has(self.nats.native) ? (has(self.nats.native.replicas) && self.nats.native.replicas > 3 ? self.nats.native.replicas : 3) : 0) >= (has(oldSelf.jetstream) ? (has(oldSelf.jetstream.replicas) ? oldSelf.jetstream.replicas : 3) : has(oldSelf.nats) && has(oldSelf.nats.native) ? (has(oldSelf.nats.native.replicas) && oldSelf.nats.native.replicas > 3 ? oldSelf.nats.native.replicas : 3) : 0))', message: 'replicas (3 when absent) cannot go down, or up from 1, since JetStream would lose streams: make a new EventBus'}
            - {rule: 'has(self.jetstreamExotic) || has(oldSelf.jetstreamExotic) || (has(self.jetstream) ? has(self.jetstream.persistence) : has(self.nats) && has(self.nats.native) ? has(self.nats.native.persistence) : false) == (has(oldSelf.jetstream) ? has(oldSelf.jetstream.persistence) : has(oldSelf.nats) && has(oldSelf.nats.native) ? has(oldSelf.nats.native.persistence) : false)', message: 'persistence cannot be added or removed, since the servers would start empty: make a new EventBus'}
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
              config: {description: How to connect to the bus., type: object, x-kubernetes-preserve-unknown-fields: true}
        x-kubernetes-validations:
        - {rule: has(self.spec.jetstreamExotic) || self.metadata.name.size() <= 40 && !self.metadata.name.contains('.'), message: 'the name of a managed bus has at most 40 characters, and no dot'}
