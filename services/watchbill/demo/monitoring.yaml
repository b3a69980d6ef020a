apiVersion: monitoring.watchbill.dev/v1alpha1
kind: ClusterMonitor
metadata:
  name: lab
spec:
  kubeconfig:
    secretName: lab-kubeconfig
  monitoring:
    customRules: |
      groups:
        - name: lab
          rules:
            - alert: FewNodes
              expr: count(kube_node_info) < 3
              for: 10m
