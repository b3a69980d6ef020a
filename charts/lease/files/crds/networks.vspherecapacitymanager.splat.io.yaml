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
              netmask:
                type: string
              subnetType:
                type: string
              machineNetworkCidr:
                type: string
              cidr:
                type: integer
              ipAddressCount:
                type: integer
              ipAddresses:
                type: array
                items:
                  type: string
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
            description: Always empty.
            type: object
            properties: {}
        required:
        - spec
