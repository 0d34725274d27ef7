about: A Machine that has failed is deleted at once, beside a busy one, and its pod goes to another group.
clusterApi: v1beta1
groups:
  - {name: scarce, size: 1, available: 1}
  - {name: working, type: m5.xlarge}
running:
  - {name: busy, cpu: 1500m}
steps:
  - pods: {name: app, cpu: 1500m}
  - expect:
      sizes: {scarce: 1, working: 1}
      running: {app: 1, busy: 1}
      machines: [^scarce-0$, "!scarce-1"]
      event: no capacity
      launchesAtMost: 1
