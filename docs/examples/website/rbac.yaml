apiVersion: v1
kind: ServiceAccount
metadata: {name: website}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: website}
rules:
  - {apiGroups: [example.watchbill.dev], resources: [websites], verbs: [list, watch, patch]}
  - {apiGroups: [example.watchbill.dev], resources: [websites/status], verbs: [patch]}
  - {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch, create, patch]}
  - {apiGroups: [apps], resources: [deployments], verbs: [get, list, watch, create, patch]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, watch, create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: website}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: website}
subjects: [{kind: ServiceAccount, name: website}]
