about: >-
  The autoscaler is killed after the mark and before the count. The marked node then gets a pod that must stay.
  The next leader takes the mark off, and removes the other node.
clusterApi: v1beta2
flags: [--scale-down-unneeded-time=3s, --unremovable-node-recheck-timeout=3s, --scale-down-delay-after-failure=3s]
groups:
  - {name: app, size: 2}
running:
  - {name: first, kind: Pod, spec: {nodeName: ip-10-0-0-4.ec2.internal}}
steps:
  - before: {write: scale, lands: false, steps: [{restart: true}]}
  - expect: {machines: ^app-0 marked$, requests: {/scale: 1}, hold: 2}
  - pods: {name: second, kind: Pod, spec: {nodeName: ip-10-0-0-3.ec2.internal}}
  - kubectl: [delete, pod/first]
  - expect:
      sizes: {app: 1}
      machines: [^app-0$, "!app-1"]
      running: {second: 1}
      nodes: {"node:app:0": ["!ToBeDeleted", "!cordoned"]}
      within: 300
