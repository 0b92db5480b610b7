apiVersion: v2
name: testrun
description: A Kubernetes operator that runs a team's Playwright suite on their own cluster.
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
keywords: [playwright, testing, operator]
