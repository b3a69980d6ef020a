apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: networks.vspherecapacitymanager.splat.io
spec:
  group: vspherecapacitymanager.splat.io
  names:
    kind: Network
    listKind: NetworkList
    plural: networks
    singular: network
  scope: Namespaced
  versions:
  - name: v1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Port Group
      jsonPath: .spec.portGroupName
      type: string
    - name: Pod
      jsonPath: .spec.podName
      type: string
    - name: Quarantined
      jsonPath: .status.conditions[?(@.type=="Quarantined")].status
      type: string
    schema:
      openAPIV3Schema:
        description: A port group that one job at a time may hold.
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
              portGroupName:
                type: string
                description: The bare name, as at the end of a Pool's topology.networks
                  entry.
              vlanId:
                type: string
              datacenterName:
                type: string
              podName:
                type: string
                description: Must equal a Pool's ibmPoolSpec.pod; both may be left
                  out.
              gateway:
                type: string
              nameservers:
                type: array
                items:
                  type: string
                description: Jobs get the first as dns_server, or else the gateway.
              netmask:
                type: string
              subnetType:
                type: string
              machineNetworkCidr:
                type: string
                description: Networks of one pod with the same VLAN and subnet are
                  lent one at a time.
              cidr:
                type: integer
              ipAddressCount:
                type: integer
              ipAddresses:
                type: array
                items:
                  type: string
                description: Jobs use the third and the fourth, for their API and
                  their ingress.
              primaryRouterHostname:
                type: string
              gatewayipv6:
                type: string
              ipv6prefix:
                type: string
              startIPv6Address:
                type: string
              cidrIPv6:
                type: integer
            required:
            - portGroupName
            - vlanId
            - datacenterName
          status:
            type: object
            properties:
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
                description: Misconfigured, while `watchbill lease lint` finds something,
                  and Quarantined.
        required:
        - spec
