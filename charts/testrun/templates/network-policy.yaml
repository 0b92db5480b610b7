{{- /* With --reuse-values, an earlier chart's values may lack all of this. */}}
{{- $policy := .Values.networkPolicy | default dict }}
{{- if dig "enabled" true $policy }}
{{- $own := dict "matchLabels" (include "testrun.selector" . | fromYaml) }}
{{- $runners := $policy.runners }}
{{- if not (or $runners .Values.runs.operatorURL) }}
{{- $namespaces := dict }}
{{- with .Values.namespaces }}
{{- $namespaces = dict "matchExpressions" (list (dict "key" "kubernetes.io/metadata.name" "operator" "In" "values" .)) }}
{{- end }}
{{- $pods := dict "matchExpressions" (list (dict "key" "testrun.dev/run" "operator" "Exists")) }}
{{- $runners = list (dict "namespaceSelector" $namespaces "podSelector" $pods) }}
{{- end -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "testrun.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "testrun.labels" . | nindent 4 }}
spec:
  podSelector: {{ toJson $own }}
  policyTypes: [Ingress]
  ingress:
    # Replicas pass some requests on to the one that leads.
    - ports: [{port: 8080}, {port: 8082}]
      from: [{podSelector: {{ toJson $own }}}]
    - ports: [{port: 8080}]
      {{- with $runners }}
      from: {{ toJson . }}
      {{- end }}
    - ports: [{port: 8081}]
      {{- with $policy.webhook }}
      from: {{ toJson . }}
      {{- end }}
    {{- if .Values.api.enabled }}
    - ports: [{port: 8082}, {port: 8083}]
      {{- with $policy.api }}
      from: {{ toJson . }}
      {{- end }}
    {{- end }}
    - ports: [{port: 9090}, {port: 9091}]
      {{- with $policy.metrics }}
      from: {{ toJson . }}
      {{- end }}
{{- end }}
