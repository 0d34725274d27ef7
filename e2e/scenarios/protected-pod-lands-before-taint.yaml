about: A protected pod is bound to an idle node after the plan and just before the taint. The node stays, as it was.
flags:
  - --scale-down-unneeded-time=3s
  - --scale-down-delay-after-add=3s
  - --unremovable-node-recheck-timeout=3s
  - --node-delete-delay-after-taint=0s
groups:
  - {name: home, size: 1, min: 1, max: 1}
  - {name: old, size: 1, joins: {labels: {pool: old}}}
steps:
  - before:
      write: taint
      steps:
        - pods:
            name: pinned
            annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "false"}
            spec: {nodeSelector: {pool: old}}
        - await: {running: {pinned: 1}, hold: 0, within: 25}
  - expect:
      sizes: {old: 1}
      running: {pinned: 1}
      nodes: {"node:old:0": ["!ToBeDeleted", "!cordoned", "!exclude-from-external-load-balancers"]}
      requests: {eviction: 0}
      calls: {Terminate: 0}
      hold: 10
