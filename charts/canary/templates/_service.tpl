{{/* What sets this service apart. The shared templates include these. */}}

{{- define "service.args" -}}
{{- range $name, $allowed := .Values.allow }}
- --allow-{{ kebabcase $name }}={{ $allowed }}
{{- end }}
- {{ printf "--deny-targets=%s" (join "," .Values.denyTargets) | quote }}
- {{ printf "--disable-checks=%s" (join "," .Values.disableChecks) | quote }}
- --insecure-skip-verify-by-default={{ .Values.insecureSkipVerifyByDefault }}
- {{ printf "--metric-labels-allowlist=%s" (join "," .Values.metricLabelsAllowlist) | quote }}
- {{ printf "--prometheus=%s" .Values.prometheusURL | quote }}
{{- range $key, $value := .Values.properties }}
- {{ printf "--property=%s=%v" $key $value | quote }}
{{- end }}
{{- end }}

{{- define "service.rules" -}}
- apiGroups: [canaries.flanksource.com]
  resources: [canaries, topologies]
  verbs: [get, list, watch, patch]
- apiGroups: [canaries.flanksource.com]
  resources: [canaries/status]
  verbs: [patch]
# For valueFrom and kubernetes checks. The service keeps each Canary to its own namespace.
{{- if .Values.rbac.readAll }}
- apiGroups: ["*"]
  resources: ["*"]
  verbs: [get, list]
{{- else }}
- apiGroups: [""]
  resources:
    [configmaps, endpoints, events, namespaces, nodes, persistentvolumeclaims, persistentvolumes,
     pods, replicationcontrollers, resourcequotas, secrets, serviceaccounts, services]
  verbs: [get, list]
- apiGroups: [apps, autoscaling, batch, discovery.k8s.io, events.k8s.io, networking.k8s.io, policy]
  resources:
    [cronjobs, daemonsets, deployments, endpointslices, events, horizontalpodautoscalers, ingresses,
     jobs, networkpolicies, poddisruptionbudgets, replicasets, statefulsets]
  verbs: [get, list]
{{- end }}
{{- if .Values.rbac.createResources }}
- apiGroups: ["", apps, batch, networking.k8s.io]
  resources:
    [configmaps, deployments, ingresses, jobs, persistentvolumeclaims, pods, services, statefulsets]
  verbs: [create, patch, delete]
{{- if .Values.allow.otherNamespaces }}
- apiGroups: [""]
  resources: [namespaces]
  verbs: [create, patch, delete]
{{- end }}
{{- end }}
{{- if .Values.allow.serviceAccounts }}
- apiGroups: [""]
  resources: [serviceaccounts/token]
  verbs: [create]
{{- end }}
{{- range .Values.rbac.extraRules }}
- {{ toJson . }}
{{- end }}
{{- end }}

{{/* Webhooks share the port of the metrics, 8080. */}}
{{- define "service.ports" }}{{ end }}
{{- define "service.env" }}{{ end }}

{{- define "service.volumes" }}
{{- range .Values.extraVolumes }}
- {{ toJson . }}
{{- end }}
{{- end }}

{{- define "service.volumeMounts" }}
{{- range .Values.extraVolumeMounts }}
- {{ toJson . }}
{{- end }}
{{- end }}

{{/* More fields for the Deployment's spec, the Pod's spec and the ServiceMonitor's endpoint. */}}
{{- define "service.deployment" }}{{ end }}
{{- define "service.pod" }}{{ end }}
{{- define "service.scrape" }}{{ end }}
