# Rendered from charts/testrun by 'make generate'. Do not edit.
apiVersion: v1
kind: Namespace
metadata:
  name: testrun-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
# Source: testrun/templates/network-policy.yaml
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: testrun
  namespace: "testrun-system"
  labels:
    app.kubernetes.io/name: testrun
    app.kubernetes.io/instance: "testrun"
    app.kubernetes.io/version: "0.1.0"
spec:
  podSelector: {"matchLabels":{"app.kubernetes.io/instance":"testrun","app.kubernetes.io/name":"testrun"}}
  policyTypes: [Ingress]
  ingress:
    # Replicas pass some requests on to the one that leads.
    - ports: [{port: 8080}, {port: 8082}]
      from: [{podSelector: {"matchLabels":{"app.kubernetes.io/instance":"testrun","app.kubernetes.io/name":"testrun"}}}]
    - ports: [{port: 8080}]
      from: [{"namespaceSelector":{},"podSelector":{"matchExpressions":[{"key":"testrun.dev/run","operator":"Exists"}]}}]
    - ports: [{port: 8081}]
    - ports: [{port: 8082}, {port: 8083}]
    - ports: [{port: 9090}, {port: 9091}]

---
# Source: testrun/templates/api-rbac.yaml
# For a kubeconfig that has a certificate and no token. Whoever may get its token may get the operator's, which can do more.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: testrun-user
  namespace: "testrun-system"
  labels:
    app.kubernetes.io/name: testrun
    app.kubernetes.io/instance: "testrun"
    app.kubernetes.io/version: "0.1.0"
automountServiceAccountToken: false

---
# Source: testrun/templates/serviceaccount.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: testrun
  namespace: "testrun-system"
  labels:
    app.kubernetes.io/name: testrun
    app.kubernetes.io/instance: "testrun"
    app.kubernetes.io/version: "0.1.0"

---
# Source: testrun/templates/claim.yaml
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: testrun
  namespace: "testrun-system"
  labels:
    app.kubernetes.io/name: testrun
    app.kubernetes.io/instance: "testrun"
    app.kubernetes.io/version: "0.1.0"
  annotations:
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: "10Gi"

---
# Source: testrun/templates/crds.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  labels:
    app.kubernetes.io/instance: testrun
    app.kubernetes.io/name: testrun
    app.kubernetes.io/version: 0.1.0
  name: testprojects.testrun.dev
