{{- if not (or .Values.storage.existingClaim (include "testrun.stateless" .)) }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ include "testrun.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "testrun.labels" . | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.storage.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests:
      storage: {{ .Values.storage.size | quote }}
{{- end }}
