apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: topologies.canaries.flanksource.com
spec:
  group: canaries.flanksource.com
  names:
    kind: Topology
    listKind: TopologyList
    plural: topologies
    singular: topology
  scope: Namespaced
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Status
      jsonPath: .status.status
      type: string
    - name: Components
      jsonPath: .status.components
      type: integer
    - name: Error
      jsonPath: .status.errorMessage
      type: string
    schema:
      openAPIV3Schema:
        description: A tree of components. It is built on a schedule, and served by
          /api/topology.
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
                description: As for a Canary; @every 10m by default.
              text:
                type: string
                description: The root's name, instead of the object's.
              type:
                type: string
              icon:
                type: string
              tooltip:
                type: string
              properties:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                    label:
                      type: string
                    text:
                      type: string
                    value:
                      type: integer
                    min:
                      type: integer
                    max:
                      type: integer
                    unit:
                      type: string
                    type:
                      type: string
                    color:
                      type: string
                    icon:
                      type: string
                    tooltip:
                      type: string
                    order:
                      type: integer
                    headline:
                      type: boolean
                    hidden:
                      type: boolean
                    status:
                      type: string
                    lastTransition:
                      type: string
                    links:
                      type: array
                      items:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    lookup:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      description: A Canary spec that gives this property's text,
                        or a JSON list of properties.
                    configLookup:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    summary:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
              components:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                    namespace:
                      type: string
                    type:
                      type: string
                    icon:
                      type: string
                    owner:
                      type: string
                    tooltip:
                      type: string
                    lifecycle:
                      type: string
                    labels:
                      type: object
                      additionalProperties:
                        type: string
                    order:
                      type: integer
                    hidden:
                      type: boolean
                    health:
                      type: string
                    summary:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    externalID:
                      type: string
                    id:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      description: An expression over self and properties, if there
                        is no externalID.
                    components:
                      type: array
                      items:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-preserve-unknown-fields: true
                    lookup:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      description: A Canary spec whose checks give a JSON list of
                        components, which replace this one.
                    forEach:
                      description: Added to each component of a lookup, as templates
                        over .component and .properties.
                      type: object
                      properties:
                        properties:
                          type: array
                          items:
                            type: object
                            properties:
                              name:
                                type: string
                              label:
                                type: string
                              text:
                                type: string
                              value:
                                type: integer
                              min:
                                type: integer
                              max:
                                type: integer
                              unit:
                                type: string
                              type:
                                type: string
                              color:
                                type: string
                              icon:
                                type: string
                              tooltip:
                                type: string
                              order:
                                type: integer
                              headline:
                                type: boolean
                              hidden:
                                type: boolean
                              status:
                                type: string
                              lastTransition:
                                type: string
                              links:
                                type: array
                                items:
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                              lookup:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                                description: A Canary spec that gives this property's
                                  text, or a JSON list of properties.
                              configLookup:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              summary:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                        components:
                          type: array
                          items:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        selectors:
                          type: array
                          items:
                            description: Every part that is given must match.
                            type: object
                            properties:
                              id:
                                type: string
                              name:
                                type: string
                                description: Patterns with * and !.
                              namespace:
                                type: string
                              types:
                                type: array
                                items:
                                  type: string
                              statuses:
                                type: array
                                items:
                                  type: string
                              labelSelector:
                                type: string
                              fieldSelector:
                                type: string
                                description: Over name, namespace, type, status, owner
                                  and external_id.
                              agent:
                                type: string
                                description: Accepted and ignored, as are cache and
                                  includeDeleted.
                              cache:
                                type: string
                              includeDeleted:
                                type: boolean
                              health:
                                type: string
                                description: Patterns for a check's health, or for
                                  the one that a component's spec or lookup states.
                              limit:
                                type: integer
                                description: Takes only so many of the matches, by
                                  name.
                              scope:
                                type: string
                                description: 'The Topology of a component or the Canary
                                  of a check: its uid, or NAMESPACE/NAME.'
                              search:
                                type: string
                                description: Such as `cart type=API labels.tier!=test`.
                              tagSelector:
                                type: string
                                description: A label selector over the labels, and
                                  `namespace`.
                        checks:
                          type: array
                          items:
                            type: object
                            properties:
                              selector:
                                description: Links the checks that exist.
                                type: object
                                properties:
                                  id:
                                    type: string
                                  name:
                                    type: string
                                    description: Patterns with * and !.
                                  namespace:
                                    type: string
                                  types:
                                    type: array
                                    items:
                                      type: string
                                  statuses:
                                    type: array
                                    items:
                                      type: string
                                  labelSelector:
                                    type: string
                                  fieldSelector:
                                    type: string
                                    description: Over name, namespace, type, status,
                                      owner and external_id.
                                  agent:
                                    type: string
                                    description: Accepted and ignored, as are cache
                                      and includeDeleted.
                                  cache:
                                    type: string
                                  includeDeleted:
                                    type: boolean
                                  health:
                                    type: string
                                    description: Patterns for a check's health, or
                                      for the one that a component's spec or lookup
                                      states.
                                  limit:
                                    type: integer
                                    description: Takes only so many of the matches,
                                      by name.
                                  scope:
                                    type: string
                                    description: 'The Topology of a component or the
                                      Canary of a check: its uid, or NAMESPACE/NAME.'
                                  search:
                                    type: string
                                    description: Such as `cart type=API labels.tier!=test`.
                                  tagSelector:
                                    type: string
                                    description: A label selector over the labels,
                                      and `namespace`.
                              inline:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                                description: A Canary spec that runs for this component.
                        configs:
                          type: array
                          items:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        relationships:
                          type: array
                          items:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-preserve-unknown-fields: true
                    properties:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                          label:
                            type: string
                          text:
                            type: string
                          value:
                            type: integer
                          min:
                            type: integer
                          max:
                            type: integer
                          unit:
                            type: string
                          type:
                            type: string
                          color:
                            type: string
                          icon:
                            type: string
                          tooltip:
                            type: string
                          order:
                            type: integer
                          headline:
                            type: boolean
                          hidden:
                            type: boolean
                          status:
                            type: string
                          lastTransition:
                            type: string
                          links:
                            type: array
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                          lookup:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            description: A Canary spec that gives this property's
                              text, or a JSON list of properties.
                          configLookup:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          summary:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-preserve-unknown-fields: true
                    selectors:
                      type: array
                      items:
                        description: Every part that is given must match.
                        type: object
                        properties:
                          id:
                            type: string
                          name:
                            type: string
                            description: Patterns with * and !.
                          namespace:
                            type: string
                          types:
                            type: array
                            items:
                              type: string
                          statuses:
                            type: array
                            items:
                              type: string
                          labelSelector:
                            type: string
                          fieldSelector:
                            type: string
                            description: Over name, namespace, type, status, owner
                              and external_id.
                          agent:
                            type: string
                            description: Accepted and ignored, as are cache and includeDeleted.
                          cache:
                            type: string
                          includeDeleted:
                            type: boolean
                          health:
                            type: string
                            description: Patterns for a check's health, or for the
                              one that a component's spec or lookup states.
                          limit:
                            type: integer
                            description: Takes only so many of the matches, by name.
                          scope:
                            type: string
                            description: 'The Topology of a component or the Canary
                              of a check: its uid, or NAMESPACE/NAME.'
                          search:
                            type: string
                            description: Such as `cart type=API labels.tier!=test`.
                          tagSelector:
                            type: string
                            description: A label selector over the labels, and `namespace`.
                      description: Attaches the components that match as children.
                    checks:
                      type: array
                      items:
                        type: object
                        properties:
                          selector:
                            description: Links the checks that exist.
                            type: object
                            properties:
                              id:
                                type: string
                              name:
                                type: string
                                description: Patterns with * and !.
                              namespace:
                                type: string
                              types:
                                type: array
                                items:
                                  type: string
                              statuses:
                                type: array
                                items:
                                  type: string
                              labelSelector:
                                type: string
                              fieldSelector:
                                type: string
                                description: Over name, namespace, type, status, owner
                                  and external_id.
                              agent:
                                type: string
                                description: Accepted and ignored, as are cache and
                                  includeDeleted.
                              cache:
                                type: string
                              includeDeleted:
                                type: boolean
                              health:
                                type: string
                                description: Patterns for a check's health, or for
                                  the one that a component's spec or lookup states.
                              limit:
                                type: integer
                                description: Takes only so many of the matches, by
                                  name.
                              scope:
                                type: string
                                description: 'The Topology of a component or the Canary
                                  of a check: its uid, or NAMESPACE/NAME.'
                              search:
                                type: string
                                description: Such as `cart type=API labels.tier!=test`.
                              tagSelector:
                                type: string
                                description: A label selector over the labels, and
                                  `namespace`.
                          inline:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            description: A Canary spec that runs for this component.
                    parentLookup:
                      type: object
                      properties:
                        name:
                          type: string
                        namespace:
                          type: string
                        type:
                          type: string
                        externalID:
                          type: string
                      description: Moves this component under another.
                    healthExpr:
                      type: string
                    statusExpr:
                      type: string
                    relationships:
                      type: array
                      items:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    configs:
                      type: array
                      items:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    configID:
                      type: string
                    logs:
                      type: array
                      items:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
              healthExpr:
                type: string
                description: CEL over summary and self.
              statusExpr:
                type: string
              push:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                description: The fields of an http check, with which the tree is posted
                  after each build.
              id:
                type: object
                x-kubernetes-preserve-unknown-fields: true
              label:
                type: string
              owner:
                type: string
              configs:
                type: array
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
              groupBy:
                type: object
                properties:
                  tag:
                    type: string
                    description: Components that have this label are gathered under
                      one for each of its values.
                  selector:
                    description: Only these are gathered.
                    type: object
                    properties:
                      id:
                        type: string
                      name:
                        type: string
                        description: Patterns with * and !.
                      namespace:
                        type: string
                      types:
                        type: array
                        items:
                          type: string
                      statuses:
                        type: array
                        items:
                          type: string
                      labelSelector:
                        type: string
                      fieldSelector:
                        type: string
                        description: Over name, namespace, type, status, owner and
                          external_id.
                      agent:
                        type: string
                        description: Accepted and ignored, as are cache and includeDeleted.
                      cache:
                        type: string
                      includeDeleted:
                        type: boolean
                      health:
                        type: string
                        description: Patterns for a check's health, or for the one
                          that a component's spec or lookup states.
                      limit:
                        type: integer
                        description: Takes only so many of the matches, by name.
                      scope:
                        type: string
                        description: 'The Topology of a component or the Canary of
                          a check: its uid, or NAMESPACE/NAME.'
                      search:
                        type: string
                        description: Such as `cart type=API labels.tier!=test`.
                      tagSelector:
                        type: string
                        description: A label selector over the labels, and `namespace`.
          status:
            type: object
            properties:
              status:
                type: string
                description: Built, Failed or Invalid. After a failure the last good
                  tree is still served.
              errorMessage:
                type: string
              components:
                type: integer
              observedGeneration:
                type: integer
              persistentID:
                type: string