spec:
  group: testrun.dev
  names:
    kind: TestProject
    plural: testprojects
    shortNames:
    - pwproject
    singular: testproject
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.github.repository
      name: Repository
      priority: 0
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      priority: 0
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      priority: 0
      type: string
    - jsonPath: .spec.suspend
      name: Suspended
      priority: 0
      type: boolean
    - jsonPath: .metadata.creationTimestamp
      name: Age
      priority: 0
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A GitHub repository, the events on it that start runs, and what
          those runs are.
        properties:
          spec:
            description: The repository, its triggers and its runs.
            properties:
              debounce:
                default: 0s
                description: How long a pushed commit waits before its run starts.
                  A newer push to the branch in that time replaces it.
                maxLength: 32
                pattern: ^([0-9]{1,6}(\.[0-9]+)?(h|m|s|ms))+$
                type: string
                x-kubernetes-validations:
                - message: must be a duration such as 90s or 1h30m, from 0s to 1h
                  rule: duration(self) >= duration('0s') && duration(self) <= duration('1h')
              dedup:
                default:
                  separateEvents: false
                  window: 1h
                description: When events share a run.
                properties:
                  separateEvents:
                    default: false
                    description: Give a push, a pull request and a merge group each
                      their own run of a commit.
                    type: boolean
                  window:
                    default: 1h
                    description: For this long, events for one commit share its run.
                    maxLength: 32
                    pattern: ^([0-9]{1,6}(\.[0-9]+)?(h|m|s|ms))+$
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 90s or 1h30m, from 0s to
                        168h
                      rule: duration(self) >= duration('0s') && duration(self) <=
                        duration('168h')
                type: object
              forks:
                description: What pull requests from forks get, once approved.
                properties:
                  secrets:
                    description: The Secrets of the template that a fork's run keeps.
                      Its code can read them.
                    items:
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      type: string
                    maxItems: 100
                    type: array
                type: object
              github:
                description: The repository and the credentials for it.
                properties:
                  apiURL:
                    default: https://api.github.com
                    description: GitHub's API; for GitHub Enterprise Server, https://HOST/api/v3.
                      Credentials go to this GitHub alone.
                    maxLength: 512
                    pattern: ^https?://[^\x00- /@?#]+(/[^\x00- ?#]*)?$
                    type: string
                  checkName:
                    description: The name of the check. Unset, it is `testrun / `
                      and the project's name.
                    maxLength: 100
                    minLength: 1
                    type: string
                  repository:
                    description: The repository, as owner/name.
                    maxLength: 200
                    pattern: ^[A-Za-z0-9][A-Za-z0-9_-]*/[A-Za-z0-9_.-]+$
                    type: string
                  secretRef:
                    description: A Secret with `webhookSecret`, and either `appId`
                      with `privateKey`, or `token`. During a rotation, `previousWebhookSecret`
                      is valid too. No run may use this Secret.
                    properties:
                      name:
                        description: The object's name, in the same namespace.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                    required:
                    - name
                    type: object
                required:
                - repository
                - secretRef
                type: object
              publicLinks:
                description: Put a link in each check that opens the run's report
                  and traces without signing in, for this long from the run's creation.
                  Unsetting it ends all such links. It needs the chart's `reports.url`.
                maxLength: 32
                pattern: ^([0-9]{1,6}(\.[0-9]+)?(h|m|s|ms))+$
                type: string
                x-kubernetes-validations:
                - message: must be a duration such as 90s or 1h30m, from 1m to 8760h
                  rule: duration(self) >= duration('1m') && duration(self) <= duration('8760h')
              suggestTests:
                description: Add "Suggested tests" to the checks of pull requests.
                  It needs the chart's `suggestions.enabled`. If the operator has
                  a model's key, redacted parts of the repository go to that provider.
                type: boolean
              suspend:
                default: false
                description: Start no new runs.
                type: boolean
              template:
                default:
                  cache: true
                  cleanupTimeout: 5m
                  framework: auto
                  gracePeriod: 10s
                  install: auto
                  leakCheck: browsers
                  podRetries: 2
                  shards: 1
                  startTimeout: 5m
                  timeout: 30m
                  ttl: 168h
                description: The spec of each run. The event fills in the git revision,
                  and the URL if it is unset.
                properties:
                  args:
                    description: Arguments for `playwright test`, pytest or `command`,
                      such as --project=chromium.
                    items:
                      maxLength: 4096
                      type: string
                    maxItems: 200
                    type: array
                  autoShards:
                    description: 'What `shards: auto` aims for.'
                    properties:
                      max:
                        default: 10
                        description: The most pods to use.
                        maximum: 100
                        minimum: 1
                        type: integer
                      target:
                        default: 5m
                        description: How long the tests should take.
                        maxLength: 32
                        pattern: ^([0-9]{1,6}(\.[0-9]+)?(h|m|s|ms))+$
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration such as 90s or 1h30m, from 1s
                            to 24h
                          rule: duration(self) >= duration('1s') && duration(self)
                            <= duration('24h')
                    type: object
                  baseURL:
                    description: Replaces `use.baseURL` in the Playwright config,
                      and is exported as BASE_URL.
                    maxLength: 2048
                    pattern: ^https?://[^\x00- ]+$
                    type: string
                  cache:
                    default: true
                    description: Keep what the install made, for later runs of the
                      same project or source.
                    type: boolean
                  cleanup:
                    description: A shell command that runs once, in a pod of its own,
                      after all shards and whatever the ending.
                    maxLength: 4096
                    minLength: 1
                    type: string
                  cleanupTimeout:
                    default: 5m
                    description: The limit on the cleanup, with its clone and its
                      install.
                    maxLength: 32
                    pattern: ^([0-9]{1,6}(\.[0-9]+)?(h|m|s|ms))+$
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 90s or 1h30m, from 1s to
                        1h
                      rule: duration(self) >= duration('1s') && duration(self) <=
                        duration('1h')
                  command:
                    description: A shell command that runs in place of a framework.
                      It counts as one test, which passes if it exits with 0.
                    maxLength: 4096
                    minLength: 1
                    type: string
                  concurrency:
                    description: Limits how many related runs are under way at once.
                    properties:
                      cancelInProgress:
                        default: false
                        description: Cancel the oldest runs of the group to make room
                          for this one.
                        type: boolean
                      group:
                        description: Runs of one namespace with the same group wait
                          in one first-in, first-out queue.
                        maxLength: 253
                        minLength: 1
                        type: string
                      limit:
                        default: 1
                        description: How many runs of the group may be under way at
                          once.
                        maximum: 1000
                        minimum: 1
                        type: integer
                    required:
                    - group
                    type: object
                  env:
                    description: Variables for the install and the tests, as in a
                      container.
                    items:
                      properties:
                        name:
                          description: The variable's name.
                          maxLength: 253
                          minLength: 1
                          pattern: ^[ -<>-~]+$
                          type: string
                        value:
                          description: Its value.
                          maxLength: 65536
                          type: string
                        valueFrom:
                          description: Where its value comes from.
                          maxProperties: 1
                          minProperties: 1
                          properties:
                            configMapKeyRef:
                              description: A key of a ConfigMap.
                              properties:
                                key:
                                  description: The key whose value is used.
                                  maxLength: 253
                                  minLength: 1
                                  type: string
                                name:
                                  description: The object's name, in the same namespace.
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                  type: string
                                optional:
                                  description: Run even if it does not exist.
                                  type: boolean
                              required:
                              - name
                              - key
                              type: object
                            fieldRef:
                              description: A field of the pod.
                              properties:
                                apiVersion:
                                  description: The version in which the path is written.
                                  maxLength: 253
                                  minLength: 1
                                  type: string
                                fieldPath:
                                  description: The field of the pod, such as metadata.name.
                                  maxLength: 253
                                  minLength: 1
                                  type: string
                              required:
                              - fieldPath
                              type: object
                            resourceFieldRef:
                              description: A request or limit of the container.
                              properties:
                                containerName:
                                  description: The container, if it is another one.
                                  maxLength: 253
                                  minLength: 1
                                  type: string
                                divisor:
                                  description: The unit, such as 1Mi.
                                  maxLength: 253
                                  minLength: 1
                                  type: string
                                resource:
                                  description: The resource, such as limits.memory.
                                  maxLength: 253
                                  minLength: 1
                                  type: string
                              required:
                              - resource
                              type: object
                            secretKeyRef:
                              description: A key of a Secret.
                              properties:
                                key:
                                  description: The key whose value is used.
                                  maxLength: 253
                                  minLength: 1
                                  type: string
                                name:
                                  description: The object's name, in the same namespace.
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                  type: string
                                optional:
                                  description: Run even if it does not exist.
                                  type: boolean
                              required:
                              - name
                              - key
                              type: object
                          type: object
                      required:
                      - name
                      type: object
                      x-kubernetes-validations:
                      - message: set value or valueFrom, not both
                        rule: '!(has(self.value) && has(self.valueFrom))'
                    maxItems: 200
                    type: array
                  envFrom:
                    description: Secrets and ConfigMaps whose keys become variables,
                      as in a container.
                    items:
                      properties:
                        configMapRef:
                          description: A ConfigMap whose keys all become variables.
                          properties:
                            name:
                              description: The object's name, in the same namespace.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                              type: string
                            optional:
                              description: Run even if it does not exist.
                              type: boolean
                          required:
                          - name
                          type: object
                        prefix:
                          description: Put before each name.
                          maxLength: 253
                          minLength: 1
                          type: string
                        secretRef:
                          description: A Secret whose keys all become variables.
                          properties:
                            name:
                              description: The object's name, in the same namespace.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                              type: string
                            optional:
                              description: Run even if it does not exist.
                              type: boolean
                          required:
                          - name
                          type: object
                      type: object
                      x-kubernetes-validations:
                      - message: set secretRef or configMapRef
                        rule: has(self.secretRef) != has(self.configMapRef)
                    maxItems: 50
                    type: array
                  evidence:
                    description: Requests that the browser must have made, and ceilings
                      on its errors.
                    properties:
                      ignore:
                        description: What the four ceilings do not count.
                        properties:
                          messages:
                            description: Leaves out console errors, page errors and
                              failed requests whose message contains one of these.
                              * stands for any text.
                            items:
                              maxLength: 256
                              minLength: 1
                              type: string
                            maxItems: 100
                            type: array
                          urls:
                            description: Leaves out requests to, and console errors
                              from, a URL that contains one of these. * stands for
                              any text.
                            items:
                              maxLength: 256
                              minLength: 1
                              type: string
                            maxItems: 100
                            type: array
                        type: object
                      maxConsoleErrors:
                        description: The most errors that pages may log to the console.
                          Unset, they are only counted.
                        maximum: 1000000
                        minimum: 0
                        type: integer
                      maxErrorResponses:
                        description: The most responses with a status of 400 or more
                          that `requests` does not ask for. Unset, they are only counted.
                        maximum: 1000000
                        minimum: 0
                        type: integer
                      maxFailedRequests:
                        description: The most requests that may fail in the network.
                          Unset, they are only counted.
                        maximum: 1000000
                        minimum: 0
                        type: integer
                      maxPageErrors:
                        description: The most exceptions that pages may leave uncaught.
                          Unset, they are only counted.
                        maximum: 1000000
                        minimum: 0
                        type: integer
                      ordered:
                        default: false
                        description: The requests must have been made in the order
                          of the list. Others may come between them.
                        type: boolean
                      requests:
                        description: Requests that a browser must have made, in any
                          test of any shard. A mocked response does not count.
                        items:
                          properties:
                            json:
                              description: Fields that the response's JSON must hold,
                                nested as it is. A value such as "{id}" stands for
                                any but null.
                              maxProperties: 50
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            method:
                              description: The HTTP method. Unset, it is any but OPTIONS.
                              maxLength: 16
                              pattern: ^[A-Za-z]+$
                              type: string
                            path:
                              description: The path on any host, such as /bookings/{id}/confirm.
                                Each segment may hold one placeholder.
                              maxLength: 256
                              pattern: ^(/[^\x00-\x1f/{}]*(\{[A-Za-z0-9_-]+\}[^\x00-\x1f/{}]*)?)+$
                              type: string
                              x-kubernetes-validations:
                              - message: must hold no query, fragment or *; a {placeholder}
                                  matches one segment
                                rule: '!self.matches(''[?#*]'')'
                            status:
                              description: The status of the response. Unset, it is
                                any from 200 to 299.
                              maximum: 599
                              minimum: 100
                              type: integer
                          required:
                          - path
                          type: object
                        maxItems: 50
                        type: array
                    type: object
                  framework:
                    default: auto
                    description: What runs the tests. `auto` tells from the files
                      in the working directory.
                    enum:
                    - auto
                    - playwright
                    - pytest
                    type: string
                  gracePeriod:
                    default: 10s
                    description: How long an interrupted Playwright has to write its
                      reports before it is killed.
                    maxLength: 32
                    pattern: ^([0-9]{1,6}(\.[0-9]+)?(h|m|s|ms))+$
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 90s or 1h30m, from 0s to
                        5m
                      rule: duration(self) >= duration('0s') && duration(self) <=
                        duration('5m')
                  image:
                    description: The image that runs the tests. It needs python3,
                      node for a Node.js suite, and git for a git source. Unset, it
                      is the official image for the suite's version of Playwright.
                    maxLength: 512
                    pattern: ^[^\x00- ]+$
                    type: string
                  install:
                    default: auto
                    description: '`auto` installs by the lockfile (npm, pnpm, yarn,
                      pip or uv), `none` installs nothing, and anything else is a
                      shell command.'
                    maxLength: 4096
                    minLength: 1
                    type: string
                  leakCheck:
                    default: browsers
                    description: 'What fails the run by outliving Playwright: browsers
                      and Playwright''s own processes, any process (`strict`), or
                      `none`.'
                    enum:
                    - browsers
                    - strict
                    - none
                    type: string
                  maxFailures:
                    description: Stop all shards after this many failed tests. Unset,
                      it is the suite's own `maxFailures`.
                    minimum: 1
                    type: integer
                  podRetries:
                    default: 2
                    description: How often a shard's pod is replaced when it is evicted
                      or killed. Only its unfinished tests run again.
                    maximum: 5
                    minimum: 0
                    type: integer
                  podTemplate:
                    description: Merged over the generated pod template; lists merge
                      by name. The tests run in the container `runner`, and a git
                      source is cloned in the init container `clone`. Its labels also
                      go on the Jobs, where Kueue reads them.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  quarantine:
                    description: Tests that run and are shown, but do not decide the
                      verdict or count towards `maxFailures`.
                    items:
                      properties:
                        file:
                          description: 'The test''s file as reports show it: relative
                            to the root of the source, and without a line.'
                          maxLength: 1024
                          minLength: 1
                          type: string
                        project:
                          description: Only in this project of the Playwright config,
                            or this browser of pytest. Unset, it is all of them.
                          maxLength: 256
                          type: string
                        reason:
                          description: For whoever reads the list, such as a link
                            to the bug.
                          maxLength: 1024
                          type: string
                        title:
                          description: Its whole title, after those of its describe
                            blocks or classes, such as `cart > adds an item`.
                          maxLength: 8000
                          minLength: 1
                          type: string
                        viewport:
                          description: Only in this viewport. Unset, it is all of
                            them.
                          maxLength: 64
                          type: string
                      required:
                      - file
                      - title
                      type: object
                    maxItems: 500
                    type: array
                  session:
                    description: A login that the tests start with, and that is kept
                      fresh.
                    properties:
                      content:
                        description: 'What the app finds there: the `session`, as
                          @supabase/ssr and supabase-js store it, or the bare `accessToken`.
                          Unset, it is the first for Supabase and the second for OAuth2.'
                        enum:
                        - session
                        - accessToken
                        type: string
                      name:
                        description: The cookie's name, or the key in local storage.
                          Unset, it is Supabase's `sb-<project>-auth-token`.
                        maxLength: 256
                        pattern: ^[!#-+\--:<>-~]+$
                        type: string
                      origins:
                        description: Sites that get the session, besides that of baseURL.
                        items:
                          maxLength: 2048
                          pattern: ^https?://[^\x00- \x7f@/?#]+(/[!$-~]*)?$
                          type: string
                        maxItems: 20
                        type: array
                      provider:
                        default: supabase
                        description: Who issues the tokens.
                        enum:
                        - supabase
                        - oauth2
                        type: string
                      renewCommand:
                        description: A shell command that gets a new session when
                          nothing else can. It runs in a pod of its own, and writes
                          the session's JSON to the file $TESTRUN_SESSION_FILE.
                        maxLength: 4096
                        minLength: 1
                        type: string
                      scope:
                        description: The scope to ask for when signing in through
                          OAuth2.
                        maxLength: 1024
                        type: string
                      secretRef:
                        description: A Secret with `session.json`, or with `email`
                          and `password`, or both; and for Supabase, `publishableKey`.
                          The operator saves each new token in it.
                        properties:
                          name:
                            description: The object's name, in the same namespace.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                        required:
                        - name
                        type: object
                      storage:
                        default: cookie
                        description: Where the app looks for the session.
                        enum:
                        - cookie
                        - localStorage
                        type: string
                      url:
                        description: The Supabase project, such as https://abc.supabase.co,
                          or the OAuth2 token endpoint.
                        maxLength: 2048
                        pattern: ^https?://[^\x00- \x7f@/?#]+(/[!$-~]*)?$
                        type: string
                    required:
                    - url
                    - secretRef
                    type: object
                    x-kubernetes-validations:
                    - fieldPath: .name
                      message: is required for oauth2
                      rule: self.provider == 'supabase' || has(self.name)
                  shards:
                    default: 1
                    description: How many pods share the tests. `auto` goes by the
                      last run like this one, and `autoShards`.
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be from 1 to 100, or auto
                      rule: 'type(self) == int ? self >= 1 && self <= 100 : self ==
                        ''auto'''
                  source:
                    description: Where the tests come from. With none, they are in
                      the image, at its working directory.
                    properties:
                      configMap:
                        description: A ConfigMap that holds the files. It is mounted
                          read-only, and the tests run in a copy.
                        properties:
                          items:
                            description: The keys to use and their paths. Unset, each
                              key is a file of the same name.
                            items:
                              properties:
                                key:
                                  description: A key of the ConfigMap.
                                  maxLength: 253
                                  minLength: 1
                                  type: string
                                path:
                                  description: The relative path of its file, which
                                    may include folders.
                                  maxLength: 1024
                                  pattern: ^[^/]
                                  type: string
                                  x-kubernetes-validations:
                                  - message: must not contain '..'
                                    rule: '!self.matches(''(^|/)[.][.](/|$)'')'
                              required:
                              - key
                              - path
                              type: object
                            maxItems: 256
                            type: array
                          name:
                            description: The object's name, in the same namespace.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                        required:
                        - name
                        type: object
                      git:
                        description: A git repository, with its submodules.
                        properties:
                          revision:
                            description: A branch, a tag or a commit SHA. Unset, it
                              is the default branch.
                            maxLength: 255
                            pattern: ^[^-+\x00- :][^\x00- :]*$
                            type: string
                          secretRef:
                            description: A Secret with `token`, with `username` and
                              `password`, or with `ssh-privatekey` and `known_hosts`.
                              Tests cannot read it. The project's own repository needs
                              none.
                            properties:
                              name:
                                description: The object's name, in the same namespace.
                                maxLength: 253
                                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                type: string
                            required:
                            - name
                            type: object
                          url:
                            description: Any URL that git clones. Unset, it is the
                              project's repository.
                            maxLength: 2048
                            pattern: ^[^-\x00- ][^\x00- ]*$
                            type: string
                            x-kubernetes-validations:
                            - message: must not hold a password; put it in secretRef
                              rule: '!self.matches(''^[^/]+://[^/]*:[^/]*@'')'
                        type: object
                      upload:
                        description: A working copy, as `testrun run` uploads it.
                          Such a run adds nothing to a project's history or cache.
                        properties:
                          folder:
                            description: Any name for the working copy. Runs with
                              the same one share their history and their cache.
                            maxLength: 253
                            type: string
                          id:
                            description: What the API answered when the folder was
                              uploaded to this namespace.
                            maxLength: 64
                            pattern: ^[0-9a-f]{64}$
                            type: string
                        required:
                        - id
                        type: object
                    type: object
                    x-kubernetes-validations:
                    - message: set git or configMap, not both
                      rule: '!(has(self.git) && has(self.configMap))'
                    - fieldPath: .upload
                      message: must be the only source
                      rule: '!has(self.upload) || !(has(self.git) || has(self.configMap))'
                  startTimeout:
                    default: 5m
                    description: How long a pod may wait for a node, for quota or
                      for its image.
                    maxLength: 32
                    pattern: ^([0-9]{1,6}(\.[0-9]+)?(h|m|s|ms))+$
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 90s or 1h30m, from 1s to
                        24h
                      rule: duration(self) >= duration('1s') && duration(self) <=
                        duration('24h')
                  timeout:
                    default: 30m
                    description: The limit on the whole run, counted from when it
                      leaves the queue.
                    maxLength: 32
                    pattern: ^([0-9]{1,6}(\.[0-9]+)?(h|m|s|ms))+$
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 90s or 1h30m, from 1s to
                        24h
                      rule: duration(self) >= duration('1s') && duration(self) <=
                        duration('24h')
                  ttl:
                    default: 168h
                    description: How long the TestRun stays after it ends. It is never
                      removed before it is stored and reported.
                    maxLength: 32
                    pattern: ^([0-9]{1,6}(\.[0-9]+)?(h|m|s|ms))+$
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 90s or 1h30m, from 0s to
                        87600h
                      rule: duration(self) >= duration('0s') && duration(self) <=
                        duration('87600h')
                  viewports:
                    description: 'The suite runs once for each: `desktop`, `mobile`,
                      one of Playwright''s devices, or a size such as 1920x1080.'
                    items:
                      maxLength: 64
                      pattern: ^[A-Za-z0-9]([A-Za-z0-9 ()+.-]*[A-Za-z0-9)+])?$
                      type: string
                    maxItems: 16
                    type: array
                    x-kubernetes-list-type: set
                  workers:
                    description: Workers in each pod. Unset, it is 1 with `viewports`,
                      else the suite's own number, else half of its CPUs.
                    maximum: 128
                    minimum: 1
                    type: integer
                  workingDir:
                    description: The folder of the source that holds the suite's config.
                    maxLength: 1024
                    type: string
                    x-kubernetes-validations:
                    - message: must not contain '..'
                      rule: '!self.matches(''(^|/)[.][.](/|$)'')'
                type: object
                x-kubernetes-validations:
                - fieldPath: .args
                  message: must not hold --shard when shards is set
                  rule: (type(self.shards) == int && self.shards == 1) || !has(self.args)
                    || !self.args.exists(a, a.startsWith('--shard'))
                - fieldPath: .shards
                  message: must be 1 with command, which is one test
                  rule: (type(self.shards) == int && self.shards == 1) || !has(self.command)
              triggers:
                default:
                  mergeGroup: {}
                  pullRequest:
                    drafts: true
                  push: {}
                description: The events that start a run. Unset, they are all pushes,
                  pull requests and merge groups.
                properties:
                  deployment:
                    description: Run against the URL of each successful deployment.
                    properties:
                      allowedHosts:
                        description: The hosts that tests may be pointed at, such
                          as shop-*.vercel.app; a * stays within one label. A deployment
                          anywhere else starts no run, so with none listed, none does.
                        items:
                          maxLength: 253
                          pattern: ^[A-Za-z0-9*.-]+$
                          type: string
                        maxItems: 100
                        type: array
                      environments:
                        description: Patterns for the environment's name, in any letter
                          case. Unset, every environment runs.
                        items:
                          maxLength: 256
                          pattern: ^(\\.|\[[A-Za-z0-9-]+\]|[^\\\[])+$
                          type: string
                        maxItems: 100
                        minItems: 1
                        type: array
                    type: object
                  mergeGroup:
                    description: Run for the merge queue. It needs a GitHub App.
                    properties:
                      branches:
                        description: Patterns, as in GitHub Actions, for the pushed
                          branch or the base branch. The last one that matches decides,
                          and a leading ! excludes.
                        items:
                          maxLength: 256
                          pattern: ^(\\.|\[[A-Za-z0-9-]+\]|[^\\\[])+$
                          type: string
                        maxItems: 100
                        minItems: 1
                        type: array
                      branchesIgnore:
                        description: Patterns for branches that start no run.
                        items:
                          maxLength: 256
                          pattern: ^(\\.|\[[A-Za-z0-9-]+\]|[^\\\[])+$
                          type: string
                        maxItems: 100
                        minItems: 1
                        type: array
                    type: object
                    x-kubernetes-validations:
                    - fieldPath: .branchesIgnore
                      message: cannot go with branches; start a pattern of branches
                        with ! instead
                      rule: '!(has(self.branches) && has(self.branchesIgnore))'
                  pullRequest:
                    description: Run for the head commit of pull requests.
                    properties:
                      branches:
                        description: Patterns, as in GitHub Actions, for the pushed
                          branch or the base branch. The last one that matches decides,
                          and a leading ! excludes.
                        items:
                          maxLength: 256
                          pattern: ^(\\.|\[[A-Za-z0-9-]+\]|[^\\\[])+$
                          type: string
                        maxItems: 100
                        minItems: 1
                        type: array
                      branchesIgnore:
                        description: Patterns for branches that start no run.
                        items:
                          maxLength: 256
                          pattern: ^(\\.|\[[A-Za-z0-9-]+\]|[^\\\[])+$
                          type: string
                        maxItems: 100
                        minItems: 1
                        type: array
                      drafts:
                        default: true
                        description: Run for drafts too.
                        type: boolean
                      labels:
                        description: Run only if the pull request has one of these
                          labels.
                        items:
                          maxLength: 253
                          minLength: 1
                          type: string
                        maxItems: 100
                        minItems: 1
                        type: array
                      paths:
                        description: Run only if a changed file matches. When the
                          changed files are unknown, the run starts.
                        items:
                          maxLength: 256
                          pattern: ^(\\.|\[[A-Za-z0-9-]+\]|[^\\\[])+$
                          type: string
                        maxItems: 100
                        minItems: 1
                        type: array
                      pathsIgnore:
                        description: Run unless every changed file matches.
                        items:
                          maxLength: 256
                          pattern: ^(\\.|\[[A-Za-z0-9-]+\]|[^\\\[])+$
                          type: string
                        maxItems: 100
                        minItems: 1
                        type: array
                    type: object
                    x-kubernetes-validations:
                    - fieldPath: .branchesIgnore
                      message: cannot go with branches; start a pattern of branches
                        with ! instead
                      rule: '!(has(self.branches) && has(self.branchesIgnore))'
                    - fieldPath: .pathsIgnore
                      message: cannot go with paths; start a pattern of paths with
                        ! instead
                      rule: '!(has(self.paths) && has(self.pathsIgnore))'
                  push:
                    description: Run for pushed branches and tags.
                    properties:
                      branches:
                        description: Patterns, as in GitHub Actions, for the pushed
                          branch or the base branch. The last one that matches decides,
                          and a leading ! excludes.
                        items:
                          maxLength: 256
                          pattern: ^(\\.|\[[A-Za-z0-9-]+\]|[^\\\[])+$
                          type: string
                        maxItems: 100
                        minItems: 1
                        type: array
                      branchesIgnore:
                        description: Patterns for branches that start no run.
                        items:
                          maxLength: 256
                          pattern: ^(\\.|\[[A-Za-z0-9-]+\]|[^\\\[])+$
                          type: string
                        maxItems: 100
                        minItems: 1
                        type: array
                      paths:
                        description: Run only if a changed file matches. When the
                          changed files are unknown, the run starts.
                        items:
                          maxLength: 256
                          pattern: ^(\\.|\[[A-Za-z0-9-]+\]|[^\\\[])+$
                          type: string
                        maxItems: 100
                        minItems: 1
                        type: array
                      pathsIgnore:
                        description: Run unless every changed file matches.
                        items:
                          maxLength: 256
                          pattern: ^(\\.|\[[A-Za-z0-9-]+\]|[^\\\[])+$
                          type: string
                        maxItems: 100
                        minItems: 1
                        type: array
                      tags:
                        description: Patterns for tags. With filters for branches
                          alone no tag runs, and with filters for tags alone no branch.
                        items:
                          maxLength: 256
                          pattern: ^(\\.|\[[A-Za-z0-9-]+\]|[^\\\[])+$
                          type: string
                        maxItems: 100
                        minItems: 1
                        type: array
                      tagsIgnore:
                        description: Patterns for tags that start no run.
                        items:
                          maxLength: 256
                          pattern: ^(\\.|\[[A-Za-z0-9-]+\]|[^\\\[])+$
                          type: string
                        maxItems: 100
                        minItems: 1
                        type: array
                    type: object
                    x-kubernetes-validations:
                    - fieldPath: .branchesIgnore
                      message: cannot go with branches; start a pattern of branches
                        with ! instead
                      rule: '!(has(self.branches) && has(self.branchesIgnore))'
                    - fieldPath: .pathsIgnore
                      message: cannot go with paths; start a pattern of paths with
                        ! instead
                      rule: '!(has(self.paths) && has(self.pathsIgnore))'
                    - fieldPath: .tagsIgnore
                      message: cannot go with tags; start a pattern of tags with !
                        instead
                      rule: '!(has(self.tags) && has(self.tagsIgnore))'
                type: object
            required:
            - github
            type: object
            x-kubernetes-validations:
            - fieldPath: .template.source.upload
              message: cannot be a project's source
              rule: '!has(self.template) || !has(self.template.source) || !has(self.template.source.upload)'
          status:
            description: Whether the project can work.
            properties:
              conditions:
                description: 'Ready: GitHub accepts the credentials, and they allow
                  what the triggers need.'
                items:
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                    message:
                      default: ""
                      description: Why, in a sentence.
                      type: string
                    reason:
                      description: Why, in one word.
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: What the condition is about.
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - lastTransitionTime
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              webhookPath:
                description: The project's own webhook route.
                type: string
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: metadata.name must be at most 63 characters
          rule: size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources:
      status: {}
---
# Source: testrun/templates/crds.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  labels:
    app.kubernetes.io/instance: testrun
    app.kubernetes.io/name: testrun
    app.kubernetes.io/version: 0.1.0
  name: testruns.testrun.dev
spec:
  group: testrun.dev
  names:
    kind: TestRun
    plural: testruns
    shortNames:
    - pwrun
    singular: testrun
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Phase
      priority: 0
      type: string
    - jsonPath: .status.reason
      name: Reason
      priority: 0
      type: string
    - jsonPath: .status.summary.passed
      name: Passed
      priority: 0
      type: integer
    - jsonPath: .status.summary.failed
      name: Failed
      priority: 0
      type: integer
    - jsonPath: .status.summary.total
      name: Total
      priority: 0
      type: integer
    - jsonPath: .spec.project
      name: Project
      priority: 1
      type: string
    - jsonPath: .status.commit
      name: Commit
      priority: 1
      type: string
    - jsonPath: .status.message
      name: Message
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      priority: 0
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: One run of a Playwright suite.
        properties:
          spec:
            default:
              cache: true
              cancel: false
              cleanupTimeout: 5m
              framework: auto
              gracePeriod: 10s
              install: auto
              leakCheck: browsers
              podRetries: 2
              shards: 1
              startTimeout: 5m
              timeout: 30m
              ttl: 168h
            description: What to run. Every field is optional, and only `cancel` can
              change.
            properties:
              args:
                description: Arguments for `playwright test`, pytest or `command`,
                  such as --project=chromium.
                items:
                  maxLength: 4096
                  type: string
                maxItems: 200
                type: array
              autoShards:
                description: 'What `shards: auto` aims for.'
                properties:
                  max:
                    default: 10
                    description: The most pods to use.
                    maximum: 100
                    minimum: 1
                    type: integer
                  target:
                    default: 5m
                    description: How long the tests should take.
                    maxLength: 32
                    pattern: ^([0-9]{1,6}(\.[0-9]+)?(h|m|s|ms))+$
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 90s or 1h30m, from 1s to
                        24h
                      rule: duration(self) >= duration('1s') && duration(self) <=
                        duration('24h')
                type: object
              baseURL:
                description: Replaces `use.baseURL` in the Playwright config, and
                  is exported as BASE_URL.
                maxLength: 2048
                pattern: ^https?://[^\x00- ]+$
                type: string
              cache:
                default: true
                description: Keep what the install made, for later runs of the same
                  project or source.
                type: boolean
              cancel:
                default: false
                description: Set it to stop the run. It is the only field that can
                  change.
                type: boolean
              cleanup:
                description: A shell command that runs once, in a pod of its own,
                  after all shards and whatever the ending.
                maxLength: 4096
                minLength: 1
                type: string
              cleanupTimeout:
                default: 5m
                description: The limit on the cleanup, with its clone and its install.
                maxLength: 32
                pattern: ^([0-9]{1,6}(\.[0-9]+)?(h|m|s|ms))+$
                type: string
                x-kubernetes-validations:
                - message: must be a duration such as 90s or 1h30m, from 1s to 1h
                  rule: duration(self) >= duration('1s') && duration(self) <= duration('1h')
              command:
                description: A shell command that runs in place of a framework. It
                  counts as one test, which passes if it exits with 0.
                maxLength: 4096
                minLength: 1
                type: string
              concurrency:
                description: Limits how many related runs are under way at once.
                properties:
                  cancelInProgress:
                    default: false
                    description: Cancel the oldest runs of the group to make room
                      for this one.
                    type: boolean
                  group:
                    description: Runs of one namespace with the same group wait in
                      one first-in, first-out queue.
                    maxLength: 253
                    minLength: 1
                    type: string
                  limit:
                    default: 1
                    description: How many runs of the group may be under way at once.
                    maximum: 1000
                    minimum: 1
                    type: integer
                required:
                - group
                type: object
              env:
                description: Variables for the install and the tests, as in a container.
                items:
                  properties:
                    name:
                      description: The variable's name.
                      maxLength: 253
                      minLength: 1
                      pattern: ^[ -<>-~]+$
                      type: string
                    value:
                      description: Its value.
                      maxLength: 65536
                      type: string
                    valueFrom:
                      description: Where its value comes from.
                      maxProperties: 1
                      minProperties: 1
                      properties:
                        configMapKeyRef:
                          description: A key of a ConfigMap.
                          properties:
                            key:
                              description: The key whose value is used.
                              maxLength: 253
                              minLength: 1
                              type: string
                            name:
                              description: The object's name, in the same namespace.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                              type: string
                            optional:
                              description: Run even if it does not exist.
                              type: boolean
                          required:
                          - name
                          - key
                          type: object
                        fieldRef:
                          description: A field of the pod.
                          properties:
                            apiVersion:
                              description: The version in which the path is written.
                              maxLength: 253
                              minLength: 1
                              type: string
                            fieldPath:
                              description: The field of the pod, such as metadata.name.
                              maxLength: 253
                              minLength: 1
                              type: string
                          required:
                          - fieldPath
                          type: object
                        resourceFieldRef:
                          description: A request or limit of the container.
                          properties:
                            containerName:
                              description: The container, if it is another one.
                              maxLength: 253
                              minLength: 1
                              type: string
                            divisor:
                              description: The unit, such as 1Mi.
                              maxLength: 253
                              minLength: 1
                              type: string
                            resource:
                              description: The resource, such as limits.memory.
                              maxLength: 253
                              minLength: 1
                              type: string
                          required:
                          - resource
                          type: object
                        secretKeyRef:
                          description: A key of a Secret.
                          properties:
                            key:
                              description: The key whose value is used.
                              maxLength: 253
                              minLength: 1
                              type: string
                            name:
                              description: The object's name, in the same namespace.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                              type: string
                            optional:
                              description: Run even if it does not exist.
                              type: boolean
                          required:
                          - name
                          - key
                          type: object
                      type: object
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: set value or valueFrom, not both
                    rule: '!(has(self.value) && has(self.valueFrom))'
                maxItems: 200
                type: array
              envFrom:
                description: Secrets and ConfigMaps whose keys become variables, as
                  in a container.
                items:
                  properties:
                    configMapRef:
                      description: A ConfigMap whose keys all become variables.
                      properties:
                        name:
                          description: The object's name, in the same namespace.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          type: string
                        optional:
                          description: Run even if it does not exist.
                          type: boolean
                      required:
                      - name
                      type: object
                    prefix:
                      description: Put before each name.
                      maxLength: 253
                      minLength: 1
                      type: string
                    secretRef:
                      description: A Secret whose keys all become variables.
                      properties:
                        name:
                          description: The object's name, in the same namespace.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          type: string
                        optional:
                          description: Run even if it does not exist.
                          type: boolean
                      required:
                      - name
                      type: object
                  type: object
                  x-kubernetes-validations:
                  - message: set secretRef or configMapRef
                    rule: has(self.secretRef) != has(self.configMapRef)
                maxItems: 50
                type: array
              evidence:
                description: Requests that the browser must have made, and ceilings
                  on its errors.
                properties:
                  ignore:
                    description: What the four ceilings do not count.
                    properties:
                      messages:
                        description: Leaves out console errors, page errors and failed
                          requests whose message contains one of these. * stands for
                          any text.
                        items:
                          maxLength: 256
                          minLength: 1
                          type: string
                        maxItems: 100
                        type: array
                      urls:
                        description: Leaves out requests to, and console errors from,
                          a URL that contains one of these. * stands for any text.
                        items:
                          maxLength: 256
                          minLength: 1
                          type: string
                        maxItems: 100
                        type: array
                    type: object
                  maxConsoleErrors:
                    description: The most errors that pages may log to the console.
                      Unset, they are only counted.
                    maximum: 1000000
                    minimum: 0
                    type: integer
                  maxErrorResponses:
                    description: The most responses with a status of 400 or more that
                      `requests` does not ask for. Unset, they are only counted.
                    maximum: 1000000
                    minimum: 0
                    type: integer
                  maxFailedRequests:
                    description: The most requests that may fail in the network. Unset,
                      they are only counted.
                    maximum: 1000000
                    minimum: 0
                    type: integer
                  maxPageErrors:
                    description: The most exceptions that pages may leave uncaught.
                      Unset, they are only counted.
                    maximum: 1000000
                    minimum: 0
                    type: integer
                  ordered:
                    default: false
                    description: The requests must have been made in the order of
                      the list. Others may come between them.
                    type: boolean
                  requests:
                    description: Requests that a browser must have made, in any test
                      of any shard. A mocked response does not count.
                    items:
                      properties:
                        json:
                          description: Fields that the response's JSON must hold,
                            nested as it is. A value such as "{id}" stands for any
                            but null.
                          maxProperties: 50
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        method:
                          description: The HTTP method. Unset, it is any but OPTIONS.
                          maxLength: 16
                          pattern: ^[A-Za-z]+$
                          type: string
                        path:
                          description: The path on any host, such as /bookings/{id}/confirm.
                            Each segment may hold one placeholder.
                          maxLength: 256
                          pattern: ^(/[^\x00-\x1f/{}]*(\{[A-Za-z0-9_-]+\}[^\x00-\x1f/{}]*)?)+$
                          type: string
                          x-kubernetes-validations:
                          - message: must hold no query, fragment or *; a {placeholder}
                              matches one segment
                            rule: '!self.matches(''[?#*]'')'
                        status:
                          description: The status of the response. Unset, it is any
                            from 200 to 299.
                          maximum: 599
                          minimum: 100
                          type: integer
                      required:
                      - path
                      type: object
                    maxItems: 50
                    type: array
                type: object
              framework:
                default: auto
                description: What runs the tests. `auto` tells from the files in the
                  working directory.
                enum:
                - auto
                - playwright
                - pytest
                type: string
              gracePeriod:
                default: 10s
                description: How long an interrupted Playwright has to write its reports
                  before it is killed.
                maxLength: 32
                pattern: ^([0-9]{1,6}(\.[0-9]+)?(h|m|s|ms))+$
                type: string
                x-kubernetes-validations:
                - message: must be a duration such as 90s or 1h30m, from 0s to 5m
                  rule: duration(self) >= duration('0s') && duration(self) <= duration('5m')
              image:
                description: The image that runs the tests. It needs python3, node
                  for a Node.js suite, and git for a git source. Unset, it is the
                  official image for the suite's version of Playwright.
                maxLength: 512
                pattern: ^[^\x00- ]+$
                type: string
              install:
                default: auto
                description: '`auto` installs by the lockfile (npm, pnpm, yarn, pip
                  or uv), `none` installs nothing, and anything else is a shell command.'
                maxLength: 4096
                minLength: 1
                type: string
              leakCheck:
                default: browsers
                description: 'What fails the run by outliving Playwright: browsers
                  and Playwright''s own processes, any process (`strict`), or `none`.'
                enum:
                - browsers
                - strict
                - none
                type: string
              maxFailures:
                description: Stop all shards after this many failed tests. Unset,
                  it is the suite's own `maxFailures`.
                minimum: 1
                type: integer
              podRetries:
                default: 2
                description: How often a shard's pod is replaced when it is evicted
                  or killed. Only its unfinished tests run again.
                maximum: 5
                minimum: 0
                type: integer
              podTemplate:
                description: Merged over the generated pod template; lists merge by
                  name. The tests run in the container `runner`, and a git source
                  is cloned in the init container `clone`. Its labels also go on the
                  Jobs, where Kueue reads them.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              project:
                description: A TestProject in this namespace. Its GitHub credentials
                  clone its repository and report the check.
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
              quarantine:
                description: Tests that run and are shown, but do not decide the verdict
                  or count towards `maxFailures`.
                items:
                  properties:
                    file:
                      description: 'The test''s file as reports show it: relative
                        to the root of the source, and without a line.'
                      maxLength: 1024
                      minLength: 1
                      type: string
                    project:
                      description: Only in this project of the Playwright config,
                        or this browser of pytest. Unset, it is all of them.
                      maxLength: 256
                      type: string
                    reason:
                      description: For whoever reads the list, such as a link to the
                        bug.
                      maxLength: 1024
                      type: string
                    title:
                      description: Its whole title, after those of its describe blocks
                        or classes, such as `cart > adds an item`.
                      maxLength: 8000
                      minLength: 1
                      type: string
                    viewport:
                      description: Only in this viewport. Unset, it is all of them.
                      maxLength: 64
                      type: string
                  required:
                  - file
                  - title
                  type: object
                maxItems: 500
                type: array
              rerun:
                description: For a run without a trigger, the run that it repeats.
                properties:
                  failedOnly:
                    description: Run only what failed or did not finish in it, as
                      with `trigger.failedOnly`.
                    type: boolean
                  of:
                    description: The TestRun that this one repeats.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                required:
                - of
                type: object
              session:
                description: A login that the tests start with, and that is kept fresh.
                properties:
                  content:
                    description: 'What the app finds there: the `session`, as @supabase/ssr
                      and supabase-js store it, or the bare `accessToken`. Unset,
                      it is the first for Supabase and the second for OAuth2.'
                    enum:
                    - session
                    - accessToken
                    type: string
                  name:
                    description: The cookie's name, or the key in local storage. Unset,
                      it is Supabase's `sb-<project>-auth-token`.
                    maxLength: 256
                    pattern: ^[!#-+\--:<>-~]+$
                    type: string
                  origins:
                    description: Sites that get the session, besides that of baseURL.
                    items:
                      maxLength: 2048
                      pattern: ^https?://[^\x00- \x7f@/?#]+(/[!$-~]*)?$
                      type: string
                    maxItems: 20
                    type: array
                  provider:
                    default: supabase
                    description: Who issues the tokens.
                    enum:
                    - supabase
                    - oauth2
                    type: string
                  renewCommand:
                    description: A shell command that gets a new session when nothing
                      else can. It runs in a pod of its own, and writes the session's
                      JSON to the file $TESTRUN_SESSION_FILE.
                    maxLength: 4096
                    minLength: 1
                    type: string
                  scope:
                    description: The scope to ask for when signing in through OAuth2.
                    maxLength: 1024
                    type: string
                  secretRef:
                    description: A Secret with `session.json`, or with `email` and
                      `password`, or both; and for Supabase, `publishableKey`. The
                      operator saves each new token in it.
                    properties:
                      name:
                        description: The object's name, in the same namespace.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                    required:
                    - name
                    type: object
                  storage:
                    default: cookie
                    description: Where the app looks for the session.
                    enum:
                    - cookie
                    - localStorage
                    type: string
                  url:
                    description: The Supabase project, such as https://abc.supabase.co,
                      or the OAuth2 token endpoint.
                    maxLength: 2048
                    pattern: ^https?://[^\x00- \x7f@/?#]+(/[!$-~]*)?$
                    type: string
                required:
                - url
                - secretRef
                type: object
                x-kubernetes-validations:
                - fieldPath: .name
                  message: is required for oauth2
                  rule: self.provider == 'supabase' || has(self.name)
              shards:
                default: 1
                description: How many pods share the tests. `auto` goes by the last
                  run like this one, and `autoShards`.
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - message: must be from 1 to 100, or auto
                  rule: 'type(self) == int ? self >= 1 && self <= 100 : self == ''auto'''
              source:
                description: Where the tests come from. With none, they are in the
                  image, at its working directory.
                properties:
                  configMap:
                    description: A ConfigMap that holds the files. It is mounted read-only,
                      and the tests run in a copy.
                    properties:
                      items:
                        description: The keys to use and their paths. Unset, each
                          key is a file of the same name.
                        items:
                          properties:
                            key:
                              description: A key of the ConfigMap.
                              maxLength: 253
                              minLength: 1
                              type: string
                            path:
                              description: The relative path of its file, which may
                                include folders.
                              maxLength: 1024
                              pattern: ^[^/]
                              type: string
                              x-kubernetes-validations:
                              - message: must not contain '..'
                                rule: '!self.matches(''(^|/)[.][.](/|$)'')'
                          required:
                          - key
                          - path
                          type: object
                        maxItems: 256
                        type: array
                      name:
                        description: The object's name, in the same namespace.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                    required:
                    - name
                    type: object
                  git:
                    description: A git repository, with its submodules.
                    properties:
                      revision:
                        description: A branch, a tag or a commit SHA. Unset, it is
                          the default branch.
                        maxLength: 255
                        pattern: ^[^-+\x00- :][^\x00- :]*$
                        type: string
                      secretRef:
                        description: A Secret with `token`, with `username` and `password`,
                          or with `ssh-privatekey` and `known_hosts`. Tests cannot
                          read it. The project's own repository needs none.
                        properties:
                          name:
                            description: The object's name, in the same namespace.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                        required:
                        - name
                        type: object
                      url:
                        description: Any URL that git clones. Unset, it is the project's
                          repository.
                        maxLength: 2048
                        pattern: ^[^-\x00- ][^\x00- ]*$
                        type: string
                        x-kubernetes-validations:
                        - message: must not hold a password; put it in secretRef
                          rule: '!self.matches(''^[^/]+://[^/]*:[^/]*@'')'
                    type: object
                  upload:
                    description: A working copy, as `testrun run` uploads it. Such
                      a run adds nothing to a project's history or cache.
                    properties:
                      folder:
                        description: Any name for the working copy. Runs with the
                          same one share their history and their cache.
                        maxLength: 253
                        type: string
                      id:
                        description: What the API answered when the folder was uploaded
                          to this namespace.
                        maxLength: 64
                        pattern: ^[0-9a-f]{64}$
                        type: string
                    required:
                    - id
                    type: object
                type: object
                x-kubernetes-validations:
                - message: set git or configMap, not both
                  rule: '!(has(self.git) && has(self.configMap))'
                - fieldPath: .upload
                  message: must be the only source
                  rule: '!has(self.upload) || !(has(self.git) || has(self.configMap))'
              startTimeout:
                default: 5m
                description: How long a pod may wait for a node, for quota or for
                  its image.
                maxLength: 32
                pattern: ^([0-9]{1,6}(\.[0-9]+)?(h|m|s|ms))+$
                type: string
                x-kubernetes-validations:
                - message: must be a duration such as 90s or 1h30m, from 1s to 24h
                  rule: duration(self) >= duration('1s') && duration(self) <= duration('24h')
              timeout:
                default: 30m
                description: The limit on the whole run, counted from when it leaves
                  the queue.
                maxLength: 32
                pattern: ^([0-9]{1,6}(\.[0-9]+)?(h|m|s|ms))+$
                type: string
                x-kubernetes-validations:
                - message: must be a duration such as 90s or 1h30m, from 1s to 24h
                  rule: duration(self) >= duration('1s') && duration(self) <= duration('24h')
              trigger:
                description: What started the run; the webhook fills it in. A run
                  with a trigger reports a check.
                properties:
                  commit:
                    description: The commit that gets the check.
                    maxLength: 64
                    pattern: ^[0-9a-f]{40,64}$
                    type: string
                  debounce:
                    description: How long the run waits for a newer push before it
                      starts.
                    maxLength: 32
                    pattern: ^([0-9]{1,6}(\.[0-9]+)?(h|m|s|ms))+$
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 90s or 1h30m, from 0s to
                        1h
                      rule: duration(self) >= duration('0s') && duration(self) <=
                        duration('1h')
                  environment:
                    description: The deployment's environment, which gets a check
                      of its own. The host is added while another URL's run has it.
                    maxLength: 4096
                    type: string
                  event:
                    description: What started the run, or the run that it repeats.
                    enum:
                    - push
                    - pull_request
                    - merge_group
                    - deployment_status
                    - manual
                    type: string
                  failedOnly:
                    description: Run only what failed or did not finish in `rerunOf`,
                      and keep its other results. If that run differs in what it tests,
                      or its results are gone, everything runs.
                    type: boolean
                  fork:
                    description: The commit comes from a fork, so the clone credential
                      is not used for submodules.
                    type: boolean
                  public:
                    description: The repository is public, so the run can start while
                      GitHub issues no tokens.
                    type: boolean
                  pullRequest:
                    description: The number of the pull request.
                    minimum: 1
                    type: integer
                  ref:
                    description: The branch or tag, such as refs/heads/main.
                    maxLength: 4096
                    type: string
                  rerunOf:
                    description: The TestRun that this one repeats.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                  url:
                    description: The deployment's URL.
                    maxLength: 2048
                    pattern: ^https?://[^\x00- ]+$
                    type: string
                required:
                - event
                - commit
                type: object
              ttl:
                default: 168h
                description: How long the TestRun stays after it ends. It is never
                  removed before it is stored and reported.
                maxLength: 32
                pattern: ^([0-9]{1,6}(\.[0-9]+)?(h|m|s|ms))+$
                type: string
                x-kubernetes-validations:
                - message: must be a duration such as 90s or 1h30m, from 0s to 87600h
                  rule: duration(self) >= duration('0s') && duration(self) <= duration('87600h')
              viewports:
                description: 'The suite runs once for each: `desktop`, `mobile`, one
                  of Playwright''s devices, or a size such as 1920x1080.'
                items:
                  maxLength: 64
                  pattern: ^[A-Za-z0-9]([A-Za-z0-9 ()+.-]*[A-Za-z0-9)+])?$
                  type: string
                maxItems: 16
                type: array
                x-kubernetes-list-type: set
              workers:
                description: Workers in each pod. Unset, it is 1 with `viewports`,
                  else the suite's own number, else half of its CPUs.
                maximum: 128
                minimum: 1
                type: integer
              workingDir:
                description: The folder of the source that holds the suite's config.
                maxLength: 1024
                type: string
                x-kubernetes-validations:
                - message: must not contain '..'
                  rule: '!self.matches(''(^|/)[.][.](/|$)'')'
            type: object
            x-kubernetes-validations:
            - fieldPath: .args
              message: must not hold --shard when shards is set
              rule: (type(self.shards) == int && self.shards == 1) || !has(self.args)
                || !self.args.exists(a, a.startsWith('--shard'))
            - fieldPath: .shards
              message: must be 1 with command, which is one test
              rule: (type(self.shards) == int && self.shards == 1) || !has(self.command)
            - fieldPath: .project
              message: is required with trigger
              rule: has(self.project) || !has(self.trigger)
            - fieldPath: .source.git.url
              message: is required without a project
              rule: has(self.project) || !has(self.source) || !has(self.source.git)
                || has(self.source.git.url)
            - fieldPath: .rerun
              message: cannot go with trigger; use trigger.rerunOf
              rule: '!has(self.trigger) || !has(self.rerun)'
            - fieldPath: .source.upload
              message: 'cannot go with trigger: an upload is no commit, so it reports
                no check'
              rule: '!has(self.trigger) || !has(self.source) || !has(self.source.upload)'
            - fieldPath: .cancel
              message: cannot be undone; create a new TestRun
              rule: self.cancel || !oldSelf.cancel
            - messageExpression: '[has(self.source) == has(oldSelf.source) && (!has(self.source)
                || self.source == oldSelf.source) ? '''' : ''spec.source'', has(self.workingDir)
                == has(oldSelf.workingDir) && (!has(self.workingDir) || self.workingDir
                == oldSelf.workingDir) ? '''' : ''spec.workingDir'', has(self.image)
                == has(oldSelf.image) && (!has(self.image) || self.image == oldSelf.image)
                ? '''' : ''spec.image'', has(self.framework) == has(oldSelf.framework)
                && (!has(self.framework) || self.framework == oldSelf.framework) ?
                '''' : ''spec.framework'', has(self.command) == has(oldSelf.command)
                && (!has(self.command) || self.command == oldSelf.command) ? ''''
                : ''spec.command'', has(self.install) == has(oldSelf.install) && (!has(self.install)
                || self.install == oldSelf.install) ? '''' : ''spec.install'', has(self.cache)
                == has(oldSelf.cache) && (!has(self.cache) || self.cache == oldSelf.cache)
                ? '''' : ''spec.cache'', has(self.args) == has(oldSelf.args) && (!has(self.args)
                || self.args == oldSelf.args) ? '''' : ''spec.args'', has(self.baseURL)
                == has(oldSelf.baseURL) && (!has(self.baseURL) || self.baseURL ==
                oldSelf.baseURL) ? '''' : ''spec.baseURL'', has(self.env) == has(oldSelf.env)
                && (!has(self.env) || self.env == oldSelf.env) ? '''' : ''spec.env'',
                has(self.envFrom) == has(oldSelf.envFrom) && (!has(self.envFrom) ||
                self.envFrom == oldSelf.envFrom) ? '''' : ''spec.envFrom'', has(self.shards)
                == has(oldSelf.shards) && (!has(self.shards) || self.shards == oldSelf.shards)
                ? '''' : ''spec.shards'', has(self.autoShards) == has(oldSelf.autoShards)
                && (!has(self.autoShards) || self.autoShards == oldSelf.autoShards)
                ? '''' : ''spec.autoShards'', has(self.maxFailures) == has(oldSelf.maxFailures)
                && (!has(self.maxFailures) || self.maxFailures == oldSelf.maxFailures)
                ? '''' : ''spec.maxFailures'', has(self.quarantine) == has(oldSelf.quarantine)
                && (!has(self.quarantine) || self.quarantine == oldSelf.quarantine)
                ? '''' : ''spec.quarantine'', has(self.podRetries) == has(oldSelf.podRetries)
                && (!has(self.podRetries) || self.podRetries == oldSelf.podRetries)
                ? '''' : ''spec.podRetries'', has(self.viewports) == has(oldSelf.viewports)
                && (!has(self.viewports) || self.viewports == oldSelf.viewports) ?
                '''' : ''spec.viewports'', has(self.session) == has(oldSelf.session)
                && (!has(self.session) || self.session == oldSelf.session) ? ''''
                : ''spec.session'', has(self.evidence) == has(oldSelf.evidence) &&
                (!has(self.evidence) || self.evidence == oldSelf.evidence) ? ''''
                : ''spec.evidence'', has(self.cleanup) == has(oldSelf.cleanup) &&
                (!has(self.cleanup) || self.cleanup == oldSelf.cleanup) ? '''' : ''spec.cleanup'',
                has(self.cleanupTimeout) == has(oldSelf.cleanupTimeout) && (!has(self.cleanupTimeout)
                || self.cleanupTimeout == oldSelf.cleanupTimeout) ? '''' : ''spec.cleanupTimeout'',
                has(self.workers) == has(oldSelf.workers) && (!has(self.workers) ||
                self.workers == oldSelf.workers) ? '''' : ''spec.workers'', has(self.timeout)
                == has(oldSelf.timeout) && (!has(self.timeout) || self.timeout ==
                oldSelf.timeout) ? '''' : ''spec.timeout'', has(self.startTimeout)
                == has(oldSelf.startTimeout) && (!has(self.startTimeout) || self.startTimeout
                == oldSelf.startTimeout) ? '''' : ''spec.startTimeout'', has(self.gracePeriod)
                == has(oldSelf.gracePeriod) && (!has(self.gracePeriod) || self.gracePeriod
                == oldSelf.gracePeriod) ? '''' : ''spec.gracePeriod'', has(self.leakCheck)
                == has(oldSelf.leakCheck) && (!has(self.leakCheck) || self.leakCheck
                == oldSelf.leakCheck) ? '''' : ''spec.leakCheck'', has(self.concurrency)
                == has(oldSelf.concurrency) && (!has(self.concurrency) || self.concurrency
                == oldSelf.concurrency) ? '''' : ''spec.concurrency'', has(self.podTemplate)
                == has(oldSelf.podTemplate) && (!has(self.podTemplate) || self.podTemplate
                == oldSelf.podTemplate) ? '''' : ''spec.podTemplate'', has(self.ttl)
                == has(oldSelf.ttl) && (!has(self.ttl) || self.ttl == oldSelf.ttl)
                ? '''' : ''spec.ttl'', has(self.project) == has(oldSelf.project) &&
                (!has(self.project) || self.project == oldSelf.project) ? '''' : ''spec.project'',
                has(self.trigger) == has(oldSelf.trigger) && (!has(self.trigger) ||
                self.trigger == oldSelf.trigger) ? '''' : ''spec.trigger'', has(self.rerun)
                == has(oldSelf.rerun) && (!has(self.rerun) || self.rerun == oldSelf.rerun)
                ? '''' : ''spec.rerun''].filter(name, name != '''')[0] + '' is immutable;
                create a new TestRun'''
              rule: self == oldSelf || has(self.source) == has(oldSelf.source) &&
                (!has(self.source) || self.source == oldSelf.source) && has(self.workingDir)
                == has(oldSelf.workingDir) && (!has(self.workingDir) || self.workingDir
                == oldSelf.workingDir) && has(self.image) == has(oldSelf.image) &&
                (!has(self.image) || self.image == oldSelf.image) && has(self.framework)
                == has(oldSelf.framework) && (!has(self.framework) || self.framework
                == oldSelf.framework) && has(self.command) == has(oldSelf.command)
                && (!has(self.command) || self.command == oldSelf.command) && has(self.install)
                == has(oldSelf.install) && (!has(self.install) || self.install ==
                oldSelf.install) && has(self.cache) == has(oldSelf.cache) && (!has(self.cache)
                || self.cache == oldSelf.cache) && has(self.args) == has(oldSelf.args)
                && (!has(self.args) || self.args == oldSelf.args) && has(self.baseURL)
                == has(oldSelf.baseURL) && (!has(self.baseURL) || self.baseURL ==
                oldSelf.baseURL) && has(self.env) == has(oldSelf.env) && (!has(self.env)
                || self.env == oldSelf.env) && has(self.envFrom) == has(oldSelf.envFrom)
                && (!has(self.envFrom) || self.envFrom == oldSelf.envFrom) && has(self.shards)
                == has(oldSelf.shards) && (!has(self.shards) || self.shards == oldSelf.shards)
                && has(self.autoShards) == has(oldSelf.autoShards) && (!has(self.autoShards)
                || self.autoShards == oldSelf.autoShards) && has(self.maxFailures)
                == has(oldSelf.maxFailures) && (!has(self.maxFailures) || self.maxFailures
                == oldSelf.maxFailures) && has(self.quarantine) == has(oldSelf.quarantine)
                && (!has(self.quarantine) || self.quarantine == oldSelf.quarantine)
                && has(self.podRetries) == has(oldSelf.podRetries) && (!has(self.podRetries)
                || self.podRetries == oldSelf.podRetries) && has(self.viewports) ==
                has(oldSelf.viewports) && (!has(self.viewports) || self.viewports
                == oldSelf.viewports) && has(self.session) == has(oldSelf.session)
                && (!has(self.session) || self.session == oldSelf.session) && has(self.evidence)
                == has(oldSelf.evidence) && (!has(self.evidence) || self.evidence
                == oldSelf.evidence) && has(self.cleanup) == has(oldSelf.cleanup)
                && (!has(self.cleanup) || self.cleanup == oldSelf.cleanup) && has(self.cleanupTimeout)
                == has(oldSelf.cleanupTimeout) && (!has(self.cleanupTimeout) || self.cleanupTimeout
                == oldSelf.cleanupTimeout) && has(self.workers) == has(oldSelf.workers)
                && (!has(self.workers) || self.workers == oldSelf.workers) && has(self.timeout)
                == has(oldSelf.timeout) && (!has(self.timeout) || self.timeout ==
                oldSelf.timeout) && has(self.startTimeout) == has(oldSelf.startTimeout)
                && (!has(self.startTimeout) || self.startTimeout == oldSelf.startTimeout)
                && has(self.gracePeriod) == has(oldSelf.gracePeriod) && (!has(self.gracePeriod)
                || self.gracePeriod == oldSelf.gracePeriod) && has(self.leakCheck)
                == has(oldSelf.leakCheck) && (!has(self.leakCheck) || self.leakCheck
                == oldSelf.leakCheck) && has(self.concurrency) == has(oldSelf.concurrency)
                && (!has(self.concurrency) || self.concurrency == oldSelf.concurrency)
                && has(self.podTemplate) == has(oldSelf.podTemplate) && (!has(self.podTemplate)
                || self.podTemplate == oldSelf.podTemplate) && has(self.ttl) == has(oldSelf.ttl)
                && (!has(self.ttl) || self.ttl == oldSelf.ttl) && has(self.project)
                == has(oldSelf.project) && (!has(self.project) || self.project ==
                oldSelf.project) && has(self.trigger) == has(oldSelf.trigger) && (!has(self.trigger)
                || self.trigger == oldSelf.trigger) && has(self.rerun) == has(oldSelf.rerun)
                && (!has(self.rerun) || self.rerun == oldSelf.rerun)
          status:
            description: How the run is going.
            properties:
              artifacts:
                description: 'The folder that holds the reports, traces and logs:
                  a path in the operator''s container, or an s3:// URL.'
                type: string
              checkURL:
                description: The run's check on GitHub.
                type: string
              commit:
                description: The commit that was tested.
                type: string
              completionTime:
                description: When the run got its verdict.
                format: date-time
                type: string
              conditions:
                description: 'Complete: there is a verdict. Succeeded: it is Passed.
                  ArtifactsStored: the pods have stopped, and the logs and reports
                  are stored. CleanedUp, on a run with a cleanup: it succeeded. Reported,
                  on a run with a trigger: GitHub shows the verdict.'
                items:
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                    message:
                      default: ""
                      description: Why, in a sentence.
                      type: string
                    reason:
                      description: Why, in one word.
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: What the condition is about.
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - lastTransitionTime
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              failures:
                description: The first few failed tests. The reports hold all of them.
                items:
                  properties:
                    message:
                      description: The start of its error.
                      type: string
                    test:
                      description: The test's project, file and title.
                      type: string
                  required:
                  - test
                  - message
                  type: object
                type: array
              image:
                description: The image that runs them.
                type: string
              job:
                description: The Job that runs the tests.
                type: string
              leftovers:
                description: The first few processes that outlived Playwright, and
                  were killed.
                items:
                  type: string
                type: array
              message:
                description: Why the run is in this phase, and what to do about it.
                type: string
              phase:
                description: Queued, Pending or Running; then Passed, Failed, Error,
                  TimedOut or Cancelled, which never change. Failed means that tests
                  failed. Error means that they could not be run.
                enum:
                - Queued
                - Pending
                - Running
                - Passed
                - Failed
                - Error
                - TimedOut
                - Cancelled
                type: string
              playwrightVersion:
                description: The version of Playwright that ran the tests.
                type: string
              queueOrder:
                description: Orders the runs of a concurrency group that were created
                  in the same second.
                type: integer
              reason:
                description: Why the run is in this phase, in one word.
                type: string
              replacedPods:
                description: The last few pods whose unfinished tests went to a new
                  one.
                items:
                  properties:
                    pod:
                      description: Its name.
                      type: string
                    reason:
                      description: What became of it, such as Evicted or OOMKilled.
                      type: string
                  required:
                  - pod
                  - reason
                  type: object
                type: array
              shards:
                description: How many pods share the tests.
                type: integer
              startTime:
                description: When the run left the queue.
                format: date-time
                type: string
              summary:
                description: The tests, counted by outcome.
                properties:
                  failed:
                    default: 0
                    description: Tests that failed at every attempt.
                    type: integer
                  flaky:
                    default: 0
                    description: Tests that passed on a retry.
                    type: integer
                  notRun:
                    default: 0
                    description: 'Tests with no result: not reached yet, or interrupted.'
                    type: integer
                  passed:
                    default: 0
                    description: Tests that ended as expected at the first attempt.
                    type: integer
                  quarantined:
                    description: Quarantined tests that failed or have not run. They
                      are not among `failed` and `notRun`.
                    type: integer
                  skipped:
                    default: 0
                    description: Tests that skip themselves.
                    type: integer
                  total:
                    default: 0
                    description: Tests planned. One that runs in several shards, as
                      a setup test does, counts once.
                    type: integer
                type: object
              viewports:
                description: The same, for each viewport.
                items:
                  properties:
                    failed:
                      default: 0
                      description: Tests that failed at every attempt.
                      type: integer
                    flaky:
                      default: 0
                      description: Tests that passed on a retry.
                      type: integer
                    name:
                      description: The viewport.
                      type: string
                    notRun:
                      default: 0
                      description: 'Tests with no result: not reached yet, or interrupted.'
                      type: integer
                    passed:
                      default: 0
                      description: Tests that ended as expected at the first attempt.
                      type: integer
                    quarantined:
                      description: Quarantined tests that failed or have not run.
                        They are not among `failed` and `notRun`.
                      type: integer
                    skipped:
                      default: 0
                      description: Tests that skip themselves.
                      type: integer
                    total:
                      default: 0
                      description: Tests planned. One that runs in several shards,
                        as a setup test does, counts once.
                      type: integer
                  required:
                  - name
                  type: object
                type: array
            type: object
        required: []
        type: object
        x-kubernetes-validations:
        - message: metadata.name must be at most 63 characters
          rule: size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources:
      status: {}

