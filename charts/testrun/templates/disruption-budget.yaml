{{- if gt (.Values.replicas | default 1 | int) 1 }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "testrun.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "testrun.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "testrun.selector" . | nindent 6 }}
{{- end }}
