{{- with .Values.webhook }}
{{- if .ingress.enabled }}{{ $_ := required "webhook.ingress.host is required" .ingress.host }}{{ end }}
{{- include "testrun.routes" (dict "root" $ "key" "webhook" "path" "/api/webhooks/github" "host" .ingress.host "hostnames" .httpRoute.hostnames) }}
{{- end }}

{{- $hosts := dict }}
{{- range $key := list "api" "reports" }}
{{- with get $.Values $key }}
{{- $host := .url | trimSuffix "/" | splitList "://" | last | splitList ":" | first }}
{{- $_ := set $hosts $key $host }}
{{- if and $.Values.api.enabled (or .ingress.enabled .httpRoute.enabled) }}
{{- $_ := required (printf "%s.url is required" $key) .url }}
{{- include "testrun.routes" (dict "root" $ "key" $key "path" "/" "host" $host "hostnames" (list $host)) }}
{{- end }}
{{- end }}
{{- end }}
{{- if and $hosts.reports (hasSuffix (trimPrefix "*" $hosts.reports) $hosts.api) }}
{{- fail "reports.url must not cover the host of api.url: give reports a domain of their own" }}
{{- end }}