---
# Source: testrun/templates/api-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/instance: testrun
    app.kubernetes.io/name: testrun
    app.kubernetes.io/version: 0.1.0
  name: testrun-system:testrun:reviews
rules:
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
---
# Source: testrun/templates/api-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/instance: testrun
    app.kubernetes.io/name: testrun
    app.kubernetes.io/version: 0.1.0
  name: testrun-system:testrun:signpost
rules:
  # These URLs do not exist. The CLI finds the operator by asking for its own rights.
  - verbs: [get]
    nonResourceURLs:
      - /testrun.dev/operators/testrun-system/testrun
---
# Source: testrun/templates/api-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/instance: testrun
    app.kubernetes.io/name: testrun
    app.kubernetes.io/version: 0.1.0
  name: testrun-system:testrun:user
rules:
  - apiGroups: [testrun.dev]
    resources: [testruns]
    verbs: [get, list, create, patch]
  - apiGroups: [testrun.dev]
    resources: [testprojects]
    verbs: [get, list]
---
# Source: testrun/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/instance: testrun
    app.kubernetes.io/name: testrun
    app.kubernetes.io/version: 0.1.0
  name: testrun-system:testrun
rules:
  - apiGroups: [testrun.dev]
    resources: [testruns]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [testrun.dev]
    resources: [testprojects]
    verbs: [get, list, watch]
  - apiGroups: [testrun.dev]
    resources: [testruns/status, testprojects/status]
    verbs: [patch]
  # Some clusters require this of whoever sets an owner reference that blocks deletion.
  - apiGroups: [testrun.dev]
    resources: [testruns/finalizers]
    verbs: [update]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch, create, delete]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch, delete]
  - apiGroups: [""]
    resources: [pods/log, configmaps]
    verbs: [get]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, list, watch]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, create, patch, delete]
