apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "testrun.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "testrun.labels" . | nindent 4 }}
spec:
  {{- /* There is no leader election and the database is one file, so two operators must never overlap. */}}
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels:
      {{- include "testrun.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "testrun.labels" . | nindent 8 }}
      annotations:
        kubectl.kubernetes.io/default-container: operator
    spec:
      serviceAccountName: {{ include "testrun.name" . }}
      {{- /* The Services would add TESTRUN_* variables, which would be read as settings. */}}
      enableServiceLinks: false
      securityContext:
        {{- .Values.podSecurityContext | default dict | toYaml | nindent 8 }}
      containers:
        {{- include "testrun.container" (dict "root" . "name" "operator" "port" 8080) | nindent 8 }}
        {{- include "testrun.container" (dict "root" . "name" "webhook" "port" 8081) | nindent 8 }}
      volumes:
        - name: data
          persistentVolumeClaim:
            claimName: {{ .Values.storage.existingClaim | default (include "testrun.name" .) | quote }}
        - name: tmp
          emptyDir: {}
      {{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
      {{- with get $.Values $key }}
      {{ $key }}:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
