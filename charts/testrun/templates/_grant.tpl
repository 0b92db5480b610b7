{{/* A Role and its binding; with no namespace, a ClusterRole; with no account, for api.group.
     Takes a dict of root, suffix, namespace, account and rules. */}}
{{- define "testrun.grant" }}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) }}
{{- $name := printf "%s%s" (include "testrun.qualifiedName" .root) .suffix }}
{{- $metadata := dict "name" $name "labels" (include "testrun.labels" .root | fromYaml) }}
{{- with .namespace }}{{ $_ := set $metadata "namespace" . }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- .rules | trim | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $name }}
subjects:
  {{- if .account }}
  - kind: ServiceAccount
    name: {{ .account }}
    namespace: {{ .root.Release.Namespace | quote }}
  {{- else }}
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: {{ .root.Values.api.group | quote }}
  {{- end }}
{{- end }}
