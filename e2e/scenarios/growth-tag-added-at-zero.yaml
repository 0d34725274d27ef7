about: A tag that is added after an operator has emptied the group takes effect without a restart.
groups:
  - {name: web, size: 1}
steps:
  - expect: {status: {memory: web}, hold: 2}
  - group: {name: web, size: 0}
  - pods: {name: web, spec: {nodeSelector: {app: web}}}
  - expect: {total: 0, event: NotTriggerScaleUp, hold: 0}
  - group: {name: web, tags: {k8s.io/cluster-autoscaler/node-template/label/app: web}, joins: {labels: {app: web}}}
  - expect: {sizes: {web: 1}, running: {web: 1}, launchesAtMost: 1}
