about: Another holder takes the Lease. Nothing is ordered until it is free again, and then only once.
groups:
  - {name: app}
steps:
  - expect: {status: {status: Running}, hold: 0}
  - kubectl:
      - patch
      - lease/cluster-autoscaler
      - --namespace=kube-system
      - '--patch={"spec": {"holderIdentity": "another", "leaseDurationSeconds": 3600}}'
  - expect: {total: 0, hold: 12}
  - pods: {name: app}
  - expect: {total: 0, unschedulable: 1, health: ^200, launchesAtMost: 0}
  - kubectl: [delete, lease/cluster-autoscaler, --namespace=kube-system]
  - expect: {total: 1, running: {app: 1}, calls: {SetDesiredCapacity: 1}}
