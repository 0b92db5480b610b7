{{/* An Ingress, an HTTPRoute or both, for one Service. Takes a dict of root, key, path, host and hostnames. */}}
{{- define "testrun.routes" }}
{{- $name := printf "%s-%s" (include "testrun.name" .root) .key }}
{{- $values := get .root.Values .key }}
{{- with $values.ingress }}
{{- if .enabled }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ $name }}
  namespace: {{ $.root.Release.Namespace | quote }}
  labels:
    {{- include "testrun.labels" $.root | nindent 4 }}
  annotations:
    {{- .annotations | default dict | toYaml | nindent 4 }}
spec:
  {{- with .className }}
  ingressClassName: {{ . | quote }}
  {{- end }}
  {{- with .tlsSecretName }}
  tls:
    - hosts: [{{ $.host | quote }}]
      secretName: {{ . | quote }}
  {{- end }}
  rules:
    - host: {{ $.host | quote }}
      http:
        paths:
          - path: {{ $.path }}
            pathType: Prefix
            backend:
              service: {name: {{ $name }}, port: {number: 80}}
{{- end }}
{{- end }}
{{- with $values.httpRoute }}
{{- if .enabled }}
{{- if not .parentRefs }}{{ fail (printf "%s.httpRoute.parentRefs must name a Gateway" $.key) }}{{ end }}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: {{ $name }}
  namespace: {{ $.root.Release.Namespace | quote }}
  labels:
    {{- include "testrun.labels" $.root | nindent 4 }}
spec:
  parentRefs: {{ .parentRefs | toJson }}
  hostnames: {{ $.hostnames | default list | toJson }}
  rules:
    - matches:
        - path: {type: PathPrefix, value: {{ $.path }}}
      backendRefs:
        - {name: {{ $name }}, port: 80}
{{- end }}
{{- end }}
{{- end }}
