{{- /* Extends the built-in view, edit and admin roles. Only the operator writes a status, so a pass cannot be forged. */}}
{{- if not .Values.namespaces }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "testrun.qualifiedName" . }}:view
  labels:
    {{- include "testrun.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [testrun.dev]
    resources: [testruns, testprojects]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "testrun.qualifiedName" . }}:edit
  labels:
    {{- include "testrun.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [testrun.dev]
    resources: [testruns, testprojects]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
{{- end }}
