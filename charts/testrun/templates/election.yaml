{{- define "testrun.leaseRules" }}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ include "testrun.name" . }}-operator, {{ include "testrun.name" . }}-webhook]
  verbs: [get, create, update]
{{- end }}

{{- /* Also for one replica, because it overlaps with its successor. */}}
{{- if include "testrun.stateless" . }}
{{- $name := include "testrun.name" . }}
{{- include "testrun.grant" (dict "root" . "suffix" ":election" "namespace" .Release.Namespace "account" $name "rules" (include "testrun.leaseRules" .)) }}
{{- range list "operator" "webhook" }}
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  name: {{ $name }}-{{ . }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "testrun.labels" $ | nindent 4 }}
{{- end }}
{{- end }}
