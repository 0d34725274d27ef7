about: An annotation that is added after an operator has emptied the group takes effect without a restart or a new list.
clusterApi: v1beta1
groups:
  - {name: web, size: 1}
steps:
  - expect: {status: {memory: web}, hold: 2}
  - group: {name: web, size: 0}
  - pods: {name: web, spec: {nodeSelector: {app: web}}}
  - expect: {total: 0, event: NotTriggerScaleUp, requests: {list machinedeployments: 1}, hold: 0}
  - group: {name: web, annotations: {capacity.cluster-autoscaler.kubernetes.io/labels: app=web}, joins: {labels: {app: web}}}
  - expect: {sizes: {web: 1}, running: {web: 1}, requests: {list machinedeployments: 1}, launchesAtMost: 1}
