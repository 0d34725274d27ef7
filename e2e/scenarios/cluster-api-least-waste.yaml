about: A group's having nodes, which report less memory than its template, does not make it look less wasteful than its twin.
clusterApi: v1beta2
flags: [--expander=least-waste]
groups:
  - {name: app-a, zones: [a], size: 2}
  - {name: app-b, zones: [b]}
running:
  - {name: base, replicas: 2, cpu: 1500m}
steps:
  - pods: {name: app, cpu: 1500m, memory: 5Gi}
  - expect: {sizes: {app-a: 2, app-b: 1}, running: {app: 1}}
