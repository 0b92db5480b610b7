{{/* Short enough to take the suffix "-webhook". */}}
{{- define "testrun.name" -}}
{{- ternary .Release.Name (printf "%s-testrun" .Release.Name) (contains "testrun" .Release.Name) | trunc 55 | trimSuffix "-" -}}
{{- end }}

{{/* For objects outside the release's namespace, where two releases of one name would collide. */}}
{{- define "testrun.qualifiedName" -}}
{{ .Release.Namespace }}:{{ include "testrun.name" . }}
{{- end }}

{{- define "testrun.selector" -}}
app.kubernetes.io/name: testrun
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "testrun.labels" -}}
{{ include "testrun.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{/* Not empty if the pods keep nothing on a volume, and so can run side by side. */}}
{{- define "testrun.stateless" -}}
{{- if and (.Values.database).secretName (.Values.artifacts).url }}true{{ end -}}
{{- end }}