---
# Source: testrun/templates/user-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: testrun-system:testrun:view
  labels:
    app.kubernetes.io/name: testrun
    app.kubernetes.io/instance: "testrun"
    app.kubernetes.io/version: "0.1.0"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [testrun.dev]
    resources: [testruns, testprojects]
    verbs: [get, list, watch]
---
# Source: testrun/templates/user-roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: testrun-system:testrun:edit
  labels:
    app.kubernetes.io/name: testrun
    app.kubernetes.io/instance: "testrun"
    app.kubernetes.io/version: "0.1.0"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [testrun.dev]
    resources: [testruns, testprojects]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]

---
# Source: testrun/templates/api-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: testrun
    app.kubernetes.io/name: testrun
    app.kubernetes.io/version: 0.1.0
  name: testrun-system:testrun:reviews
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: testrun-system:testrun:reviews
subjects:
  - kind: ServiceAccount
    name: testrun
    namespace: "testrun-system"
---
# Source: testrun/templates/api-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: testrun
    app.kubernetes.io/name: testrun
    app.kubernetes.io/version: 0.1.0
  name: testrun-system:testrun:signpost
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: testrun-system:testrun:signpost
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: "system:authenticated"
---
# Source: testrun/templates/api-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: testrun
    app.kubernetes.io/name: testrun
    app.kubernetes.io/version: 0.1.0
  name: testrun-system:testrun:user
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: testrun-system:testrun:user
subjects:
  - kind: ServiceAccount
    name: testrun-user
    namespace: "testrun-system"
