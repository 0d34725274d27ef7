apiVersion: v1
kind: Node
metadata:
  name: ip-10-0-1-10.ec2.internal
  creationTimestamp: "2025-01-06T09:00:00Z"
  labels:
    team: web
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: ip-10-0-1-10.ec2.internal
    kubernetes.io/os: linux
    node.kubernetes.io/instance-type: m5.large
    topology.ebs.csi.aws.com/zone: us-east-1a
    topology.kubernetes.io/region: us-east-1
    topology.kubernetes.io/zone: us-east-1a
    beta.kubernetes.io/arch: amd64
    beta.kubernetes.io/instance-type: m5.large
    beta.kubernetes.io/os: linux
    failure-domain.beta.kubernetes.io/region: us-east-1
    failure-domain.beta.kubernetes.io/zone: us-east-1a
spec:
  providerID: aws:///us-east-1a/i-0a1
status:
  capacity: {cpu: "2", memory: 7931184Ki, pods: "29", ephemeral-storage: 20959212Ki}
  allocatable: {cpu: 1930m, memory: 7241008Ki, pods: "29", ephemeral-storage: "18242267924"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: storage.k8s.io/v1
kind: CSINode
metadata:
  name: ip-10-0-1-10.ec2.internal
spec:
  drivers:
  - {name: ebs.csi.aws.com, nodeID: i-0a1, topologyKeys: [topology.ebs.csi.aws.com/zone], allocatable: {count: 25}}
---
apiVersion: v1
kind: Node
metadata:
  name: ip-10-0-1-20.ec2.internal
  creationTimestamp: "2025-01-06T09:00:00Z"
  labels:
    team: tools
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: ip-10-0-1-20.ec2.internal
    kubernetes.io/os: linux
    node.kubernetes.io/instance-type: m5.large
    topology.ebs.csi.aws.com/zone: us-east-1a
    topology.kubernetes.io/region: us-east-1
    topology.kubernetes.io/zone: us-east-1a
    beta.kubernetes.io/arch: amd64
    beta.kubernetes.io/instance-type: m5.large
    beta.kubernetes.io/os: linux
    failure-domain.beta.kubernetes.io/region: us-east-1
    failure-domain.beta.kubernetes.io/zone: us-east-1a
spec:
  providerID: aws:///us-east-1a/i-0b1
status:
  capacity: {cpu: "2", memory: 7931184Ki, pods: "29", ephemeral-storage: 20959212Ki}
  allocatable: {cpu: 1930m, memory: 7241008Ki, pods: "29", ephemeral-storage: "18242267924"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: storage.k8s.io/v1
kind: CSINode
metadata:
  name: ip-10-0-1-20.ec2.internal
spec:
  drivers:
  - {name: ebs.csi.aws.com, nodeID: i-0b1, topologyKeys: [topology.ebs.csi.aws.com/zone], allocatable: {count: 25}}
---
apiVersion: v1
kind: Node
metadata:
  name: ip-10-0-1-21.ec2.internal
  creationTimestamp: "2025-01-06T09:00:00Z"
  labels:
    team: tools
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: ip-10-0-1-21.ec2.internal
    kubernetes.io/os: linux
    node.kubernetes.io/instance-type: m5.large
    topology.ebs.csi.aws.com/zone: us-east-1a
    topology.kubernetes.io/region: us-east-1
    topology.kubernetes.io/zone: us-east-1a
    beta.kubernetes.io/arch: amd64
    beta.kubernetes.io/instance-type: m5.large
    beta.kubernetes.io/os: linux
    failure-domain.beta.kubernetes.io/region: us-east-1
    failure-domain.beta.kubernetes.io/zone: us-east-1a
spec:
  providerID: aws:///us-east-1a/i-0b2
status:
  capacity: {cpu: "2", memory: 7931184Ki, pods: "29", ephemeral-storage: 20959212Ki}
  allocatable: {cpu: 1930m, memory: 7241008Ki, pods: "29", ephemeral-storage: "18242267924"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: storage.k8s.io/v1
kind: CSINode
metadata:
  name: ip-10-0-1-21.ec2.internal
spec:
  drivers:
  - {name: ebs.csi.aws.com, nodeID: i-0b2, topologyKeys: [topology.ebs.csi.aws.com/zone], allocatable: {count: 25}}
