about: >-
  A label that Cluster API copies wakes its group, and so does one that only a node showed, after a restart.
  A misspelt annotation is not obeyed, and the pod's event names it.
clusterApi: v1beta2
groups:
  - {name: copied, machineLabels: {node.cluster.x-k8s.io/team: ml}}
  - {name: seen, size: 1, templateStatus: false, joins: {labels: {app: storefront}}}
  - {name: typo, annotations: {capacity.cluster-autoscaler.kubernetes.io/lables: app=reports}}
steps:
  - expect: {status: {memory: storefront}, hold: 0}
  - restart: true
  - group: {name: seen, size: 0}
  - pods: {name: train, spec: {nodeSelector: {node.cluster.x-k8s.io/team: ml}}}
  - pods: {name: web, spec: {nodeSelector: {app: storefront}}}
  - pods: {name: reports, spec: {nodeSelector: {app: reports}}}
  - expect:
      sizes: {copied: 1, seen: 1, typo: 0}
      running: {train: 1, web: 1}
      event: capacity.cluster-autoscaler.kubernetes.io/lables
      launchesAtMost: 2
