about: >-
  A pod's volume wakes the empty group whose failure domain is its zone. The other commands agree, live and from
  a snapshot.
clusterApi: v1beta2
flags: [--balance-similar-node-groups]
groups:
  - {name: db-a, zones: [a]}
  - {name: db-b, zones: [b]}
  - {name: db-c, zones: [c]}
steps:
  - pods: {name: db, replicas: 2, cpu: 1500m, volumeIn: [b, b]}
  - await: {unschedulable: 2, hold: 20}  # the claims are bound meanwhile, so that both plans see the same
  - command: {args: [plan, -o, json], saveAs: live, prints: '"group": "MachineDeployment/fleet/db-b"'}
  - command: {args: [snapshot, --out, $WORK/saved]}
  - command: {args: [plan, -f, $WORK/saved, -o, json, --cloud-provider=clusterapi], live: false, samePlanAs: live}
  - command: {args: [template, MachineDeployment/fleet/db-b], prints: topology.ebs.csi.aws.com/zone.*us-east-1b}
  - command: {args: [explain, default/db-0], prints: gets one from db-b}
  - command: {args: [lint], prints: Nothing is wrong in 3 groups}
  - expect: {sizes: {db-b: 2}, total: 2, running: {db: 2}, launchesAtMost: 2}
