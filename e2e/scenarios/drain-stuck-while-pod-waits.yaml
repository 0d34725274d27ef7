about: A budget holds up a drain, and a pending pod still gets its node. The drain ends when the budget opens.
flags:
  - --scale-down-unneeded-time=3s
  - --scale-down-delay-after-add=3s
  - --unremovable-node-recheck-timeout=3s
  - --max-pod-eviction-time=10m
groups:
  - {name: home, size: 1, min: 1, max: 1}
  - {name: old, size: 1, joins: {labels: {pool: old}}}
  - {name: big, type: m5.2xlarge}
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
  - expect: {requests: {eviction 429: {atLeast: 1}}, hold: 0}
  - pods: {name: big, cpu: "6"}
  - expect: {sizes: {big: 1, old: 1}, running: {big: 1}, nodes: {"node:old:0": ToBeDeleted}, hold: 0, within: 60}
  - kubectl: [patch, pdb/app, '--patch={"spec": {"maxUnavailable": 1}}']
  - expect: {sizes: {big: 1, old: 0}, running: {app: 1, big: 1}, launchesAtMost: 1}
