{{- /* A Role in each listed namespace, or one ClusterRole. */}}
{{- range $namespace := .Values.namespaces | default (list "") }}
{{- $kind := ternary "ClusterRole" "Role" (empty $namespace) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ include "testrun.qualifiedName" $ }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "testrun.labels" $ | nindent 4 }}
rules:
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
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods/log, configmaps]
    verbs: [get]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, list, watch]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ include "testrun.qualifiedName" $ }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "testrun.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ include "testrun.qualifiedName" $ }}
subjects:
  - kind: ServiceAccount
    name: {{ include "testrun.name" $ }}
    namespace: {{ $.Release.Namespace | quote }}
{{- end }}
