about: With only the chart's RBAC and arguments, three nearly idle nodes become one, and two groups of other kinds empty.
clusterApi: v1beta2
chart:
  cloudProvider: clusterapi
  clusterName: lab
  clusterApi: {namespace: fleet}
  image: {repository: nodecast}
  tolerations: [{key: CriticalAddonsOnly, operator: Exists}]
  nodeSelector: {node.kubernetes.io/instance-type: t3.medium}
  extraArgs: {scale-down-unneeded-time: 3s, unremovable-node-recheck-timeout: 3s}
groups:
  - {name: app, size: 3, machineLabels: {node-role.kubernetes.io/app: ""}}
  - {name: set, size: 3, kind: MachineSet}
  - {name: pool, size: 2, kind: MachinePool}
running:
  - {name: app, replicas: 3, cpu: 200m, spec: {nodeSelector: {node-role.kubernetes.io/app: ""}}}
steps:
  - expect:
      sizes: {app: 1}
      total: 1
      running: {app: 3}
      machines: "!marked"
      requests: {eviction 201: {atLeast: 1}, "/scale 200": 7, " 403 ": 0}
      launchesAtMost: 0
