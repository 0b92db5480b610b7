---
apiVersion: v1
kind: PersistentVolume
metadata: {name: local-@NUMBER@}
spec:
  capacity: {storage: 50Gi}
  accessModes: [ReadWriteOnce]
  local: {path: "@STATE@/volumes/@NUMBER@"}
  nodeAffinity:
    required:
      nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: Exists}]}]
