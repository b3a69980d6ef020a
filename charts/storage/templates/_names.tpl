{{/* Generated from dev/chart/_names.tpl by `make charts`. */}}
{{- define "watchbill.name" -}}
{{- if contains "watchbill" .Release.Name }}{{ .Release.Name }}{{ else }}watchbill-{{ .Release.Name }}{{ end }}
{{- end }}

{{/* For cluster-scoped objects, which releases in different namespaces must not share. */}}
{{- define "watchbill.clusterName" -}}
{{ include "watchbill.name" . }}-{{ .Release.Namespace }}
{{- end }}

{{- define "watchbill.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{- define "watchbill.selector" -}}
app.kubernetes.io/name: watchbill-{{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "watchbill.labels" -}}
{{ include "watchbill.selector" . }}
app.kubernetes.io/part-of: watchbill
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "watchbill.metadata" -}}
name: {{ include "watchbill.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "watchbill.labels" . | nindent 2 }}
{{- end }}
