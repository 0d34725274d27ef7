about: Of two replicas one acts and both are healthy. When it is killed, the other takes over.
replicas: 2
groups:
  - {name: app}
steps:
  - pods: {name: first, cpu: 1500m}
  - expect: {running: {first: 1}, acting: 1, calls: {SetDesiredCapacity: 1}, health: ^200}
  - restart: acting
  - pods: {name: second, cpu: 1500m}
  - await: {total: 2, running: {second: 1}, acting: 1, calls: {SetDesiredCapacity: 2}}
