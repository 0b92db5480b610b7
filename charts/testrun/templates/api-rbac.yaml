{{- define "testrun.reviewRules" }}
- apiGroups: [authentication.k8s.io]
  resources: [tokenreviews]
  verbs: [create]
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]
{{- end }}

{{- define "testrun.signpostRules" }}
# These URLs do not exist. The CLI finds the operator by asking for its own rights.
- verbs: [get]
  nonResourceURLs:
    {{- range .Values.namespaces | default (list "") }}
    - /testrun.dev/operators/{{ $.Release.Namespace }}/{{ include "testrun.name" $ }}{{ with . }}/{{ . }}{{ end }}
    {{- end }}
{{- end }}

{{- define "testrun.proxyRules" }}
# Only the way there: the API asks for a token, and reports for a signed link.
- apiGroups: [""]
  resources: [services/proxy]
  resourceNames: ["{{ include "testrun.name" . }}-api:http"]
  verbs: [get, create]
- apiGroups: [""]
  resources: [services/proxy]
  resourceNames: ["{{ include "testrun.name" . }}-reports:http"]
  verbs: [get]
{{- end }}

{{- define "testrun.userRules" }}
- apiGroups: [testrun.dev]
  resources: [testruns]
  verbs: [get, list, create, patch]
- apiGroups: [testrun.dev]
  resources: [testprojects]
  verbs: [get, list]
{{- end }}

{{- if .Values.api.enabled }}
{{- $name := include "testrun.name" . }}
{{- include "testrun.grant" (dict "root" . "suffix" ":reviews" "account" $name "rules" (include "testrun.reviewRules" .)) }}
{{- include "testrun.grant" (dict "root" . "suffix" ":signpost" "rules" (include "testrun.signpostRules" .)) }}
{{- include "testrun.grant" (dict "root" . "suffix" ":proxy" "namespace" .Release.Namespace "rules" (include "testrun.proxyRules" .)) }}
{{- range .Values.namespaces | default (list "") }}
{{- include "testrun.grant" (dict "root" $ "suffix" ":user" "namespace" . "account" (printf "%s-user" $name) "rules" (include "testrun.userRules" $)) }}
{{- end }}
---
# For a kubeconfig that has a certificate and no token. Whoever may get its token may get the operator's, which can do more.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}-user
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "testrun.labels" . | nindent 4 }}
automountServiceAccountToken: false
{{- end }}
