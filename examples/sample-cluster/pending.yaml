# A workload that has no pods in the input stands for its replicas.
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: shop, name: web}
spec:
  replicas: 4
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      nodeSelector: {team: web}
      containers:
      - {name: web, image: shop/web, resources: {requests: {cpu: 1200m, memory: 5Gi}}}
---
apiVersion: batch/v1
kind: Job
metadata: {namespace: shop, name: report}
spec:
  template:
    spec:
      nodeSelector: {team: reports}
      restartPolicy: Never
      containers:
      - {name: report, image: shop/report, resources: {requests: {cpu: "3", memory: 24Gi}}}
---
apiVersion: v1
kind: Pod
metadata: {namespace: shop, name: db-0}
spec:
  containers:
  - {name: db, image: postgres, resources: {requests: {cpu: 1500m, memory: 6Gi}}}
  volumes:
  - {name: data, persistentVolumeClaim: {claimName: data-db-0}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  namespace: shop
  name: data-db-0
  annotations: {pv.kubernetes.io/bind-completed: "yes"}
spec: {volumeName: db-volume, accessModes: [ReadWriteOnce]}
status: {phase: Bound}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: db-volume}
spec:
  csi: {driver: ebs.csi.aws.com, volumeHandle: vol-0c1}
  nodeAffinity:
    required:
      nodeSelectorTerms:
      - matchExpressions: [{key: topology.ebs.csi.aws.com/zone, operator: In, values: [us-east-1c]}]
