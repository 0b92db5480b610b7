{{- $stateless := include "testrun.stateless" . }}
{{- $replicas := .Values.replicas | default 1 | int }}
{{- if and (gt $replicas 1) (not $stateless) }}
{{- fail "replicas above 1 need both database.secretName (PostgreSQL) and artifacts.url (S3): pods cannot share SQLite or the volume" }}
{{- end }}
{{- if and (.Values.artifacts).secretName (not .Values.artifacts.url) }}
{{- fail "artifacts.secretName is of no use without artifacts.url" }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "testrun.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "testrun.labels" . | nindent 4 }}
spec:
  replicas: {{ $replicas }}
  strategy:
    {{- if $stateless }}
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
    {{- else }}
    {{- /* There is one volume and no election, so two operators must never overlap. */}}
    type: Recreate
    {{- end }}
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
          {{- if $stateless }}
          emptyDir: {}
          {{- else }}
          persistentVolumeClaim:
            claimName: {{ .Values.storage.existingClaim | default (include "testrun.name" .) | quote }}
          {{- end }}
        - name: tmp
          emptyDir: {}
      {{- if $stateless }}
      terminationGracePeriodSeconds: 60
      {{- end }}
      {{- if and (gt $replicas 1) (not .Values.topologySpreadConstraints) }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "testrun.selector" $ | nindent 14 }}
        {{- end }}
      {{- end }}
      {{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" }}
      {{- with get $.Values $key }}
      {{ $key }}:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
