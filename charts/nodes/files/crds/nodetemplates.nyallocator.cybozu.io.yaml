apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodetemplates.nyallocator.cybozu.io
spec:
  group: nyallocator.cybozu.io
  names:
    kind: NodeTemplate
    listKind: NodeTemplateList
    plural: nodetemplates
    singular: nodetemplate
  scope: Cluster
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
      scale:
        specReplicasPath: .spec.nodes
        statusReplicasPath: .status.currentNodes
    additionalPrinterColumns:
    - name: current
      jsonPath: .status.currentNodes
      type: integer
    - name: desired
      jsonPath: .spec.nodes
      type: integer
    - name: sufficient
      jsonPath: .status.conditions[?(@.type=="Sufficient")].status
      type: string
    - name: reason
      jsonPath: .status.conditions[?(@.type=="Sufficient")].reason
      type: string
    - name: ready
      jsonPath: .status.readyNodes
      type: integer
    - name: health
      jsonPath: .status.conditions[?(@.type=="MembersHealthy")].reason
      type: string
    - name: scale-down
      jsonPath: .status.conditions[?(@.type=="ScaledDown")].reason
      type: string
    - name: priority
      jsonPath: .spec.priority
      type: integer
      priority: 1
    schema:
      openAPIV3Schema:
        description: A role, and how many spare Nodes are to be given it.
        type: object
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            type: object
            properties:
              nodes:
                type: integer
                minimum: 1
                description: How many members the role needs. Without scaleDown it
                  may have more.
              selector:
                description: The Nodes that may be members.
                type: object
                properties:
                  matchLabels:
                    type: object
                    additionalProperties:
                      type: string
                  matchExpressions:
                    type: array
                    items:
                      description: One condition on one label.
                      type: object
                      properties:
                        key:
                          type: string
                        operator:
                          type: string
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                        values:
                          type: array
                          items:
                            type: string
                      required:
                      - key
                      - operator
                      x-kubernetes-validations:
                      - rule: (self.operator in ['In', 'NotIn']) == (has(self.values)
                          && size(self.values) > 0)
                        message: In and NotIn need values, and the other operators
                          take none
                x-kubernetes-map-type: atomic
              priority:
                type: integer
                default: 1
                description: Higher is served first.
              dryRun:
                type: boolean
                description: Write to no Node, and show the changes in status.plan.
              paused:
                type: boolean
                description: Change no Node of this role, not even when the template
                  is deleted.
              template:
                type: object
                properties:
                  metadata:
                    type: object
                    properties:
                      labels:
                        type: object
                        additionalProperties:
                          type: string
                      annotations:
                        type: object
                        additionalProperties:
                          type: string
                  spec:
                    type: object
                    properties:
                      taints:
                        type: array
                        items:
                          type: object
                          properties:
                            key:
                              type: string
                            effect:
                              type: string
                            value:
                              type: string
                            timeAdded:
                              type: string
                              format: date-time
                          required:
                          - key
                          - effect
                description: What every member is given.
              topologyKey:
                type: string
                description: The label over whose values members are spread. The default
                  is the zone label.
              scaleDown:
                type: boolean
                description: Drain surplus members and return them to the spares.
              allowLoss:
                type: array
                items:
                  type: string
                  enum:
                  - UnmanagedPods
                  - EmptyDir
                  - HostPath
                  - LocalVolumes
                description: 'What a drain may lose: UnmanagedPods, EmptyDir, HostPath
                  or LocalVolumes.'
              prune:
                type: boolean
                description: Remove the labels, annotations and taints that this template
                  set and no longer names.
              remediation:
                type: object
                properties:
                  conditions:
                    type: array
                    items:
                      type: object
                      properties:
                        type:
                          type: string
                          minLength: 1
                          description: A Node condition, such as Ready or StorageProbeFailed.
                        status:
                          type: string
                          enum:
                          - 'True'
                          - 'False'
                          - Unknown
                        for:
                          type: string
                          maxLength: 64
                          pattern: ^(0|([0-9]+(\.[0-9]+)?(ms|s|m|h))+)$
                          description: How long the condition must have had this status.
                            The default is 5m.
                      required:
                      - type
                      - status
                    minItems: 1
                    maxItems: 32
                    description: A member that matches any of these is unhealthy,
                      and a spare that does is passed over.
                  maxUnhealthy:
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - rule: 'type(self) == int ? self >= 0 : self.matches(''^(100|[0-9]{1,2})%$'')'
                      message: must be a number, or a percentage such as 20%
                    description: With more unhealthy members than this number or percentage,
                      none is replaced. Default 1.
                  minInterval:
                    type: string
                    maxLength: 64
                    pattern: ^(0|([0-9]+(\.[0-9]+)?(ms|s|m|h))+)$
                    description: The least time between two replacements. The default
                      is 10m.
                  paused:
                    type: boolean
                    description: Replace nobody, and begin no step of a repair.
                  repair:
                    type: object
                    properties:
                      ways:
                        type: array
                        items:
                          type: object
                          properties:
                            redfish:
                              description: Switch the machine off and on again through
                                its management controller.
                              type: object
                              properties: {}
                            template:
                              type: object
                              properties:
                                apiVersion:
                                  type: string
                                  pattern: ^[a-z0-9.-]+/[a-z0-9]+$
                                kind:
                                  type: string
                                  pattern: ^[A-Za-z0-9]+Template$
                                name:
                                  type: string
                                  minLength: 1
                                namespace:
                                  type: string
                              required:
                              - apiVersion
                              - kind
                              - name
                              description: Create an object from this remediation
                                template, for a remediator to act on.
                            timeout:
                              type: string
                              maxLength: 64
                              pattern: ^(0|([0-9]+(\.[0-9]+)?(ms|s|m|h))+)$
                              description: How long the Node may take to become healthy
                                by this method. The default is 15m.
                          x-kubernetes-validations:
                          - rule: has(self.redfish) != has(self.template)
                            message: needs one of redfish and template
                        minItems: 1
                        maxItems: 8
                        description: The methods of repair. They are tried in this
                          order.
                      drainTimeout:
                        type: string
                        maxLength: 64
                        pattern: ^(0|([0-9]+(\.[0-9]+)?(ms|s|m|h))+)$
                        description: How long its Pods get to leave. The default is
                          10m.
                      probation:
                        type: string
                        maxLength: 64
                        pattern: ^(0|([0-9]+(\.[0-9]+)?(ms|s|m|h))+)$
                        description: How long it must be Ready and have none of the
                          conditions. The default is 10m.
                      maxRounds:
                        type: integer
                        minimum: 1
                        description: A Node that falls ill again after this many repairs
                          in 30 days is quarantined. Default 3.
                      inPlace:
                        type: boolean
                        description: With no spare left, repair the member without
                          replacing it.
                      dryRun:
                        type: boolean
                        description: Only say what would be done, and check each member's
                          management controller.
                    required:
                    - ways
                    description: Drain and repair a replaced Node, and return it to
                      the spares. Off unless set.
                required:
                - conditions
                description: Replace members that stay unhealthy.
            required:
            - nodes
            - selector
          status:
            type: object
            properties:
              currentNodes:
                type: integer
                description: Members that match the selector, whatever their health.
              reconcileInfo:
                type: object
                properties:
                  observedGeneration:
                    type: integer
              readyNodes:
                type: integer
                description: Those of them that are Ready.
              lastReplacementTime:
                type: string
                format: date-time
                description: When an unhealthy member was last replaced. minInterval
                  counts from it.
              outageEndTime:
                type: string
                format: date-time
                description: When the last outage ended. A member that is still unhealthy
                  gets its time from then.
              conditions:
                type: array
                items:
                  description: One entry of `status.conditions`, shaped like metav1.Condition.
                  type: object
                  properties:
                    type:
                      type: string
                    status:
                      type: string
                      enum:
                      - 'False'
                      - 'True'
                      - Unknown
                    reason:
                      type: string
                    message:
                      type: string
                    lastTransitionTime:
                      type: string
                      format: date-time
                    observedGeneration:
                      type: integer
                  required:
                  - type
                  - status
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - type
              plan:
                type: array
                items:
                  type: object
                  properties:
                    node:
                      type: string
                    action:
                      type: string
                    why:
                      type: string
                    diff:
                      type: array
                      items:
                        type: string
                  required:
                  - node
                  - action
                  - why
                description: In a dry run, the first 100 changes that would be made.
            required:
            - currentNodes
            - reconcileInfo
        required:
        - spec