---
# Source: testrun/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: testrun
    app.kubernetes.io/name: testrun
    app.kubernetes.io/version: 0.1.0
  name: testrun-system:testrun
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: testrun-system:testrun
subjects:
  - kind: ServiceAccount
    name: testrun
    namespace: "testrun-system"

---
# Source: testrun/templates/api-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/instance: testrun
    app.kubernetes.io/name: testrun
    app.kubernetes.io/version: 0.1.0
  name: testrun-system:testrun:proxy
  namespace: testrun-system
rules:
  # Only the way there: the API asks for a token, and reports for a signed link.
  - apiGroups: [""]
    resources: [services/proxy]
    resourceNames: ["testrun-api:http"]
    verbs: [get, create]
  - apiGroups: [""]
    resources: [services/proxy]
    resourceNames: ["testrun-reports:http"]
    verbs: [get]
---
# Source: testrun/templates/api-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: testrun
    app.kubernetes.io/name: testrun
    app.kubernetes.io/version: 0.1.0
  name: testrun-system:testrun:proxy
  namespace: testrun-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: testrun-system:testrun:proxy
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: "system:authenticated"
---
# Source: testrun/templates/services.yaml
apiVersion: v1
kind: Service
metadata:
  name: testrun
  namespace: "testrun-system"
  labels:
    app.kubernetes.io/name: testrun
    app.kubernetes.io/instance: "testrun"
    app.kubernetes.io/version: "0.1.0"
