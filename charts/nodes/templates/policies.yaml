{{- if .Values.admissionPolicies.enabled }}
{{- $membership := printf "%s-deny-edit-nyallocator-label" (include "watchbill.clusterName" .) }}
{{- $reserved := printf "%s-deny-nyallocator-reserved-key" (include "watchbill.clusterName" .) }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $membership }}
  labels:
    {{- include "watchbill.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes]}
  validations:
    - expression: >-
        request.userInfo.username == '{{ include "nodes.user" . }}' ||
        object.metadata.?labels[?'nyallocator.cybozu.io/node-template'] ==
        oldObject.metadata.?labels[?'nyallocator.cybozu.io/node-template']
      reason: Forbidden
      message: only the nodes service may add, change or remove the label nyallocator.cybozu.io/node-template
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $reserved }}
  labels:
    {{- include "watchbill.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [nyallocator.cybozu.io]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [nodetemplates]
  matchConditions:
    # A template from before this policy must still be able to gain and lose its finalizer.
    - name: spec-changes
      expression: oldObject == null || object.spec != oldObject.spec
  validations:
    {{- range list "nyallocator.cybozu.io/node-template" "node-role.kubernetes.io/spare" }}
    - expression: "!object.spec.?template.?metadata.?labels[?'{{ . }}'].hasValue()"
      message: the label {{ . }} is reserved, and cannot be in spec.template
    {{- end }}
    {{- range list "node.cybozu.io/spare" "nyallocator.cybozu.io/spare" }}
    - expression: object.spec.?template.?spec.?taints.orValue([]).all(taint, taint.key != '{{ . }}')
      message: the taint {{ . }} is reserved, and cannot be in spec.template
    {{- end }}
{{- $selector := printf "%s-warn-of-selector-edits" (include "watchbill.clusterName" .) }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $selector }}
  labels:
    {{- include "watchbill.labels" . | nindent 4 }}
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - apiGroups: [nyallocator.cybozu.io]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [nodetemplates]
  validations:
    # A policy cannot list Nodes, so it gives the number at stake and the way to the exact one.
    - expression: >-
        object.spec.selector == oldObject.spec.selector ||
        oldObject.?status.?currentNodes.orValue(0) == 0
      messageExpression: >-
        'the new selector affects up to ' + string(oldObject.status.currentNodes) +
        ' members: each that no longer matches is put out of management. ' +
        '`watchbill nodes plan -f FILE` names them beforehand'
{{- range list $membership $reserved $selector }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ . }}-binding
  labels:
    {{- include "watchbill.labels" $ | nindent 4 }}
spec:
  policyName: {{ . }}
  validationActions: [{{ eq . $selector | ternary "Warn" "Deny" }}]
{{- end }}
{{- end }}
