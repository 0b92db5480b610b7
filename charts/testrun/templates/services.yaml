{{- /* Two Services, so that exposing the webhook does not expose the runners' endpoint. */}}
{{- range $suffix, $port := dict "" "operator" "-webhook" "webhook" }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "testrun.name" $ }}{{ $suffix }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "testrun.labels" $ | nindent 4 }}
spec:
  selector:
    {{- include "testrun.selector" $ | nindent 4 }}
  ports:
    - name: http
      port: 80
      targetPort: {{ $port }}
{{- end }}
