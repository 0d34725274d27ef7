about: >-
  Without the right to read pods, the health check fails and names the rule. Once it is granted the autoscaler
  recovers, though an optional watch stays forbidden.
groups:
  - {name: app}
steps:
  - forbid: [pods, volumeattachments]
  - pods: {name: app}
  - expect: {health: [^500, pods, list, watch], log: pods, total: 0, hold: 2}
  - forbid: [volumeattachments]
  - expect: {health: ^200, total: 1, running: {app: 1}, metrics: permission-denied}
