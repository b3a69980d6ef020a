{{/* What sets this service apart. The shared templates include these. */}}

{{- define "service.args" -}}
- --metrics-secure={{ .Values.metrics.secure }}
{{- if .Values.metrics.certificateSecret }}
- --metrics-cert-path=/etc/metrics-tls
{{- end }}
{{- end }}

{{- define "service.rules" -}}
- apiGroups: [""]
  resources: [nodes]
  verbs: [get, list, watch, patch]
- apiGroups: [nyallocator.cybozu.io]
  resources: [nodetemplates]
  verbs: [list, watch, patch]
- apiGroups: [nyallocator.cybozu.io]
  resources: [nodetemplates/status]
  verbs: [patch]
{{- if .Values.allowEvictions }}
- apiGroups: [""]
  resources: [pods]
  verbs: [list]
- apiGroups: [""]
  resources: [pods/eviction]
  verbs: [create]
{{- end }}
{{- if .Values.metrics.secure }}
- apiGroups: [authentication.k8s.io]
  resources: [tokenreviews]
  verbs: [create]
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]
{{- end }}
{{- end }}

{{- define "service.ports" }}{{ end }}
{{- define "service.env" }}{{ end }}

{{- define "service.volumes" }}
{{- with .Values.metrics.certificateSecret -}}
- name: metrics-tls
  secret: {secretName: {{ quote . }}}
{{- end }}
{{- end }}

{{- define "service.volumeMounts" }}
{{- if .Values.metrics.certificateSecret -}}
- {name: metrics-tls, mountPath: /etc/metrics-tls, readOnly: true}
{{- end }}
{{- end }}

{{- define "service.deployment" }}{{ end }}
{{- define "service.pod" }}{{ end }}

{{- define "service.scrape" }}
{{- if .Values.metrics.secure -}}
scheme: https
bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
tlsConfig: {{ .Values.metrics.tlsConfig | default (dict "insecureSkipVerify" true) | toJson }}
{{- end }}
{{- end }}

{{- define "nodes.user" -}}
system:serviceaccount:{{ .Release.Namespace }}:{{ include "watchbill.name" . }}
{{- end }}
