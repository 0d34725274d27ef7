about: A plan takes longer than the Lease's renew deadline. The Lease is never lost, and the pod gets its node.
flags:
  - --expander=priority
  - --leader-elect-lease-duration=4s
  - --leader-elect-renew-deadline=2s
  - --leader-elect-retry-period=500ms
groups:
  - {name: web}
steps:
  - costlyPriorities: 800
  - pods: {name: app, cpu: "1"}
  - expect: {sizes: {web: 1}, running: {app: 1}, log: [leading as, "!lost the Lease"], hold: 15, within: 300}
