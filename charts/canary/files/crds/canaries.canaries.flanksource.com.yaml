apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: canaries.canaries.flanksource.com
spec:
  group: canaries.flanksource.com
  names:
    kind: Canary
    listKind: CanaryList
    plural: canaries
    singular: canary
  scope: Namespaced
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
      scale:
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
    additionalPrinterColumns:
    - name: Replicas
      jsonPath: .spec.replicas
      type: integer
      priority: 1
    - name: Schedule
      jsonPath: .spec.schedule
      type: string
    - name: Status
      jsonPath: .status.status
      type: string
    - name: Last Check
      jsonPath: .status.lastCheck
      type: date
    - name: Uptime 1H
      jsonPath: .status.uptime1h
      type: string
    - name: Latency 1H
      jsonPath: .status.latency1h
      type: string
    - name: Last Transitioned
      jsonPath: .status.lastTransitionedTime
      type: date
    - name: State
      jsonPath: .status.state
      type: string
    - name: Message
      jsonPath: .status.message
      type: string
      priority: 1
    - name: Error
      jsonPath: .status.errorMessage
      type: string
      priority: 1
    schema:
      openAPIV3Schema:
        description: Checks that run on a schedule.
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
              schedule:
                type: string
                description: Five cron fields, @every DURATION, @hourly and the like,
                  or @never.
              interval:
                type: integer
                description: Seconds between runs, if there is no schedule.
              replicas:
                type: integer
                default: 1
                description: 0 pauses the Canary.
              retries:
                description: Defaults for every check.
                type: object
                properties:
                  delay:
                    type: string
                    description: Before the first attempt.
                  interval:
                    type: string
                    description: Between attempts; 1s by default.
                  maxRetries:
                    type: integer
                  timeout:
                    type: string
                  disabled:
                    type: boolean
              alerting:
                description: Defaults for every check.
                type: object
                properties:
                  failures:
                    type: integer
                    minimum: 1
                    maximum: 100
                    description: It opens after this many failures among the last
                      `outOf` results. 3 by default.
                  outOf:
                    type: integer
                    minimum: 1
                    maximum: 100
                    description: 5 by default, or 3 if `failures` is given, and never
                      fewer than `failures`.
                  successes:
                    type: integer
                    minimum: 1
                    maximum: 100
                    description: It closes after this many passes in a row. 2 by default.
                  suppressedBy:
                    type: array
                    items:
                      description: Checks of the same namespace. Give a `canary`,
                        a `selector` or both.
                      type: object
                      properties:
                        canary:
                          type: string
                        check:
                          type: string
                          description: The name of one of that Canary's checks.
                        selector:
                          description: Over the labels of the Canary and of the check.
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
                                  message: In and NotIn need values, and the other
                                    operators take none
                    maxItems: 20
                    description: What it stands behind. While one of those fails,
                      its own incidents are not told.
              objective:
                type: number
                minimum: 0
                maximum: 100
                exclusiveMinimum: true
                exclusiveMaximum: true
                description: The percentage of 30 days for which each check should
                  be up, such as 99.9.
              locations:
                description: The places that run each check. Their results add up
                  to one.
                type: object
                properties:
                  names:
                    type: array
                    items:
                      type: string
                      pattern: ^[a-z0-9]([-a-z0-9]{0,40}[a-z0-9])?$
                    minItems: 1
                    maxItems: 50
                    description: Each has an agent, except `local`, which is the service
                      itself.
                  failures:
                    type: integer
                    minimum: 1
                    description: A check fails when so many locations fail; a majority
                      by default. Fewer are a warning.
                required:
                - names
              severity:
                type: string
              owner:
                type: string
              icon:
                type: string
              resultMode:
                type: string
                description: junit folds all results into one.
              env:
                type: object
                additionalProperties:
                  type: object
                  properties:
                    value:
                      type: string
                    secretKeyRef:
                      type: object
                      properties:
                        name:
                          type: string
                        key:
                          type: string
                        optional:
                          type: boolean
                    configMapKeyRef:
                      type: object
                      properties:
                        name:
                          type: string
                        key:
                          type: string
                        optional:
                          type: boolean
                    fieldRef:
                      type: object
                      properties:
                        apiVersion:
                          type: string
                        fieldPath:
                          type: string
                description: Variables for templated fields and scripts.
              shareCookies:
                type: boolean
                description: The http checks of one run keep each other's cookies,
                  as the pages of one browser do.
              agentSelector:
                type: array
                items:
                  type: string
                description: Needs Mission Control, so a Canary that sets it is Invalid.
              alertmanager:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                    description:
                      type: string
                    icon:
                      type: string
                    namespace:
                      type: string
                      description: Where the check is listed. It changes nothing that
                        is read.
                    labels:
                      type: object
                      additionalProperties:
                        type: string
                    dependsOn:
                      type: array
                      items:
                        type: string
                      description: Checks of this Canary that must pass first. They
                        appear in `outputs`.
                    alwaysRun:
                      type: boolean
                      description: Runs even if a check that it depends on has not
                        passed, as a clean-up must.
                    expectFailure:
                      type: boolean
                      description: Passes only if the built-in rule of its type fails.
                        A `test` must still hold.
                    test:
                      description: Fails the check unless it gives true.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    display:
                      description: Gives the message.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    transform:
                      description: Gives JSON that edits the result, or generates
                        checks or Canaries.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    transformDeleteStrategy:
                      type: string
                      description: 'MarkHealthy, MarkUnhealthy or Ignore: the last
                        result of a generated check that goes.'
                    markFailOnEmpty:
                      type: boolean
                    metrics:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                          type:
                            type: string
                            description: counter, gauge or histogram.
                          value:
                            type: string
                            description: CEL that gives a number.
                          labels:
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  type: string
                                value:
                                  type: string
                                valueExpr:
                                  type: string
                      x-kubernetes-preserve-unknown-fields: true
                    retries:
                      description: Repeats a failed check until maxRetries or timeout
                        is reached.
                      type: object
                      properties:
                        delay:
                          type: string
                          description: Before the first attempt.
                        interval:
                          type: string
                          description: Between attempts; 1s by default.
                        maxRetries:
                          type: integer
                        timeout:
                          type: string
                        disabled:
                          type: boolean
                    warn:
                      description: When a check that passes has a warning. That is
                        no downtime, and closes no health gate.
                      type: object
                      properties:
                        certificateDays:
                          type: number
                          minimum: 0
                          description: By default 14, or a sixth of the certificate's
                            lifetime if that is less. 0 is never.
                        latency:
                          type: string
                          description: A duration that the check should not exceed.
                        expr:
                          type: string
                          description: CEL that gives true, or the text of the warning,
                            if there is one.
                    alerting:
                      description: When an incident opens and closes. The less often
                        a check runs, the lower the defaults.
                      type: object
                      properties:
                        failures:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: It opens after this many failures among the
                            last `outOf` results. 3 by default.
                        outOf:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: 5 by default, or 3 if `failures` is given,
                            and never fewer than `failures`.
                        successes:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: It closes after this many passes in a row.
                            2 by default.
                        suppressedBy:
                          type: array
                          items:
                            description: Checks of the same namespace. Give a `canary`,
                              a `selector` or both.
                            type: object
                            properties:
                              canary:
                                type: string
                              check:
                                type: string
                                description: The name of one of that Canary's checks.
                              selector:
                                description: Over the labels of the Canary and of
                                  the check.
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
                                      - rule: (self.operator in ['In', 'NotIn']) ==
                                          (has(self.values) && size(self.values) >
                                          0)
                                        message: In and NotIn need values, and the
                                          other operators take none
                          maxItems: 20
                          description: What it stands behind. While one of those fails,
                            its own incidents are not told.
                    relationships:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    url:
                      type: string
                    username:
                      type: object
                      properties:
                        name:
                          type: string
                        value:
                          type: string
                        valueFrom:
                          description: One source, in the Canary's namespace.
                          type: object
                          properties:
                            secretKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            configMapKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            helmRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                              description: A release, and a JSONPath into its values.
                            serviceAccount:
                              type: string
                              description: A token for this account.
                    password:
                      type: object
                      properties:
                        name:
                          type: string
                        value:
                          type: string
                        valueFrom:
                          description: One source, in the Canary's namespace.
                          type: object
                          properties:
                            secretKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            configMapKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            helmRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                              description: A release, and a JSONPath into its values.
                            serviceAccount:
                              type: string
                              description: A token for this account.
                    connection:
                      type: string
                      description: 'connection://NAME: a Secret with any of the keys
                        url, username and password.'
                    alerts:
                      type: array
                      items:
                        type: string
                      description: Regular expressions that the name of an alert must
                        all match.
                    ignore:
                      type: array
                      items:
                        type: string
                    filters:
                      type: object
                      additionalProperties:
                        type: string
                      description: Labels, and regular expressions that they must
                        match.
                    exclude_filters:
                      type: object
                      additionalProperties:
                        type: string
                      description: Labels, and values that they must not have.
              awsConfig:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                    description:
                      type: string
                    icon:
                      type: string
                    namespace:
                      type: string
                      description: Where the check is listed. It changes nothing that
                        is read.
                    labels:
                      type: object
                      additionalProperties:
                        type: string
                    dependsOn:
                      type: array
                      items:
                        type: string
                      description: Checks of this Canary that must pass first. They
                        appear in `outputs`.
                    alwaysRun:
                      type: boolean
                      description: Runs even if a check that it depends on has not
                        passed, as a clean-up must.
                    expectFailure:
                      type: boolean
                      description: Passes only if the built-in rule of its type fails.
                        A `test` must still hold.
                    test:
                      description: Fails the check unless it gives true.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    display:
                      description: Gives the message.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    transform:
                      description: Gives JSON that edits the result, or generates
                        checks or Canaries.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    transformDeleteStrategy:
                      type: string
                      description: 'MarkHealthy, MarkUnhealthy or Ignore: the last
                        result of a generated check that goes.'
                    markFailOnEmpty:
                      type: boolean
                    metrics:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                          type:
                            type: string
                            description: counter, gauge or histogram.
                          value:
                            type: string
                            description: CEL that gives a number.
                          labels:
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  type: string
                                value:
                                  type: string
                                valueExpr:
                                  type: string
                      x-kubernetes-preserve-unknown-fields: true
                    retries:
                      description: Repeats a failed check until maxRetries or timeout
                        is reached.
                      type: object
                      properties:
                        delay:
                          type: string
                          description: Before the first attempt.
                        interval:
                          type: string
                          description: Between attempts; 1s by default.
                        maxRetries:
                          type: integer
                        timeout:
                          type: string
                        disabled:
                          type: boolean
                    warn:
                      description: When a check that passes has a warning. That is
                        no downtime, and closes no health gate.
                      type: object
                      properties:
                        certificateDays:
                          type: number
                          minimum: 0
                          description: By default 14, or a sixth of the certificate's
                            lifetime if that is less. 0 is never.
                        latency:
                          type: string
                          description: A duration that the check should not exceed.
                        expr:
                          type: string
                          description: CEL that gives true, or the text of the warning,
                            if there is one.
                    alerting:
                      description: When an incident opens and closes. The less often
                        a check runs, the lower the defaults.
                      type: object
                      properties:
                        failures:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: It opens after this many failures among the
                            last `outOf` results. 3 by default.
                        outOf:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: 5 by default, or 3 if `failures` is given,
                            and never fewer than `failures`.
                        successes:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: It closes after this many passes in a row.
                            2 by default.
                        suppressedBy:
                          type: array
                          items:
                            description: Checks of the same namespace. Give a `canary`,
                              a `selector` or both.
                            type: object
                            properties:
                              canary:
                                type: string
                              check:
                                type: string
                                description: The name of one of that Canary's checks.
                              selector:
                                description: Over the labels of the Canary and of
                                  the check.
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
                                      - rule: (self.operator in ['In', 'NotIn']) ==
                                          (has(self.values) && size(self.values) >
                                          0)
                                        message: In and NotIn need values, and the
                                          other operators take none
                          maxItems: 20
                          description: What it stands behind. While one of those fails,
                            its own incidents are not told.
                    relationships:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    timeout:
                      type: integer
                      description: Seconds for the whole attempt.
                    connection:
                      type: string
                    accessKey:
                      type: object
                      properties:
                        name:
                          type: string
                        value:
                          type: string
                        valueFrom:
                          description: One source, in the Canary's namespace.
                          type: object
                          properties:
                            secretKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            configMapKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            helmRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                              description: A release, and a JSONPath into its values.
                            serviceAccount:
                              type: string
                              description: A token for this account.
                    secretKey:
                      type: object
                      properties:
                        name:
                          type: string
                        value:
                          type: string
                        valueFrom:
                          description: One source, in the Canary's namespace.
                          type: object
                          properties:
                            secretKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            configMapKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            helmRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                              description: A release, and a JSONPath into its values.
                            serviceAccount:
                              type: string
                              description: A token for this account.
                    sessionToken:
                      type: object
                      properties:
                        name:
                          type: string
                        value:
                          type: string
                        valueFrom:
                          description: One source, in the Canary's namespace.
                          type: object
                          properties:
                            secretKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            configMapKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            helmRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                              description: A release, and a JSONPath into its values.
                            serviceAccount:
                              type: string
                              description: A token for this account.
                    assumeRole:
                      type: string
                    region:
                      type: string
                    endpoint:
                      type: string
                    skipTLSVerify:
                      type: boolean
                    query:
                      type: string
                    aggregatorName:
                      type: string
              awsConfigRule:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                    description:
                      type: string
                    icon:
                      type: string
                    namespace:
                      type: string
                      description: Where the check is listed. It changes nothing that
                        is read.
                    labels:
                      type: object
                      additionalProperties:
                        type: string
                    dependsOn:
                      type: array
                      items:
                        type: string
                      description: Checks of this Canary that must pass first. They
                        appear in `outputs`.
                    alwaysRun:
                      type: boolean
                      description: Runs even if a check that it depends on has not
                        passed, as a clean-up must.
                    expectFailure:
                      type: boolean
                      description: Passes only if the built-in rule of its type fails.
                        A `test` must still hold.
                    test:
                      description: Fails the check unless it gives true.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    display:
                      description: Gives the message.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    transform:
                      description: Gives JSON that edits the result, or generates
                        checks or Canaries.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    transformDeleteStrategy:
                      type: string
                      description: 'MarkHealthy, MarkUnhealthy or Ignore: the last
                        result of a generated check that goes.'
                    markFailOnEmpty:
                      type: boolean
                    metrics:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                          type:
                            type: string
                            description: counter, gauge or histogram.
                          value:
                            type: string
                            description: CEL that gives a number.
                          labels:
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  type: string
                                value:
                                  type: string
                                valueExpr:
                                  type: string
                      x-kubernetes-preserve-unknown-fields: true
                    retries:
                      description: Repeats a failed check until maxRetries or timeout
                        is reached.
                      type: object
                      properties:
                        delay:
                          type: string
                          description: Before the first attempt.
                        interval:
                          type: string
                          description: Between attempts; 1s by default.
                        maxRetries:
                          type: integer
                        timeout:
                          type: string
                        disabled:
                          type: boolean
                    warn:
                      description: When a check that passes has a warning. That is
                        no downtime, and closes no health gate.
                      type: object
                      properties:
                        certificateDays:
                          type: number
                          minimum: 0
                          description: By default 14, or a sixth of the certificate's
                            lifetime if that is less. 0 is never.
                        latency:
                          type: string
                          description: A duration that the check should not exceed.
                        expr:
                          type: string
                          description: CEL that gives true, or the text of the warning,
                            if there is one.
                    alerting:
                      description: When an incident opens and closes. The less often
                        a check runs, the lower the defaults.
                      type: object
                      properties:
                        failures:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: It opens after this many failures among the
                            last `outOf` results. 3 by default.
                        outOf:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: 5 by default, or 3 if `failures` is given,
                            and never fewer than `failures`.
                        successes:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: It closes after this many passes in a row.
                            2 by default.
                        suppressedBy:
                          type: array
                          items:
                            description: Checks of the same namespace. Give a `canary`,
                              a `selector` or both.
                            type: object
                            properties:
                              canary:
                                type: string
                              check:
                                type: string
                                description: The name of one of that Canary's checks.
                              selector:
                                description: Over the labels of the Canary and of
                                  the check.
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
                                      - rule: (self.operator in ['In', 'NotIn']) ==
                                          (has(self.values) && size(self.values) >
                                          0)
                                        message: In and NotIn need values, and the
                                          other operators take none
                          maxItems: 20
                          description: What it stands behind. While one of those fails,
                            its own incidents are not told.
                    relationships:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    timeout:
                      type: integer
                      description: Seconds for the whole attempt.
                    connection:
                      type: string
                    accessKey:
                      type: object
                      properties:
                        name:
                          type: string
                        value:
                          type: string
                        valueFrom:
                          description: One source, in the Canary's namespace.
                          type: object
                          properties:
                            secretKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            configMapKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            helmRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                              description: A release, and a JSONPath into its values.
                            serviceAccount:
                              type: string
                              description: A token for this account.
                    secretKey:
                      type: object
                      properties:
                        name:
                          type: string
                        value:
                          type: string
                        valueFrom:
                          description: One source, in the Canary's namespace.
                          type: object
                          properties:
                            secretKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            configMapKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            helmRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                              description: A release, and a JSONPath into its values.
                            serviceAccount:
                              type: string
                              description: A token for this account.
                    sessionToken:
                      type: object
                      properties:
                        name:
                          type: string
                        value:
                          type: string
                        valueFrom:
                          description: One source, in the Canary's namespace.
                          type: object
                          properties:
                            secretKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            configMapKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            helmRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                              description: A release, and a JSONPath into its values.
                            serviceAccount:
                              type: string
                              description: A token for this account.
                    assumeRole:
                      type: string
                    region:
                      type: string
                    endpoint:
                      type: string
                    skipTLSVerify:
                      type: boolean
                    rules:
                      type: array
                      items:
                        type: string
                      description: All by default.
                    ignoreRules:
                      type: array
                      items:
                        type: string
                    complianceTypes:
                      type: array
                      items:
                        type: string
              azureDevops:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                    description:
                      type: string
                    icon:
                      type: string
                    namespace:
                      type: string
                      description: Where the check is listed. It changes nothing that
                        is read.
                    labels:
                      type: object
                      additionalProperties:
                        type: string
                    dependsOn:
                      type: array
                      items:
                        type: string
                      description: Checks of this Canary that must pass first. They
                        appear in `outputs`.
                    alwaysRun:
                      type: boolean
                      description: Runs even if a check that it depends on has not
                        passed, as a clean-up must.
                    expectFailure:
                      type: boolean
                      description: Passes only if the built-in rule of its type fails.
                        A `test` must still hold.
                    test:
                      description: Fails the check unless it gives true.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    display:
                      description: Gives the message.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    transform:
                      description: Gives JSON that edits the result, or generates
                        checks or Canaries.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    transformDeleteStrategy:
                      type: string
                      description: 'MarkHealthy, MarkUnhealthy or Ignore: the last
                        result of a generated check that goes.'
                    markFailOnEmpty:
                      type: boolean
                    metrics:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                          type:
                            type: string
                            description: counter, gauge or histogram.
                          value:
                            type: string
                            description: CEL that gives a number.
                          labels:
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  type: string
                                value:
                                  type: string
                                valueExpr:
                                  type: string
                      x-kubernetes-preserve-unknown-fields: true
                    retries:
                      description: Repeats a failed check until maxRetries or timeout
                        is reached.
                      type: object
                      properties:
                        delay:
                          type: string
                          description: Before the first attempt.
                        interval:
                          type: string
                          description: Between attempts; 1s by default.
                        maxRetries:
                          type: integer
                        timeout:
                          type: string
                        disabled:
                          type: boolean
                    warn:
                      description: When a check that passes has a warning. That is
                        no downtime, and closes no health gate.
                      type: object
                      properties:
                        certificateDays:
                          type: number
                          minimum: 0
                          description: By default 14, or a sixth of the certificate's
                            lifetime if that is less. 0 is never.
                        latency:
                          type: string
                          description: A duration that the check should not exceed.
                        expr:
                          type: string
                          description: CEL that gives true, or the text of the warning,
                            if there is one.
                    alerting:
                      description: When an incident opens and closes. The less often
                        a check runs, the lower the defaults.
                      type: object
                      properties:
                        failures:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: It opens after this many failures among the
                            last `outOf` results. 3 by default.
                        outOf:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: 5 by default, or 3 if `failures` is given,
                            and never fewer than `failures`.
                        successes:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: It closes after this many passes in a row.
                            2 by default.
                        suppressedBy:
                          type: array
                          items:
                            description: Checks of the same namespace. Give a `canary`,
                              a `selector` or both.
                            type: object
                            properties:
                              canary:
                                type: string
                              check:
                                type: string
                                description: The name of one of that Canary's checks.
                              selector:
                                description: Over the labels of the Canary and of
                                  the check.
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
                                      - rule: (self.operator in ['In', 'NotIn']) ==
                                          (has(self.values) && size(self.values) >
                                          0)
                                        message: In and NotIn need values, and the
                                          other operators take none
                          maxItems: 20
                          description: What it stands behind. While one of those fails,
                            its own incidents are not told.
                    relationships:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    timeout:
                      type: integer
                      description: Seconds for the whole attempt.
                    organization:
                      type: string
                      description: Its name, or the URL of a collection on Azure DevOps
                        Server.
                    personalAccessToken:
                      type: object
                      properties:
                        name:
                          type: string
                        value:
                          type: string
                        valueFrom:
                          description: One source, in the Canary's namespace.
                          type: object
                          properties:
                            secretKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            configMapKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            helmRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                              description: A release, and a JSONPath into its values.
                            serviceAccount:
                              type: string
                              description: A token for this account.
                    connection:
                      type: string
                      description: 'connection://NAME: a Secret whose key `password`
                        is the token.'
                    project:
                      type: string
                    pipeline:
                      type: string
                      description: A name, or a regular expression that is searched
                        for in the names.
                    branch:
                      type: array
                      items:
                        type: string
                      description: Only runs on one of these count.
                    variables:
                      type: object
                      additionalProperties:
                        type: string
                      description: Only runs with these values count.
                    thresholdMillis:
                      type: integer
                      description: How long a run may have taken.
              catalog:
                type: array
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
              cloudwatch:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                    description:
                      type: string
                    icon:
                      type: string
                    namespace:
                      type: string
                      description: Where the check is listed. It changes nothing that
                        is read.
                    labels:
                      type: object
                      additionalProperties:
                        type: string
                    dependsOn:
                      type: array
                      items:
                        type: string
                      description: Checks of this Canary that must pass first. They
                        appear in `outputs`.
                    alwaysRun:
                      type: boolean
                      description: Runs even if a check that it depends on has not
                        passed, as a clean-up must.
                    expectFailure:
                      type: boolean
                      description: Passes only if the built-in rule of its type fails.
                        A `test` must still hold.
                    test:
                      description: Fails the check unless it gives true.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    display:
                      description: Gives the message.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    transform:
                      description: Gives JSON that edits the result, or generates
                        checks or Canaries.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    transformDeleteStrategy:
                      type: string
                      description: 'MarkHealthy, MarkUnhealthy or Ignore: the last
                        result of a generated check that goes.'
                    markFailOnEmpty:
                      type: boolean
                    metrics:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                          type:
                            type: string
                            description: counter, gauge or histogram.
                          value:
                            type: string
                            description: CEL that gives a number.
                          labels:
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  type: string
                                value:
                                  type: string
                                valueExpr:
                                  type: string
                      x-kubernetes-preserve-unknown-fields: true
                    retries:
                      description: Repeats a failed check until maxRetries or timeout
                        is reached.
                      type: object
                      properties:
                        delay:
                          type: string
                          description: Before the first attempt.
                        interval:
                          type: string
                          description: Between attempts; 1s by default.
                        maxRetries:
                          type: integer
                        timeout:
                          type: string
                        disabled:
                          type: boolean
                    warn:
                      description: When a check that passes has a warning. That is
                        no downtime, and closes no health gate.
                      type: object
                      properties:
                        certificateDays:
                          type: number
                          minimum: 0
                          description: By default 14, or a sixth of the certificate's
                            lifetime if that is less. 0 is never.
                        latency:
                          type: string
                          description: A duration that the check should not exceed.
                        expr:
                          type: string
                          description: CEL that gives true, or the text of the warning,
                            if there is one.
                    alerting:
                      description: When an incident opens and closes. The less often
                        a check runs, the lower the defaults.
                      type: object
                      properties:
                        failures:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: It opens after this many failures among the
                            last `outOf` results. 3 by default.
                        outOf:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: 5 by default, or 3 if `failures` is given,
                            and never fewer than `failures`.
                        successes:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: It closes after this many passes in a row.
                            2 by default.
                        suppressedBy:
                          type: array
                          items:
                            description: Checks of the same namespace. Give a `canary`,
                              a `selector` or both.
                            type: object
                            properties:
                              canary:
                                type: string
                              check:
                                type: string
                                description: The name of one of that Canary's checks.
                              selector:
                                description: Over the labels of the Canary and of
                                  the check.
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
                                      - rule: (self.operator in ['In', 'NotIn']) ==
                                          (has(self.values) && size(self.values) >
                                          0)
                                        message: In and NotIn need values, and the
                                          other operators take none
                          maxItems: 20
                          description: What it stands behind. While one of those fails,
                            its own incidents are not told.
                    relationships:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    timeout:
                      type: integer
                      description: Seconds for the whole attempt.
                    connection:
                      type: string
                    accessKey:
                      type: object
                      properties:
                        name:
                          type: string
                        value:
                          type: string
                        valueFrom:
                          description: One source, in the Canary's namespace.
                          type: object
                          properties:
                            secretKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            configMapKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            helmRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                              description: A release, and a JSONPath into its values.
                            serviceAccount:
                              type: string
                              description: A token for this account.
                    secretKey:
                      type: object
                      properties:
                        name:
                          type: string
                        value:
                          type: string
                        valueFrom:
                          description: One source, in the Canary's namespace.
                          type: object
                          properties:
                            secretKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            configMapKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            helmRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                              description: A release, and a JSONPath into its values.
                            serviceAccount:
                              type: string
                              description: A token for this account.
                    sessionToken:
                      type: object
                      properties:
                        name:
                          type: string
                        value:
                          type: string
                        valueFrom:
                          description: One source, in the Canary's namespace.
                          type: object
                          properties:
                            secretKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            configMapKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            helmRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                              description: A release, and a JSONPath into its values.
                            serviceAccount:
                              type: string
                              description: A token for this account.
                    assumeRole:
                      type: string
                    region:
                      type: string
                    endpoint:
                      type: string
                    skipTLSVerify:
                      type: boolean
                    alarms:
                      type: array
                      items:
                        type: string
                    alarmPrefix:
                      type: string
                    actionPrefix:
                      type: string
                    state:
                      type: string
                      description: OK, ALARM or INSUFFICIENT_DATA.
              containerd:
                type: array
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
              containerdPush:
                type: array
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
              databaseBackup:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                    description:
                      type: string
                    icon:
                      type: string
                    namespace:
                      type: string
                      description: Where the check is listed. It changes nothing that
                        is read.
                    labels:
                      type: object
                      additionalProperties:
                        type: string
                    dependsOn:
                      type: array
                      items:
                        type: string
                      description: Checks of this Canary that must pass first. They
                        appear in `outputs`.
                    alwaysRun:
                      type: boolean
                      description: Runs even if a check that it depends on has not
                        passed, as a clean-up must.
                    expectFailure:
                      type: boolean
                      description: Passes only if the built-in rule of its type fails.
                        A `test` must still hold.
                    test:
                      description: Fails the check unless it gives true.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    display:
                      description: Gives the message.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    transform:
                      description: Gives JSON that edits the result, or generates
                        checks or Canaries.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    transformDeleteStrategy:
                      type: string
                      description: 'MarkHealthy, MarkUnhealthy or Ignore: the last
                        result of a generated check that goes.'
                    markFailOnEmpty:
                      type: boolean
                    metrics:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                          type:
                            type: string
                            description: counter, gauge or histogram.
                          value:
                            type: string
                            description: CEL that gives a number.
                          labels:
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  type: string
                                value:
                                  type: string
                                valueExpr:
                                  type: string
                      x-kubernetes-preserve-unknown-fields: true
                    retries:
                      description: Repeats a failed check until maxRetries or timeout
                        is reached.
                      type: object
                      properties:
                        delay:
                          type: string
                          description: Before the first attempt.
                        interval:
                          type: string
                          description: Between attempts; 1s by default.
                        maxRetries:
                          type: integer
                        timeout:
                          type: string
                        disabled:
                          type: boolean
                    warn:
                      description: When a check that passes has a warning. That is
                        no downtime, and closes no health gate.
                      type: object
                      properties:
                        certificateDays:
                          type: number
                          minimum: 0
                          description: By default 14, or a sixth of the certificate's
                            lifetime if that is less. 0 is never.
                        latency:
                          type: string
                          description: A duration that the check should not exceed.
                        expr:
                          type: string
                          description: CEL that gives true, or the text of the warning,
                            if there is one.
                    alerting:
                      description: When an incident opens and closes. The less often
                        a check runs, the lower the defaults.
                      type: object
                      properties:
                        failures:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: It opens after this many failures among the
                            last `outOf` results. 3 by default.
                        outOf:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: 5 by default, or 3 if `failures` is given,
                            and never fewer than `failures`.
                        successes:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: It closes after this many passes in a row.
                            2 by default.
                        suppressedBy:
                          type: array
                          items:
                            description: Checks of the same namespace. Give a `canary`,
                              a `selector` or both.
                            type: object
                            properties:
                              canary:
                                type: string
                              check:
                                type: string
                                description: The name of one of that Canary's checks.
                              selector:
                                description: Over the labels of the Canary and of
                                  the check.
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
                                      - rule: (self.operator in ['In', 'NotIn']) ==
                                          (has(self.values) && size(self.values) >
                                          0)
                                        message: In and NotIn need values, and the
                                          other operators take none
                          maxItems: 20
                          description: What it stands behind. While one of those fails,
                            its own incidents are not told.
                    relationships:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    timeout:
                      type: integer
                      description: Seconds for the whole attempt.
                    gcp:
                      type: object
                      properties:
                        project:
                          type: string
                        instance:
                          type: string
                        gcpConnection:
                          type: object
                          properties:
                            connection:
                              type: string
                              description: 'connection://NAME: a Secret whose key
                                `certificate` holds the credentials.'
                            credentials:
                              type: object
                              properties:
                                name:
                                  type: string
                                value:
                                  type: string
                                valueFrom:
                                  description: One source, in the Canary's namespace.
                                  type: object
                                  properties:
                                    secretKeyRef:
                                      type: object
                                      properties:
                                        name:
                                          type: string
                                        key:
                                          type: string
                                    configMapKeyRef:
                                      type: object
                                      properties:
                                        name:
                                          type: string
                                        key:
                                          type: string
                                    helmRef:
                                      type: object
                                      properties:
                                        name:
                                          type: string
                                        key:
                                          type: string
                                      description: A release, and a JSONPath into
                                        its values.
                                    serviceAccount:
                                      type: string
                                      description: A token for this account.
                              description: A service account's key, as JSON.
                            endpoint:
                              type: string
                            project:
                              type: string
                            skipTLSVerify:
                              type: boolean
                    maxAge:
                      type: string
                      description: Of the latest successful backup.
              dns:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                    description:
                      type: string
                    icon:
                      type: string
                    namespace:
                      type: string
                      description: Where the check is listed. It changes nothing that
                        is read.
                    labels:
                      type: object
                      additionalProperties:
                        type: string
                    dependsOn:
                      type: array
                      items:
                        type: string
                      description: Checks of this Canary that must pass first. They
                        appear in `outputs`.
                    alwaysRun:
                      type: boolean
                      description: Runs even if a check that it depends on has not
                        passed, as a clean-up must.
                    expectFailure:
                      type: boolean
                      description: Passes only if the built-in rule of its type fails.
                        A `test` must still hold.
                    test:
                      description: Fails the check unless it gives true.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    display:
                      description: Gives the message.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    transform:
                      description: Gives JSON that edits the result, or generates
                        checks or Canaries.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    transformDeleteStrategy:
                      type: string
                      description: 'MarkHealthy, MarkUnhealthy or Ignore: the last
                        result of a generated check that goes.'
                    markFailOnEmpty:
                      type: boolean
                    metrics:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                          type:
                            type: string
                            description: counter, gauge or histogram.
                          value:
                            type: string
                            description: CEL that gives a number.
                          labels:
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  type: string
                                value:
                                  type: string
                                valueExpr:
                                  type: string
                      x-kubernetes-preserve-unknown-fields: true
                    retries:
                      description: Repeats a failed check until maxRetries or timeout
                        is reached.
                      type: object
                      properties:
                        delay:
                          type: string
                          description: Before the first attempt.
                        interval:
                          type: string
                          description: Between attempts; 1s by default.
                        maxRetries:
                          type: integer
                        timeout:
                          type: string
                        disabled:
                          type: boolean
                    warn:
                      description: When a check that passes has a warning. That is
                        no downtime, and closes no health gate.
                      type: object
                      properties:
                        certificateDays:
                          type: number
                          minimum: 0
                          description: By default 14, or a sixth of the certificate's
                            lifetime if that is less. 0 is never.
                        latency:
                          type: string
                          description: A duration that the check should not exceed.
                        expr:
                          type: string
                          description: CEL that gives true, or the text of the warning,
                            if there is one.
                    alerting:
                      description: When an incident opens and closes. The less often
                        a check runs, the lower the defaults.
                      type: object
                      properties:
                        failures:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: It opens after this many failures among the
                            last `outOf` results. 3 by default.
                        outOf:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: 5 by default, or 3 if `failures` is given,
                            and never fewer than `failures`.
                        successes:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: It closes after this many passes in a row.
                            2 by default.
                        suppressedBy:
                          type: array
                          items:
                            description: Checks of the same namespace. Give a `canary`,
                              a `selector` or both.
                            type: object
                            properties:
                              canary:
                                type: string
                              check:
                                type: string
                                description: The name of one of that Canary's checks.
                              selector:
                                description: Over the labels of the Canary and of
                                  the check.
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
                                      - rule: (self.operator in ['In', 'NotIn']) ==
                                          (has(self.values) && size(self.values) >
                                          0)
                                        message: In and NotIn need values, and the
                                          other operators take none
                          maxItems: 20
                          description: What it stands behind. While one of those fails,
                            its own incidents are not told.
                    relationships:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    query:
                      type: string
                    querytype:
                      type: string
                      description: A, AAAA, CAA, CNAME, MX, NS, PTR, SOA, SRV or TXT.
                        By default, any address will do. A gives IPv6 addresses too,
                        but needs an IPv4 one.
                    server:
                      type: string
                      description: The system's resolver by default.
                    port:
                      type: integer
                      description: With the transport tls, 53 stands for 853.
                    transport:
                      type: string
                      description: udp, which is the default, tcp or tls.
                    tlsConfig:
                      type: object
                      properties:
                        ca:
                          type: object
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                            valueFrom:
                              description: One source, in the Canary's namespace.
                              type: object
                              properties:
                                secretKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                configMapKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                helmRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                  description: A release, and a JSONPath into its
                                    values.
                                serviceAccount:
                                  type: string
                                  description: A token for this account.
                          description: Trusted besides the system's roots.
                        cert:
                          type: object
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                            valueFrom:
                              description: One source, in the Canary's namespace.
                              type: object
                              properties:
                                secretKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                configMapKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                helmRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                  description: A release, and a JSONPath into its
                                    values.
                                serviceAccount:
                                  type: string
                                  description: A token for this account.
                        key:
                          type: object
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                            valueFrom:
                              description: One source, in the Canary's namespace.
                              type: object
                              properties:
                                secretKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                configMapKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                helmRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                  description: A release, and a JSONPath into its
                                    values.
                                serviceAccount:
                                  type: string
                                  description: A token for this account.
                        insecureSkipVerify:
                          type: boolean
                        handshakeTimeout:
                          x-kubernetes-int-or-string: true
                        allowLegacy:
                          type: boolean
                          description: Also accepts TLS 1.0 and 1.1, SHA-1 signatures
                            and very short keys.
                        serverName:
                          type: string
                          description: The name to ask for and to verify, instead
                            of the host's.
                    compareWith:
                      type: array
                      items:
                        type: string
                      description: More servers, as host or host:port, which must
                        give the same answer.
                    responseCode:
                      type: string
                      description: Such as NXDOMAIN or REFUSED. With NOERROR, an answer
                        without records passes too.
                    raw:
                      type: boolean
                      description: Asks `server` exactly one question, of any type,
                        and leaves the reply to `test`.
                    noRecursion:
                      type: boolean
                      description: With raw, asks the server to answer only from what
                        it has.
                    minrecords:
                      type: integer
                    exactreply:
                      type: array
                      items:
                        type: string
                      description: All the records, in any order. Case counts only
                        in TXT and CAA records.
                    timeout:
                      type: integer
                      description: Seconds.
                    thresholdMillis:
                      type: integer
              docker:
                type: array
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
              dockerPush:
                type: array
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
              domain:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                    description:
                      type: string
                    icon:
                      type: string
                    namespace:
                      type: string
                      description: Where the check is listed. It changes nothing that
                        is read.
                    labels:
                      type: object
                      additionalProperties:
                        type: string
                    dependsOn:
                      type: array
                      items:
                        type: string
                      description: Checks of this Canary that must pass first. They
                        appear in `outputs`.
                    alwaysRun:
                      type: boolean
                      description: Runs even if a check that it depends on has not
                        passed, as a clean-up must.
                    expectFailure:
                      type: boolean
                      description: Passes only if the built-in rule of its type fails.
                        A `test` must still hold.
                    test:
                      description: Fails the check unless it gives true.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    display:
                      description: Gives the message.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    transform:
                      description: Gives JSON that edits the result, or generates
                        checks or Canaries.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    transformDeleteStrategy:
                      type: string
                      description: 'MarkHealthy, MarkUnhealthy or Ignore: the last
                        result of a generated check that goes.'
                    markFailOnEmpty:
                      type: boolean
                    metrics:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                          type:
                            type: string
                            description: counter, gauge or histogram.
                          value:
                            type: string
                            description: CEL that gives a number.
                          labels:
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  type: string
                                value:
                                  type: string
                                valueExpr:
                                  type: string
                      x-kubernetes-preserve-unknown-fields: true
                    retries:
                      description: Repeats a failed check until maxRetries or timeout
                        is reached.
                      type: object
                      properties:
                        delay:
                          type: string
                          description: Before the first attempt.
                        interval:
                          type: string
                          description: Between attempts; 1s by default.
                        maxRetries:
                          type: integer
                        timeout:
                          type: string
                        disabled:
                          type: boolean
                    warn:
                      description: When a check that passes has a warning. That is
                        no downtime, and closes no health gate.
                      type: object
                      properties:
                        certificateDays:
                          type: number
                          minimum: 0
                          description: By default 14, or a sixth of the certificate's
                            lifetime if that is less. 0 is never.
                        latency:
                          type: string
                          description: A duration that the check should not exceed.
                        expr:
                          type: string
                          description: CEL that gives true, or the text of the warning,
                            if there is one.
                    alerting:
                      description: When an incident opens and closes. The less often
                        a check runs, the lower the defaults.
                      type: object
                      properties:
                        failures:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: It opens after this many failures among the
                            last `outOf` results. 3 by default.
                        outOf:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: 5 by default, or 3 if `failures` is given,
                            and never fewer than `failures`.
                        successes:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: It closes after this many passes in a row.
                            2 by default.
                        suppressedBy:
                          type: array
                          items:
                            description: Checks of the same namespace. Give a `canary`,
                              a `selector` or both.
                            type: object
                            properties:
                              canary:
                                type: string
                              check:
                                type: string
                                description: The name of one of that Canary's checks.
                              selector:
                                description: Over the labels of the Canary and of
                                  the check.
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
                                      - rule: (self.operator in ['In', 'NotIn']) ==
                                          (has(self.values) && size(self.values) >
                                          0)
                                        message: In and NotIn need values, and the
                                          other operators take none
                          maxItems: 20
                          description: What it stands behind. While one of those fails,
                            its own incidents are not told.
                    relationships:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    domain:
                      type: string
                      description: A registered domain, or a name under one.
                    minDays:
                      type: number
                      minimum: 0
                      description: It fails with fewer days left.
                    warnDays:
                      type: number
                      minimum: 0
                      description: It warns with fewer days left.
                    server:
                      type: string
                      description: The registry's RDAP address, for a top-level domain
                        that the bootstrap lacks.
                    bootstrapURL:
                      type: string
                    timeout:
                      type: integer
                      description: Seconds.
              dynatrace:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                    description:
                      type: string
                    icon:
                      type: string
                    namespace:
                      type: string
                      description: Where the check is listed. It changes nothing that
                        is read.
                    labels:
                      type: object
                      additionalProperties:
                        type: string
                    dependsOn:
                      type: array
                      items:
                        type: string
                      description: Checks of this Canary that must pass first. They
                        appear in `outputs`.
                    alwaysRun:
                      type: boolean
                      description: Runs even if a check that it depends on has not
                        passed, as a clean-up must.
                    expectFailure:
                      type: boolean
                      description: Passes only if the built-in rule of its type fails.
                        A `test` must still hold.
                    test:
                      description: Fails the check unless it gives true.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    display:
                      description: Gives the message.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    transform:
                      description: Gives JSON that edits the result, or generates
                        checks or Canaries.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    transformDeleteStrategy:
                      type: string
                      description: 'MarkHealthy, MarkUnhealthy or Ignore: the last
                        result of a generated check that goes.'
                    markFailOnEmpty:
                      type: boolean
                    metrics:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                          type:
                            type: string
                            description: counter, gauge or histogram.
                          value:
                            type: string
                            description: CEL that gives a number.
                          labels:
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  type: string
                                value:
                                  type: string
                                valueExpr:
                                  type: string
                      x-kubernetes-preserve-unknown-fields: true
                    retries:
                      description: Repeats a failed check until maxRetries or timeout
                        is reached.
                      type: object
                      properties:
                        delay:
                          type: string
                          description: Before the first attempt.
                        interval:
                          type: string
                          description: Between attempts; 1s by default.
                        maxRetries:
                          type: integer
                        timeout:
                          type: string
                        disabled:
                          type: boolean
                    warn:
                      description: When a check that passes has a warning. That is
                        no downtime, and closes no health gate.
                      type: object
                      properties:
                        certificateDays:
                          type: number
                          minimum: 0
                          description: By default 14, or a sixth of the certificate's
                            lifetime if that is less. 0 is never.
                        latency:
                          type: string
                          description: A duration that the check should not exceed.
                        expr:
                          type: string
                          description: CEL that gives true, or the text of the warning,
                            if there is one.
                    alerting:
                      description: When an incident opens and closes. The less often
                        a check runs, the lower the defaults.
                      type: object
                      properties:
                        failures:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: It opens after this many failures among the
                            last `outOf` results. 3 by default.
                        outOf:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: 5 by default, or 3 if `failures` is given,
                            and never fewer than `failures`.
                        successes:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: It closes after this many passes in a row.
                            2 by default.
                        suppressedBy:
                          type: array
                          items:
                            description: Checks of the same namespace. Give a `canary`,
                              a `selector` or both.
                            type: object
                            properties:
                              canary:
                                type: string
                              check:
                                type: string
                                description: The name of one of that Canary's checks.
                              selector:
                                description: Over the labels of the Canary and of
                                  the check.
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
                                      - rule: (self.operator in ['In', 'NotIn']) ==
                                          (has(self.values) && size(self.values) >
                                          0)
                                        message: In and NotIn need values, and the
                                          other operators take none
                          maxItems: 20
                          description: What it stands behind. While one of those fails,
                            its own incidents are not told.
                    relationships:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    timeout:
                      type: integer
                      description: Seconds for the whole attempt.
                    host:
                      type: string
                      description: Such as abc123.live.dynatrace.com, or HOST/e/ENVIRONMENT
                        for Dynatrace Managed.
                    scheme:
                      type: string
                    apiKey:
                      type: object
                      properties:
                        name:
                          type: string
                        value:
                          type: string
                        valueFrom:
                          description: One source, in the Canary's namespace.
                          type: object
                          properties:
                            secretKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            configMapKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            helmRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                              description: A release, and a JSONPath into its values.
                            serviceAccount:
                              type: string
                              description: A token for this account.
                      description: A token with the scope problems.read.
                    connection:
                      type: string
                      description: 'connection://NAME: a Secret with the keys url
                        and password.'
              elasticsearch:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                    description:
                      type: string
                    icon:
                      type: string
                    namespace:
                      type: string
                      description: Where the check is listed. It changes nothing that
                        is read.
                    labels:
                      type: object
                      additionalProperties:
                        type: string
                    dependsOn:
                      type: array
                      items:
                        type: string
                      description: Checks of this Canary that must pass first. They
                        appear in `outputs`.
                    alwaysRun:
                      type: boolean
                      description: Runs even if a check that it depends on has not
                        passed, as a clean-up must.
                    expectFailure:
                      type: boolean
                      description: Passes only if the built-in rule of its type fails.
                        A `test` must still hold.
                    test:
                      description: Fails the check unless it gives true.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    display:
                      description: Gives the message.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    transform:
                      description: Gives JSON that edits the result, or generates
                        checks or Canaries.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    transformDeleteStrategy:
                      type: string
                      description: 'MarkHealthy, MarkUnhealthy or Ignore: the last
                        result of a generated check that goes.'
                    markFailOnEmpty:
                      type: boolean
                    metrics:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                          type:
                            type: string
                            description: counter, gauge or histogram.
                          value:
                            type: string
                            description: CEL that gives a number.
                          labels:
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  type: string
                                value:
                                  type: string
                                valueExpr:
                                  type: string
                      x-kubernetes-preserve-unknown-fields: true
                    retries:
                      description: Repeats a failed check until maxRetries or timeout
                        is reached.
                      type: object
                      properties:
                        delay:
                          type: string
                          description: Before the first attempt.
                        interval:
                          type: string
                          description: Between attempts; 1s by default.
                        maxRetries:
                          type: integer
                        timeout:
                          type: string
                        disabled:
                          type: boolean
                    warn:
                      description: When a check that passes has a warning. That is
                        no downtime, and closes no health gate.
                      type: object
                      properties:
                        certificateDays:
                          type: number
                          minimum: 0
                          description: By default 14, or a sixth of the certificate's
                            lifetime if that is less. 0 is never.
                        latency:
                          type: string
                          description: A duration that the check should not exceed.
                        expr:
                          type: string
                          description: CEL that gives true, or the text of the warning,
                            if there is one.
                    alerting:
                      description: When an incident opens and closes. The less often
                        a check runs, the lower the defaults.
                      type: object
                      properties:
                        failures:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: It opens after this many failures among the
                            last `outOf` results. 3 by default.
                        outOf:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: 5 by default, or 3 if `failures` is given,
                            and never fewer than `failures`.
                        successes:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: It closes after this many passes in a row.
                            2 by default.
                        suppressedBy:
                          type: array
                          items:
                            description: Checks of the same namespace. Give a `canary`,
                              a `selector` or both.
                            type: object
                            properties:
                              canary:
                                type: string
                              check:
                                type: string
                                description: The name of one of that Canary's checks.
                              selector:
                                description: Over the labels of the Canary and of
                                  the check.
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
                                      - rule: (self.operator in ['In', 'NotIn']) ==
                                          (has(self.values) && size(self.values) >
                                          0)
                                        message: In and NotIn need values, and the
                                          other operators take none
                          maxItems: 20
                          description: What it stands behind. While one of those fails,
                            its own incidents are not told.
                    relationships:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    url:
                      type: string
                    username:
                      type: object
                      properties:
                        name:
                          type: string
                        value:
                          type: string
                        valueFrom:
                          description: One source, in the Canary's namespace.
                          type: object
                          properties:
                            secretKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            configMapKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            helmRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                              description: A release, and a JSONPath into its values.
                            serviceAccount:
                              type: string
                              description: A token for this account.
                    password:
                      type: object
                      properties:
                        name:
                          type: string
                        value:
                          type: string
                        valueFrom:
                          description: One source, in the Canary's namespace.
                          type: object
                          properties:
                            secretKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            configMapKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            helmRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                              description: A release, and a JSONPath into its values.
                            serviceAccount:
                              type: string
                              description: A token for this account.
                    connection:
                      type: string
                      description: 'connection://NAME: a Secret with any of the keys
                        url, username and password.'
                    index:
                      type: string
                    query:
                      type: string
                      description: The body of the search, as JSON.
                    results:
                      type: integer
                      description: The exact number of hits.
                    timeout:
                      type: integer
                      description: Seconds for the whole attempt.
                    tlsConfig:
                      type: object
                      properties:
                        ca:
                          type: object
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                            valueFrom:
                              description: One source, in the Canary's namespace.
                              type: object
                              properties:
                                secretKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                configMapKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                helmRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                  description: A release, and a JSONPath into its
                                    values.
                                serviceAccount:
                                  type: string
                                  description: A token for this account.
                          description: Trusted besides the system's roots.
                        cert:
                          type: object
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                            valueFrom:
                              description: One source, in the Canary's namespace.
                              type: object
                              properties:
                                secretKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                configMapKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                helmRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                  description: A release, and a JSONPath into its
                                    values.
                                serviceAccount:
                                  type: string
                                  description: A token for this account.
                        key:
                          type: object
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                            valueFrom:
                              description: One source, in the Canary's namespace.
                              type: object
                              properties:
                                secretKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                configMapKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                helmRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                  description: A release, and a JSONPath into its
                                    values.
                                serviceAccount:
                                  type: string
                                  description: A token for this account.
                        insecureSkipVerify:
                          type: boolean
                        handshakeTimeout:
                          x-kubernetes-int-or-string: true
                        allowLegacy:
                          type: boolean
                          description: Also accepts TLS 1.0 and 1.1, SHA-1 signatures
                            and very short keys.
                        serverName:
                          type: string
                          description: The name to ask for and to verify, instead
                            of the host's.
              exec:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                    description:
                      type: string
                    icon:
                      type: string
                    namespace:
                      type: string
                      description: Where the check is listed. It changes nothing that
                        is read.
                    labels:
                      type: object
                      additionalProperties:
                        type: string
                    dependsOn:
                      type: array
                      items:
                        type: string
                      description: Checks of this Canary that must pass first. They
                        appear in `outputs`.
                    alwaysRun:
                      type: boolean
                      description: Runs even if a check that it depends on has not
                        passed, as a clean-up must.
                    expectFailure:
                      type: boolean
                      description: Passes only if the built-in rule of its type fails.
                        A `test` must still hold.
                    test:
                      description: Fails the check unless it gives true.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    display:
                      description: Gives the message.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    transform:
                      description: Gives JSON that edits the result, or generates
                        checks or Canaries.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    transformDeleteStrategy:
                      type: string
                      description: 'MarkHealthy, MarkUnhealthy or Ignore: the last
                        result of a generated check that goes.'
                    markFailOnEmpty:
                      type: boolean
                    metrics:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                          type:
                            type: string
                            description: counter, gauge or histogram.
                          value:
                            type: string
                            description: CEL that gives a number.
                          labels:
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  type: string
                                value:
                                  type: string
                                valueExpr:
                                  type: string
                      x-kubernetes-preserve-unknown-fields: true
                    retries:
                      description: Repeats a failed check until maxRetries or timeout
                        is reached.
                      type: object
                      properties:
                        delay:
                          type: string
                          description: Before the first attempt.
                        interval:
                          type: string
                          description: Between attempts; 1s by default.
                        maxRetries:
                          type: integer
                        timeout:
                          type: string
                        disabled:
                          type: boolean
                    warn:
                      description: When a check that passes has a warning. That is
                        no downtime, and closes no health gate.
                      type: object
                      properties:
                        certificateDays:
                          type: number
                          minimum: 0
                          description: By default 14, or a sixth of the certificate's
                            lifetime if that is less. 0 is never.
                        latency:
                          type: string
                          description: A duration that the check should not exceed.
                        expr:
                          type: string
                          description: CEL that gives true, or the text of the warning,
                            if there is one.
                    alerting:
                      description: When an incident opens and closes. The less often
                        a check runs, the lower the defaults.
                      type: object
                      properties:
                        failures:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: It opens after this many failures among the
                            last `outOf` results. 3 by default.
                        outOf:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: 5 by default, or 3 if `failures` is given,
                            and never fewer than `failures`.
                        successes:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: It closes after this many passes in a row.
                            2 by default.
                        suppressedBy:
                          type: array
                          items:
                            description: Checks of the same namespace. Give a `canary`,
                              a `selector` or both.
                            type: object
                            properties:
                              canary:
                                type: string
                              check:
                                type: string
                                description: The name of one of that Canary's checks.
                              selector:
                                description: Over the labels of the Canary and of
                                  the check.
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
                                      - rule: (self.operator in ['In', 'NotIn']) ==
                                          (has(self.values) && size(self.values) >
                                          0)
                                        message: In and NotIn need values, and the
                                          other operators take none
                          maxItems: 20
                          description: What it stands behind. While one of those fails,
                            its own incidents are not told.
                    relationships:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    script:
                      type: string
                      description: 'Runs under bash, unless it starts with #!.'
                    env:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                          value:
                            type: string
                          valueFrom:
                            description: One source, in the Canary's namespace.
                            type: object
                            properties:
                              secretKeyRef:
                                type: object
                                properties:
                                  name:
                                    type: string
                                  key:
                                    type: string
                              configMapKeyRef:
                                type: object
                                properties:
                                  name:
                                    type: string
                                  key:
                                    type: string
                              helmRef:
                                type: object
                                properties:
                                  name:
                                    type: string
                                  key:
                                    type: string
                                description: A release, and a JSONPath into its values.
                              serviceAccount:
                                type: string
                                description: A token for this account.
                    timeout:
                      x-kubernetes-int-or-string: true
                      description: A duration, or seconds.
                    checkout:
                      description: A git repository to run in, cloned afresh for each
                        run.
                      type: object
                      properties:
                        url:
                          type: string
                        connection:
                          type: string
                        username:
                          type: object
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                            valueFrom:
                              description: One source, in the Canary's namespace.
                              type: object
                              properties:
                                secretKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                configMapKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                helmRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                  description: A release, and a JSONPath into its
                                    values.
                                serviceAccount:
                                  type: string
                                  description: A token for this account.
                        password:
                          type: object
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                            valueFrom:
                              description: One source, in the Canary's namespace.
                              type: object
                              properties:
                                secretKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                configMapKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                helmRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                  description: A release, and a JSONPath into its
                                    values.
                                serviceAccount:
                                  type: string
                                  description: A token for this account.
                        certificate:
                          type: object
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                            valueFrom:
                              description: One source, in the Canary's namespace.
                              type: object
                              properties:
                                secretKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                configMapKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                helmRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                  description: A release, and a JSONPath into its
                                    values.
                                serviceAccount:
                                  type: string
                                  description: A token for this account.
                          description: An SSH private key.
                        branch:
                          type: string
                        depth:
                          type: integer
                        type:
                          type: string
                        destination:
                          type: string
                          description: Accepted. Each run has a folder of its own.
                    connections:
                      description: Credentials, passed in the variables that each
                        system's tools read.
                      type: object
                      properties:
                        aws:
                          type: object
                          properties:
                            connection:
                              type: string
                            accessKey:
                              type: object
                              properties:
                                name:
                                  type: string
                                value:
                                  type: string
                                valueFrom:
                                  description: One source, in the Canary's namespace.
                                  type: object
                                  properties:
                                    secretKeyRef:
                                      type: object
                                      properties:
                                        name:
                                          type: string
                                        key:
                                          type: string
                                    configMapKeyRef:
                                      type: object
                                      properties:
                                        name:
                                          type: string
                                        key:
                                          type: string
                                    helmRef:
                                      type: object
                                      properties:
                                        name:
                                          type: string
                                        key:
                                          type: string
                                      description: A release, and a JSONPath into
                                        its values.
                                    serviceAccount:
                                      type: string
                                      description: A token for this account.
                            secretKey:
                              type: object
                              properties:
                                name:
                                  type: string
                                value:
                                  type: string
                                valueFrom:
                                  description: One source, in the Canary's namespace.
                                  type: object
                                  properties:
                                    secretKeyRef:
                                      type: object
                                      properties:
                                        name:
                                          type: string
                                        key:
                                          type: string
                                    configMapKeyRef:
                                      type: object
                                      properties:
                                        name:
                                          type: string
                                        key:
                                          type: string
                                    helmRef:
                                      type: object
                                      properties:
                                        name:
                                          type: string
                                        key:
                                          type: string
                                      description: A release, and a JSONPath into
                                        its values.
                                    serviceAccount:
                                      type: string
                                      description: A token for this account.
                            sessionToken:
                              type: object
                              properties:
                                name:
                                  type: string
                                value:
                                  type: string
                                valueFrom:
                                  description: One source, in the Canary's namespace.
                                  type: object
                                  properties:
                                    secretKeyRef:
                                      type: object
                                      properties:
                                        name:
                                          type: string
                                        key:
                                          type: string
                                    configMapKeyRef:
                                      type: object
                                      properties:
                                        name:
                                          type: string
                                        key:
                                          type: string
                                    helmRef:
                                      type: object
                                      properties:
                                        name:
                                          type: string
                                        key:
                                          type: string
                                      description: A release, and a JSONPath into
                                        its values.
                                    serviceAccount:
                                      type: string
                                      description: A token for this account.
                            assumeRole:
                              type: string
                            region:
                              type: string
                            endpoint:
                              type: string
                            skipTLSVerify:
                              type: boolean
                        gcp:
                          type: object
                          properties:
                            connection:
                              type: string
                              description: 'connection://NAME: a Secret whose key
                                `certificate` holds the credentials.'
                            credentials:
                              type: object
                              properties:
                                name:
                                  type: string
                                value:
                                  type: string
                                valueFrom:
                                  description: One source, in the Canary's namespace.
                                  type: object
                                  properties:
                                    secretKeyRef:
                                      type: object
                                      properties:
                                        name:
                                          type: string
                                        key:
                                          type: string
                                    configMapKeyRef:
                                      type: object
                                      properties:
                                        name:
                                          type: string
                                        key:
                                          type: string
                                    helmRef:
                                      type: object
                                      properties:
                                        name:
                                          type: string
                                        key:
                                          type: string
                                      description: A release, and a JSONPath into
                                        its values.
                                    serviceAccount:
                                      type: string
                                      description: A token for this account.
                              description: A service account's key, as JSON.
                            endpoint:
                              type: string
                            project:
                              type: string
                            skipTLSVerify:
                              type: boolean
                        azure:
                          type: object
                          properties:
                            connection:
                              type: string
                            clientID:
                              type: object
                              properties:
                                name:
                                  type: string
                                value:
                                  type: string
                                valueFrom:
                                  description: One source, in the Canary's namespace.
                                  type: object
                                  properties:
                                    secretKeyRef:
                                      type: object
                                      properties:
                                        name:
                                          type: string
                                        key:
                                          type: string
                                    configMapKeyRef:
                                      type: object
                                      properties:
                                        name:
                                          type: string
                                        key:
                                          type: string
                                    helmRef:
                                      type: object
                                      properties:
                                        name:
                                          type: string
                                        key:
                                          type: string
                                      description: A release, and a JSONPath into
                                        its values.
                                    serviceAccount:
                                      type: string
                                      description: A token for this account.
                            clientSecret:
                              type: object
                              properties:
                                name:
                                  type: string
                                value:
                                  type: string
                                valueFrom:
                                  description: One source, in the Canary's namespace.
                                  type: object
                                  properties:
                                    secretKeyRef:
                                      type: object
                                      properties:
                                        name:
                                          type: string
                                        key:
                                          type: string
                                    configMapKeyRef:
                                      type: object
                                      properties:
                                        name:
                                          type: string
                                        key:
                                          type: string
                                    helmRef:
                                      type: object
                                      properties:
                                        name:
                                          type: string
                                        key:
                                          type: string
                                      description: A release, and a JSONPath into
                                        its values.
                                    serviceAccount:
                                      type: string
                                      description: A token for this account.
                            tenantID:
                              type: string
                        kubernetes:
                          type: object
                          properties:
                            kubeconfig:
                              type: object
                              properties:
                                name:
                                  type: string
                                value:
                                  type: string
                                valueFrom:
                                  description: One source, in the Canary's namespace.
                                  type: object
                                  properties:
                                    secretKeyRef:
                                      type: object
                                      properties:
                                        name:
                                          type: string
                                        key:
                                          type: string
                                    configMapKeyRef:
                                      type: object
                                      properties:
                                        name:
                                          type: string
                                        key:
                                          type: string
                                    helmRef:
                                      type: object
                                      properties:
                                        name:
                                          type: string
                                        key:
                                          type: string
                                      description: A release, and a JSONPath into
                                        its values.
                                    serviceAccount:
                                      type: string
                                      description: A token for this account.
                            connection:
                              type: string
                            eks:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            gke:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            cnrm:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                        serviceAccount:
                          type: boolean
                        eksPodIdentity:
                          type: boolean
                        opensearch:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          description: 'Refused: use env.'
                        fromConfigItem:
                          type: string
                          description: 'Refused: it needs Mission Control.'
                    artifacts:
                      type: array
                      items:
                        type: object
                        properties:
                          path:
                            type: string
                      description: Accepted. There is no store to keep them in.
              folder:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                    description:
                      type: string
                    icon:
                      type: string
                    namespace:
                      type: string
                      description: Where the check is listed. It changes nothing that
                        is read.
                    labels:
                      type: object
                      additionalProperties:
                        type: string
                    dependsOn:
                      type: array
                      items:
                        type: string
                      description: Checks of this Canary that must pass first. They
                        appear in `outputs`.
                    alwaysRun:
                      type: boolean
                      description: Runs even if a check that it depends on has not
                        passed, as a clean-up must.
                    expectFailure:
                      type: boolean
                      description: Passes only if the built-in rule of its type fails.
                        A `test` must still hold.
                    test:
                      description: Fails the check unless it gives true.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    display:
                      description: Gives the message.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    transform:
                      description: Gives JSON that edits the result, or generates
                        checks or Canaries.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    transformDeleteStrategy:
                      type: string
                      description: 'MarkHealthy, MarkUnhealthy or Ignore: the last
                        result of a generated check that goes.'
                    markFailOnEmpty:
                      type: boolean
                    metrics:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                          type:
                            type: string
                            description: counter, gauge or histogram.
                          value:
                            type: string
                            description: CEL that gives a number.
                          labels:
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  type: string
                                value:
                                  type: string
                                valueExpr:
                                  type: string
                      x-kubernetes-preserve-unknown-fields: true
                    retries:
                      description: Repeats a failed check until maxRetries or timeout
                        is reached.
                      type: object
                      properties:
                        delay:
                          type: string
                          description: Before the first attempt.
                        interval:
                          type: string
                          description: Between attempts; 1s by default.
                        maxRetries:
                          type: integer
                        timeout:
                          type: string
                        disabled:
                          type: boolean
                    warn:
                      description: When a check that passes has a warning. That is
                        no downtime, and closes no health gate.
                      type: object
                      properties:
                        certificateDays:
                          type: number
                          minimum: 0
                          description: By default 14, or a sixth of the certificate's
                            lifetime if that is less. 0 is never.
                        latency:
                          type: string
                          description: A duration that the check should not exceed.
                        expr:
                          type: string
                          description: CEL that gives true, or the text of the warning,
                            if there is one.
                    alerting:
                      description: When an incident opens and closes. The less often
                        a check runs, the lower the defaults.
                      type: object
                      properties:
                        failures:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: It opens after this many failures among the
                            last `outOf` results. 3 by default.
                        outOf:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: 5 by default, or 3 if `failures` is given,
                            and never fewer than `failures`.
                        successes:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: It closes after this many passes in a row.
                            2 by default.
                        suppressedBy:
                          type: array
                          items:
                            description: Checks of the same namespace. Give a `canary`,
                              a `selector` or both.
                            type: object
                            properties:
                              canary:
                                type: string
                              check:
                                type: string
                                description: The name of one of that Canary's checks.
                              selector:
                                description: Over the labels of the Canary and of
                                  the check.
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
                                      - rule: (self.operator in ['In', 'NotIn']) ==
                                          (has(self.values) && size(self.values) >
                                          0)
                                        message: In and NotIn need values, and the
                                          other operators take none
                          maxItems: 20
                          description: What it stands behind. While one of those fails,
                            its own incidents are not told.
                    relationships:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    timeout:
                      type: integer
                      description: Seconds for the whole attempt.
                    path:
                      type: string
                      description: Local, s3://BUCKET/PATH, gcs://BUCKET/PATH or smb://HOST/SHARE/PATH.
                        May hold * and **.
                    recursive:
                      type: boolean
                    filter:
                      description: Which files count.
                      type: object
                      properties:
                        minAge:
                          type: string
                        maxAge:
                          type: string
                        minSize:
                          type: string
                        maxSize:
                          type: string
                        regex:
                          type: string
                          description: Searched for in the name.
                        since:
                          type: string
                          description: A time, or arithmetic such as now-1d.
                    minCount:
                      type: integer
                    maxCount:
                      type: integer
                    minAge:
                      type: string
                      description: Of the newest file.
                    maxAge:
                      type: string
                      description: Of the oldest file.
                    minSize:
                      type: string
                    maxSize:
                      type: string
                    availableSize:
                      type: string
                      description: The least free space, as a size or a percentage.
                    totalSize:
                      type: string
                      description: The least size of the file system.
                    awsConnection:
                      type: object
                      properties:
                        connection:
                          type: string
                        accessKey:
                          type: object
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                            valueFrom:
                              description: One source, in the Canary's namespace.
                              type: object
                              properties:
                                secretKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                configMapKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                helmRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                  description: A release, and a JSONPath into its
                                    values.
                                serviceAccount:
                                  type: string
                                  description: A token for this account.
                        secretKey:
                          type: object
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                            valueFrom:
                              description: One source, in the Canary's namespace.
                              type: object
                              properties:
                                secretKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                configMapKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                helmRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                  description: A release, and a JSONPath into its
                                    values.
                                serviceAccount:
                                  type: string
                                  description: A token for this account.
                        sessionToken:
                          type: object
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                            valueFrom:
                              description: One source, in the Canary's namespace.
                              type: object
                              properties:
                                secretKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                configMapKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                helmRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                  description: A release, and a JSONPath into its
                                    values.
                                serviceAccount:
                                  type: string
                                  description: A token for this account.
                        assumeRole:
                          type: string
                        region:
                          type: string
                        endpoint:
                          type: string
                        skipTLSVerify:
                          type: boolean
                        usePathStyle:
                          type: boolean
                        bucket:
                          type: string
                          description: Accepted. The path names the bucket.
                        objectPath:
                          type: string
                          description: Accepted. The path names the objects.
                    gcpConnection:
                      type: object
                      properties:
                        connection:
                          type: string
                          description: 'connection://NAME: a Secret whose key `certificate`
                            holds the credentials.'
                        credentials:
                          type: object
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                            valueFrom:
                              description: One source, in the Canary's namespace.
                              type: object
                              properties:
                                secretKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                configMapKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                helmRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                  description: A release, and a JSONPath into its
                                    values.
                                serviceAccount:
                                  type: string
                                  description: A token for this account.
                          description: A service account's key, as JSON.
                        endpoint:
                          type: string
                        project:
                          type: string
                        skipTLSVerify:
                          type: boolean
                        bucket:
                          type: string
                          description: Accepted. The path names the bucket.
                    smbConnection:
                      type: object
                      properties:
                        connection:
                          type: string
                        port:
                          type: integer
                        username:
                          type: object
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                            valueFrom:
                              description: One source, in the Canary's namespace.
                              type: object
                              properties:
                                secretKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                configMapKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                helmRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                  description: A release, and a JSONPath into its
                                    values.
                                serviceAccount:
                                  type: string
                                  description: A token for this account.
                        password:
                          type: object
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                            valueFrom:
                              description: One source, in the Canary's namespace.
                              type: object
                              properties:
                                secretKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                configMapKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                helmRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                  description: A release, and a JSONPath into its
                                    values.
                                serviceAccount:
                                  type: string
                                  description: A token for this account.
                        domain:
                          type: string
                        share:
                          type: string
                          description: Used if the path names only the host.
                    sftpConnection:
                      type: object
                      properties:
                        connection:
                          type: string
                        host:
                          type: string
                        port:
                          type: integer
                        username:
                          type: object
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                            valueFrom:
                              description: One source, in the Canary's namespace.
                              type: object
                              properties:
                                secretKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                configMapKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                helmRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                  description: A release, and a JSONPath into its
                                    values.
                                serviceAccount:
                                  type: string
                                  description: A token for this account.
                        password:
                          type: object
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                            valueFrom:
                              description: One source, in the Canary's namespace.
                              type: object
                              properties:
                                secretKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                configMapKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                helmRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                  description: A release, and a JSONPath into its
                                    values.
                                serviceAccount:
                                  type: string
                                  description: A token for this account.
                        hostKey:
                          type: string
                          description: The server's public key, as in its .pub file.
                            A Secret may have it as `hostKey`.
                        insecureIgnoreHostKey:
                          type: boolean
                          description: Sends the password to any server that answers.
              gitProtocol:
                type: array
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
              github:
                type: array
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
              grpc:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                    description:
                      type: string
                    icon:
                      type: string
                    namespace:
                      type: string
                      description: Where the check is listed. It changes nothing that
                        is read.
                    labels:
                      type: object
                      additionalProperties:
                        type: string
                    dependsOn:
                      type: array
                      items:
                        type: string
                      description: Checks of this Canary that must pass first. They
                        appear in `outputs`.
                    alwaysRun:
                      type: boolean
                      description: Runs even if a check that it depends on has not
                        passed, as a clean-up must.
                    expectFailure:
                      type: boolean
                      description: Passes only if the built-in rule of its type fails.
                        A `test` must still hold.
                    test:
                      description: Fails the check unless it gives true.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    display:
                      description: Gives the message.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    transform:
                      description: Gives JSON that edits the result, or generates
                        checks or Canaries.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    transformDeleteStrategy:
                      type: string
                      description: 'MarkHealthy, MarkUnhealthy or Ignore: the last
                        result of a generated check that goes.'
                    markFailOnEmpty:
                      type: boolean
                    metrics:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                          type:
                            type: string
                            description: counter, gauge or histogram.
                          value:
                            type: string
                            description: CEL that gives a number.
                          labels:
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  type: string
                                value:
                                  type: string
                                valueExpr:
                                  type: string
                      x-kubernetes-preserve-unknown-fields: true
                    retries:
                      description: Repeats a failed check until maxRetries or timeout
                        is reached.
                      type: object
                      properties:
                        delay:
                          type: string
                          description: Before the first attempt.
                        interval:
                          type: string
                          description: Between attempts; 1s by default.
                        maxRetries:
                          type: integer
                        timeout:
                          type: string
                        disabled:
                          type: boolean
                    warn:
                      description: When a check that passes has a warning. That is
                        no downtime, and closes no health gate.
                      type: object
                      properties:
                        certificateDays:
                          type: number
                          minimum: 0
                          description: By default 14, or a sixth of the certificate's
                            lifetime if that is less. 0 is never.
                        latency:
                          type: string
                          description: A duration that the check should not exceed.
                        expr:
                          type: string
                          description: CEL that gives true, or the text of the warning,
                            if there is one.
                    alerting:
                      description: When an incident opens and closes. The less often
                        a check runs, the lower the defaults.
                      type: object
                      properties:
                        failures:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: It opens after this many failures among the
                            last `outOf` results. 3 by default.
                        outOf:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: 5 by default, or 3 if `failures` is given,
                            and never fewer than `failures`.
                        successes:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: It closes after this many passes in a row.
                            2 by default.
                        suppressedBy:
                          type: array
                          items:
                            description: Checks of the same namespace. Give a `canary`,
                              a `selector` or both.
                            type: object
                            properties:
                              canary:
                                type: string
                              check:
                                type: string
                                description: The name of one of that Canary's checks.
                              selector:
                                description: Over the labels of the Canary and of
                                  the check.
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
                                      - rule: (self.operator in ['In', 'NotIn']) ==
                                          (has(self.values) && size(self.values) >
                                          0)
                                        message: In and NotIn need values, and the
                                          other operators take none
                          maxItems: 20
                          description: What it stands behind. While one of those fails,
                            its own incidents are not told.
                    relationships:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    endpoint:
                      type: string
                      description: host:port, or [IPv6]:port.
                    service:
                      type: string
                      description: The whole server by default.
                    metadata:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                          value:
                            type: string
                          valueFrom:
                            description: One source, in the Canary's namespace.
                            type: object
                            properties:
                              secretKeyRef:
                                type: object
                                properties:
                                  name:
                                    type: string
                                  key:
                                    type: string
                              configMapKeyRef:
                                type: object
                                properties:
                                  name:
                                    type: string
                                  key:
                                    type: string
                              helmRef:
                                type: object
                                properties:
                                  name:
                                    type: string
                                  key:
                                    type: string
                                description: A release, and a JSONPath into its values.
                              serviceAccount:
                                type: string
                                description: A token for this account.
                    ipFamily:
                      type: string
                      enum:
                      - IPv4
                      - IPv6
                      description: IPv4 or IPv6. Either by default.
                    tls:
                      type: boolean
                      description: Only an explicit false lets a secret in the metadata
                        go without TLS.
                    tlsConfig:
                      type: object
                      properties:
                        ca:
                          type: object
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                            valueFrom:
                              description: One source, in the Canary's namespace.
                              type: object
                              properties:
                                secretKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                configMapKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                helmRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                  description: A release, and a JSONPath into its
                                    values.
                                serviceAccount:
                                  type: string
                                  description: A token for this account.
                          description: Trusted besides the system's roots.
                        cert:
                          type: object
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                            valueFrom:
                              description: One source, in the Canary's namespace.
                              type: object
                              properties:
                                secretKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                configMapKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                helmRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                  description: A release, and a JSONPath into its
                                    values.
                                serviceAccount:
                                  type: string
                                  description: A token for this account.
                        key:
                          type: object
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                            valueFrom:
                              description: One source, in the Canary's namespace.
                              type: object
                              properties:
                                secretKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                configMapKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                helmRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                  description: A release, and a JSONPath into its
                                    values.
                                serviceAccount:
                                  type: string
                                  description: A token for this account.
                        insecureSkipVerify:
                          type: boolean
                        handshakeTimeout:
                          x-kubernetes-int-or-string: true
                        allowLegacy:
                          type: boolean
                          description: Also accepts TLS 1.0 and 1.1, SHA-1 signatures
                            and very short keys.
                        serverName:
                          type: string
                          description: The name to ask for and to verify, instead
                            of the host's.
                    maxSSLExpiry:
                      type: integer
                      description: The days that the certificate must have left.
                    timeout:
                      type: integer
                      description: Seconds.
              helm:
                type: array
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
              http:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                    description:
                      type: string
                    icon:
                      type: string
                    namespace:
                      type: string
                      description: Where the check is listed. It changes nothing that
                        is read.
                    labels:
                      type: object
                      additionalProperties:
                        type: string
                    dependsOn:
                      type: array
                      items:
                        type: string
                      description: Checks of this Canary that must pass first. They
                        appear in `outputs`.
                    alwaysRun:
                      type: boolean
                      description: Runs even if a check that it depends on has not
                        passed, as a clean-up must.
                    expectFailure:
                      type: boolean
                      description: Passes only if the built-in rule of its type fails.
                        A `test` must still hold.
                    test:
                      description: Fails the check unless it gives true.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    display:
                      description: Gives the message.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    transform:
                      description: Gives JSON that edits the result, or generates
                        checks or Canaries.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    transformDeleteStrategy:
                      type: string
                      description: 'MarkHealthy, MarkUnhealthy or Ignore: the last
                        result of a generated check that goes.'
                    markFailOnEmpty:
                      type: boolean
                    metrics:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                          type:
                            type: string
                            description: counter, gauge or histogram.
                          value:
                            type: string
                            description: CEL that gives a number.
                          labels:
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  type: string
                                value:
                                  type: string
                                valueExpr:
                                  type: string
                      x-kubernetes-preserve-unknown-fields: true
                    retries:
                      description: Repeats a failed check until maxRetries or timeout
                        is reached.
                      type: object
                      properties:
                        delay:
                          type: string
                          description: Before the first attempt.
                        interval:
                          type: string
                          description: Between attempts; 1s by default.
                        maxRetries:
                          type: integer
                        timeout:
                          type: string
                        disabled:
                          type: boolean
                    warn:
                      description: When a check that passes has a warning. That is
                        no downtime, and closes no health gate.
                      type: object
                      properties:
                        certificateDays:
                          type: number
                          minimum: 0
                          description: By default 14, or a sixth of the certificate's
                            lifetime if that is less. 0 is never.
                        latency:
                          type: string
                          description: A duration that the check should not exceed.
                        expr:
                          type: string
                          description: CEL that gives true, or the text of the warning,
                            if there is one.
                    alerting:
                      description: When an incident opens and closes. The less often
                        a check runs, the lower the defaults.
                      type: object
                      properties:
                        failures:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: It opens after this many failures among the
                            last `outOf` results. 3 by default.
                        outOf:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: 5 by default, or 3 if `failures` is given,
                            and never fewer than `failures`.
                        successes:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: It closes after this many passes in a row.
                            2 by default.
                        suppressedBy:
                          type: array
                          items:
                            description: Checks of the same namespace. Give a `canary`,
                              a `selector` or both.
                            type: object
                            properties:
                              canary:
                                type: string
                              check:
                                type: string
                                description: The name of one of that Canary's checks.
                              selector:
                                description: Over the labels of the Canary and of
                                  the check.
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
                                      - rule: (self.operator in ['In', 'NotIn']) ==
                                          (has(self.values) && size(self.values) >
                                          0)
                                        message: In and NotIn need values, and the
                                          other operators take none
                          maxItems: 20
                          description: What it stands behind. While one of those fails,
                            its own incidents are not told.
                    relationships:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    url:
                      type: string
                    username:
                      type: object
                      properties:
                        name:
                          type: string
                        value:
                          type: string
                        valueFrom:
                          description: One source, in the Canary's namespace.
                          type: object
                          properties:
                            secretKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            configMapKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            helmRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                              description: A release, and a JSONPath into its values.
                            serviceAccount:
                              type: string
                              description: A token for this account.
                    password:
                      type: object
                      properties:
                        name:
                          type: string
                        value:
                          type: string
                        valueFrom:
                          description: One source, in the Canary's namespace.
                          type: object
                          properties:
                            secretKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            configMapKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            helmRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                              description: A release, and a JSONPath into its values.
                            serviceAccount:
                              type: string
                              description: A token for this account.
                    connection:
                      type: string
                      description: 'connection://NAME: a Secret with any of the keys
                        url, username and password.'
                    endpoint:
                      type: string
                      description: The old name of url.
                    method:
                      type: string
                    headers:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                          value:
                            type: string
                          valueFrom:
                            description: One source, in the Canary's namespace.
                            type: object
                            properties:
                              secretKeyRef:
                                type: object
                                properties:
                                  name:
                                    type: string
                                  key:
                                    type: string
                              configMapKeyRef:
                                type: object
                                properties:
                                  name:
                                    type: string
                                  key:
                                    type: string
                              helmRef:
                                type: object
                                properties:
                                  name:
                                    type: string
                                  key:
                                    type: string
                                description: A release, and a JSONPath into its values.
                              serviceAccount:
                                type: string
                                description: A token for this account.
                    body:
                      type: string
                    templateBody:
                      type: boolean
                    env:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                          value:
                            type: string
                          valueFrom:
                            description: One source, in the Canary's namespace.
                            type: object
                            properties:
                              secretKeyRef:
                                type: object
                                properties:
                                  name:
                                    type: string
                                  key:
                                    type: string
                              configMapKeyRef:
                                type: object
                                properties:
                                  name:
                                    type: string
                                  key:
                                    type: string
                              helmRef:
                                type: object
                                properties:
                                  name:
                                    type: string
                                  key:
                                    type: string
                                description: A release, and a JSONPath into its values.
                              serviceAccount:
                                type: string
                                description: A token for this account.
                      description: Variables for the URL and a templated body.
                    responseCodes:
                      type: array
                      items:
                        type: integer
                      description: Any 2xx by default.
                    anyResponseCode:
                      type: boolean
                      description: Leaves the status to `test`.
                    ignoreBody:
                      type: boolean
                      description: Ends with the headers, as a check of a stream must.
                        The body then counts as empty.
                    responseContent:
                      type: string
                    responseJSONContent:
                      type: object
                      properties:
                        path:
                          type: string
                          description: A JSONPath into the body.
                        value:
                          type: string
                    thresholdMillis:
                      type: integer
                      description: Also the timeout, which is otherwise two minutes.
                    maxSSLExpiry:
                      type: integer
                      description: The days that the certificate of every host on
                        the way must have left.
                    maxRedirects:
                      type: integer
                      description: 0 does not follow any.
                    maxResponseSize:
                      type: string
                      description: 10MB by default, and at most 100MB. The headers
                        may take a fortieth of it.
                    proxy:
                      type: string
                      description: A template for an http://, socks5:// or socks5h://
                        URL. `none` means no proxy at all.
                    httpVersion:
                      type: string
                      enum:
                      - HTTP/1.1
                      - HTTP/2
                      description: HTTP/1.1 or HTTP/2, which the reply must then be
                        in. By default a server with TLS chooses.
                    ipFamily:
                      type: string
                      enum:
                      - IPv4
                      - IPv6
                      description: IPv4 or IPv6. Either by default.
                    tlsConfig:
                      type: object
                      properties:
                        ca:
                          type: object
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                            valueFrom:
                              description: One source, in the Canary's namespace.
                              type: object
                              properties:
                                secretKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                configMapKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                helmRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                  description: A release, and a JSONPath into its
                                    values.
                                serviceAccount:
                                  type: string
                                  description: A token for this account.
                          description: Trusted besides the system's roots.
                        cert:
                          type: object
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                            valueFrom:
                              description: One source, in the Canary's namespace.
                              type: object
                              properties:
                                secretKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                configMapKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                helmRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                  description: A release, and a JSONPath into its
                                    values.
                                serviceAccount:
                                  type: string
                                  description: A token for this account.
                        key:
                          type: object
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                            valueFrom:
                              description: One source, in the Canary's namespace.
                              type: object
                              properties:
                                secretKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                configMapKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                helmRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                  description: A release, and a JSONPath into its
                                    values.
                                serviceAccount:
                                  type: string
                                  description: A token for this account.
                        insecureSkipVerify:
                          type: boolean
                        handshakeTimeout:
                          x-kubernetes-int-or-string: true
                        allowLegacy:
                          type: boolean
                          description: Also accepts TLS 1.0 and 1.1, SHA-1 signatures
                            and very short keys.
                        serverName:
                          type: string
                          description: The name to ask for and to verify, instead
                            of the host's.
                    digest:
                      type: boolean
                    ntlm:
                      type: boolean
                    ntlmv2:
                      type: boolean
                    oauth2:
                      description: username and password are then the client's id
                        and secret.
                      type: object
                      properties:
                        tokenURL:
                          type: string
                        scope:
                          type: array
                          items:
                            type: string
                        params:
                          type: object
                          additionalProperties:
                            type: string
                    awsSigV4:
                      type: object
                      properties:
                        connection:
                          type: string
                        accessKey:
                          type: object
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                            valueFrom:
                              description: One source, in the Canary's namespace.
                              type: object
                              properties:
                                secretKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                configMapKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                helmRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                  description: A release, and a JSONPath into its
                                    values.
                                serviceAccount:
                                  type: string
                                  description: A token for this account.
                        secretKey:
                          type: object
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                            valueFrom:
                              description: One source, in the Canary's namespace.
                              type: object
                              properties:
                                secretKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                configMapKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                helmRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                  description: A release, and a JSONPath into its
                                    values.
                                serviceAccount:
                                  type: string
                                  description: A token for this account.
                        sessionToken:
                          type: object
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                            valueFrom:
                              description: One source, in the Canary's namespace.
                              type: object
                              properties:
                                secretKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                configMapKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                helmRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                  description: A release, and a JSONPath into its
                                    values.
                                serviceAccount:
                                  type: string
                                  description: A token for this account.
                        assumeRole:
                          type: string
                        region:
                          type: string
                        endpoint:
                          type: string
                        skipTLSVerify:
                          type: boolean
                        service:
                          type: string
                    crawl:
                      description: Follows links in place of the other assertions.
                      type: object
                      properties:
                        depth:
                          type: integer
                          description: 1 is the first page alone.
                        parallelism:
                          type: integer
                        delay:
                          type: string
                        randomDelay:
                          type: string
                        allowedDomains:
                          type: array
                          items:
                            type: string
                          description: The URL's host by default.
                        disallowedDomains:
                          type: array
                          items:
                            type: string
                        allowedURLFilters:
                          type: array
                          items:
                            type: string
                        disallowedURLFilters:
                          type: array
                          items:
                            type: string
                        filters:
                          type: array
                          items:
                            type: string
                          description: 'Refused: use allowedURLFilters.'
              icmp:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                    description:
                      type: string
                    icon:
                      type: string
                    namespace:
                      type: string
                      description: Where the check is listed. It changes nothing that
                        is read.
                    labels:
                      type: object
                      additionalProperties:
                        type: string
                    dependsOn:
                      type: array
                      items:
                        type: string
                      description: Checks of this Canary that must pass first. They
                        appear in `outputs`.
                    alwaysRun:
                      type: boolean
                      description: Runs even if a check that it depends on has not
                        passed, as a clean-up must.
                    expectFailure:
                      type: boolean
                      description: Passes only if the built-in rule of its type fails.
                        A `test` must still hold.
                    test:
                      description: Fails the check unless it gives true.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    display:
                      description: Gives the message.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    transform:
                      description: Gives JSON that edits the result, or generates
                        checks or Canaries.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    transformDeleteStrategy:
                      type: string
                      description: 'MarkHealthy, MarkUnhealthy or Ignore: the last
                        result of a generated check that goes.'
                    markFailOnEmpty:
                      type: boolean
                    metrics:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                          type:
                            type: string
                            description: counter, gauge or histogram.
                          value:
                            type: string
                            description: CEL that gives a number.
                          labels:
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  type: string
                                value:
                                  type: string
                                valueExpr:
                                  type: string
                      x-kubernetes-preserve-unknown-fields: true
                    retries:
                      description: Repeats a failed check until maxRetries or timeout
                        is reached.
                      type: object
                      properties:
                        delay:
                          type: string
                          description: Before the first attempt.
                        interval:
                          type: string
                          description: Between attempts; 1s by default.
                        maxRetries:
                          type: integer
                        timeout:
                          type: string
                        disabled:
                          type: boolean
                    warn:
                      description: When a check that passes has a warning. That is
                        no downtime, and closes no health gate.
                      type: object
                      properties:
                        certificateDays:
                          type: number
                          minimum: 0
                          description: By default 14, or a sixth of the certificate's
                            lifetime if that is less. 0 is never.
                        latency:
                          type: string
                          description: A duration that the check should not exceed.
                        expr:
                          type: string
                          description: CEL that gives true, or the text of the warning,
                            if there is one.
                    alerting:
                      description: When an incident opens and closes. The less often
                        a check runs, the lower the defaults.
                      type: object
                      properties:
                        failures:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: It opens after this many failures among the
                            last `outOf` results. 3 by default.
                        outOf:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: 5 by default, or 3 if `failures` is given,
                            and never fewer than `failures`.
                        successes:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: It closes after this many passes in a row.
                            2 by default.
                        suppressedBy:
                          type: array
                          items:
                            description: Checks of the same namespace. Give a `canary`,
                              a `selector` or both.
                            type: object
                            properties:
                              canary:
                                type: string
                              check:
                                type: string
                                description: The name of one of that Canary's checks.
                              selector:
                                description: Over the labels of the Canary and of
                                  the check.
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
                                      - rule: (self.operator in ['In', 'NotIn']) ==
                                          (has(self.values) && size(self.values) >
                                          0)
                                        message: In and NotIn need values, and the
                                          other operators take none
                          maxItems: 20
                          description: What it stands behind. While one of those fails,
                            its own incidents are not told.
                    relationships:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    endpoint:
                      type: string
                      description: A host, an IP address or a URL.
                    ipFamily:
                      type: string
                      enum:
                      - IPv4
                      - IPv6
                      description: IPv4 or IPv6. IPv4 if there is one, by default.
                    packetCount:
                      type: integer
                    thresholdMillis:
                      type: integer
                      description: For the mean round trip. No limit by default.
                    packetLossThreshold:
                      type: integer
                      description: The percentage that may be lost.
              jmeter:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                    description:
                      type: string
                    icon:
                      type: string
                    namespace:
                      type: string
                      description: Where the check is listed. It changes nothing that
                        is read.
                    labels:
                      type: object
                      additionalProperties:
                        type: string
                    dependsOn:
                      type: array
                      items:
                        type: string
                      description: Checks of this Canary that must pass first. They
                        appear in `outputs`.
                    alwaysRun:
                      type: boolean
                      description: Runs even if a check that it depends on has not
                        passed, as a clean-up must.
                    expectFailure:
                      type: boolean
                      description: Passes only if the built-in rule of its type fails.
                        A `test` must still hold.
                    test:
                      description: Fails the check unless it gives true.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    display:
                      description: Gives the message.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    transform:
                      description: Gives JSON that edits the result, or generates
                        checks or Canaries.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    transformDeleteStrategy:
                      type: string
                      description: 'MarkHealthy, MarkUnhealthy or Ignore: the last
                        result of a generated check that goes.'
                    markFailOnEmpty:
                      type: boolean
                    metrics:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                          type:
                            type: string
                            description: counter, gauge or histogram.
                          value:
                            type: string
                            description: CEL that gives a number.
                          labels:
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  type: string
                                value:
                                  type: string
                                valueExpr:
                                  type: string
                      x-kubernetes-preserve-unknown-fields: true
                    retries:
                      description: Repeats a failed check until maxRetries or timeout
                        is reached.
                      type: object
                      properties:
                        delay:
                          type: string
                          description: Before the first attempt.
                        interval:
                          type: string
                          description: Between attempts; 1s by default.
                        maxRetries:
                          type: integer
                        timeout:
                          type: string
                        disabled:
                          type: boolean
                    warn:
                      description: When a check that passes has a warning. That is
                        no downtime, and closes no health gate.
                      type: object
                      properties:
                        certificateDays:
                          type: number
                          minimum: 0
                          description: By default 14, or a sixth of the certificate's
                            lifetime if that is less. 0 is never.
                        latency:
                          type: string
                          description: A duration that the check should not exceed.
                        expr:
                          type: string
                          description: CEL that gives true, or the text of the warning,
                            if there is one.
                    alerting:
                      description: When an incident opens and closes. The less often
                        a check runs, the lower the defaults.
                      type: object
                      properties:
                        failures:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: It opens after this many failures among the
                            last `outOf` results. 3 by default.
                        outOf:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: 5 by default, or 3 if `failures` is given,
                            and never fewer than `failures`.
                        successes:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: It closes after this many passes in a row.
                            2 by default.
                        suppressedBy:
                          type: array
                          items:
                            description: Checks of the same namespace. Give a `canary`,
                              a `selector` or both.
                            type: object
                            properties:
                              canary:
                                type: string
                              check:
                                type: string
                                description: The name of one of that Canary's checks.
                              selector:
                                description: Over the labels of the Canary and of
                                  the check.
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
                                      - rule: (self.operator in ['In', 'NotIn']) ==
                                          (has(self.values) && size(self.values) >
                                          0)
                                        message: In and NotIn need values, and the
                                          other operators take none
                          maxItems: 20
                          description: What it stands behind. While one of those fails,
                            its own incidents are not told.
                    relationships:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    timeout:
                      type: integer
                      description: Seconds for the whole attempt.
                    jmx:
                      type: object
                      properties:
                        name:
                          type: string
                        value:
                          type: string
                        valueFrom:
                          description: One source, in the Canary's namespace.
                          type: object
                          properties:
                            secretKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            configMapKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            helmRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                              description: A release, and a JSONPath into its values.
                            serviceAccount:
                              type: string
                              description: A token for this account.
                      description: The test plan.
                    host:
                      type: string
                      description: A proxy for JMeter to use, as its option -H gives
                        one.
                    port:
                      type: integer
                      description: The proxy's port.
                    properties:
                      type: array
                      items:
                        type: string
                      description: JMeter's properties, as NAME=VALUE.
                    systemProperties:
                      type: array
                      items:
                        type: string
                      description: Java's properties, as NAME=VALUE.
                    responseDuration:
                      type: string
                      description: How long all samples together may take.
              junit:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                    description:
                      type: string
                    icon:
                      type: string
                    namespace:
                      type: string
                      description: Where the check is listed. It changes nothing that
                        is read.
                    labels:
                      type: object
                      additionalProperties:
                        type: string
                    dependsOn:
                      type: array
                      items:
                        type: string
                      description: Checks of this Canary that must pass first. They
                        appear in `outputs`.
                    alwaysRun:
                      type: boolean
                      description: Runs even if a check that it depends on has not
                        passed, as a clean-up must.
                    expectFailure:
                      type: boolean
                      description: Passes only if the built-in rule of its type fails.
                        A `test` must still hold.
                    test:
                      description: Fails the check unless it gives true.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    display:
                      description: Gives the message.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    transform:
                      description: Gives JSON that edits the result, or generates
                        checks or Canaries.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    transformDeleteStrategy:
                      type: string
                      description: 'MarkHealthy, MarkUnhealthy or Ignore: the last
                        result of a generated check that goes.'
                    markFailOnEmpty:
                      type: boolean
                    metrics:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                          type:
                            type: string
                            description: counter, gauge or histogram.
                          value:
                            type: string
                            description: CEL that gives a number.
                          labels:
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  type: string
                                value:
                                  type: string
                                valueExpr:
                                  type: string
                      x-kubernetes-preserve-unknown-fields: true
                    retries:
                      description: Repeats a failed check until maxRetries or timeout
                        is reached.
                      type: object
                      properties:
                        delay:
                          type: string
                          description: Before the first attempt.
                        interval:
                          type: string
                          description: Between attempts; 1s by default.
                        maxRetries:
                          type: integer
                        timeout:
                          type: string
                        disabled:
                          type: boolean
                    warn:
                      description: When a check that passes has a warning. That is
                        no downtime, and closes no health gate.
                      type: object
                      properties:
                        certificateDays:
                          type: number
                          minimum: 0
                          description: By default 14, or a sixth of the certificate's
                            lifetime if that is less. 0 is never.
                        latency:
                          type: string
                          description: A duration that the check should not exceed.
                        expr:
                          type: string
                          description: CEL that gives true, or the text of the warning,
                            if there is one.
                    alerting:
                      description: When an incident opens and closes. The less often
                        a check runs, the lower the defaults.
                      type: object
                      properties:
                        failures:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: It opens after this many failures among the
                            last `outOf` results. 3 by default.
                        outOf:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: 5 by default, or 3 if `failures` is given,
                            and never fewer than `failures`.
                        successes:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: It closes after this many passes in a row.
                            2 by default.
                        suppressedBy:
                          type: array
                          items:
                            description: Checks of the same namespace. Give a `canary`,
                              a `selector` or both.
                            type: object
                            properties:
                              canary:
                                type: string
                              check:
                                type: string
                                description: The name of one of that Canary's checks.
                              selector:
                                description: Over the labels of the Canary and of
                                  the check.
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
                                      - rule: (self.operator in ['In', 'NotIn']) ==
                                          (has(self.values) && size(self.values) >
                                          0)
                                        message: In and NotIn need values, and the
                                          other operators take none
                          maxItems: 20
                          description: What it stands behind. While one of those fails,
                            its own incidents are not told.
                    relationships:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    spec:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      description: A Pod spec.
                    testResults:
                      type: string
                      description: The folder of the reports, with a slash at its
                        end, or a path in it.
                    timeout:
                      type: integer
                      description: Minutes; 5 by default.
                    artifacts:
                      type: array
                      items:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      description: Accepted, and not kept.
              kubernetes:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                    description:
                      type: string
                    icon:
                      type: string
                    namespace:
                      type: string
                      description: Where the check is listed. It changes nothing that
                        is read.
                    labels:
                      type: object
                      additionalProperties:
                        type: string
                    dependsOn:
                      type: array
                      items:
                        type: string
                      description: Checks of this Canary that must pass first. They
                        appear in `outputs`.
                    alwaysRun:
                      type: boolean
                      description: Runs even if a check that it depends on has not
                        passed, as a clean-up must.
                    expectFailure:
                      type: boolean
                      description: Passes only if the built-in rule of its type fails.
                        A `test` must still hold.
                    test:
                      description: Fails the check unless it gives true.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    display:
                      description: Gives the message.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    transform:
                      description: Gives JSON that edits the result, or generates
                        checks or Canaries.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    transformDeleteStrategy:
                      type: string
                      description: 'MarkHealthy, MarkUnhealthy or Ignore: the last
                        result of a generated check that goes.'
                    markFailOnEmpty:
                      type: boolean
                    metrics:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                          type:
                            type: string
                            description: counter, gauge or histogram.
                          value:
                            type: string
                            description: CEL that gives a number.
                          labels:
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  type: string
                                value:
                                  type: string
                                valueExpr:
                                  type: string
                      x-kubernetes-preserve-unknown-fields: true
                    retries:
                      description: Repeats a failed check until maxRetries or timeout
                        is reached.
                      type: object
                      properties:
                        delay:
                          type: string
                          description: Before the first attempt.
                        interval:
                          type: string
                          description: Between attempts; 1s by default.
                        maxRetries:
                          type: integer
                        timeout:
                          type: string
                        disabled:
                          type: boolean
                    warn:
                      description: When a check that passes has a warning. That is
                        no downtime, and closes no health gate.
                      type: object
                      properties:
                        certificateDays:
                          type: number
                          minimum: 0
                          description: By default 14, or a sixth of the certificate's
                            lifetime if that is less. 0 is never.
                        latency:
                          type: string
                          description: A duration that the check should not exceed.
                        expr:
                          type: string
                          description: CEL that gives true, or the text of the warning,
                            if there is one.
                    alerting:
                      description: When an incident opens and closes. The less often
                        a check runs, the lower the defaults.
                      type: object
                      properties:
                        failures:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: It opens after this many failures among the
                            last `outOf` results. 3 by default.
                        outOf:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: 5 by default, or 3 if `failures` is given,
                            and never fewer than `failures`.
                        successes:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: It closes after this many passes in a row.
                            2 by default.
                        suppressedBy:
                          type: array
                          items:
                            description: Checks of the same namespace. Give a `canary`,
                              a `selector` or both.
                            type: object
                            properties:
                              canary:
                                type: string
                              check:
                                type: string
                                description: The name of one of that Canary's checks.
                              selector:
                                description: Over the labels of the Canary and of
                                  the check.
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
                                      - rule: (self.operator in ['In', 'NotIn']) ==
                                          (has(self.values) && size(self.values) >
                                          0)
                                        message: In and NotIn need values, and the
                                          other operators take none
                          maxItems: 20
                          description: What it stands behind. While one of those fails,
                            its own incidents are not told.
                    relationships:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    kubeconfig:
                      type: object
                      properties:
                        name:
                          type: string
                        value:
                          type: string
                        valueFrom:
                          description: One source, in the Canary's namespace.
                          type: object
                          properties:
                            secretKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            configMapKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            helmRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                              description: A release, and a JSONPath into its values.
                            serviceAccount:
                              type: string
                              description: A token for this account.
                      description: The content or the path of a kubeconfig, for another
                        cluster.
                    connection:
                      type: string
                      description: 'connection://NAME: a Secret with the key kubeconfig.'
                    eks:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      description: 'Refused: give a kubeconfig.'
                    gke:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      description: 'Refused: give a kubeconfig.'
                    cnrm:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      description: 'Refused: give a kubeconfig.'
                    kind:
                      type: string
                    apiVersion:
                      type: string
                    namespaceSelector:
                      type: object
                      properties:
                        name:
                          type: string
                          description: Patterns with * and !, separated by commas.
                        labelSelector:
                          type: string
                        fieldSelector:
                          type: string
                        search:
                          type: string
                          description: 'Refused: it needs Mission Control.'
                      description: The Canary's namespace by default.
                    resource:
                      type: object
                      properties:
                        name:
                          type: string
                          description: Patterns with * and !, separated by commas.
                        labelSelector:
                          type: string
                        fieldSelector:
                          type: string
                        search:
                          type: string
                          description: 'Refused: it needs Mission Control.'
                    ignore:
                      type: array
                      items:
                        type: string
                      description: Patterns of names to leave out.
                    healthy:
                      type: boolean
                    ready:
                      type: boolean
              kubernetesResource:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                    description:
                      type: string
                    icon:
                      type: string
                    namespace:
                      type: string
                      description: Where the check is listed. It changes nothing that
                        is read.
                    labels:
                      type: object
                      additionalProperties:
                        type: string
                    dependsOn:
                      type: array
                      items:
                        type: string
                      description: Checks of this Canary that must pass first. They
                        appear in `outputs`.
                    alwaysRun:
                      type: boolean
                      description: Runs even if a check that it depends on has not
                        passed, as a clean-up must.
                    expectFailure:
                      type: boolean
                      description: Passes only if the built-in rule of its type fails.
                        A `test` must still hold.
                    test:
                      description: Fails the check unless it gives true.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    display:
                      description: Gives the message.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    transform:
                      description: Gives JSON that edits the result, or generates
                        checks or Canaries.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    transformDeleteStrategy:
                      type: string
                      description: 'MarkHealthy, MarkUnhealthy or Ignore: the last
                        result of a generated check that goes.'
                    markFailOnEmpty:
                      type: boolean
                    metrics:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                          type:
                            type: string
                            description: counter, gauge or histogram.
                          value:
                            type: string
                            description: CEL that gives a number.
                          labels:
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  type: string
                                value:
                                  type: string
                                valueExpr:
                                  type: string
                      x-kubernetes-preserve-unknown-fields: true
                    retries:
                      description: Repeats a failed check until maxRetries or timeout
                        is reached.
                      type: object
                      properties:
                        delay:
                          type: string
                          description: Before the first attempt.
                        interval:
                          type: string
                          description: Between attempts; 1s by default.
                        maxRetries:
                          type: integer
                        timeout:
                          type: string
                        disabled:
                          type: boolean
                    warn:
                      description: When a check that passes has a warning. That is
                        no downtime, and closes no health gate.
                      type: object
                      properties:
                        certificateDays:
                          type: number
                          minimum: 0
                          description: By default 14, or a sixth of the certificate's
                            lifetime if that is less. 0 is never.
                        latency:
                          type: string
                          description: A duration that the check should not exceed.
                        expr:
                          type: string
                          description: CEL that gives true, or the text of the warning,
                            if there is one.
                    alerting:
                      description: When an incident opens and closes. The less often
                        a check runs, the lower the defaults.
                      type: object
                      properties:
                        failures:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: It opens after this many failures among the
                            last `outOf` results. 3 by default.
                        outOf:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: 5 by default, or 3 if `failures` is given,
                            and never fewer than `failures`.
                        successes:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: It closes after this many passes in a row.
                            2 by default.
                        suppressedBy:
                          type: array
                          items:
                            description: Checks of the same namespace. Give a `canary`,
                              a `selector` or both.
                            type: object
                            properties:
                              canary:
                                type: string
                              check:
                                type: string
                                description: The name of one of that Canary's checks.
                              selector:
                                description: Over the labels of the Canary and of
                                  the check.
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
                                      - rule: (self.operator in ['In', 'NotIn']) ==
                                          (has(self.values) && size(self.values) >
                                          0)
                                        message: In and NotIn need values, and the
                                          other operators take none
                          maxItems: 20
                          description: What it stands behind. While one of those fails,
                            its own incidents are not told.
                    relationships:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    kubeconfig:
                      type: object
                      properties:
                        name:
                          type: string
                        value:
                          type: string
                        valueFrom:
                          description: One source, in the Canary's namespace.
                          type: object
                          properties:
                            secretKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            configMapKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            helmRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                              description: A release, and a JSONPath into its values.
                            serviceAccount:
                              type: string
                              description: A token for this account.
                      description: The content or the path of a kubeconfig, for another
                        cluster.
                    connection:
                      type: string
                      description: 'connection://NAME: a Secret with the key kubeconfig.'
                    eks:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      description: 'Refused: give a kubeconfig.'
                    gke:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      description: 'Refused: give a kubeconfig.'
                    cnrm:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      description: 'Refused: give a kubeconfig.'
                    resources:
                      x-kubernetes-preserve-unknown-fields: true
                      description: Created for each run.
                    staticResources:
                      x-kubernetes-preserve-unknown-fields: true
                      description: Kept until the check or its Canary goes.
                    checks:
                      type: array
                      items:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-preserve-unknown-fields: true
                      description: Canary specs, templated with `resources` and `staticResources`.
                    waitFor:
                      type: object
                      properties:
                        expr:
                          type: string
                          description: CEL over `resources`. By default, all must
                            be ready.
                        timeout:
                          type: string
                        interval:
                          type: string
                        disable:
                          type: boolean
                        delete:
                          type: boolean
                          description: Also wait until the objects are gone.
                    clearResources:
                      type: boolean
                      description: Accepted. What an interrupted run left is always
                        deleted first.
                    checkRetries:
                      description: The old name of retries.
                      type: object
                      properties:
                        delay:
                          type: string
                          description: Before the first attempt.
                        interval:
                          type: string
                          description: Between attempts; 1s by default.
                        maxRetries:
                          type: integer
                        timeout:
                          type: string
                        disabled:
                          type: boolean
              ldap:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                    description:
                      type: string
                    icon:
                      type: string
                    namespace:
                      type: string
                      description: Where the check is listed. It changes nothing that
                        is read.
                    labels:
                      type: object
                      additionalProperties:
                        type: string
                    dependsOn:
                      type: array
                      items:
                        type: string
                      description: Checks of this Canary that must pass first. They
                        appear in `outputs`.
                    alwaysRun:
                      type: boolean
                      description: Runs even if a check that it depends on has not
                        passed, as a clean-up must.
                    expectFailure:
                      type: boolean
                      description: Passes only if the built-in rule of its type fails.
                        A `test` must still hold.
                    test:
                      description: Fails the check unless it gives true.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    display:
                      description: Gives the message.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    transform:
                      description: Gives JSON that edits the result, or generates
                        checks or Canaries.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    transformDeleteStrategy:
                      type: string
                      description: 'MarkHealthy, MarkUnhealthy or Ignore: the last
                        result of a generated check that goes.'
                    markFailOnEmpty:
                      type: boolean
                    metrics:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                          type:
                            type: string
                            description: counter, gauge or histogram.
                          value:
                            type: string
                            description: CEL that gives a number.
                          labels:
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  type: string
                                value:
                                  type: string
                                valueExpr:
                                  type: string
                      x-kubernetes-preserve-unknown-fields: true
                    retries:
                      description: Repeats a failed check until maxRetries or timeout
                        is reached.
                      type: object
                      properties:
                        delay:
                          type: string
                          description: Before the first attempt.
                        interval:
                          type: string
                          description: Between attempts; 1s by default.
                        maxRetries:
                          type: integer
                        timeout:
                          type: string
                        disabled:
                          type: boolean
                    warn:
                      description: When a check that passes has a warning. That is
                        no downtime, and closes no health gate.
                      type: object
                      properties:
                        certificateDays:
                          type: number
                          minimum: 0
                          description: By default 14, or a sixth of the certificate's
                            lifetime if that is less. 0 is never.
                        latency:
                          type: string
                          description: A duration that the check should not exceed.
                        expr:
                          type: string
                          description: CEL that gives true, or the text of the warning,
                            if there is one.
                    alerting:
                      description: When an incident opens and closes. The less often
                        a check runs, the lower the defaults.
                      type: object
                      properties:
                        failures:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: It opens after this many failures among the
                            last `outOf` results. 3 by default.
                        outOf:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: 5 by default, or 3 if `failures` is given,
                            and never fewer than `failures`.
                        successes:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: It closes after this many passes in a row.
                            2 by default.
                        suppressedBy:
                          type: array
                          items:
                            description: Checks of the same namespace. Give a `canary`,
                              a `selector` or both.
                            type: object
                            properties:
                              canary:
                                type: string
                              check:
                                type: string
                                description: The name of one of that Canary's checks.
                              selector:
                                description: Over the labels of the Canary and of
                                  the check.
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
                                      - rule: (self.operator in ['In', 'NotIn']) ==
                                          (has(self.values) && size(self.values) >
                                          0)
                                        message: In and NotIn need values, and the
                                          other operators take none
                          maxItems: 20
                          description: What it stands behind. While one of those fails,
                            its own incidents are not told.
                    relationships:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    url:
                      type: string
                    username:
                      type: object
                      properties:
                        name:
                          type: string
                        value:
                          type: string
                        valueFrom:
                          description: One source, in the Canary's namespace.
                          type: object
                          properties:
                            secretKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            configMapKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            helmRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                              description: A release, and a JSONPath into its values.
                            serviceAccount:
                              type: string
                              description: A token for this account.
                    password:
                      type: object
                      properties:
                        name:
                          type: string
                        value:
                          type: string
                        valueFrom:
                          description: One source, in the Canary's namespace.
                          type: object
                          properties:
                            secretKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            configMapKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            helmRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                              description: A release, and a JSONPath into its values.
                            serviceAccount:
                              type: string
                              description: A token for this account.
                    connection:
                      type: string
                      description: 'connection://NAME: a Secret with any of the keys
                        url, username and password.'
                    timeout:
                      type: integer
                      description: Seconds for the whole attempt.
                    bindDN:
                      type: string
                      description: Where the search starts. The username is what binds.
                    userSearch:
                      type: string
                      description: A filter; (objectClass=*) by default.
                    skipTLSVerify:
                      type: boolean
                    tlsConfig:
                      type: object
                      properties:
                        ca:
                          type: object
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                            valueFrom:
                              description: One source, in the Canary's namespace.
                              type: object
                              properties:
                                secretKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                configMapKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                helmRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                  description: A release, and a JSONPath into its
                                    values.
                                serviceAccount:
                                  type: string
                                  description: A token for this account.
                          description: Trusted besides the system's roots.
                        cert:
                          type: object
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                            valueFrom:
                              description: One source, in the Canary's namespace.
                              type: object
                              properties:
                                secretKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                configMapKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                helmRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                  description: A release, and a JSONPath into its
                                    values.
                                serviceAccount:
                                  type: string
                                  description: A token for this account.
                        key:
                          type: object
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                            valueFrom:
                              description: One source, in the Canary's namespace.
                              type: object
                              properties:
                                secretKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                configMapKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                helmRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                  description: A release, and a JSONPath into its
                                    values.
                                serviceAccount:
                                  type: string
                                  description: A token for this account.
                        insecureSkipVerify:
                          type: boolean
                        handshakeTimeout:
                          x-kubernetes-int-or-string: true
                        allowLegacy:
                          type: boolean
                          description: Also accepts TLS 1.0 and 1.1, SHA-1 signatures
                            and very short keys.
                        serverName:
                          type: string
                          description: The name to ask for and to verify, instead
                            of the host's.
                      description: With ldap://, it requires StartTLS.
                    insecurePlaintext:
                      type: boolean
                      description: With ldap://, sends the password without StartTLS,
                        to any server that answers.
              mongodb:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                    description:
                      type: string
                    icon:
                      type: string
                    namespace:
                      type: string
                      description: Where the check is listed. It changes nothing that
                        is read.
                    labels:
                      type: object
                      additionalProperties:
                        type: string
                    dependsOn:
                      type: array
                      items:
                        type: string
                      description: Checks of this Canary that must pass first. They
                        appear in `outputs`.
                    alwaysRun:
                      type: boolean
                      description: Runs even if a check that it depends on has not
                        passed, as a clean-up must.
                    expectFailure:
                      type: boolean
                      description: Passes only if the built-in rule of its type fails.
                        A `test` must still hold.
                    test:
                      description: Fails the check unless it gives true.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    display:
                      description: Gives the message.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    transform:
                      description: Gives JSON that edits the result, or generates
                        checks or Canaries.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    transformDeleteStrategy:
                      type: string
                      description: 'MarkHealthy, MarkUnhealthy or Ignore: the last
                        result of a generated check that goes.'
                    markFailOnEmpty:
                      type: boolean
                    metrics:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                          type:
                            type: string
                            description: counter, gauge or histogram.
                          value:
                            type: string
                            description: CEL that gives a number.
                          labels:
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  type: string
                                value:
                                  type: string
                                valueExpr:
                                  type: string
                      x-kubernetes-preserve-unknown-fields: true
                    retries:
                      description: Repeats a failed check until maxRetries or timeout
                        is reached.
                      type: object
                      properties:
                        delay:
                          type: string
                          description: Before the first attempt.
                        interval:
                          type: string
                          description: Between attempts; 1s by default.
                        maxRetries:
                          type: integer
                        timeout:
                          type: string
                        disabled:
                          type: boolean
                    warn:
                      description: When a check that passes has a warning. That is
                        no downtime, and closes no health gate.
                      type: object
                      properties:
                        certificateDays:
                          type: number
                          minimum: 0
                          description: By default 14, or a sixth of the certificate's
                            lifetime if that is less. 0 is never.
                        latency:
                          type: string
                          description: A duration that the check should not exceed.
                        expr:
                          type: string
                          description: CEL that gives true, or the text of the warning,
                            if there is one.
                    alerting:
                      description: When an incident opens and closes. The less often
                        a check runs, the lower the defaults.
                      type: object
                      properties:
                        failures:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: It opens after this many failures among the
                            last `outOf` results. 3 by default.
                        outOf:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: 5 by default, or 3 if `failures` is given,
                            and never fewer than `failures`.
                        successes:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: It closes after this many passes in a row.
                            2 by default.
                        suppressedBy:
                          type: array
                          items:
                            description: Checks of the same namespace. Give a `canary`,
                              a `selector` or both.
                            type: object
                            properties:
                              canary:
                                type: string
                              check:
                                type: string
                                description: The name of one of that Canary's checks.
                              selector:
                                description: Over the labels of the Canary and of
                                  the check.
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
                                      - rule: (self.operator in ['In', 'NotIn']) ==
                                          (has(self.values) && size(self.values) >
                                          0)
                                        message: In and NotIn need values, and the
                                          other operators take none
                          maxItems: 20
                          description: What it stands behind. While one of those fails,
                            its own incidents are not told.
                    relationships:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    url:
                      type: string
                    username:
                      type: object
                      properties:
                        name:
                          type: string
                        value:
                          type: string
                        valueFrom:
                          description: One source, in the Canary's namespace.
                          type: object
                          properties:
                            secretKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            configMapKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            helmRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                              description: A release, and a JSONPath into its values.
                            serviceAccount:
                              type: string
                              description: A token for this account.
                    password:
                      type: object
                      properties:
                        name:
                          type: string
                        value:
                          type: string
                        valueFrom:
                          description: One source, in the Canary's namespace.
                          type: object
                          properties:
                            secretKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            configMapKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            helmRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                              description: A release, and a JSONPath into its values.
                            serviceAccount:
                              type: string
                              description: A token for this account.
                    connection:
                      type: string
                      description: 'connection://NAME: a Secret with any of the keys
                        url, username and password.'
                    timeout:
                      type: integer
                      description: Seconds for the whole attempt.
              mssql:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                    description:
                      type: string
                    icon:
                      type: string
                    namespace:
                      type: string
                      description: Where the check is listed. It changes nothing that
                        is read.
                    labels:
                      type: object
                      additionalProperties:
                        type: string
                    dependsOn:
                      type: array
                      items:
                        type: string
                      description: Checks of this Canary that must pass first. They
                        appear in `outputs`.
                    alwaysRun:
                      type: boolean
                      description: Runs even if a check that it depends on has not
                        passed, as a clean-up must.
                    expectFailure:
                      type: boolean
                      description: Passes only if the built-in rule of its type fails.
                        A `test` must still hold.
                    test:
                      description: Fails the check unless it gives true.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    display:
                      description: Gives the message.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    transform:
                      description: Gives JSON that edits the result, or generates
                        checks or Canaries.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    transformDeleteStrategy:
                      type: string
                      description: 'MarkHealthy, MarkUnhealthy or Ignore: the last
                        result of a generated check that goes.'
                    markFailOnEmpty:
                      type: boolean
                    metrics:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                          type:
                            type: string
                            description: counter, gauge or histogram.
                          value:
                            type: string
                            description: CEL that gives a number.
                          labels:
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  type: string
                                value:
                                  type: string
                                valueExpr:
                                  type: string
                      x-kubernetes-preserve-unknown-fields: true
                    retries:
                      description: Repeats a failed check until maxRetries or timeout
                        is reached.
                      type: object
                      properties:
                        delay:
                          type: string
                          description: Before the first attempt.
                        interval:
                          type: string
                          description: Between attempts; 1s by default.
                        maxRetries:
                          type: integer
                        timeout:
                          type: string
                        disabled:
                          type: boolean
                    warn:
                      description: When a check that passes has a warning. That is
                        no downtime, and closes no health gate.
                      type: object
                      properties:
                        certificateDays:
                          type: number
                          minimum: 0
                          description: By default 14, or a sixth of the certificate's
                            lifetime if that is less. 0 is never.
                        latency:
                          type: string
                          description: A duration that the check should not exceed.
                        expr:
                          type: string
                          description: CEL that gives true, or the text of the warning,
                            if there is one.
                    alerting:
                      description: When an incident opens and closes. The less often
                        a check runs, the lower the defaults.
                      type: object
                      properties:
                        failures:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: It opens after this many failures among the
                            last `outOf` results. 3 by default.
                        outOf:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: 5 by default, or 3 if `failures` is given,
                            and never fewer than `failures`.
                        successes:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: It closes after this many passes in a row.
                            2 by default.
                        suppressedBy:
                          type: array
                          items:
                            description: Checks of the same namespace. Give a `canary`,
                              a `selector` or both.
                            type: object
                            properties:
                              canary:
                                type: string
                              check:
                                type: string
                                description: The name of one of that Canary's checks.
                              selector:
                                description: Over the labels of the Canary and of
                                  the check.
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
                                      - rule: (self.operator in ['In', 'NotIn']) ==
                                          (has(self.values) && size(self.values) >
                                          0)
                                        message: In and NotIn need values, and the
                                          other operators take none
                          maxItems: 20
                          description: What it stands behind. While one of those fails,
                            its own incidents are not told.
                    relationships:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    url:
                      type: string
                    username:
                      type: object
                      properties:
                        name:
                          type: string
                        value:
                          type: string
                        valueFrom:
                          description: One source, in the Canary's namespace.
                          type: object
                          properties:
                            secretKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            configMapKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            helmRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                              description: A release, and a JSONPath into its values.
                            serviceAccount:
                              type: string
                              description: A token for this account.
                    password:
                      type: object
                      properties:
                        name:
                          type: string
                        value:
                          type: string
                        valueFrom:
                          description: One source, in the Canary's namespace.
                          type: object
                          properties:
                            secretKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            configMapKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            helmRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                              description: A release, and a JSONPath into its values.
                            serviceAccount:
                              type: string
                              description: A token for this account.
                    connection:
                      type: string
                      description: 'connection://NAME: a Secret with any of the keys
                        url, username and password.'
                    timeout:
                      type: integer
                      description: Seconds for the whole attempt.
                    query:
                      type: string
                      description: A template. SELECT 1 by default.
                    results:
                      type: integer
                      description: The least number of rows.
              mysql:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                    description:
                      type: string
                    icon:
                      type: string
                    namespace:
                      type: string
                      description: Where the check is listed. It changes nothing that
                        is read.
                    labels:
                      type: object
                      additionalProperties:
                        type: string
                    dependsOn:
                      type: array
                      items:
                        type: string
                      description: Checks of this Canary that must pass first. They
                        appear in `outputs`.
                    alwaysRun:
                      type: boolean
                      description: Runs even if a check that it depends on has not
                        passed, as a clean-up must.
                    expectFailure:
                      type: boolean
                      description: Passes only if the built-in rule of its type fails.
                        A `test` must still hold.
                    test:
                      description: Fails the check unless it gives true.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    display:
                      description: Gives the message.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    transform:
                      description: Gives JSON that edits the result, or generates
                        checks or Canaries.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    transformDeleteStrategy:
                      type: string
                      description: 'MarkHealthy, MarkUnhealthy or Ignore: the last
                        result of a generated check that goes.'
                    markFailOnEmpty:
                      type: boolean
                    metrics:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                          type:
                            type: string
                            description: counter, gauge or histogram.
                          value:
                            type: string
                            description: CEL that gives a number.
                          labels:
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  type: string
                                value:
                                  type: string
                                valueExpr:
                                  type: string
                      x-kubernetes-preserve-unknown-fields: true
                    retries:
                      description: Repeats a failed check until maxRetries or timeout
                        is reached.
                      type: object
                      properties:
                        delay:
                          type: string
                          description: Before the first attempt.
                        interval:
                          type: string
                          description: Between attempts; 1s by default.
                        maxRetries:
                          type: integer
                        timeout:
                          type: string
                        disabled:
                          type: boolean
                    warn:
                      description: When a check that passes has a warning. That is
                        no downtime, and closes no health gate.
                      type: object
                      properties:
                        certificateDays:
                          type: number
                          minimum: 0
                          description: By default 14, or a sixth of the certificate's
                            lifetime if that is less. 0 is never.
                        latency:
                          type: string
                          description: A duration that the check should not exceed.
                        expr:
                          type: string
                          description: CEL that gives true, or the text of the warning,
                            if there is one.
                    alerting:
                      description: When an incident opens and closes. The less often
                        a check runs, the lower the defaults.
                      type: object
                      properties:
                        failures:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: It opens after this many failures among the
                            last `outOf` results. 3 by default.
                        outOf:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: 5 by default, or 3 if `failures` is given,
                            and never fewer than `failures`.
                        successes:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: It closes after this many passes in a row.
                            2 by default.
                        suppressedBy:
                          type: array
                          items:
                            description: Checks of the same namespace. Give a `canary`,
                              a `selector` or both.
                            type: object
                            properties:
                              canary:
                                type: string
                              check:
                                type: string
                                description: The name of one of that Canary's checks.
                              selector:
                                description: Over the labels of the Canary and of
                                  the check.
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
                                      - rule: (self.operator in ['In', 'NotIn']) ==
                                          (has(self.values) && size(self.values) >
                                          0)
                                        message: In and NotIn need values, and the
                                          other operators take none
                          maxItems: 20
                          description: What it stands behind. While one of those fails,
                            its own incidents are not told.
                    relationships:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    url:
                      type: string
                    username:
                      type: object
                      properties:
                        name:
                          type: string
                        value:
                          type: string
                        valueFrom:
                          description: One source, in the Canary's namespace.
                          type: object
                          properties:
                            secretKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            configMapKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            helmRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                              description: A release, and a JSONPath into its values.
                            serviceAccount:
                              type: string
                              description: A token for this account.
                    password:
                      type: object
                      properties:
                        name:
                          type: string
                        value:
                          type: string
                        valueFrom:
                          description: One source, in the Canary's namespace.
                          type: object
                          properties:
                            secretKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            configMapKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            helmRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                              description: A release, and a JSONPath into its values.
                            serviceAccount:
                              type: string
                              description: A token for this account.
                    connection:
                      type: string
                      description: 'connection://NAME: a Secret with any of the keys
                        url, username and password.'
                    timeout:
                      type: integer
                      description: Seconds for the whole attempt.
                    query:
                      type: string
                      description: A template. SELECT 1 by default.
                    results:
                      type: integer
                      description: The least number of rows.
                    tlsConfig:
                      type: object
                      properties:
                        ca:
                          type: object
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                            valueFrom:
                              description: One source, in the Canary's namespace.
                              type: object
                              properties:
                                secretKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                configMapKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                helmRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                  description: A release, and a JSONPath into its
                                    values.
                                serviceAccount:
                                  type: string
                                  description: A token for this account.
                          description: Trusted besides the system's roots.
                        cert:
                          type: object
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                            valueFrom:
                              description: One source, in the Canary's namespace.
                              type: object
                              properties:
                                secretKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                configMapKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                helmRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                  description: A release, and a JSONPath into its
                                    values.
                                serviceAccount:
                                  type: string
                                  description: A token for this account.
                        key:
                          type: object
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                            valueFrom:
                              description: One source, in the Canary's namespace.
                              type: object
                              properties:
                                secretKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                configMapKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                helmRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                  description: A release, and a JSONPath into its
                                    values.
                                serviceAccount:
                                  type: string
                                  description: A token for this account.
                        insecureSkipVerify:
                          type: boolean
                        handshakeTimeout:
                          x-kubernetes-int-or-string: true
                        allowLegacy:
                          type: boolean
                          description: Also accepts TLS 1.0 and 1.1, SHA-1 signatures
                            and very short keys.
                        serverName:
                          type: string
                          description: The name to ask for and to verify, instead
                            of the host's.
                      description: Requires TLS, and verifies the server unless it
                        has insecureSkipVerify.
              namespace:
                type: array
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
              ntp:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                    description:
                      type: string
                    icon:
                      type: string
                    namespace:
                      type: string
                      description: Where the check is listed. It changes nothing that
                        is read.
                    labels:
                      type: object
                      additionalProperties:
                        type: string
                    dependsOn:
                      type: array
                      items:
                        type: string
                      description: Checks of this Canary that must pass first. They
                        appear in `outputs`.
                    alwaysRun:
                      type: boolean
                      description: Runs even if a check that it depends on has not
                        passed, as a clean-up must.
                    expectFailure:
                      type: boolean
                      description: Passes only if the built-in rule of its type fails.
                        A `test` must still hold.
                    test:
                      description: Fails the check unless it gives true.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    display:
                      description: Gives the message.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    transform:
                      description: Gives JSON that edits the result, or generates
                        checks or Canaries.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    transformDeleteStrategy:
                      type: string
                      description: 'MarkHealthy, MarkUnhealthy or Ignore: the last
                        result of a generated check that goes.'
                    markFailOnEmpty:
                      type: boolean
                    metrics:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                          type:
                            type: string
                            description: counter, gauge or histogram.
                          value:
                            type: string
                            description: CEL that gives a number.
                          labels:
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  type: string
                                value:
                                  type: string
                                valueExpr:
                                  type: string
                      x-kubernetes-preserve-unknown-fields: true
                    retries:
                      description: Repeats a failed check until maxRetries or timeout
                        is reached.
                      type: object
                      properties:
                        delay:
                          type: string
                          description: Before the first attempt.
                        interval:
                          type: string
                          description: Between attempts; 1s by default.
                        maxRetries:
                          type: integer
                        timeout:
                          type: string
                        disabled:
                          type: boolean
                    warn:
                      description: When a check that passes has a warning. That is
                        no downtime, and closes no health gate.
                      type: object
                      properties:
                        certificateDays:
                          type: number
                          minimum: 0
                          description: By default 14, or a sixth of the certificate's
                            lifetime if that is less. 0 is never.
                        latency:
                          type: string
                          description: A duration that the check should not exceed.
                        expr:
                          type: string
                          description: CEL that gives true, or the text of the warning,
                            if there is one.
                    alerting:
                      description: When an incident opens and closes. The less often
                        a check runs, the lower the defaults.
                      type: object
                      properties:
                        failures:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: It opens after this many failures among the
                            last `outOf` results. 3 by default.
                        outOf:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: 5 by default, or 3 if `failures` is given,
                            and never fewer than `failures`.
                        successes:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: It closes after this many passes in a row.
                            2 by default.
                        suppressedBy:
                          type: array
                          items:
                            description: Checks of the same namespace. Give a `canary`,
                              a `selector` or both.
                            type: object
                            properties:
                              canary:
                                type: string
                              check:
                                type: string
                                description: The name of one of that Canary's checks.
                              selector:
                                description: Over the labels of the Canary and of
                                  the check.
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
                                      - rule: (self.operator in ['In', 'NotIn']) ==
                                          (has(self.values) && size(self.values) >
                                          0)
                                        message: In and NotIn need values, and the
                                          other operators take none
                          maxItems: 20
                          description: What it stands behind. While one of those fails,
                            its own incidents are not told.
                    relationships:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    server:
                      type: string
                    port:
                      type: integer
                    maxOffset:
                      type: string
                      description: How far its clock may be from that of the machine
                        which runs the check.
                    maxStratum:
                      type: integer
                    timeout:
                      type: integer
                      description: Seconds.
              opensearch:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                    description:
                      type: string
                    icon:
                      type: string
                    namespace:
                      type: string
                      description: Where the check is listed. It changes nothing that
                        is read.
                    labels:
                      type: object
                      additionalProperties:
                        type: string
                    dependsOn:
                      type: array
                      items:
                        type: string
                      description: Checks of this Canary that must pass first. They
                        appear in `outputs`.
                    alwaysRun:
                      type: boolean
                      description: Runs even if a check that it depends on has not
                        passed, as a clean-up must.
                    expectFailure:
                      type: boolean
                      description: Passes only if the built-in rule of its type fails.
                        A `test` must still hold.
                    test:
                      description: Fails the check unless it gives true.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    display:
                      description: Gives the message.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    transform:
                      description: Gives JSON that edits the result, or generates
                        checks or Canaries.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    transformDeleteStrategy:
                      type: string
                      description: 'MarkHealthy, MarkUnhealthy or Ignore: the last
                        result of a generated check that goes.'
                    markFailOnEmpty:
                      type: boolean
                    metrics:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                          type:
                            type: string
                            description: counter, gauge or histogram.
                          value:
                            type: string
                            description: CEL that gives a number.
                          labels:
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  type: string
                                value:
                                  type: string
                                valueExpr:
                                  type: string
                      x-kubernetes-preserve-unknown-fields: true
                    retries:
                      description: Repeats a failed check until maxRetries or timeout
                        is reached.
                      type: object
                      properties:
                        delay:
                          type: string
                          description: Before the first attempt.
                        interval:
                          type: string
                          description: Between attempts; 1s by default.
                        maxRetries:
                          type: integer
                        timeout:
                          type: string
                        disabled:
                          type: boolean
                    warn:
                      description: When a check that passes has a warning. That is
                        no downtime, and closes no health gate.
                      type: object
                      properties:
                        certificateDays:
                          type: number
                          minimum: 0
                          description: By default 14, or a sixth of the certificate's
                            lifetime if that is less. 0 is never.
                        latency:
                          type: string
                          description: A duration that the check should not exceed.
                        expr:
                          type: string
                          description: CEL that gives true, or the text of the warning,
                            if there is one.
                    alerting:
                      description: When an incident opens and closes. The less often
                        a check runs, the lower the defaults.
                      type: object
                      properties:
                        failures:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: It opens after this many failures among the
                            last `outOf` results. 3 by default.
                        outOf:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: 5 by default, or 3 if `failures` is given,
                            and never fewer than `failures`.
                        successes:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: It closes after this many passes in a row.
                            2 by default.
                        suppressedBy:
                          type: array
                          items:
                            description: Checks of the same namespace. Give a `canary`,
                              a `selector` or both.
                            type: object
                            properties:
                              canary:
                                type: string
                              check:
                                type: string
                                description: The name of one of that Canary's checks.
                              selector:
                                description: Over the labels of the Canary and of
                                  the check.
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
                                      - rule: (self.operator in ['In', 'NotIn']) ==
                                          (has(self.values) && size(self.values) >
                                          0)
                                        message: In and NotIn need values, and the
                                          other operators take none
                          maxItems: 20
                          description: What it stands behind. While one of those fails,
                            its own incidents are not told.
                    relationships:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    url:
                      type: string
                    username:
                      type: object
                      properties:
                        name:
                          type: string
                        value:
                          type: string
                        valueFrom:
                          description: One source, in the Canary's namespace.
                          type: object
                          properties:
                            secretKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            configMapKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            helmRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                              description: A release, and a JSONPath into its values.
                            serviceAccount:
                              type: string
                              description: A token for this account.
                    password:
                      type: object
                      properties:
                        name:
                          type: string
                        value:
                          type: string
                        valueFrom:
                          description: One source, in the Canary's namespace.
                          type: object
                          properties:
                            secretKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            configMapKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            helmRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                              description: A release, and a JSONPath into its values.
                            serviceAccount:
                              type: string
                              description: A token for this account.
                    connection:
                      type: string
                      description: 'connection://NAME: a Secret with any of the keys
                        url, username and password.'
                    index:
                      type: string
                    query:
                      type: string
                      description: The body of the search, as JSON.
                    results:
                      type: integer
                      description: The exact number of hits.
                    timeout:
                      type: integer
                      description: Seconds for the whole attempt.
                    tlsConfig:
                      type: object
                      properties:
                        ca:
                          type: object
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                            valueFrom:
                              description: One source, in the Canary's namespace.
                              type: object
                              properties:
                                secretKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                configMapKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                helmRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                  description: A release, and a JSONPath into its
                                    values.
                                serviceAccount:
                                  type: string
                                  description: A token for this account.
                          description: Trusted besides the system's roots.
                        cert:
                          type: object
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                            valueFrom:
                              description: One source, in the Canary's namespace.
                              type: object
                              properties:
                                secretKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                configMapKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                helmRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                  description: A release, and a JSONPath into its
                                    values.
                                serviceAccount:
                                  type: string
                                  description: A token for this account.
                        key:
                          type: object
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                            valueFrom:
                              description: One source, in the Canary's namespace.
                              type: object
                              properties:
                                secretKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                configMapKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                helmRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                  description: A release, and a JSONPath into its
                                    values.
                                serviceAccount:
                                  type: string
                                  description: A token for this account.
                        insecureSkipVerify:
                          type: boolean
                        handshakeTimeout:
                          x-kubernetes-int-or-string: true
                        allowLegacy:
                          type: boolean
                          description: Also accepts TLS 1.0 and 1.1, SHA-1 signatures
                            and very short keys.
                        serverName:
                          type: string
                          description: The name to ask for and to verify, instead
                            of the host's.
              pod:
                type: array
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
              postgres:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                    description:
                      type: string
                    icon:
                      type: string
                    namespace:
                      type: string
                      description: Where the check is listed. It changes nothing that
                        is read.
                    labels:
                      type: object
                      additionalProperties:
                        type: string
                    dependsOn:
                      type: array
                      items:
                        type: string
                      description: Checks of this Canary that must pass first. They
                        appear in `outputs`.
                    alwaysRun:
                      type: boolean
                      description: Runs even if a check that it depends on has not
                        passed, as a clean-up must.
                    expectFailure:
                      type: boolean
                      description: Passes only if the built-in rule of its type fails.
                        A `test` must still hold.
                    test:
                      description: Fails the check unless it gives true.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    display:
                      description: Gives the message.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    transform:
                      description: Gives JSON that edits the result, or generates
                        checks or Canaries.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    transformDeleteStrategy:
                      type: string
                      description: 'MarkHealthy, MarkUnhealthy or Ignore: the last
                        result of a generated check that goes.'
                    markFailOnEmpty:
                      type: boolean
                    metrics:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                          type:
                            type: string
                            description: counter, gauge or histogram.
                          value:
                            type: string
                            description: CEL that gives a number.
                          labels:
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  type: string
                                value:
                                  type: string
                                valueExpr:
                                  type: string
                      x-kubernetes-preserve-unknown-fields: true
                    retries:
                      description: Repeats a failed check until maxRetries or timeout
                        is reached.
                      type: object
                      properties:
                        delay:
                          type: string
                          description: Before the first attempt.
                        interval:
                          type: string
                          description: Between attempts; 1s by default.
                        maxRetries:
                          type: integer
                        timeout:
                          type: string
                        disabled:
                          type: boolean
                    warn:
                      description: When a check that passes has a warning. That is
                        no downtime, and closes no health gate.
                      type: object
                      properties:
                        certificateDays:
                          type: number
                          minimum: 0
                          description: By default 14, or a sixth of the certificate's
                            lifetime if that is less. 0 is never.
                        latency:
                          type: string
                          description: A duration that the check should not exceed.
                        expr:
                          type: string
                          description: CEL that gives true, or the text of the warning,
                            if there is one.
                    alerting:
                      description: When an incident opens and closes. The less often
                        a check runs, the lower the defaults.
                      type: object
                      properties:
                        failures:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: It opens after this many failures among the
                            last `outOf` results. 3 by default.
                        outOf:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: 5 by default, or 3 if `failures` is given,
                            and never fewer than `failures`.
                        successes:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: It closes after this many passes in a row.
                            2 by default.
                        suppressedBy:
                          type: array
                          items:
                            description: Checks of the same namespace. Give a `canary`,
                              a `selector` or both.
                            type: object
                            properties:
                              canary:
                                type: string
                              check:
                                type: string
                                description: The name of one of that Canary's checks.
                              selector:
                                description: Over the labels of the Canary and of
                                  the check.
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
                                      - rule: (self.operator in ['In', 'NotIn']) ==
                                          (has(self.values) && size(self.values) >
                                          0)
                                        message: In and NotIn need values, and the
                                          other operators take none
                          maxItems: 20
                          description: What it stands behind. While one of those fails,
                            its own incidents are not told.
                    relationships:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    url:
                      type: string
                    username:
                      type: object
                      properties:
                        name:
                          type: string
                        value:
                          type: string
                        valueFrom:
                          description: One source, in the Canary's namespace.
                          type: object
                          properties:
                            secretKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            configMapKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            helmRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                              description: A release, and a JSONPath into its values.
                            serviceAccount:
                              type: string
                              description: A token for this account.
                    password:
                      type: object
                      properties:
                        name:
                          type: string
                        value:
                          type: string
                        valueFrom:
                          description: One source, in the Canary's namespace.
                          type: object
                          properties:
                            secretKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            configMapKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            helmRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                              description: A release, and a JSONPath into its values.
                            serviceAccount:
                              type: string
                              description: A token for this account.
                    connection:
                      type: string
                      description: 'connection://NAME: a Secret with any of the keys
                        url, username and password.'
                    timeout:
                      type: integer
                      description: Seconds for the whole attempt.
                    query:
                      type: string
                      description: A template. SELECT 1 by default.
                    results:
                      type: integer
                      description: The least number of rows.
                    tlsConfig:
                      type: object
                      properties:
                        ca:
                          type: object
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                            valueFrom:
                              description: One source, in the Canary's namespace.
                              type: object
                              properties:
                                secretKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                configMapKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                helmRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                  description: A release, and a JSONPath into its
                                    values.
                                serviceAccount:
                                  type: string
                                  description: A token for this account.
                          description: Trusted besides the system's roots.
                        cert:
                          type: object
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                            valueFrom:
                              description: One source, in the Canary's namespace.
                              type: object
                              properties:
                                secretKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                configMapKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                helmRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                  description: A release, and a JSONPath into its
                                    values.
                                serviceAccount:
                                  type: string
                                  description: A token for this account.
                        key:
                          type: object
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                            valueFrom:
                              description: One source, in the Canary's namespace.
                              type: object
                              properties:
                                secretKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                configMapKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                helmRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                  description: A release, and a JSONPath into its
                                    values.
                                serviceAccount:
                                  type: string
                                  description: A token for this account.
                        insecureSkipVerify:
                          type: boolean
                        handshakeTimeout:
                          x-kubernetes-int-or-string: true
                        allowLegacy:
                          type: boolean
                          description: Also accepts TLS 1.0 and 1.1, SHA-1 signatures
                            and very short keys.
                        serverName:
                          type: string
                          description: The name to ask for and to verify, instead
                            of the host's.
                      description: Requires TLS, and verifies the server unless it
                        has insecureSkipVerify.
              prometheus:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                    description:
                      type: string
                    icon:
                      type: string
                    namespace:
                      type: string
                      description: Where the check is listed. It changes nothing that
                        is read.
                    labels:
                      type: object
                      additionalProperties:
                        type: string
                    dependsOn:
                      type: array
                      items:
                        type: string
                      description: Checks of this Canary that must pass first. They
                        appear in `outputs`.
                    alwaysRun:
                      type: boolean
                      description: Runs even if a check that it depends on has not
                        passed, as a clean-up must.
                    expectFailure:
                      type: boolean
                      description: Passes only if the built-in rule of its type fails.
                        A `test` must still hold.
                    test:
                      description: Fails the check unless it gives true.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    display:
                      description: Gives the message.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    transform:
                      description: Gives JSON that edits the result, or generates
                        checks or Canaries.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    transformDeleteStrategy:
                      type: string
                      description: 'MarkHealthy, MarkUnhealthy or Ignore: the last
                        result of a generated check that goes.'
                    markFailOnEmpty:
                      type: boolean
                    metrics:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                          type:
                            type: string
                            description: counter, gauge or histogram.
                          value:
                            type: string
                            description: CEL that gives a number.
                          labels:
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  type: string
                                value:
                                  type: string
                                valueExpr:
                                  type: string
                      x-kubernetes-preserve-unknown-fields: true
                    retries:
                      description: Repeats a failed check until maxRetries or timeout
                        is reached.
                      type: object
                      properties:
                        delay:
                          type: string
                          description: Before the first attempt.
                        interval:
                          type: string
                          description: Between attempts; 1s by default.
                        maxRetries:
                          type: integer
                        timeout:
                          type: string
                        disabled:
                          type: boolean
                    warn:
                      description: When a check that passes has a warning. That is
                        no downtime, and closes no health gate.
                      type: object
                      properties:
                        certificateDays:
                          type: number
                          minimum: 0
                          description: By default 14, or a sixth of the certificate's
                            lifetime if that is less. 0 is never.
                        latency:
                          type: string
                          description: A duration that the check should not exceed.
                        expr:
                          type: string
                          description: CEL that gives true, or the text of the warning,
                            if there is one.
                    alerting:
                      description: When an incident opens and closes. The less often
                        a check runs, the lower the defaults.
                      type: object
                      properties:
                        failures:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: It opens after this many failures among the
                            last `outOf` results. 3 by default.
                        outOf:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: 5 by default, or 3 if `failures` is given,
                            and never fewer than `failures`.
                        successes:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: It closes after this many passes in a row.
                            2 by default.
                        suppressedBy:
                          type: array
                          items:
                            description: Checks of the same namespace. Give a `canary`,
                              a `selector` or both.
                            type: object
                            properties:
                              canary:
                                type: string
                              check:
                                type: string
                                description: The name of one of that Canary's checks.
                              selector:
                                description: Over the labels of the Canary and of
                                  the check.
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
                                      - rule: (self.operator in ['In', 'NotIn']) ==
                                          (has(self.values) && size(self.values) >
                                          0)
                                        message: In and NotIn need values, and the
                                          other operators take none
                          maxItems: 20
                          description: What it stands behind. While one of those fails,
                            its own incidents are not told.
                    relationships:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    url:
                      type: string
                    username:
                      type: object
                      properties:
                        name:
                          type: string
                        value:
                          type: string
                        valueFrom:
                          description: One source, in the Canary's namespace.
                          type: object
                          properties:
                            secretKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            configMapKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            helmRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                              description: A release, and a JSONPath into its values.
                            serviceAccount:
                              type: string
                              description: A token for this account.
                    password:
                      type: object
                      properties:
                        name:
                          type: string
                        value:
                          type: string
                        valueFrom:
                          description: One source, in the Canary's namespace.
                          type: object
                          properties:
                            secretKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            configMapKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            helmRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                              description: A release, and a JSONPath into its values.
                            serviceAccount:
                              type: string
                              description: A token for this account.
                    connection:
                      type: string
                      description: 'connection://NAME: a Secret with any of the keys
                        url, username and password.'
                    query:
                      type: string
                    allowEmpty:
                      type: boolean
                      description: An answer with no series may pass. It also may
                        with a transform, or a test that counts.
                    host:
                      type: string
                      description: 'Refused: use url.'
                    bearer:
                      type: object
                      properties:
                        name:
                          type: string
                        value:
                          type: string
                        valueFrom:
                          description: One source, in the Canary's namespace.
                          type: object
                          properties:
                            secretKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            configMapKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            helmRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                              description: A release, and a JSONPath into its values.
                            serviceAccount:
                              type: string
                              description: A token for this account.
                    oauth:
                      type: object
                      properties:
                        tokenURL:
                          type: string
                        scope:
                          type: array
                          items:
                            type: string
                        params:
                          type: object
                          additionalProperties:
                            type: string
                        clientID:
                          type: object
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                            valueFrom:
                              description: One source, in the Canary's namespace.
                              type: object
                              properties:
                                secretKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                configMapKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                helmRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                  description: A release, and a JSONPath into its
                                    values.
                                serviceAccount:
                                  type: string
                                  description: A token for this account.
                        clientSecret:
                          type: object
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                            valueFrom:
                              description: One source, in the Canary's namespace.
                              type: object
                              properties:
                                secretKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                configMapKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                helmRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                  description: A release, and a JSONPath into its
                                    values.
                                serviceAccount:
                                  type: string
                                  description: A token for this account.
                    tls:
                      type: object
                      properties:
                        ca:
                          type: object
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                            valueFrom:
                              description: One source, in the Canary's namespace.
                              type: object
                              properties:
                                secretKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                configMapKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                helmRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                  description: A release, and a JSONPath into its
                                    values.
                                serviceAccount:
                                  type: string
                                  description: A token for this account.
                          description: Trusted besides the system's roots.
                        cert:
                          type: object
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                            valueFrom:
                              description: One source, in the Canary's namespace.
                              type: object
                              properties:
                                secretKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                configMapKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                helmRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                  description: A release, and a JSONPath into its
                                    values.
                                serviceAccount:
                                  type: string
                                  description: A token for this account.
                        key:
                          type: object
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                            valueFrom:
                              description: One source, in the Canary's namespace.
                              type: object
                              properties:
                                secretKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                configMapKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                helmRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                  description: A release, and a JSONPath into its
                                    values.
                                serviceAccount:
                                  type: string
                                  description: A token for this account.
                        insecureSkipVerify:
                          type: boolean
                        handshakeTimeout:
                          x-kubernetes-int-or-string: true
                        allowLegacy:
                          type: boolean
                          description: Also accepts TLS 1.0 and 1.1, SHA-1 signatures
                            and very short keys.
                        serverName:
                          type: string
                          description: The name to ask for and to verify, instead
                            of the host's.
                    headers:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                          value:
                            type: string
                          valueFrom:
                            description: One source, in the Canary's namespace.
                            type: object
                            properties:
                              secretKeyRef:
                                type: object
                                properties:
                                  name:
                                    type: string
                                  key:
                                    type: string
                              configMapKeyRef:
                                type: object
                                properties:
                                  name:
                                    type: string
                                  key:
                                    type: string
                              helmRef:
                                type: object
                                properties:
                                  name:
                                    type: string
                                  key:
                                    type: string
                                description: A release, and a JSONPath into its values.
                              serviceAccount:
                                type: string
                                description: A token for this account.
                    digest:
                      type: boolean
                    ntlm:
                      type: boolean
                    ntlmv2:
                      type: boolean
                    awsSigV4:
                      type: object
                      properties:
                        connection:
                          type: string
                        accessKey:
                          type: object
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                            valueFrom:
                              description: One source, in the Canary's namespace.
                              type: object
                              properties:
                                secretKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                configMapKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                helmRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                  description: A release, and a JSONPath into its
                                    values.
                                serviceAccount:
                                  type: string
                                  description: A token for this account.
                        secretKey:
                          type: object
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                            valueFrom:
                              description: One source, in the Canary's namespace.
                              type: object
                              properties:
                                secretKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                configMapKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                helmRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                  description: A release, and a JSONPath into its
                                    values.
                                serviceAccount:
                                  type: string
                                  description: A token for this account.
                        sessionToken:
                          type: object
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                            valueFrom:
                              description: One source, in the Canary's namespace.
                              type: object
                              properties:
                                secretKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                configMapKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                helmRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                  description: A release, and a JSONPath into its
                                    values.
                                serviceAccount:
                                  type: string
                                  description: A token for this account.
                        assumeRole:
                          type: string
                        region:
                          type: string
                        endpoint:
                          type: string
                        skipTLSVerify:
                          type: boolean
                        service:
                          type: string
              pubsub:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                    description:
                      type: string
                    icon:
                      type: string
                    namespace:
                      type: string
                      description: Where the check is listed. It changes nothing that
                        is read.
                    labels:
                      type: object
                      additionalProperties:
                        type: string
                    dependsOn:
                      type: array
                      items:
                        type: string
                      description: Checks of this Canary that must pass first. They
                        appear in `outputs`.
                    alwaysRun:
                      type: boolean
                      description: Runs even if a check that it depends on has not
                        passed, as a clean-up must.
                    expectFailure:
                      type: boolean
                      description: Passes only if the built-in rule of its type fails.
                        A `test` must still hold.
                    test:
                      description: Fails the check unless it gives true.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    display:
                      description: Gives the message.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    transform:
                      description: Gives JSON that edits the result, or generates
                        checks or Canaries.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    transformDeleteStrategy:
                      type: string
                      description: 'MarkHealthy, MarkUnhealthy or Ignore: the last
                        result of a generated check that goes.'
                    markFailOnEmpty:
                      type: boolean
                    metrics:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                          type:
                            type: string
                            description: counter, gauge or histogram.
                          value:
                            type: string
                            description: CEL that gives a number.
                          labels:
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  type: string
                                value:
                                  type: string
                                valueExpr:
                                  type: string
                      x-kubernetes-preserve-unknown-fields: true
                    retries:
                      description: Repeats a failed check until maxRetries or timeout
                        is reached.
                      type: object
                      properties:
                        delay:
                          type: string
                          description: Before the first attempt.
                        interval:
                          type: string
                          description: Between attempts; 1s by default.
                        maxRetries:
                          type: integer
                        timeout:
                          type: string
                        disabled:
                          type: boolean
                    warn:
                      description: When a check that passes has a warning. That is
                        no downtime, and closes no health gate.
                      type: object
                      properties:
                        certificateDays:
                          type: number
                          minimum: 0
                          description: By default 14, or a sixth of the certificate's
                            lifetime if that is less. 0 is never.
                        latency:
                          type: string
                          description: A duration that the check should not exceed.
                        expr:
                          type: string
                          description: CEL that gives true, or the text of the warning,
                            if there is one.
                    alerting:
                      description: When an incident opens and closes. The less often
                        a check runs, the lower the defaults.
                      type: object
                      properties:
                        failures:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: It opens after this many failures among the
                            last `outOf` results. 3 by default.
                        outOf:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: 5 by default, or 3 if `failures` is given,
                            and never fewer than `failures`.
                        successes:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: It closes after this many passes in a row.
                            2 by default.
                        suppressedBy:
                          type: array
                          items:
                            description: Checks of the same namespace. Give a `canary`,
                              a `selector` or both.
                            type: object
                            properties:
                              canary:
                                type: string
                              check:
                                type: string
                                description: The name of one of that Canary's checks.
                              selector:
                                description: Over the labels of the Canary and of
                                  the check.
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
                                      - rule: (self.operator in ['In', 'NotIn']) ==
                                          (has(self.values) && size(self.values) >
                                          0)
                                        message: In and NotIn need values, and the
                                          other operators take none
                          maxItems: 20
                          description: What it stands behind. While one of those fails,
                            its own incidents are not told.
                    relationships:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    timeout:
                      type: integer
                      description: Seconds for the whole attempt.
                    pubsub:
                      type: object
                      properties:
                        connection:
                          type: string
                          description: 'connection://NAME: a Secret whose key `certificate`
                            holds the credentials.'
                        credentials:
                          type: object
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                            valueFrom:
                              description: One source, in the Canary's namespace.
                              type: object
                              properties:
                                secretKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                configMapKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                helmRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                  description: A release, and a JSONPath into its
                                    values.
                                serviceAccount:
                                  type: string
                                  description: A token for this account.
                          description: A service account's key, as JSON.
                        endpoint:
                          type: string
                        project:
                          type: string
                        skipTLSVerify:
                          type: boolean
                        project_id:
                          type: string
                        subscription:
                          type: string
                    sqs:
                      type: object
                      properties:
                        connection:
                          type: string
                        accessKey:
                          type: object
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                            valueFrom:
                              description: One source, in the Canary's namespace.
                              type: object
                              properties:
                                secretKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                configMapKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                helmRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                  description: A release, and a JSONPath into its
                                    values.
                                serviceAccount:
                                  type: string
                                  description: A token for this account.
                        secretKey:
                          type: object
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                            valueFrom:
                              description: One source, in the Canary's namespace.
                              type: object
                              properties:
                                secretKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                configMapKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                helmRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                  description: A release, and a JSONPath into its
                                    values.
                                serviceAccount:
                                  type: string
                                  description: A token for this account.
                        sessionToken:
                          type: object
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                            valueFrom:
                              description: One source, in the Canary's namespace.
                              type: object
                              properties:
                                secretKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                configMapKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                helmRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                  description: A release, and a JSONPath into its
                                    values.
                                serviceAccount:
                                  type: string
                                  description: A token for this account.
                        assumeRole:
                          type: string
                        region:
                          type: string
                        endpoint:
                          type: string
                        skipTLSVerify:
                          type: boolean
                        queue:
                          type: string
                          description: Its ARN.
                        raw:
                          type: boolean
                          description: Leaves the envelope of SNS around a message.
                        waitTime:
                          type: integer
                          description: The seconds of one long poll. 5 by default.
                    kafka:
                      type: object
                      properties:
                        brokers:
                          type: array
                          items:
                            type: string
                        group:
                          type: string
                          description: A consumer group for this check alone. A new
                            one starts at the end of the topic.
                        topic:
                          type: string
                    nats:
                      type: object
                      properties:
                        url:
                          type: string
                          description: nats:// or tls://, perhaps with credentials.
                            Several are separated by commas.
                        subject:
                          type: string
                        queue:
                          type: string
                          description: A queue group.
                    rabbitmq:
                      type: object
                      properties:
                        host:
                          type: string
                        port:
                          type: integer
                        username:
                          type: string
                        password:
                          type: string
                        connection:
                          type: string
                          description: 'connection://NAME: a Secret with the keys
                            username and password.'
                        vhost:
                          type: string
                        queue:
                          type: string
                        tlsConfig:
                          type: object
                          properties:
                            ca:
                              type: object
                              properties:
                                name:
                                  type: string
                                value:
                                  type: string
                                valueFrom:
                                  description: One source, in the Canary's namespace.
                                  type: object
                                  properties:
                                    secretKeyRef:
                                      type: object
                                      properties:
                                        name:
                                          type: string
                                        key:
                                          type: string
                                    configMapKeyRef:
                                      type: object
                                      properties:
                                        name:
                                          type: string
                                        key:
                                          type: string
                                    helmRef:
                                      type: object
                                      properties:
                                        name:
                                          type: string
                                        key:
                                          type: string
                                      description: A release, and a JSONPath into
                                        its values.
                                    serviceAccount:
                                      type: string
                                      description: A token for this account.
                              description: Trusted besides the system's roots.
                            cert:
                              type: object
                              properties:
                                name:
                                  type: string
                                value:
                                  type: string
                                valueFrom:
                                  description: One source, in the Canary's namespace.
                                  type: object
                                  properties:
                                    secretKeyRef:
                                      type: object
                                      properties:
                                        name:
                                          type: string
                                        key:
                                          type: string
                                    configMapKeyRef:
                                      type: object
                                      properties:
                                        name:
                                          type: string
                                        key:
                                          type: string
                                    helmRef:
                                      type: object
                                      properties:
                                        name:
                                          type: string
                                        key:
                                          type: string
                                      description: A release, and a JSONPath into
                                        its values.
                                    serviceAccount:
                                      type: string
                                      description: A token for this account.
                            key:
                              type: object
                              properties:
                                name:
                                  type: string
                                value:
                                  type: string
                                valueFrom:
                                  description: One source, in the Canary's namespace.
                                  type: object
                                  properties:
                                    secretKeyRef:
                                      type: object
                                      properties:
                                        name:
                                          type: string
                                        key:
                                          type: string
                                    configMapKeyRef:
                                      type: object
                                      properties:
                                        name:
                                          type: string
                                        key:
                                          type: string
                                    helmRef:
                                      type: object
                                      properties:
                                        name:
                                          type: string
                                        key:
                                          type: string
                                      description: A release, and a JSONPath into
                                        its values.
                                    serviceAccount:
                                      type: string
                                      description: A token for this account.
                            insecureSkipVerify:
                              type: boolean
                            handshakeTimeout:
                              x-kubernetes-int-or-string: true
                            allowLegacy:
                              type: boolean
                              description: Also accepts TLS 1.0 and 1.1, SHA-1 signatures
                                and very short keys.
                            serverName:
                              type: string
                              description: The name to ask for and to verify, instead
                                of the host's.
                          description: Speaks TLS, even if it is empty. Give the port
                            too, which is usually 5671.
                        insecurePlaintext:
                          type: boolean
                          description: Sends the password without TLS, to any server
                            that answers.
                    memory:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      description: 'Refused: nothing could publish to it.'
                    wait:
                      type: string
                      description: How long to listen.
              redfish:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                    description:
                      type: string
                    icon:
                      type: string
                    namespace:
                      type: string
                      description: Where the check is listed. It changes nothing that
                        is read.
                    labels:
                      type: object
                      additionalProperties:
                        type: string
                    dependsOn:
                      type: array
                      items:
                        type: string
                      description: Checks of this Canary that must pass first. They
                        appear in `outputs`.
                    alwaysRun:
                      type: boolean
                      description: Runs even if a check that it depends on has not
                        passed, as a clean-up must.
                    expectFailure:
                      type: boolean
                      description: Passes only if the built-in rule of its type fails.
                        A `test` must still hold.
                    test:
                      description: Fails the check unless it gives true.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    display:
                      description: Gives the message.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    transform:
                      description: Gives JSON that edits the result, or generates
                        checks or Canaries.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    transformDeleteStrategy:
                      type: string
                      description: 'MarkHealthy, MarkUnhealthy or Ignore: the last
                        result of a generated check that goes.'
                    markFailOnEmpty:
                      type: boolean
                    metrics:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                          type:
                            type: string
                            description: counter, gauge or histogram.
                          value:
                            type: string
                            description: CEL that gives a number.
                          labels:
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  type: string
                                value:
                                  type: string
                                valueExpr:
                                  type: string
                      x-kubernetes-preserve-unknown-fields: true
                    retries:
                      description: Repeats a failed check until maxRetries or timeout
                        is reached.
                      type: object
                      properties:
                        delay:
                          type: string
                          description: Before the first attempt.
                        interval:
                          type: string
                          description: Between attempts; 1s by default.
                        maxRetries:
                          type: integer
                        timeout:
                          type: string
                        disabled:
                          type: boolean
                    warn:
                      description: When a check that passes has a warning. That is
                        no downtime, and closes no health gate.
                      type: object
                      properties:
                        certificateDays:
                          type: number
                          minimum: 0
                          description: By default 14, or a sixth of the certificate's
                            lifetime if that is less. 0 is never.
                        latency:
                          type: string
                          description: A duration that the check should not exceed.
                        expr:
                          type: string
                          description: CEL that gives true, or the text of the warning,
                            if there is one.
                    alerting:
                      description: When an incident opens and closes. The less often
                        a check runs, the lower the defaults.
                      type: object
                      properties:
                        failures:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: It opens after this many failures among the
                            last `outOf` results. 3 by default.
                        outOf:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: 5 by default, or 3 if `failures` is given,
                            and never fewer than `failures`.
                        successes:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: It closes after this many passes in a row.
                            2 by default.
                        suppressedBy:
                          type: array
                          items:
                            description: Checks of the same namespace. Give a `canary`,
                              a `selector` or both.
                            type: object
                            properties:
                              canary:
                                type: string
                              check:
                                type: string
                                description: The name of one of that Canary's checks.
                              selector:
                                description: Over the labels of the Canary and of
                                  the check.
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
                                      - rule: (self.operator in ['In', 'NotIn']) ==
                                          (has(self.values) && size(self.values) >
                                          0)
                                        message: In and NotIn need values, and the
                                          other operators take none
                          maxItems: 20
                          description: What it stands behind. While one of those fails,
                            its own incidents are not told.
                    relationships:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    url:
                      type: string
                    username:
                      type: object
                      properties:
                        name:
                          type: string
                        value:
                          type: string
                        valueFrom:
                          description: One source, in the Canary's namespace.
                          type: object
                          properties:
                            secretKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            configMapKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            helmRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                              description: A release, and a JSONPath into its values.
                            serviceAccount:
                              type: string
                              description: A token for this account.
                    password:
                      type: object
                      properties:
                        name:
                          type: string
                        value:
                          type: string
                        valueFrom:
                          description: One source, in the Canary's namespace.
                          type: object
                          properties:
                            secretKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            configMapKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            helmRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                              description: A release, and a JSONPath into its values.
                            serviceAccount:
                              type: string
                              description: A token for this account.
                    connection:
                      type: string
                      description: 'connection://NAME: a Secret with any of the keys
                        url, username and password.'
                    parts:
                      type: array
                      items:
                        type: string
                      description: Any of system, drive, power, fan and temperature.
                        All by default.
                    tlsConfig:
                      type: object
                      properties:
                        ca:
                          type: object
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                            valueFrom:
                              description: One source, in the Canary's namespace.
                              type: object
                              properties:
                                secretKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                configMapKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                helmRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                  description: A release, and a JSONPath into its
                                    values.
                                serviceAccount:
                                  type: string
                                  description: A token for this account.
                          description: Trusted besides the system's roots.
                        cert:
                          type: object
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                            valueFrom:
                              description: One source, in the Canary's namespace.
                              type: object
                              properties:
                                secretKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                configMapKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                helmRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                  description: A release, and a JSONPath into its
                                    values.
                                serviceAccount:
                                  type: string
                                  description: A token for this account.
                        key:
                          type: object
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                            valueFrom:
                              description: One source, in the Canary's namespace.
                              type: object
                              properties:
                                secretKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                configMapKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                helmRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                  description: A release, and a JSONPath into its
                                    values.
                                serviceAccount:
                                  type: string
                                  description: A token for this account.
                        insecureSkipVerify:
                          type: boolean
                        handshakeTimeout:
                          x-kubernetes-int-or-string: true
                        allowLegacy:
                          type: boolean
                          description: Also accepts TLS 1.0 and 1.1, SHA-1 signatures
                            and very short keys.
                        serverName:
                          type: string
                          description: The name to ask for and to verify, instead
                            of the host's.
                    timeout:
                      type: integer
                      description: Seconds. Controllers are slow, and each part may
                        take a request.
              redis:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                    description:
                      type: string
                    icon:
                      type: string
                    namespace:
                      type: string
                      description: Where the check is listed. It changes nothing that
                        is read.
                    labels:
                      type: object
                      additionalProperties:
                        type: string
                    dependsOn:
                      type: array
                      items:
                        type: string
                      description: Checks of this Canary that must pass first. They
                        appear in `outputs`.
                    alwaysRun:
                      type: boolean
                      description: Runs even if a check that it depends on has not
                        passed, as a clean-up must.
                    expectFailure:
                      type: boolean
                      description: Passes only if the built-in rule of its type fails.
                        A `test` must still hold.
                    test:
                      description: Fails the check unless it gives true.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    display:
                      description: Gives the message.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    transform:
                      description: Gives JSON that edits the result, or generates
                        checks or Canaries.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    transformDeleteStrategy:
                      type: string
                      description: 'MarkHealthy, MarkUnhealthy or Ignore: the last
                        result of a generated check that goes.'
                    markFailOnEmpty:
                      type: boolean
                    metrics:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                          type:
                            type: string
                            description: counter, gauge or histogram.
                          value:
                            type: string
                            description: CEL that gives a number.
                          labels:
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  type: string
                                value:
                                  type: string
                                valueExpr:
                                  type: string
                      x-kubernetes-preserve-unknown-fields: true
                    retries:
                      description: Repeats a failed check until maxRetries or timeout
                        is reached.
                      type: object
                      properties:
                        delay:
                          type: string
                          description: Before the first attempt.
                        interval:
                          type: string
                          description: Between attempts; 1s by default.
                        maxRetries:
                          type: integer
                        timeout:
                          type: string
                        disabled:
                          type: boolean
                    warn:
                      description: When a check that passes has a warning. That is
                        no downtime, and closes no health gate.
                      type: object
                      properties:
                        certificateDays:
                          type: number
                          minimum: 0
                          description: By default 14, or a sixth of the certificate's
                            lifetime if that is less. 0 is never.
                        latency:
                          type: string
                          description: A duration that the check should not exceed.
                        expr:
                          type: string
                          description: CEL that gives true, or the text of the warning,
                            if there is one.
                    alerting:
                      description: When an incident opens and closes. The less often
                        a check runs, the lower the defaults.
                      type: object
                      properties:
                        failures:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: It opens after this many failures among the
                            last `outOf` results. 3 by default.
                        outOf:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: 5 by default, or 3 if `failures` is given,
                            and never fewer than `failures`.
                        successes:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: It closes after this many passes in a row.
                            2 by default.
                        suppressedBy:
                          type: array
                          items:
                            description: Checks of the same namespace. Give a `canary`,
                              a `selector` or both.
                            type: object
                            properties:
                              canary:
                                type: string
                              check:
                                type: string
                                description: The name of one of that Canary's checks.
                              selector:
                                description: Over the labels of the Canary and of
                                  the check.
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
                                      - rule: (self.operator in ['In', 'NotIn']) ==
                                          (has(self.values) && size(self.values) >
                                          0)
                                        message: In and NotIn need values, and the
                                          other operators take none
                          maxItems: 20
                          description: What it stands behind. While one of those fails,
                            its own incidents are not told.
                    relationships:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    url:
                      type: string
                    username:
                      type: object
                      properties:
                        name:
                          type: string
                        value:
                          type: string
                        valueFrom:
                          description: One source, in the Canary's namespace.
                          type: object
                          properties:
                            secretKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            configMapKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            helmRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                              description: A release, and a JSONPath into its values.
                            serviceAccount:
                              type: string
                              description: A token for this account.
                    password:
                      type: object
                      properties:
                        name:
                          type: string
                        value:
                          type: string
                        valueFrom:
                          description: One source, in the Canary's namespace.
                          type: object
                          properties:
                            secretKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            configMapKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            helmRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                              description: A release, and a JSONPath into its values.
                            serviceAccount:
                              type: string
                              description: A token for this account.
                    connection:
                      type: string
                      description: 'connection://NAME: a Secret with any of the keys
                        url, username and password.'
                    timeout:
                      type: integer
                      description: Seconds for the whole attempt.
                    addr:
                      type: string
                      description: The old name of url.
                    db:
                      type: integer
                    tlsConfig:
                      type: object
                      properties:
                        ca:
                          type: object
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                            valueFrom:
                              description: One source, in the Canary's namespace.
                              type: object
                              properties:
                                secretKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                configMapKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                helmRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                  description: A release, and a JSONPath into its
                                    values.
                                serviceAccount:
                                  type: string
                                  description: A token for this account.
                          description: Trusted besides the system's roots.
                        cert:
                          type: object
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                            valueFrom:
                              description: One source, in the Canary's namespace.
                              type: object
                              properties:
                                secretKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                configMapKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                helmRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                  description: A release, and a JSONPath into its
                                    values.
                                serviceAccount:
                                  type: string
                                  description: A token for this account.
                        key:
                          type: object
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                            valueFrom:
                              description: One source, in the Canary's namespace.
                              type: object
                              properties:
                                secretKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                configMapKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                helmRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                  description: A release, and a JSONPath into its
                                    values.
                                serviceAccount:
                                  type: string
                                  description: A token for this account.
                        insecureSkipVerify:
                          type: boolean
                        handshakeTimeout:
                          x-kubernetes-int-or-string: true
                        allowLegacy:
                          type: boolean
                          description: Also accepts TLS 1.0 and 1.1, SHA-1 signatures
                            and very short keys.
                        serverName:
                          type: string
                          description: The name to ask for and to verify, instead
                            of the host's.
                        enable:
                          type: boolean
                          description: Implied by any of ca, cert and insecureSkipVerify.
              restic:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                    description:
                      type: string
                    icon:
                      type: string
                    namespace:
                      type: string
                      description: Where the check is listed. It changes nothing that
                        is read.
                    labels:
                      type: object
                      additionalProperties:
                        type: string
                    dependsOn:
                      type: array
                      items:
                        type: string
                      description: Checks of this Canary that must pass first. They
                        appear in `outputs`.
                    alwaysRun:
                      type: boolean
                      description: Runs even if a check that it depends on has not
                        passed, as a clean-up must.
                    expectFailure:
                      type: boolean
                      description: Passes only if the built-in rule of its type fails.
                        A `test` must still hold.
                    test:
                      description: Fails the check unless it gives true.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    display:
                      description: Gives the message.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    transform:
                      description: Gives JSON that edits the result, or generates
                        checks or Canaries.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    transformDeleteStrategy:
                      type: string
                      description: 'MarkHealthy, MarkUnhealthy or Ignore: the last
                        result of a generated check that goes.'
                    markFailOnEmpty:
                      type: boolean
                    metrics:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                          type:
                            type: string
                            description: counter, gauge or histogram.
                          value:
                            type: string
                            description: CEL that gives a number.
                          labels:
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  type: string
                                value:
                                  type: string
                                valueExpr:
                                  type: string
                      x-kubernetes-preserve-unknown-fields: true
                    retries:
                      description: Repeats a failed check until maxRetries or timeout
                        is reached.
                      type: object
                      properties:
                        delay:
                          type: string
                          description: Before the first attempt.
                        interval:
                          type: string
                          description: Between attempts; 1s by default.
                        maxRetries:
                          type: integer
                        timeout:
                          type: string
                        disabled:
                          type: boolean
                    warn:
                      description: When a check that passes has a warning. That is
                        no downtime, and closes no health gate.
                      type: object
                      properties:
                        certificateDays:
                          type: number
                          minimum: 0
                          description: By default 14, or a sixth of the certificate's
                            lifetime if that is less. 0 is never.
                        latency:
                          type: string
                          description: A duration that the check should not exceed.
                        expr:
                          type: string
                          description: CEL that gives true, or the text of the warning,
                            if there is one.
                    alerting:
                      description: When an incident opens and closes. The less often
                        a check runs, the lower the defaults.
                      type: object
                      properties:
                        failures:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: It opens after this many failures among the
                            last `outOf` results. 3 by default.
                        outOf:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: 5 by default, or 3 if `failures` is given,
                            and never fewer than `failures`.
                        successes:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: It closes after this many passes in a row.
                            2 by default.
                        suppressedBy:
                          type: array
                          items:
                            description: Checks of the same namespace. Give a `canary`,
                              a `selector` or both.
                            type: object
                            properties:
                              canary:
                                type: string
                              check:
                                type: string
                                description: The name of one of that Canary's checks.
                              selector:
                                description: Over the labels of the Canary and of
                                  the check.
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
                                      - rule: (self.operator in ['In', 'NotIn']) ==
                                          (has(self.values) && size(self.values) >
                                          0)
                                        message: In and NotIn need values, and the
                                          other operators take none
                          maxItems: 20
                          description: What it stands behind. While one of those fails,
                            its own incidents are not told.
                    relationships:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    timeout:
                      type: integer
                      description: Seconds for the whole attempt.
                    repository:
                      type: string
                    password:
                      type: object
                      properties:
                        name:
                          type: string
                        value:
                          type: string
                        valueFrom:
                          description: One source, in the Canary's namespace.
                          type: object
                          properties:
                            secretKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            configMapKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            helmRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                              description: A release, and a JSONPath into its values.
                            serviceAccount:
                              type: string
                              description: A token for this account.
                    connection:
                      type: string
                      description: 'connection://NAME: a Secret with the keys url
                        and password.'
                    maxAge:
                      type: string
                      description: Of the latest snapshot.
                    checkIntegrity:
                      type: boolean
                      description: Also reads and verifies all data.
                    accessKey:
                      type: object
                      properties:
                        name:
                          type: string
                        value:
                          type: string
                        valueFrom:
                          description: One source, in the Canary's namespace.
                          type: object
                          properties:
                            secretKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            configMapKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            helmRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                              description: A release, and a JSONPath into its values.
                            serviceAccount:
                              type: string
                              description: A token for this account.
                    secretKey:
                      type: object
                      properties:
                        name:
                          type: string
                        value:
                          type: string
                        valueFrom:
                          description: One source, in the Canary's namespace.
                          type: object
                          properties:
                            secretKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            configMapKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            helmRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                              description: A release, and a JSONPath into its values.
                            serviceAccount:
                              type: string
                              description: A token for this account.
                    awsConnectionName:
                      type: string
                    caCert:
                      type: string
                      description: PEM, or the path of a file.
              s3:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                    description:
                      type: string
                    icon:
                      type: string
                    namespace:
                      type: string
                      description: Where the check is listed. It changes nothing that
                        is read.
                    labels:
                      type: object
                      additionalProperties:
                        type: string
                    dependsOn:
                      type: array
                      items:
                        type: string
                      description: Checks of this Canary that must pass first. They
                        appear in `outputs`.
                    alwaysRun:
                      type: boolean
                      description: Runs even if a check that it depends on has not
                        passed, as a clean-up must.
                    expectFailure:
                      type: boolean
                      description: Passes only if the built-in rule of its type fails.
                        A `test` must still hold.
                    test:
                      description: Fails the check unless it gives true.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    display:
                      description: Gives the message.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    transform:
                      description: Gives JSON that edits the result, or generates
                        checks or Canaries.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    transformDeleteStrategy:
                      type: string
                      description: 'MarkHealthy, MarkUnhealthy or Ignore: the last
                        result of a generated check that goes.'
                    markFailOnEmpty:
                      type: boolean
                    metrics:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                          type:
                            type: string
                            description: counter, gauge or histogram.
                          value:
                            type: string
                            description: CEL that gives a number.
                          labels:
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  type: string
                                value:
                                  type: string
                                valueExpr:
                                  type: string
                      x-kubernetes-preserve-unknown-fields: true
                    retries:
                      description: Repeats a failed check until maxRetries or timeout
                        is reached.
                      type: object
                      properties:
                        delay:
                          type: string
                          description: Before the first attempt.
                        interval:
                          type: string
                          description: Between attempts; 1s by default.
                        maxRetries:
                          type: integer
                        timeout:
                          type: string
                        disabled:
                          type: boolean
                    warn:
                      description: When a check that passes has a warning. That is
                        no downtime, and closes no health gate.
                      type: object
                      properties:
                        certificateDays:
                          type: number
                          minimum: 0
                          description: By default 14, or a sixth of the certificate's
                            lifetime if that is less. 0 is never.
                        latency:
                          type: string
                          description: A duration that the check should not exceed.
                        expr:
                          type: string
                          description: CEL that gives true, or the text of the warning,
                            if there is one.
                    alerting:
                      description: When an incident opens and closes. The less often
                        a check runs, the lower the defaults.
                      type: object
                      properties:
                        failures:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: It opens after this many failures among the
                            last `outOf` results. 3 by default.
                        outOf:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: 5 by default, or 3 if `failures` is given,
                            and never fewer than `failures`.
                        successes:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: It closes after this many passes in a row.
                            2 by default.
                        suppressedBy:
                          type: array
                          items:
                            description: Checks of the same namespace. Give a `canary`,
                              a `selector` or both.
                            type: object
                            properties:
                              canary:
                                type: string
                              check:
                                type: string
                                description: The name of one of that Canary's checks.
                              selector:
                                description: Over the labels of the Canary and of
                                  the check.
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
                                      - rule: (self.operator in ['In', 'NotIn']) ==
                                          (has(self.values) && size(self.values) >
                                          0)
                                        message: In and NotIn need values, and the
                                          other operators take none
                          maxItems: 20
                          description: What it stands behind. While one of those fails,
                            its own incidents are not told.
                    relationships:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    timeout:
                      type: integer
                      description: Seconds for the whole attempt.
                    connection:
                      type: string
                    accessKey:
                      type: object
                      properties:
                        name:
                          type: string
                        value:
                          type: string
                        valueFrom:
                          description: One source, in the Canary's namespace.
                          type: object
                          properties:
                            secretKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            configMapKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            helmRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                              description: A release, and a JSONPath into its values.
                            serviceAccount:
                              type: string
                              description: A token for this account.
                    secretKey:
                      type: object
                      properties:
                        name:
                          type: string
                        value:
                          type: string
                        valueFrom:
                          description: One source, in the Canary's namespace.
                          type: object
                          properties:
                            secretKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            configMapKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            helmRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                              description: A release, and a JSONPath into its values.
                            serviceAccount:
                              type: string
                              description: A token for this account.
                    sessionToken:
                      type: object
                      properties:
                        name:
                          type: string
                        value:
                          type: string
                        valueFrom:
                          description: One source, in the Canary's namespace.
                          type: object
                          properties:
                            secretKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            configMapKeyRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                            helmRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                key:
                                  type: string
                              description: A release, and a JSONPath into its values.
                            serviceAccount:
                              type: string
                              description: A token for this account.
                    assumeRole:
                      type: string
                    region:
                      type: string
                    endpoint:
                      type: string
                    skipTLSVerify:
                      type: boolean
                    bucketName:
                      type: string
                    bucket:
                      type: string
                      description: Another name of bucketName.
                    objectPath:
                      type: string
                      description: Overwritten by each run.
                    usePathStyle:
                      type: boolean
                    storageClass:
                      type: string
              tcp:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                    description:
                      type: string
                    icon:
                      type: string
                    namespace:
                      type: string
                      description: Where the check is listed. It changes nothing that
                        is read.
                    labels:
                      type: object
                      additionalProperties:
                        type: string
                    dependsOn:
                      type: array
                      items:
                        type: string
                      description: Checks of this Canary that must pass first. They
                        appear in `outputs`.
                    alwaysRun:
                      type: boolean
                      description: Runs even if a check that it depends on has not
                        passed, as a clean-up must.
                    expectFailure:
                      type: boolean
                      description: Passes only if the built-in rule of its type fails.
                        A `test` must still hold.
                    test:
                      description: Fails the check unless it gives true.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    display:
                      description: Gives the message.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    transform:
                      description: Gives JSON that edits the result, or generates
                        checks or Canaries.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    transformDeleteStrategy:
                      type: string
                      description: 'MarkHealthy, MarkUnhealthy or Ignore: the last
                        result of a generated check that goes.'
                    markFailOnEmpty:
                      type: boolean
                    metrics:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                          type:
                            type: string
                            description: counter, gauge or histogram.
                          value:
                            type: string
                            description: CEL that gives a number.
                          labels:
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  type: string
                                value:
                                  type: string
                                valueExpr:
                                  type: string
                      x-kubernetes-preserve-unknown-fields: true
                    retries:
                      description: Repeats a failed check until maxRetries or timeout
                        is reached.
                      type: object
                      properties:
                        delay:
                          type: string
                          description: Before the first attempt.
                        interval:
                          type: string
                          description: Between attempts; 1s by default.
                        maxRetries:
                          type: integer
                        timeout:
                          type: string
                        disabled:
                          type: boolean
                    warn:
                      description: When a check that passes has a warning. That is
                        no downtime, and closes no health gate.
                      type: object
                      properties:
                        certificateDays:
                          type: number
                          minimum: 0
                          description: By default 14, or a sixth of the certificate's
                            lifetime if that is less. 0 is never.
                        latency:
                          type: string
                          description: A duration that the check should not exceed.
                        expr:
                          type: string
                          description: CEL that gives true, or the text of the warning,
                            if there is one.
                    alerting:
                      description: When an incident opens and closes. The less often
                        a check runs, the lower the defaults.
                      type: object
                      properties:
                        failures:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: It opens after this many failures among the
                            last `outOf` results. 3 by default.
                        outOf:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: 5 by default, or 3 if `failures` is given,
                            and never fewer than `failures`.
                        successes:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: It closes after this many passes in a row.
                            2 by default.
                        suppressedBy:
                          type: array
                          items:
                            description: Checks of the same namespace. Give a `canary`,
                              a `selector` or both.
                            type: object
                            properties:
                              canary:
                                type: string
                              check:
                                type: string
                                description: The name of one of that Canary's checks.
                              selector:
                                description: Over the labels of the Canary and of
                                  the check.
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
                                      - rule: (self.operator in ['In', 'NotIn']) ==
                                          (has(self.values) && size(self.values) >
                                          0)
                                        message: In and NotIn need values, and the
                                          other operators take none
                          maxItems: 20
                          description: What it stands behind. While one of those fails,
                            its own incidents are not told.
                    relationships:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    endpoint:
                      type: string
                      description: host:port, or [IPv6]:port.
                    thresholdMillis:
                      type: integer
                      description: The timeout, which is otherwise 10 s.
                    ipFamily:
                      type: string
                      enum:
                      - IPv4
                      - IPv6
                      description: IPv4 or IPv6. Either by default.
                    tls:
                      type: boolean
                      description: Speaks TLS from the start. Only an explicit false
                        lets a secret go without TLS.
                    startTLS:
                      type: string
                      description: 'Turns to TLS as this protocol does: smtp, imap,
                        pop3, ldap or postgres.'
                    tlsConfig:
                      type: object
                      properties:
                        ca:
                          type: object
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                            valueFrom:
                              description: One source, in the Canary's namespace.
                              type: object
                              properties:
                                secretKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                configMapKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                helmRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                  description: A release, and a JSONPath into its
                                    values.
                                serviceAccount:
                                  type: string
                                  description: A token for this account.
                          description: Trusted besides the system's roots.
                        cert:
                          type: object
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                            valueFrom:
                              description: One source, in the Canary's namespace.
                              type: object
                              properties:
                                secretKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                configMapKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                helmRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                  description: A release, and a JSONPath into its
                                    values.
                                serviceAccount:
                                  type: string
                                  description: A token for this account.
                        key:
                          type: object
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                            valueFrom:
                              description: One source, in the Canary's namespace.
                              type: object
                              properties:
                                secretKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                configMapKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                helmRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                  description: A release, and a JSONPath into its
                                    values.
                                serviceAccount:
                                  type: string
                                  description: A token for this account.
                        insecureSkipVerify:
                          type: boolean
                        handshakeTimeout:
                          x-kubernetes-int-or-string: true
                        allowLegacy:
                          type: boolean
                          description: Also accepts TLS 1.0 and 1.1, SHA-1 signatures
                            and very short keys.
                        serverName:
                          type: string
                          description: The name to ask for and to verify, instead
                            of the host's.
                    maxSSLExpiry:
                      type: integer
                      description: The days that the certificate must have left.
                    dialogue:
                      type: array
                      items:
                        type: object
                        properties:
                          send:
                            type: string
                            description: 'A Go template, which is sent as it is: a
                              line needs its own line ending. Its variable `results`
                              lists what the earlier turns have matched.'
                          expect:
                            type: string
                            description: A regular expression. It waits, after sending,
                              until what comes has a match.
                          startTLS:
                            type: boolean
                            description: Turns to TLS after this turn.
                      description: Is held last, so over TLS if there is any.
                    goodbye:
                      type: string
                      description: A template that is sent before the connection is
                        closed. Nothing waits for an answer.
              webhook:
                type: object
                properties:
                  name:
                    type: string
                  description:
                    type: string
                  icon:
                    type: string
                  namespace:
                    type: string
                    description: Where the check is listed. It changes nothing that
                      is read.
                  labels:
                    type: object
                    additionalProperties:
                      type: string
                  dependsOn:
                    type: array
                    items:
                      type: string
                    description: Checks of this Canary that must pass first. They
                      appear in `outputs`.
                  alwaysRun:
                    type: boolean
                    description: Runs even if a check that it depends on has not passed,
                      as a clean-up must.
                  expectFailure:
                    type: boolean
                    description: Passes only if the built-in rule of its type fails.
                      A `test` must still hold.
                  test:
                    description: Fails the check unless it gives true.
                    type: object
                    properties:
                      javascript:
                        type: string
                      template:
                        type: string
                      expr:
                        type: string
                        description: CEL.
                      jsonPath:
                        type: string
                  display:
                    description: Gives the message.
                    type: object
                    properties:
                      javascript:
                        type: string
                      template:
                        type: string
                      expr:
                        type: string
                        description: CEL.
                      jsonPath:
                        type: string
                  transform:
                    description: Gives JSON that edits the result, or generates checks
                      or Canaries.
                    type: object
                    properties:
                      javascript:
                        type: string
                      template:
                        type: string
                      expr:
                        type: string
                        description: CEL.
                      jsonPath:
                        type: string
                  transformDeleteStrategy:
                    type: string
                    description: 'MarkHealthy, MarkUnhealthy or Ignore: the last result
                      of a generated check that goes.'
                  markFailOnEmpty:
                    type: boolean
                  metrics:
                    type: array
                    items:
                      type: object
                      properties:
                        name:
                          type: string
                        type:
                          type: string
                          description: counter, gauge or histogram.
                        value:
                          type: string
                          description: CEL that gives a number.
                        labels:
                          type: array
                          items:
                            type: object
                            properties:
                              name:
                                type: string
                              value:
                                type: string
                              valueExpr:
                                type: string
                    x-kubernetes-preserve-unknown-fields: true
                  retries:
                    description: Repeats a failed check until maxRetries or timeout
                      is reached.
                    type: object
                    properties:
                      delay:
                        type: string
                        description: Before the first attempt.
                      interval:
                        type: string
                        description: Between attempts; 1s by default.
                      maxRetries:
                        type: integer
                      timeout:
                        type: string
                      disabled:
                        type: boolean
                  warn:
                    description: When a check that passes has a warning. That is no
                      downtime, and closes no health gate.
                    type: object
                    properties:
                      certificateDays:
                        type: number
                        minimum: 0
                        description: By default 14, or a sixth of the certificate's
                          lifetime if that is less. 0 is never.
                      latency:
                        type: string
                        description: A duration that the check should not exceed.
                      expr:
                        type: string
                        description: CEL that gives true, or the text of the warning,
                          if there is one.
                  alerting:
                    description: When an incident opens and closes. The less often
                      a check runs, the lower the defaults.
                    type: object
                    properties:
                      failures:
                        type: integer
                        minimum: 1
                        maximum: 100
                        description: It opens after this many failures among the last
                          `outOf` results. 3 by default.
                      outOf:
                        type: integer
                        minimum: 1
                        maximum: 100
                        description: 5 by default, or 3 if `failures` is given, and
                          never fewer than `failures`.
                      successes:
                        type: integer
                        minimum: 1
                        maximum: 100
                        description: It closes after this many passes in a row. 2
                          by default.
                      suppressedBy:
                        type: array
                        items:
                          description: Checks of the same namespace. Give a `canary`,
                            a `selector` or both.
                          type: object
                          properties:
                            canary:
                              type: string
                            check:
                              type: string
                              description: The name of one of that Canary's checks.
                            selector:
                              description: Over the labels of the Canary and of the
                                check.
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
                                    - rule: (self.operator in ['In', 'NotIn']) ==
                                        (has(self.values) && size(self.values) > 0)
                                      message: In and NotIn need values, and the other
                                        operators take none
                        maxItems: 20
                        description: What it stands behind. While one of those fails,
                          its own incidents are not told.
                  relationships:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  token:
                    type: object
                    properties:
                      name:
                        type: string
                      value:
                        type: string
                      valueFrom:
                        description: One source, in the Canary's namespace.
                        type: object
                        properties:
                          secretKeyRef:
                            type: object
                            properties:
                              name:
                                type: string
                              key:
                                type: string
                          configMapKeyRef:
                            type: object
                            properties:
                              name:
                                type: string
                              key:
                                type: string
                          helmRef:
                            type: object
                            properties:
                              name:
                                type: string
                              key:
                                type: string
                            description: A release, and a JSONPath into its values.
                          serviceAccount:
                            type: string
                            description: A token for this account.
                    description: What callers must give as ?token=, in the header
                      Webhook-Token or as a bearer token.
                  period:
                    type: string
                    description: The check fails unless it is called this often.
                  schedule:
                    type: string
                    description: The check fails unless it is called after each tick
                      of these five cron fields.
                  grace:
                    type: string
                    description: How late a call may be. 1m by default.
              websocket:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                    description:
                      type: string
                    icon:
                      type: string
                    namespace:
                      type: string
                      description: Where the check is listed. It changes nothing that
                        is read.
                    labels:
                      type: object
                      additionalProperties:
                        type: string
                    dependsOn:
                      type: array
                      items:
                        type: string
                      description: Checks of this Canary that must pass first. They
                        appear in `outputs`.
                    alwaysRun:
                      type: boolean
                      description: Runs even if a check that it depends on has not
                        passed, as a clean-up must.
                    expectFailure:
                      type: boolean
                      description: Passes only if the built-in rule of its type fails.
                        A `test` must still hold.
                    test:
                      description: Fails the check unless it gives true.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    display:
                      description: Gives the message.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    transform:
                      description: Gives JSON that edits the result, or generates
                        checks or Canaries.
                      type: object
                      properties:
                        javascript:
                          type: string
                        template:
                          type: string
                        expr:
                          type: string
                          description: CEL.
                        jsonPath:
                          type: string
                    transformDeleteStrategy:
                      type: string
                      description: 'MarkHealthy, MarkUnhealthy or Ignore: the last
                        result of a generated check that goes.'
                    markFailOnEmpty:
                      type: boolean
                    metrics:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                          type:
                            type: string
                            description: counter, gauge or histogram.
                          value:
                            type: string
                            description: CEL that gives a number.
                          labels:
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  type: string
                                value:
                                  type: string
                                valueExpr:
                                  type: string
                      x-kubernetes-preserve-unknown-fields: true
                    retries:
                      description: Repeats a failed check until maxRetries or timeout
                        is reached.
                      type: object
                      properties:
                        delay:
                          type: string
                          description: Before the first attempt.
                        interval:
                          type: string
                          description: Between attempts; 1s by default.
                        maxRetries:
                          type: integer
                        timeout:
                          type: string
                        disabled:
                          type: boolean
                    warn:
                      description: When a check that passes has a warning. That is
                        no downtime, and closes no health gate.
                      type: object
                      properties:
                        certificateDays:
                          type: number
                          minimum: 0
                          description: By default 14, or a sixth of the certificate's
                            lifetime if that is less. 0 is never.
                        latency:
                          type: string
                          description: A duration that the check should not exceed.
                        expr:
                          type: string
                          description: CEL that gives true, or the text of the warning,
                            if there is one.
                    alerting:
                      description: When an incident opens and closes. The less often
                        a check runs, the lower the defaults.
                      type: object
                      properties:
                        failures:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: It opens after this many failures among the
                            last `outOf` results. 3 by default.
                        outOf:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: 5 by default, or 3 if `failures` is given,
                            and never fewer than `failures`.
                        successes:
                          type: integer
                          minimum: 1
                          maximum: 100
                          description: It closes after this many passes in a row.
                            2 by default.
                        suppressedBy:
                          type: array
                          items:
                            description: Checks of the same namespace. Give a `canary`,
                              a `selector` or both.
                            type: object
                            properties:
                              canary:
                                type: string
                              check:
                                type: string
                                description: The name of one of that Canary's checks.
                              selector:
                                description: Over the labels of the Canary and of
                                  the check.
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
                                      - rule: (self.operator in ['In', 'NotIn']) ==
                                          (has(self.values) && size(self.values) >
                                          0)
                                        message: In and NotIn need values, and the
                                          other operators take none
                          maxItems: 20
                          description: What it stands behind. While one of those fails,
                            its own incidents are not told.
                    relationships:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    url:
                      type: string
                      description: ws:// or wss://.
                    headers:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                          value:
                            type: string
                          valueFrom:
                            description: One source, in the Canary's namespace.
                            type: object
                            properties:
                              secretKeyRef:
                                type: object
                                properties:
                                  name:
                                    type: string
                                  key:
                                    type: string
                              configMapKeyRef:
                                type: object
                                properties:
                                  name:
                                    type: string
                                  key:
                                    type: string
                              helmRef:
                                type: object
                                properties:
                                  name:
                                    type: string
                                  key:
                                    type: string
                                description: A release, and a JSONPath into its values.
                              serviceAccount:
                                type: string
                                description: A token for this account.
                    subprotocols:
                      type: array
                      items:
                        type: string
                    dialogue:
                      type: array
                      items:
                        type: object
                        properties:
                          send:
                            type: string
                            description: 'A Go template, which is sent as it is: a
                              line needs its own line ending. Its variable `results`
                              lists what the earlier turns have matched.'
                          expect:
                            type: string
                            description: A regular expression. It waits, after sending,
                              until what comes has a match.
                      description: Each `send` is one text message, and each `expect`
                        is tried on whole messages.
                    tlsConfig:
                      type: object
                      properties:
                        ca:
                          type: object
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                            valueFrom:
                              description: One source, in the Canary's namespace.
                              type: object
                              properties:
                                secretKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                configMapKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                helmRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                  description: A release, and a JSONPath into its
                                    values.
                                serviceAccount:
                                  type: string
                                  description: A token for this account.
                          description: Trusted besides the system's roots.
                        cert:
                          type: object
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                            valueFrom:
                              description: One source, in the Canary's namespace.
                              type: object
                              properties:
                                secretKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                configMapKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                helmRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                  description: A release, and a JSONPath into its
                                    values.
                                serviceAccount:
                                  type: string
                                  description: A token for this account.
                        key:
                          type: object
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                            valueFrom:
                              description: One source, in the Canary's namespace.
                              type: object
                              properties:
                                secretKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                configMapKeyRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                helmRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    key:
                                      type: string
                                  description: A release, and a JSONPath into its
                                    values.
                                serviceAccount:
                                  type: string
                                  description: A token for this account.
                        insecureSkipVerify:
                          type: boolean
                        handshakeTimeout:
                          x-kubernetes-int-or-string: true
                        allowLegacy:
                          type: boolean
                          description: Also accepts TLS 1.0 and 1.1, SHA-1 signatures
                            and very short keys.
                        serverName:
                          type: string
                          description: The name to ask for and to verify, instead
                            of the host's.
                    maxSSLExpiry:
                      type: integer
                      description: The days that the certificate must have left.
                    timeout:
                      type: integer
                      description: Seconds.
          status:
            type: object
            properties:
              status:
                type: string
                description: 'Passed, Failed or Invalid: the worst current result.
                  Empty while the state is unknown.'
              state:
                type: string
                description: 'passing, failing, invalid, paused or unknown: the worst
                  state of any check.'
              validUntil:
                type: string
                format: date-time
                description: After this time the state is unknown, since a running
                  service would have written again.
              message:
                type: string
              errorMessage:
                type: string
              warning:
                type: string
              lastCheck:
                type: string
                format: date-time
                description: Up to a minute old while nothing else changes.
              lastTransitionedTime:
                type: string
                format: date-time
              uptime1h:
                type: string
              latency1h:
                type: string
                description: The largest 95th percentile of any check.
              checks:
                type: object
                additionalProperties:
                  type: string
                description: Check ids by name.
              checkStatus:
                type: object
                additionalProperties:
                  type: object
                  properties:
                    state:
                      type: string
                      description: passing, failing, invalid, paused or unknown.
                    uptime1h:
                      type: string
                    latency1h:
                      type: string
                    lastCheck:
                      type: string
                      format: date-time
                    lastTransitionedTime:
                      type: string
                      format: date-time
                    message:
                      type: string
                    errorMessage:
                      type: string
                    warning:
                      type: string
                description: By check id.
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
                description: Scheduled is False if it never runs by itself, and Suppression
                  if suppressedBy is wrong.
              observedGeneration:
                type: integer
              replicas:
                type: integer
              selector:
                type: string
              persistedID:
                type: string
