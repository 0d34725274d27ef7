about: The autoscaler is killed after AWS has taken an order and before it has answered. The nodes are not ordered again.
groups:
  - {name: app, joins: {bootSeconds: 30}}
  - {name: twin, joins: {bootSeconds: 30}}
steps:
  - hang: {call: SetDesiredCapacity, takesEffect: true}
  - pods: {name: app, replicas: 2, cpu: 1500m}
  - await: {unschedulable: 2, hold: 0}
  - expect: {calls: {hung: 1}, hold: 0}
  - restart: true
  - expect: {total: 2, running: {app: 2}, launchesAtMost: 2}
