{{- $name := printf "%s-webhook" (include "testrun.name" .) }}
{{- $path := "/api/webhooks/github" }}
{{- with .Values.webhook.ingress }}
{{- if .enabled }}
{{- $host := required "webhook.ingress.host is required" .host }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "testrun.labels" $ | nindent 4 }}
  annotations:
    {{- .annotations | default dict | toYaml | nindent 4 }}
spec:
  {{- with .className }}
  ingressClassName: {{ . | quote }}
  {{- end }}
  {{- with .tlsSecretName }}
  tls:
    - hosts: [{{ $host | quote }}]
      secretName: {{ . | quote }}
  {{- end }}
  rules:
    - host: {{ $host | quote }}
      http:
        paths:
          - path: {{ $path }}
            pathType: Prefix
            backend:
              service: {name: {{ $name }}, port: {number: 80}}
{{- end }}
{{- end }}
{{- with .Values.webhook.httpRoute }}
{{- if .enabled }}
{{- if not .parentRefs }}{{ fail "webhook.httpRoute.parentRefs must name a Gateway" }}{{ end }}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "testrun.labels" $ | nindent 4 }}
spec:
  parentRefs: {{ .parentRefs | toJson }}
  hostnames: {{ .hostnames | default list | toJson }}
  rules:
    - matches:
        - path: {type: PathPrefix, value: {{ $path }}}
      backendRefs:
        - {name: {{ $name }}, port: 80}
{{- end }}
{{- end }}
