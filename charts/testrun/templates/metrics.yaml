{{- with .Values.metrics.serviceMonitor }}
{{- if .enabled }}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "testrun.name" $ }}-metrics
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "testrun.labels" $ | nindent 4 }}
    app.kubernetes.io/component: metrics
spec:
  clusterIP: None
  selector:
    {{- include "testrun.selector" $ | nindent 4 }}
  ports:
    - name: operator
      port: 9090
      targetPort: operator-prom
    - name: webhook
      port: 9091
      targetPort: webhook-prom
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "testrun.name" $ }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- merge (include "testrun.labels" $ | fromYaml) (.labels | default dict) | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "testrun.selector" $ | nindent 6 }}
      app.kubernetes.io/component: metrics
  endpoints:
    - port: operator
    - port: webhook
{{- end }}
{{- end }}
