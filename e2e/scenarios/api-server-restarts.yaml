about: The API server restarts while nodes are on their way. They are not ordered again, and later pods are still seen.
groups:
  - {name: app, joins: {bootSeconds: 10}}
steps:
  - pods: {name: first, cpu: 1500m}
  - expect: {total: 1, hold: 0}
  - restart: apiServer
  - pods: {name: second, cpu: 1500m}
  - expect: {total: 2, running: {first: 1, second: 1}, health: ^200, launchesAtMost: 2}
