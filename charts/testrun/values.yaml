image:
  # No image is published: build it, push it to your registry, and name it here.
  repository: testrun-operator
  # Empty for the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent

# For the operator's image, such as [{name: registry}].
imagePullSecrets: []

# The namespaces whose TestRuns are run. Empty for all of them.
# With a list, the operator gets a Role in each, and can read nothing elsewhere.
namespaces: []

crds:
  # Turn this off for a second release in one cluster, or where an administrator applies crds/.
  install: true

runs:
  # For a TestRun that names no image.
  image: mcr.microsoft.com/playwright:v1.66.1-noble
  # In its place, when the suite has another version of Playwright. With an empty one, such a run ends in an error.
  imageTemplates:
    playwright: mcr.microsoft.com/playwright:v{version}-{system}
    pytest: mcr.microsoft.com/playwright/python:v{version}-{system}
  # For each test pod. A TestRun changes them with `podTemplate`.
  resources:
    requests:
      cpu: 100m
      memory: 512Mi
  # Where test pods reach the operator. Empty for the release's Service.
  operatorURL: ""
  # How long a runner that has started may take to first reach the operator.
  contactTimeout: 30s
  # How long a runner may stay silent after that.
  silenceTimeout: 2m

# More than one needs both `database` and `artifacts`.
replicas: 1

database:
  # A Secret whose key `url` is postgresql://USER:PASSWORD@HOST/DATABASE. Empty for SQLite on the volume.
  secretName: ""

artifacts:
  # s3://BUCKET/PREFIX. Empty for the volume.
  url: ""
  # A Secret with AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_REGION, and perhaps AWS_ENDPOINT.
  secretName: ""

# The volume for the database and the artifacts. Its claim outlives an uninstall.
# With both `database` and `artifacts` there is no claim, and only `retention` and `cacheSize` bound what is kept.
storage:
  size: 10Gi
  # Empty for the cluster's default.
  storageClass: ""
  # A claim of your own, in place of the two settings above.
  existingClaim: ""
  # How long results and artifacts stay after their TestRun is gone. The oldest go sooner when room is short.
  retention: 720h
  # How much of the volume cached dependencies may take. 0 turns the cache off.
  cacheSize: 3Gi

metrics:
  # For the Prometheus Operator, whose CRDs must be installed.
  serviceMonitor:
    enabled: false
    # What your Prometheus selects it by, such as {release: prometheus}.
    labels: {}

# Who may connect to the operator's pods. It does not limit where they connect to.
networkPolicy:
  enabled: true
  # Each is a list of a NetworkPolicy's peers, such as [{namespaceSelector: {matchLabels: {team: edge}}}].
  # Empty for test pods alone; or for everyone if `runs.operatorURL` is set, as a proxy may be in between.
  runners: []
  # Empty for everyone. The CLI reaches the API and the reports from the addresses of Kubernetes' API server.
  webhook: []
  api: []
  metrics: []

suggestions:
  # The API's routes for test suggestions, and `suggestTests` in projects.
  enabled: false
  # openai, anthropic or offline. Empty for the first that has a key.
  provider: ""
  # Empty for the provider's default.
  model: ""
  # A Secret with OPENAI_API_KEY or ANTHROPIC_API_KEY, and perhaps OPENAI_BASE_URL. Without one, no code leaves.
  secretName: ""

# DEBUG, INFO, WARNING or ERROR.
logLevel: INFO

operator:
  resources:
    requests:
      cpu: 100m
      memory: 256Mi
    limits:
      memory: 1Gi

webhook:
  # Either of these exposes the webhook, and nothing else.
  ingress:
    enabled: false
    host: ""
    className: ""
    # GitHub's deliveries can have 25 MB, which is more than many controllers take by default.
    annotations: {}
    # Empty if TLS ends elsewhere.
    tlsSecretName: ""
  httpRoute:
    enabled: false
    hostnames: []
    parentRefs: []
  # For each client address. Signed deliveries are never limited.
  badSignaturesPerMinute: 30
  # How many proxies in front of the webhook add to X-Forwarded-For. `auto` is 1 with either of the above, else 0.
  trustedProxies: auto
  resources:
    requests:
      cpu: 20m
      memory: 128Mi
    limits:
      memory: 512Mi

# The HTTP API and the dashboard. The CLI reaches them with no URL, through Kubernetes' API server.
api:
  # It needs a ClusterRole for checking tokens, also when `namespaces` is set.
  enabled: true
  # Where browsers reach it, such as https://testrun.example.com. Checks link to it.
  url: ""
  # Who may find the API and reach it through the API server. What they see there is up to their own rights.
  group: system:authenticated
  # For each user, and for each address that is not signed in. 0 turns the limit off.
  requestsPerMinute: 60
  # As for the webhook.
  trustedProxies: auto
  # Either of these exposes it at the host of `url`.
  ingress:
    enabled: false
    className: ""
    # Uploads can have 256 MiB, and streams must not be buffered.
    annotations: {}
    tlsSecretName: ""
  httpRoute:
    enabled: false
    parentRefs: []

# Playwright's reports and traces. Test code writes them, so each run's are served from a host of their own.
reports:
  # Such as https://*.reports.example.com, where the * stands for the run.
  url: ""
  ingress:
    enabled: false
    className: ""
    annotations: {}
    tlsSecretName: ""
  httpRoute:
    enabled: false
    parentRefs: []

# Hosts that a session's `url` or a project's `apiURL` may name with plain http, such as [keycloak.auth.svc].
# https needs no entry, nor does a session's Service in the run's own namespace.
plainHTTPHosts: []

# More variables for both containers, such as HTTPS_PROXY.
extraEnv: []

# Set the IDs to null where the cluster assigns its own, as OpenShift does.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  # Otherwise every start waits for a walk through all the artifacts.
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile:
    type: RuntimeDefault

# For the operator's pod, not for test pods.
nodeSelector: {}
tolerations: []
affinity: {}
# Empty to spread several replicas over nodes and zones where that is possible.
topologySpreadConstraints: []