spec:
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: testrun
    app.kubernetes.io/instance: "testrun"
  ports:
    - name: http
      port: 80
      targetPort: operator
---
# Source: testrun/templates/services.yaml
apiVersion: v1
kind: Service
metadata:
  name: testrun-api
  namespace: "testrun-system"
  labels:
    app.kubernetes.io/name: testrun
    app.kubernetes.io/instance: "testrun"
    app.kubernetes.io/version: "0.1.0"
spec:
  selector:
    app.kubernetes.io/name: testrun
    app.kubernetes.io/instance: "testrun"
  ports:
    - name: http
      port: 80
      targetPort: api
---
# Source: testrun/templates/services.yaml
apiVersion: v1
kind: Service
metadata:
  name: testrun-reports
  namespace: "testrun-system"
  labels:
    app.kubernetes.io/name: testrun
    app.kubernetes.io/instance: "testrun"
    app.kubernetes.io/version: "0.1.0"
spec:
  selector:
    app.kubernetes.io/name: testrun
    app.kubernetes.io/instance: "testrun"
  ports:
    - name: http
      port: 80
      targetPort: reports
---
# Source: testrun/templates/services.yaml
apiVersion: v1
kind: Service
metadata:
  name: testrun-webhook
  namespace: "testrun-system"
  labels:
    app.kubernetes.io/name: testrun
    app.kubernetes.io/instance: "testrun"
    app.kubernetes.io/version: "0.1.0"
