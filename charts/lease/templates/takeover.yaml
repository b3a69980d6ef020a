{{- /* The original has no leader election, so the two must never run together. */}}
{{- define "lease.isOriginal" }}
{{- if ne (dig "labels" "app.kubernetes.io/part-of" "" .metadata) "watchbill" }}
{{- $texts := list .metadata.name }}
{{- range .pod.containers }}{{ $texts = append $texts .image }}{{ end }}
{{- if contains "vsphere-capacity-manager" (join " " $texts) }}true{{ end }}
{{- end }}
{{- end }}

{{- $danger := "and beside it this service would double-book networks" }}
{{- range (lookup "apps/v1" "Deployment" "" "").items }}
{{- if include "lease.isOriginal" (dict "metadata" .metadata "pod" .spec.template.spec) }}
{{- $namespace := .metadata.namespace }}
{{- if .spec.replicas }}
{{- fail (printf "the original controller still runs as %s/%s, %s. Stop it first: kubectl -n %s scale deployment %s --replicas=0" $namespace .metadata.name $danger $namespace .metadata.name) }}
{{- end }}
{{- range (lookup "v1" "Pod" $namespace "").items }}
{{- if and (include "lease.isOriginal" (dict "metadata" .metadata "pod" .spec)) (not (has .status.phase (list "Succeeded" "Failed"))) }}
{{- fail (printf "the original's Pod %s/%s still runs, %s. Wait until it is gone" $namespace .metadata.name $danger) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
