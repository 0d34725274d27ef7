about: Somebody's mark on a busy Machine stops its group from shrinking, until it is taken off.
clusterApi: v1beta2
flags: [--scale-down-unneeded-time=3s, --unremovable-node-recheck-timeout=3s, --scale-down-delay-after-failure=3s]
groups:
  - {name: app, size: 2}
running:
  - {name: busy, kind: Pod, spec: {nodeName: ip-10-0-0-3.ec2.internal}}
steps:
  # It comes too late for the plan to know of it.
  - before:
      write: mark
      steps: [{kubectl: [annotate, -n, fleet, machine/app-0, cluster.x-k8s.io/delete-machine=yes]}]
  - expect: {sizes: {app: 2}, machines: [^app-0 marked$, ^app-1$], requests: {/scale: 0}, hold: 10}
  - command: {args: [lint], prints: "kubectl annotate machines.cluster.x-k8s.io/app-0 .*delete-machine-"}
  - kubectl: [annotate, -n, fleet, machine/app-0, cluster.x-k8s.io/delete-machine-]
  - expect: {sizes: {app: 1}, machines: [^app-0$, "!app-1"], running: {busy: 1}}
