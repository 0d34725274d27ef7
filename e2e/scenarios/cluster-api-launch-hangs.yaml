about: A Machine that never gets a server is deleted after its group's own provision time, and its pod goes to another group.
clusterApi: v1beta2
groups:
  - {name: scarce, size: 1, available: 1, annotations: {cluster.x-k8s.io/autoscaling-options-maxnodeprovisiontime: 10s}}
  - {name: working, type: m5.xlarge}
running:
  - {name: busy, cpu: 1500m}
steps:
  - pods: {name: app, cpu: 1500m}
  - expect:
      sizes: {scarce: 1, working: 1}
      running: {app: 1, busy: 1}
      machines: [^scarce-0$, "!scarce-1"]
      requests: {scale 200 scarce: 2}
      launchesAtMost: 1
