# A class, a Node for it, and the probe. No kubelet stands behind the Node, so no Pod runs.
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: local-disks
provisioner: kubernetes.io/no-provisioner
volumeBindingMode: WaitForFirstConsumer
---
apiVersion: v1
kind: Node
metadata:
  name: this-machine
  labels: {kubernetes.io/hostname: this-machine, example.com/disks: local}
---
apiVersion: pie.topolvm.io/v1alpha1
kind: PieProbe
metadata:
  name: local-disks
spec:
  monitoringStorageClass: local-disks
  nodeSelector:
    nodeSelectorTerms:
      - matchExpressions: [{key: example.com/disks, operator: Exists}]
  probePeriod: 59
  probeThreshold: 59m
