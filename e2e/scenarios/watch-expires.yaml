about: >-
  Pods come and go while the autoscaler is cut off, and its watches expire. It lists again, orders a node for the
  new pod, and does not count the pod that went.
flags: [--leader-elect=false]
groups:
  - {name: app, size: 1}
running:
  - {name: gone, kind: Pod, cpu: 1500m}
steps:
  - expect: {status: {status: Running}, requests: {watch pods: {atLeast: 1}}, hold: 1}
  - network: cut
  - kubectl: [delete, pod, gone]
  - pods: {name: new, replicas: 2, cpu: 1500m}
  - expect: {running: {new: 1}, unschedulable: 1, hold: 0}
  - restart: apiServer
  - network: mended
  - expect: {total: 2, running: {new: 2}, requests: {list pods 200: {atLeast: 2}}, launchesAtMost: 1}
