about: A dry run writes nothing, marks its metrics, and logs it when a group moves otherwise than it planned.
flags: [--dry-run, --scale-down-unneeded-time=1s, --scale-down-delay-after-add=1s]
groups:
  - {name: app, tags: {k8s.io/cluster-autoscaler/node-template/label/pool: app}}
  - {name: idle, size: 1}
  - {name: other}
steps:
  - pods: {name: app, spec: {nodeSelector: {pool: app}}}
  - expect: {sizes: {app: 0, idle: 1}, health: ^200, metrics: dry_run, log: would grow app 0->1, hold: 10}
  - group: {name: other, size: 2}
  - expect: {log: dry run differs.*other, metrics: dry_run_differences_total.*other, hold: 0}
  - restart: gracefully
  - await: {requests: {"^(?!get|list|watch)": 0, leases: 0}, calls: {"^(?!Describe|Get)": 0}, hold: 0}
