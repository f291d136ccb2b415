# Generated from the models by scripts/generate.py. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: sensorpools.tocsin.dev}
spec:
  group: tocsin.dev
  scope: Namespaced
  names:
    kind: SensorPool
    listKind: SensorPoolList
    plural: sensorpools
    singular: sensorpool
    shortNames: [snp]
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
    - {name: Members, type: integer, jsonPath: .status.members}
    - {name: Rollout, type: string, jsonPath: .status.rollout.stage, priority: 1}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    - {name: Message, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].message'}
    schema:
      openAPIV3Schema:
        description: Runs the Sensors that it selects together, in shared pods.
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
            description: Which Sensors to run, and in what pods.
            type: object
            properties:
              selector:
                description: Which Sensors of the namespace it takes. Empty takes them all.
                type: object
                properties:
                  matchLabels:
                    description: Labels that a Sensor must have, with these values.
                    type: object
                    additionalProperties: {type: string}
                  matchExpressions:
                    description: Further tests of its labels.
                    type: array
                    items:
                      description: A test of one label.
                      type: object
                      required: [key, operator]
                      properties:
                        key: {description: The label's name., type: string, minLength: 1}
                        operator:
                          description: How it is tested.
                          type: string
                          enum: [In, NotIn, Exists, DoesNotExist]
                        values:
                          description: The values for In and NotIn.
                          type: array
                          items: {type: string}
              replicas: {description: How many pods run for each bus and ServiceAccount. Each member leads in one of them., type: integer, minimum: 1}
              template:
                description: Settings for the pods. Its serviceAccountName serves the members that name none.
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
              members: {description: How many Sensors it runs., type: integer}
              heaviest:
                description: The three members that have taken the most CPU time, and the three with the most state.
                type: array
                items:
                  type: object
                  properties:
                    name: {description: The Sensor., type: string}
                    busySeconds: {description: The time that its filters and rules have taken in its present pod., type: integer}
                    stateBytes: {description: About what its state takes in its journal., type: integer, format: int64}
              rollout:
                description: Its part in a rollout of the operator's, during one.
                type: object
                properties:
                  stage: {description: 'Waiting, Rolling, Failing, or Stopped by another''s failure.', type: string}
                  message: {description: What that means., type: string}
