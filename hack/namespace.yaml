apiVersion: v1
kind: Namespace
metadata:
  name: testrun-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
