# A throwaway Grafana for Tilt, with no login. The Tiltfile makes the ConfigMap of dashboards.
apiVersion: v1
kind: ConfigMap
metadata: {name: grafana}
data:
  datasources.yaml: |
    apiVersion: 1
    datasources:
      - name: Prometheus
        uid: prometheus
        type: prometheus
        access: proxy
        url: http://prometheus:9090
        isDefault: true
        jsonData: {timeInterval: 5s}
  dashboards.yaml: |
    apiVersion: 1
    providers:
      - {name: watchbill, type: file, options: {path: /dashboards}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: grafana}
spec:
  selector:
    matchLabels: {app: grafana}
  template:
    metadata:
      labels: {app: grafana}
    spec:
      automountServiceAccountToken: false
      containers:
        - name: grafana
          image: docker.io/grafana/grafana:11.6.0
          env:
            - {name: GF_AUTH_ANONYMOUS_ENABLED, value: "true"}
            - {name: GF_AUTH_ANONYMOUS_ORG_ROLE, value: Editor}
            - {name: GF_AUTH_DISABLE_LOGIN_FORM, value: "true"}
            - {name: GF_ANALYTICS_REPORTING_ENABLED, value: "false"}
          ports: [{name: web, containerPort: 3000}]
          readinessProbe:
            httpGet: {path: /api/health, port: web}
            periodSeconds: 2
          volumeMounts:
            - name: config
              mountPath: /etc/grafana/provisioning/datasources/watchbill.yaml
              subPath: datasources.yaml
            - name: config
              mountPath: /etc/grafana/provisioning/dashboards/watchbill.yaml
              subPath: dashboards.yaml
            - {name: dashboards, mountPath: /dashboards}
      volumes:
        - {name: config, configMap: {name: grafana}}
        - {name: dashboards, configMap: {name: grafana-dashboards}}
