# What the Cluster Autoscaler needs in a management cluster.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: autoscaler-management}
rules:
  - {apiGroups: [cluster.x-k8s.io], resources: [machinedeployments, machinesets, machinepools, machines], verbs: [get, list, watch]}
  - {apiGroups: [cluster.x-k8s.io], resources: [machines], verbs: [update]}
  - {apiGroups: [cluster.x-k8s.io], resources: [machinedeployments/scale, machinesets/scale, machinepools/scale], verbs: [get, patch]}
  - {apiGroups: [infrastructure.cluster.x-k8s.io], resources: ["*"], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: autoscaler-management}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: autoscaler-management}
subjects: [{kind: User, name: autoscaler}]
