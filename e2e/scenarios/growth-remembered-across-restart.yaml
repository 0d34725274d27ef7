about: Labels that nothing declares still wake their emptied groups, after SIGTERM and after SIGKILL.
groups:
  - {name: web, size: 1, joins: {labels: {app: storefront}}}
  - {name: batch, joins: {labels: {app: reports}}}
steps:
  - expect: {health: ^200, status: {status: Running}, hold: 3}
  - group: {name: web, size: 0}
  - restart: gracefully
  - group: {name: batch, size: 1}
  - pods: {name: web, spec: {nodeSelector: {app: storefront}}}
  - expect: {sizes: {web: 1}, running: {web: 1}, status: {memory: reports}, hold: 0}
  - restart: true
  - group: {name: batch, size: 0}
  - pods: {name: batch, spec: {nodeSelector: {app: reports}}}
  - expect: {sizes: {web: 1, batch: 1}, running: {batch: 1}, launchesAtMost: 3}
