about: AWS is slow to answer the read before an order. Someone else raises the size further meanwhile, and it is not lowered.
groups:
  - {name: web}
steps:
  - slowRead:
      seconds: 8
      steps:
        - group: {name: web, size: 4}
  - pods: {name: app, cpu: "1"}
  - expect: {calls: {slow DescribeAutoScalingGroups: 1}, hold: 0}
  - expect: {sizes: {web: 4}, running: {app: 1}, calls: {SetDesiredCapacity: 0}, hold: 10, within: 30}
