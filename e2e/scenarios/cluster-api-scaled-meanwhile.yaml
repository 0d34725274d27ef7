about: An operator lowers the count between the mark and the autoscaler's own write. That takes the marked Machine, and no other goes.
clusterApi: v1beta1
flags: [--scale-down-unneeded-time=3s]
groups:
  - {name: app, size: 2}
running:
  - {name: busy, kind: Pod, spec: {nodeName: ip-10-0-0-3.ec2.internal}}
steps:
  - before: {write: scale, steps: [{kubectl: [scale, -n, fleet, machinedeployment/app, --replicas=1]}]}
  - expect: {sizes: {app: 1}, machines: [^app-0$, "!app-1"], requests: {/scale 409: 1, /scale 200: 0}, hold: 10}
