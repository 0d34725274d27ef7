about: The autoscaler is killed during a drain. Its successor undoes the drain, and retires the node once it may.
flags:
  - --scale-down-unneeded-time=3s
  - --scale-down-delay-after-add=3s
  - --unremovable-node-recheck-timeout=3s
groups:
  - {name: home, size: 1, min: 1, max: 1}
  - {name: old, size: 1, joins: {labels: {pool: old}}}
objects:
  - apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: {name: app}
    spec: {maxUnavailable: 1, selector: {matchLabels: {app: app}}}
running:
  - {name: app, prefers: {pool: old}}
steps:
  - before:
      write: eviction
      steps:
        - kubectl: [patch, pdb/app, '--patch={"spec": {"maxUnavailable": 0}}']
  - expect:
      nodes: {"node:old:0": [ToBeDeleted, cordoned, exclude-from-external-load-balancers]}
      requests: {eviction 429: {atLeast: 1}}
      hold: 0
  - restart: true
  - expect:
      nodes: {"node:old:0": ["!ToBeDeleted", "!cordoned", "!exclude-from-external-load-balancers"]}
      running: {app: 1}
      hold: 3
  - kubectl: [patch, pdb/app, '--patch={"spec": {"maxUnavailable": 1}}']
  - expect: {sizes: {old: 0}, running: {app: 1}, calls: {Terminate: 1}, launchesAtMost: 0}
