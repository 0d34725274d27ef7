apiVersion: apps/v1
kind: StatefulSet
metadata: {name: postgres, namespace: data}
spec:
  replicas: 1
  template:
    spec:
      nodeSelector: {role: db, topology.kubernetes.io/zone: us-east-1b}
      containers:
        - name: postgres
          resources: {requests: {cpu: 2, memory: 20Gi}}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: sitemap, namespace: shop}
spec:
  schedule: "0 3 * * *"
  jobTemplate:
    spec:
      template:
        spec:
          nodeSelector: {team: web}
          containers:
            - name: sitemap
              resources: {requests: {cpu: 500m}}
