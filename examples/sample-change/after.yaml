apiVersion: eksctl.io/v1alpha5
kind: ClusterConfig
metadata: {name: shop, region: us-east-1}
managedNodeGroups:
  - name: db
    instanceType: r6i.xlarge
    availabilityZones: [us-east-1b]
    minSize: 0
    maxSize: 3
    labels: {role: database}
