{{- /* nyallocator's policy admits only its own ServiceAccount. `adopt` makes the same test. */}}
{{- $api := "admissionregistration.k8s.io/v1" }}
{{- $user := include "nodes.user" . }}
{{- $denying := list }}
{{- range (lookup $api "ValidatingAdmissionPolicy" "" "").items }}
{{- $spec := toJson .spec }}
{{- $namesUs := or (contains (printf "%s'" $user) $spec) (contains (printf "%s\\\"" $user) $spec) }}
{{- if and (contains "nyallocator.cybozu.io/node-template" $spec) (contains "\"nodes\"" $spec) (contains "userInfo" $spec) (not $namesUs) }}
{{- $denying = append $denying .metadata.name }}
{{- end }}
{{- end }}
{{- range (lookup $api "ValidatingAdmissionPolicyBinding" "" "").items }}
{{- if and (has .spec.policyName $denying) (has "Deny" .spec.validationActions) }}
{{- fail (printf "the admission policy %s would deny %s every allocation. Stop the controller that it admits, and then run: kubectl delete validatingadmissionpolicybinding %s" .spec.policyName $user .metadata.name) }}
{{- end }}
{{- end }}
