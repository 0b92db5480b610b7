{{/* One of the pod's two containers. Takes a dict of root, name and port. */}}
{{- define "testrun.container" -}}
{{- $values := .root.Values -}}
{{- $stateless := include "testrun.stateless" .root -}}
{{- $serviceURL := printf "http://%s.%s.svc" (include "testrun.name" .root) .root.Release.Namespace -}}
- name: {{ .name }}
  image: {{ printf "%s:%s" $values.image.repository ($values.image.tag | default .root.Chart.AppVersion) | quote }}
  imagePullPolicy: {{ $values.image.pullPolicy }}
  args: [{{ .name }}]
  ports:
    - name: {{ .name }}
      containerPort: {{ .port }}
    - name: {{ .name }}-prom
      containerPort: {{ eq .name "operator" | ternary 9090 9091 }}
    {{- if and (eq .name "operator") $values.api.enabled }}
    - name: api
      containerPort: 8082
    - name: reports
      containerPort: 8083
    {{- end }}
  env:
    - name: TESTRUN_DATA_DIR
      value: /data
    {{- with ($values.database).secretName }}
    - name: TESTRUN_DATABASE_URL
      valueFrom:
        secretKeyRef: {name: {{ quote . }}, key: url}
    {{- end }}
    {{- with ($values.artifacts).url }}
    - name: TESTRUN_ARTIFACTS_URL
      value: {{ quote . }}
    {{- end }}
    {{- if $stateless }}
    - name: TESTRUN_LEASE
      value: {{ .root.Release.Namespace }}/{{ include "testrun.name" .root }}-{{ .name }}
    - name: TESTRUN_POD_NAME
      valueFrom:
        fieldRef: {fieldPath: metadata.name}
    - name: TESTRUN_POD_ADDRESS
      valueFrom:
        fieldRef: {fieldPath: status.podIP}
    {{- end }}
    - name: TESTRUN_URL
      value: {{ $values.runs.operatorURL | default $serviceURL | quote }}
    - name: TESTRUN_NAMESPACES
      value: {{ $values.namespaces | toJson | quote }}
    - name: TESTRUN_RUN_IMAGE
      value: {{ $values.runs.image | quote }}
    - name: TESTRUN_IMAGE_TEMPLATES
      value: {{ $values.runs.imageTemplates | toJson | quote }}
    - name: TESTRUN_RUN_RESOURCES
      value: {{ include "testrun.runResources" $values.runs | quote }}
    - name: TESTRUN_CONTACT_TIMEOUT
      value: {{ $values.runs.contactTimeout | quote }}
    - name: TESTRUN_SILENCE_TIMEOUT
      value: {{ $values.runs.silenceTimeout | quote }}
    - name: TESTRUN_RETENTION
      value: {{ $values.storage.retention | quote }}
    - name: TESTRUN_STORAGE_SIZE
      value: {{ printf "%sB" (empty $values.storage.existingClaim | ternary $values.storage.size 0 | toJson | trimAll "\"") | quote }}
    - name: TESTRUN_CACHE_SIZE
      value: {{ printf "%vB" $values.storage.cacheSize | quote }}
    - name: TESTRUN_BAD_SIGNATURES_PER_MINUTE
      value: {{ $values.webhook.badSignaturesPerMinute | int | quote }}
    - name: TESTRUN_TRUSTED_PROXIES
      value: {{ include "testrun.trustedProxies" $values.webhook | quote }}
    - name: TESTRUN_API_ENABLED
      value: {{ $values.api.enabled | quote }}
    {{- if $values.api.enabled }}
    - name: TESTRUN_API_URL
      value: {{ $values.api.url | trimSuffix "/" | quote }}
    - name: TESTRUN_REPORTS_URL
      value: {{ $values.reports.url | trimSuffix "/" | quote }}
    - name: TESTRUN_API_REQUESTS_PER_MINUTE
      value: {{ $values.api.requestsPerMinute | int | quote }}
    - name: TESTRUN_API_TRUSTED_PROXIES
      value: {{ include "testrun.trustedProxies" $values.api | quote }}
    {{- end }}
    {{- $suggests := and (eq .name "operator") ($values.suggestions).enabled }}
    {{- if $suggests }}
    - name: TESTRUN_SUGGESTIONS_ENABLED
      value: "true"
    - name: TESTRUN_PROVIDER
      value: {{ $values.suggestions.provider | default "" | quote }}
    - name: TESTRUN_MODEL
      value: {{ $values.suggestions.model | default "" | quote }}
    {{- end }}
    - name: TESTRUN_PLAIN_HTTP_HOSTS
      value: {{ $values.plainHTTPHosts | default list | toJson | quote }}
    - name: TESTRUN_LOG_LEVEL
      value: {{ $values.logLevel }}
    {{- with $values.extraEnv }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
  {{- with list (and (eq .name "operator") ($values.artifacts).secretName) (and $suggests $values.suggestions.secretName) | compact }}
  envFrom:
    {{- range . }}
    - secretRef:
        name: {{ quote . }}
    {{- end }}
  {{- end }}
  {{- if $stateless }}
  {{- /* Services go on leading here for a moment after the pod is told to stop. */}}
  lifecycle:
    preStop:
      sleep: {seconds: 5}
  {{- end }}
  startupProbe:
    httpGet: {path: /healthz, port: {{ .name }}}
    periodSeconds: 1
    timeoutSeconds: 5
    failureThreshold: 300
  {{- /* Browsers can starve the node. Being slow must neither cut the only replica off from its runners nor restart it. */}}
  readinessProbe:
    httpGet: {path: /healthz, port: {{ .name }}}
    periodSeconds: 5
    timeoutSeconds: 10
    failureThreshold: {{ if gt ($values.replicas | default 1 | int) 1 }}3{{ else }}12{{ end }}
  livenessProbe:
    httpGet: {path: /healthz, port: {{ .name }}}
    periodSeconds: 20
    timeoutSeconds: 15
    failureThreshold: 6
  resources:
    {{- (get $values .name).resources | default dict | toYaml | nindent 4 }}
  securityContext:
    allowPrivilegeEscalation: false
    readOnlyRootFilesystem: true
    capabilities:
      drop: [ALL]
  terminationMessagePolicy: FallbackToLogsOnError
  volumeMounts:
    - name: data
      mountPath: /data
    - name: tmp
      mountPath: /tmp
{{- end }}

{{- define "testrun.trustedProxies" -}}
{{- if eq (toString .trustedProxies) "auto" -}}
{{- or .ingress.enabled .httpRoute.enabled | ternary 1 0 -}}
{{- else -}}
{{- .trustedProxies -}}
{{- end -}}
{{- end }}

{{/* As JSON with every quantity a string, although YAML makes `cpu: 2` a number. */}}
{{- define "testrun.runResources" -}}
{{- $resources := dict -}}
{{- range $kind, $quantities := .resources -}}
  {{- $strings := dict -}}
  {{- range $name, $quantity := $quantities -}}
    {{- $_ := set $strings $name ($quantity | toJson | trimAll "\"") -}}
  {{- end -}}
  {{- $_ := set $resources $kind $strings -}}
{{- end -}}
{{- toJson $resources -}}
{{- end }}
