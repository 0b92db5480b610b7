{{- define "testrun.operatorRules" }}
- apiGroups: [testrun.dev]
  resources: [testruns]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [testrun.dev]
  resources: [testprojects]
  verbs: [get, list, watch]
- apiGroups: [testrun.dev]
  resources: [testruns/status, testprojects/status]
  verbs: [patch]
# Some clusters require this of whoever sets an owner reference that blocks deletion.
- apiGroups: [testrun.dev]
  resources: [testruns/finalizers]
  verbs: [update]
- apiGroups: [batch]
  resources: [jobs]
  verbs: [get, list, watch, create, delete]
- apiGroups: [""]
  resources: [pods]
  verbs: [list, watch, delete]
- apiGroups: [""]
  resources: [pods/log, configmaps]
  verbs: [get]
- apiGroups: [""]
  resources: [events]
  verbs: [create, list, watch]
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, create, patch, delete]
{{- end }}

{{- /* A Role in each listed namespace, or one ClusterRole. */}}
{{- range .Values.namespaces | default (list "") }}
{{- include "testrun.grant" (dict "root" $ "suffix" "" "namespace" . "account" (include "testrun.name" $) "rules" (include "testrun.operatorRules" $)) }}
{{- end }}
