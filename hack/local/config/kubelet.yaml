apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix://@STATE@/containerd.sock
authentication: {x509: {clientCAFile: "@STATE@/pki/ca.crt"}}
cgroupDriver: cgroupfs
cgroupRoot: /@CGROUP@
failCgroupV1: false
failSwapOn: false
oomScoreAdj: 0
featureGates: {KubeletInUserNamespace: true} # carry on when sysctls and rlimits cannot be set
clusterDNS: ["@NODE_IP@"]
clusterDomain: cluster.local
resolvConf: ""
podLogsDir: "@STATE@/pod-logs"
maxPods: 250
imageGCHighThresholdPercent: 100 # nothing could be pulled again
evictionHard: {memory.available: 100Mi}
