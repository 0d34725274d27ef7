apiVersion: apps/v1
kind: StatefulSet
metadata: {name: postgres, namespace: data}
spec:
  replicas: 1
  selector:
    matchLabels: {app: postgres}
  template:
    metadata:
      labels: {app: postgres}
    spec:
      nodeSelector: {role: db}
      containers:
        - name: postgres
          image: postgres:17
          resources:
            requests: {cpu: 2, memory: 16Gi}
