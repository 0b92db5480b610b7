# Clones a repository, installs by its lockfile, and runs its suite on four pods against a deployed app.
apiVersion: testrun.dev/v1alpha1
kind: TestRun
metadata:
  name: shop-main
spec:
  source:
    git:
      url: https://github.com/acme/shop
      revision: main
  workingDir: e2e
  # The version must be that of @playwright/test in the lockfile.
  image: mcr.microsoft.com/playwright:v1.66.1-noble
  args: [--project=chromium]
  baseURL: http://shop.preview.svc
  shards: 4
  timeout: 20m
  ttl: 24h
