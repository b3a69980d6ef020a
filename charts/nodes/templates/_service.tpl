{{/* What sets this service apart. The shared templates include these. */}}

{{- define "service.args" -}}
- --paused={{ .Values.paused | default false }}
{{- with include "nodes.repair" . | fromYaml }}
- --max-repairs={{ int64 .maxAtOnce }}
- {{ printf "--redfish-secret=%s" .redfish.secretName | quote }}
{{- range .redfish.addresses }}
- {{ printf "--redfish-addresses=%s" . | quote }}
{{- end }}
{{- end }}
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
# To wait while nyallocator's policy would deny every allocation.
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
  verbs: [list]
{{- with include "nodes.repair" . | fromYaml }}
- apiGroups: [storage.k8s.io]
  resources: [volumeattachments]
  verbs: [list]
{{- with .remediationGroups }}
- apiGroups: {{ toJson . }}
  resources: ["*"]
  verbs: [get, create, patch, delete]
{{- if contains "cluster.x-k8s.io" (join " " .) }}
- apiGroups: [cluster.x-k8s.io]
  resources: [machines]
  verbs: [list]
{{- end }}
{{- end }}
{{- end }}
{{- if or .Values.allowEvictions (include "nodes.repair" .) }}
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

{{/* The values under repair, or nothing if that is off. */}}
{{- define "nodes.repair" }}
{{- if (.Values.repair).enabled }}{{ toYaml .Values.repair }}{{ end }}
{{- end }}
