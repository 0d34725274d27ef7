about: An annotation on the status ConfigMap stops scale-down but not growth, shows in the status and a metric, and is kept.
flags:
  - --scale-down-unneeded-time=3s
  - --scale-down-delay-after-add=3s
  - --unremovable-node-recheck-timeout=3s
groups:
  - {name: app, size: 1}
  - {name: big, type: m5.2xlarge}
running:
  - {name: app, cpu: 1500m}
steps:
  - expect: {status: {status: Running}, metrics: scale_down_paused 0, hold: 0}
  - kubectl: [annotate, configmap/cluster-autoscaler-status, --namespace=kube-system, nodecast.io/scale-down-paused=true]
  - expect: {metrics: scale_down_paused 1, status: {status: "(?i)paused"}, hold: 0}
  - kubectl: [delete, deployment, app]
  - pods: {name: big, cpu: "6"}
  - expect:
      sizes: {app: 1, big: 1}
      running: {big: 1}
      nodes: {"node:app:0": "!ToBeDeleted"}
      status: {nodecast.io/scale-down-paused: "true"}
      hold: 12
  - kubectl: [annotate, configmap/cluster-autoscaler-status, --namespace=kube-system, nodecast.io/scale-down-paused-]
  - expect: {sizes: {app: 0, big: 1}, metrics: scale_down_paused 0, hold: 0}
