about: A read and then an order are never answered. Each times out, and the pod gets its one node.
groups:
  - {name: app}
steps:
  - hang: {call: DescribeAutoScalingGroups}
  - hang: {call: SetDesiredCapacity}
  - pods: {name: app}
  - expect: {total: 1, running: {app: 1}, calls: {hung: 2}, health: ^200, launchesAtMost: 1}
