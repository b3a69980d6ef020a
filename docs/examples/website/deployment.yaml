apiVersion: apps/v1
kind: Deployment
metadata: {name: website-controller}
spec:
  replicas: 2
  selector: {matchLabels: {app: website-controller}}
  template:
    metadata: {labels: {app: website-controller}}
    spec:
      serviceAccountName: website
      containers:
        - name: controller
          image: website-controller:1
          args: [--namespace=$(NAMESPACE)]
          env: [{name: NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}]
          readinessProbe: {httpGet: {path: /readyz, port: 8081}}
          livenessProbe: {httpGet: {path: /healthz, port: 8081}}
