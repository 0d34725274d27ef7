about: The count is lowered and no answer comes. It is not lowered again, and the node is not given back.
clusterApi: v1beta2
flags: [--scale-down-unneeded-time=3s]
groups:
  - {name: app, size: 2}
running:
  # On the oldest node, which Cluster API would pick.
  - {name: busy, kind: Pod, spec: {nodeName: ip-10-0-0-3.ec2.internal}}
steps:
  - before: {write: scale, steps: [{managementReplies: lost}]}
  - expect: {sizes: {app: 1}, hold: 3}
  - managementReplies: arrive
  - expect: {sizes: {app: 1}, machines: [^app-0$, "!app-1"], requests: {/scale: 1}, log: "!ScaleDownFailed", hold: 15}
