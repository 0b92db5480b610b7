{{- /* Templates, because Helm never upgrades a chart's crds/ folder. Kept, because deleting a CRD deletes its resources. */}}
{{- if .Values.crds.install }}
{{- range $path, $_ := .Files.Glob "files/*.testrun.dev.yaml" }}
{{- $metadata := dict "labels" (include "testrun.labels" $ | fromYaml) "annotations" (dict "helm.sh/resource-policy" "keep") }}
---
{{ merge ($.Files.Get $path | fromYaml) (dict "metadata" $metadata) | toYaml }}
{{- end }}
{{- end }}
