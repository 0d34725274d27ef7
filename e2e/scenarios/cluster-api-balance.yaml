about: Groups that differ only by failure domain are balanced, whether they have nodes or not, and whatever their kind.
clusterApi: v1beta2
flags: [--balance-similar-node-groups]
groups:
  - {name: app-a, zones: [a], size: 1, machineLabels: {node.cluster.x-k8s.io/pool: app-a}}
  - {name: app-b, zones: [b], size: 1, machineLabels: {node.cluster.x-k8s.io/pool: app-b}, kind: MachineSet}
  - {name: app-c, zones: [c], machineLabels: {node.cluster.x-k8s.io/pool: app-c}, kind: MachinePool}
steps:
  - pods: {name: app, replicas: 9, cpu: 1500m}
  - expect: {sizes: {app-a: 3, app-b: 3, app-c: 3}, running: {app: 9}, launchesAtMost: 7}
