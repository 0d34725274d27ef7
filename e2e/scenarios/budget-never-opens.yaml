about: A budget closes as a drain begins, for good. The drain is undone, and an operator's own cordon and label stay.
flags:
  - --scale-down-unneeded-time=3s
  - --scale-down-delay-after-add=3s
  - --unremovable-node-recheck-timeout=3s
  - --max-pod-eviction-time=5s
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
  - kubectl: [cordon, "node:old:0"]
  - kubectl: [label, node, "node:old:0", node.kubernetes.io/exclude-from-external-load-balancers=by-hand]
  - before:
      write: eviction
      steps:
        - kubectl: [patch, pdb/app, '--patch={"spec": {"maxUnavailable": 0}}']
  - expect:
      event: ScaleDownFailed
      nodes: {"node:old:0": ["!ToBeDeleted", cordoned, exclude-from-external-load-balancers=by-hand]}
      running: {app: 1}
      requests: {eviction 429 app: {atLeast: 1}, eviction 201 app: 0}
      calls: {Terminate: 0}