spec:
  selector:
    app.kubernetes.io/name: testrun
    app.kubernetes.io/instance: "testrun"
  ports:
    - name: http
      port: 80
      targetPort: webhook

---
# Source: testrun/templates/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: testrun
  namespace: "testrun-system"
  labels:
    app.kubernetes.io/name: testrun
    app.kubernetes.io/instance: "testrun"
    app.kubernetes.io/version: "0.1.0"
spec:
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels:
      app.kubernetes.io/name: testrun
      app.kubernetes.io/instance: "testrun"
  template:
    metadata:
      labels:
        app.kubernetes.io/name: testrun
        app.kubernetes.io/instance: "testrun"
        app.kubernetes.io/version: "0.1.0"
      annotations:
        kubectl.kubernetes.io/default-container: operator
    spec:
      serviceAccountName: testrun
      enableServiceLinks: false
      securityContext:
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: operator
          image: "testrun-operator:0.1.0"
          imagePullPolicy: IfNotPresent
          args: [operator]
          ports:
            - name: operator
              containerPort: 8080
            - name: operator-prom
              containerPort: 9090
            - name: api
              containerPort: 8082
            - name: reports
              containerPort: 8083
          env:
            - name: TESTRUN_DATA_DIR
              value: /data
            - name: TESTRUN_URL
              value: "http://testrun.testrun-system.svc"
            - name: TESTRUN_NAMESPACES
              value: "[]"
            - name: TESTRUN_RUN_IMAGE
              value: "mcr.microsoft.com/playwright:v1.66.1-noble"
            - name: TESTRUN_IMAGE_TEMPLATES
              value: "{\"playwright\":\"mcr.microsoft.com/playwright:v{version}-{system}\",\"pytest\":\"mcr.microsoft.com/playwright/python:v{version}-{system}\"}"
            - name: TESTRUN_RUN_RESOURCES
              value: "{\"requests\":{\"cpu\":\"100m\",\"memory\":\"512Mi\"}}"
            - name: TESTRUN_CONTACT_TIMEOUT
              value: "30s"
            - name: TESTRUN_SILENCE_TIMEOUT
              value: "2m"
            - name: TESTRUN_RETENTION
              value: "720h"
            - name: TESTRUN_STORAGE_SIZE
              value: "10GiB"
            - name: TESTRUN_CACHE_SIZE
              value: "3GiB"
            - name: TESTRUN_BAD_SIGNATURES_PER_MINUTE
              value: "30"
            - name: TESTRUN_TRUSTED_PROXIES
              value: "0"
            - name: TESTRUN_API_ENABLED
              value: "true"
            - name: TESTRUN_API_URL
              value: ""
            - name: TESTRUN_REPORTS_URL
              value: ""
            - name: TESTRUN_API_REQUESTS_PER_MINUTE
              value: "60"
            - name: TESTRUN_API_TRUSTED_PROXIES
              value: "0"
            - name: TESTRUN_PLAIN_HTTP_HOSTS
              value: "[]"
            - name: TESTRUN_LOG_LEVEL
              value: INFO
          startupProbe:
            httpGet: {path: /healthz, port: operator}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 300
          readinessProbe:
            httpGet: {path: /healthz, port: operator}
            periodSeconds: 5
            timeoutSeconds: 10
            failureThreshold: 12
          livenessProbe:
            httpGet: {path: /healthz, port: operator}
            periodSeconds: 20
            timeoutSeconds: 15
            failureThreshold: 6
          resources:
            limits:
              memory: 1Gi
            requests:
              cpu: 100m
              memory: 256Mi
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
        - name: webhook
          image: "testrun-operator:0.1.0"
          imagePullPolicy: IfNotPresent
          args: [webhook]
          ports:
            - name: webhook
              containerPort: 8081
            - name: webhook-prom
              containerPort: 9091
          env:
            - name: TESTRUN_DATA_DIR
              value: /data
            - name: TESTRUN_URL
              value: "http://testrun.testrun-system.svc"
            - name: TESTRUN_NAMESPACES
              value: "[]"
            - name: TESTRUN_RUN_IMAGE
              value: "mcr.microsoft.com/playwright:v1.66.1-noble"
            - name: TESTRUN_IMAGE_TEMPLATES
              value: "{\"playwright\":\"mcr.microsoft.com/playwright:v{version}-{system}\",\"pytest\":\"mcr.microsoft.com/playwright/python:v{version}-{system}\"}"
            - name: TESTRUN_RUN_RESOURCES
              value: "{\"requests\":{\"cpu\":\"100m\",\"memory\":\"512Mi\"}}"
            - name: TESTRUN_CONTACT_TIMEOUT
              value: "30s"
            - name: TESTRUN_SILENCE_TIMEOUT
              value: "2m"
            - name: TESTRUN_RETENTION
              value: "720h"
            - name: TESTRUN_STORAGE_SIZE
              value: "10GiB"
            - name: TESTRUN_CACHE_SIZE
              value: "3GiB"
            - name: TESTRUN_BAD_SIGNATURES_PER_MINUTE
              value: "30"
            - name: TESTRUN_TRUSTED_PROXIES
              value: "0"
            - name: TESTRUN_API_ENABLED
              value: "true"
            - name: TESTRUN_API_URL
              value: ""
            - name: TESTRUN_REPORTS_URL
              value: ""
            - name: TESTRUN_API_REQUESTS_PER_MINUTE
              value: "60"
            - name: TESTRUN_API_TRUSTED_PROXIES
              value: "0"
            - name: TESTRUN_PLAIN_HTTP_HOSTS
              value: "[]"
            - name: TESTRUN_LOG_LEVEL
              value: INFO
          startupProbe:
            httpGet: {path: /healthz, port: webhook}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 300
          readinessProbe:
            httpGet: {path: /healthz, port: webhook}
            periodSeconds: 5
            timeoutSeconds: 10
            failureThreshold: 12
          livenessProbe:
            httpGet: {path: /healthz, port: webhook}
            periodSeconds: 20
            timeoutSeconds: 15
            failureThreshold: 6
          resources:
            limits:
              memory: 512Mi
            requests:
              cpu: 20m
              memory: 128Mi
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
      volumes:
        - name: data
          persistentVolumeClaim:
            claimName: "testrun"
        - name: tmp
          emptyDir: {}
