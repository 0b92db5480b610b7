apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint: {advertiseAddress: "@NODE_IP@"}
nodeRegistration: {name: node, criSocket: "unix://@STATE@/containerd.sock"}
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v1.34.0
certificatesDir: "@STATE@/pki"
encryptionAlgorithm: ECDSA-P256
apiServer: {certSANs: [127.0.0.1]}
networking: {serviceSubnet: 10.96.0.0/16}
