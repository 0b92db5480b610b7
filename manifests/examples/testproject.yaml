# Runs the suite for each push to main and each pull request, and reports a GitHub check.
# `testrun github setup` writes one like it. By hand, the App's credentials go into a Secret:
#
#   kubectl create secret generic github \
#     --from-literal=appId=12345 --from-file=privateKey=app.pem --from-literal=webhookSecret=...
apiVersion: testrun.dev/v1alpha1
kind: TestProject
metadata:
  name: shop
spec:
  github:
    repository: acme/shop
    secretRef:
      name: github
  triggers:
    push:
      branches: [main]
    pullRequest: {}
  template:
    workingDir: e2e
    image: mcr.microsoft.com/playwright:v1.66.1-noble
    args: [--project=chromium]
    shards: 2
