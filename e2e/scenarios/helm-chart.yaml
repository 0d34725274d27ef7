about: >-
  The chart's pods pass the restricted Pod Security Standard. With only its RBAC, its arguments and the IAM policy,
  the autoscaler grows a group, drains a node, and serves every metric that the alerts read.
chart:
  clusterName: lab
  awsRegion: us-east-1
  image: {repository: nodecast}
  serviceAccount: {roleArn: "arn:aws:iam::123456789012:role/nodecast"}
  podLabels: {app: nodecast}
  tolerations: [{key: CriticalAddonsOnly, operator: Exists}]
  nodeSelector: {node.kubernetes.io/instance-type: t3.medium}
  priorities: {10: [app]}
  extraArgs:
    expander: priority,least-waste
    scale-down-unneeded-time: 3s
    scale-down-delay-after-add: 3s
    unremovable-node-recheck-timeout: 3s
    balancing-ignore-label: [first, second]
groups:
  - {name: app, type: m5.xlarge, managed: {}}
  - {name: cheaper}
  - {name: old, size: 1, max: 1}
  - {name: typo, tags: {k8s.io/cluster_autoscaler/node_template/label/team: ml}}
running:
  - {name: small, cpu: 500m}
steps:
  - pods: {name: app, cpu: 1700m, annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "false"}}
  - expect:
      sizes: {app: 1}
      total: 1
      running: {nodecast: 2, app: 1, small: 1}
      event: TriggeredScaleUp
      health: ^200
      status: {status: Running}
      requests: {eviction 201: {atLeast: 1}, " 403 ": 0}
      alertedMetricsExist: true
      launchesAtMost: 1
