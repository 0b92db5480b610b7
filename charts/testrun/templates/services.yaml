{{- /* A Service for each port, so that exposing one exposes no other. */}}
{{- $people := ternary (dict "-api" "api" "-reports" "reports") (dict) .Values.api.enabled }}
{{- range $suffix, $port := merge (dict "" "operator" "-webhook" "webhook") $people }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "testrun.name" $ }}{{ $suffix }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "testrun.labels" $ | nindent 4 }}
spec:
  {{- if and (eq $port "operator") (not (include "testrun.stateless" $)) }}
  {{- /* Readiness is the whole pod's, and trouble in the sidecar must not cut runners off from the only operator. */}}
  publishNotReadyAddresses: true
  {{- end }}
  selector:
    {{- include "testrun.selector" $ | nindent 4 }}
  ports:
    - name: http
      port: 80
      targetPort: {{ $port }}
{{- end }}
