about: AWS is slow to answer the read before a termination. A protected pod lands on the node meanwhile, and the node stays.
flags: [--scale-down-unneeded-time=3s, --scale-down-delay-after-add=3s, --node-delete-delay-after-taint=1s]
groups:
  - {name: home, size: 1, min: 1, max: 1}
  - {name: old, size: 1, joins: {labels: {pool: old}}}
steps:
  - slowRead:
      seconds: 14
      steps:
        - pods:
            name: pinned
            annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "false"}
            spec: {nodeSelector: {pool: old}, tolerations: [{operator: Exists}]}
  - expect:
      sizes: {old: 1}
      running: {pinned: 1}
      nodes: {"node:old:0": ["!ToBeDeleted", "!cordoned"]}
      calls: {slow DescribeAutoScalingGroups: 1, Terminate: 0}
      hold: 10
