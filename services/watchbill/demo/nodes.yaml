# Nine machines in three zones, as their kubelets would register them, and two roles.
apiVersion: v1
kind: Node
metadata:
  name: machine-a1
  labels: {topology.kubernetes.io/zone: a, example.com/hardware: storage}
spec:
  taints: [{key: node.cybozu.io/spare, value: "true", effect: NoSchedule}]
---
apiVersion: v1
kind: Node
metadata:
  name: machine-a2
  labels: {topology.kubernetes.io/zone: a, example.com/hardware: compute}
spec:
  taints: [{key: node.cybozu.io/spare, value: "true", effect: NoSchedule}]
---
apiVersion: v1
kind: Node
metadata:
  name: machine-a3
  labels: {topology.kubernetes.io/zone: a, example.com/hardware: storage}
spec:
  taints: [{key: node.cybozu.io/spare, value: "true", effect: NoSchedule}]
---
apiVersion: v1
kind: Node
metadata:
  name: machine-b1
  labels: {topology.kubernetes.io/zone: b, example.com/hardware: storage}
spec:
  taints: [{key: node.cybozu.io/spare, value: "true", effect: NoSchedule}]
---
apiVersion: v1
kind: Node
metadata:
  name: machine-b2
  labels: {topology.kubernetes.io/zone: b, example.com/hardware: compute}
spec:
  taints: [{key: node.cybozu.io/spare, value: "true", effect: NoSchedule}]
---
apiVersion: v1
kind: Node
metadata:
  name: machine-b3
  labels: {topology.kubernetes.io/zone: b, example.com/hardware: compute}
spec:
  taints: [{key: node.cybozu.io/spare, value: "true", effect: NoSchedule}]
---
apiVersion: v1
kind: Node
metadata:
  name: machine-c1
  labels: {topology.kubernetes.io/zone: c, example.com/hardware: storage}
spec:
  taints: [{key: node.cybozu.io/spare, value: "true", effect: NoSchedule}]
---
apiVersion: v1
kind: Node
metadata:
  name: machine-c2
  labels: {topology.kubernetes.io/zone: c, example.com/hardware: compute}
spec:
  taints: [{key: node.cybozu.io/spare, value: "true", effect: NoSchedule}]
---
apiVersion: v1
kind: Node
metadata:
  name: machine-c3
  labels: {topology.kubernetes.io/zone: c, example.com/hardware: compute}
spec:
  taints: [{key: node.cybozu.io/spare, value: "true", effect: NoSchedule}]
---
apiVersion: nyallocator.cybozu.io/v1
kind: NodeTemplate
metadata:
  name: storage
spec:
  nodes: 3
  priority: 100
  selector:
    matchLabels: {example.com/hardware: storage}
  template:
    spec:
      taints: [{key: example.com/storage, value: "true", effect: NoSchedule}]
  remediation:
    conditions: [{type: StorageProbeFailed, status: "True", for: 5m}]
---
apiVersion: nyallocator.cybozu.io/v1
kind: NodeTemplate
metadata:
  name: compute
spec:
  nodes: 3
  selector:
    matchLabels: {example.com/hardware: compute}
  scaleDown: true
  prune: true
  template:
    metadata:
      labels: {example.com/pool: batch}
