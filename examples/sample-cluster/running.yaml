apiVersion: v1
kind: Pod
metadata:
  namespace: shop
  name: checkout-0
  ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: checkout, uid: checkout, controller: true}]
spec:
  nodeName: ip-10-0-1-10.ec2.internal
  nodeSelector: {team: web}
  containers:
  - {name: checkout, image: shop/checkout, resources: {requests: {cpu: 1500m, memory: 4Gi}}}
status: {phase: Running}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {namespace: shop, name: checkout, uid: checkout}
spec: {replicas: 1}
---
apiVersion: v1
kind: Pod
metadata:
  namespace: tools
  name: cache-0
  annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "false"}
  ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: cache, uid: cache, controller: true}]
spec:
  nodeName: ip-10-0-1-20.ec2.internal
  nodeSelector: {team: tools}
  containers:
  - {name: cache, image: tools/cache, resources: {requests: {cpu: 400m, memory: 1Gi}}}
  volumes:
  - {name: scratch, emptyDir: {}}
status: {phase: Running}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {namespace: tools, name: cache, uid: cache}
spec: {replicas: 1}
---
apiVersion: v1
kind: Pod
metadata:
  namespace: tools
  name: wiki-0
  ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: wiki, uid: wiki, controller: true}]
spec:
  nodeName: ip-10-0-1-21.ec2.internal
  nodeSelector: {team: tools}
  containers:
  - {name: wiki, image: tools/wiki, resources: {requests: {cpu: 300m, memory: 1Gi}}}
status: {phase: Running}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {namespace: tools, name: wiki, uid: wiki}
spec: {replicas: 1}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {namespace: kube-system, name: ebs-csi-node}
spec:
  selector: {matchLabels: {app: ebs-csi-node}}
  template:
    metadata: {labels: {app: ebs-csi-node}}
    spec:
      tolerations: [{operator: Exists}]
      containers:
      - name: node-driver-registrar
        image: csi-node-driver-registrar
        args: [--kubelet-registration-path=/var/lib/kubelet/plugins/ebs.csi.aws.com/csi.sock]
        resources: {requests: {cpu: 30m, memory: 120Mi}}
