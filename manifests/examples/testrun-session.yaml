# Tests examples/booking as a signed-in user of your Supabase project. Set the project's URL twice below, and first:
#   kubectl create configmap booking --from-file=examples/booking
#   kubectl create secret generic stage-user \
#     --from-literal=publishableKey=... --from-literal=email=... --from-literal=password=...
apiVersion: testrun.dev/v1alpha1
kind: TestRun
metadata:
  name: booking
spec:
  source:
    configMap:
      name: booking
  baseURL: http://booking
  session:
    provider: supabase
    url: https://abc.supabase.co
    secretRef:
      name: stage-user
  viewports: [desktop, mobile]
  evidence:
    requests:
      - {method: POST, path: "/bookings/{id}/confirm", status: 202}
    maxConsoleErrors: 0
    maxFailedRequests: 0
    maxErrorResponses: 0
  cleanup: npm run cleanup
---
# The app, in the place of your preview environment.
apiVersion: v1
kind: Service
metadata:
  name: booking
spec:
  selector:
    app: booking
  ports:
    - {port: 80, targetPort: 3000}
---
apiVersion: v1
kind: Pod
metadata:
  name: booking
  labels:
    app: booking
spec:
  automountServiceAccountToken: false
  terminationGracePeriodSeconds: 1
  securityContext:
    runAsNonRoot: true
    runAsUser: 1000
    seccompProfile: {type: RuntimeDefault}
  containers:
    - name: app
      image: mcr.microsoft.com/playwright:v1.66.1-noble
      command: [node, /app/server.js]
      env:
        - {name: HOST, value: 0.0.0.0}
        - {name: SUPABASE_URL, value: "https://abc.supabase.co"}
        - name: SUPABASE_PUBLISHABLE_KEY
          valueFrom:
            secretKeyRef: {name: stage-user, key: publishableKey}
      readinessProbe:
        httpGet: {path: /login, port: 3000}
        periodSeconds: 2
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: app, mountPath: /app}
  volumes:
    - name: app
      configMap: {name: booking}
