# For a namespace that has TestRuns. Add a rule for each private address that its tests need, such as a package mirror.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: test-pods
spec:
  podSelector:
    matchExpressions: [{key: testrun.dev/run, operator: Exists}]
  # Nothing needs to connect to a test pod.
  policyTypes: [Ingress, Egress]
  egress:
    # With a DNS cache on each node, add its address.
    - to:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: kube-system}
      ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    - to:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: testrun-system}
          podSelector:
            matchLabels: {app.kubernetes.io/name: testrun}
      ports: [{port: 8080}]
    # The app under test, if it is in this namespace.
    - to:
        - podSelector: {}
    # Repositories, registries and public sites, but no private network and no cloud's metadata service.
    - to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
