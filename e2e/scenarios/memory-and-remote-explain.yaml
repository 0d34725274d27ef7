about: An operator asks the running controller why a pod waits, reads its back-off in memory, and clears it.
groups:
  - {name: scarce, available: 0}
steps:
  - pods: {name: app, kind: Pod}
  - expect: {status: {status: Backoff}, sizes: {scarce: 0}, hold: 2}
  - command: {args: [explain, default/app, --controller, $CONTROLLER], live: false, prints: [scarce, sufficient\s+capacity]}
  - command: {args: [memory], prints: [scarce, 1 group backed off]}
  - group: {name: scarce, available: 1}
  - command: {args: [memory, forget, scarce]}
  - expect: {sizes: {scarce: 1}, running: {app: 1}, within: 90, hold: 0}
  - command: {args: [memory], prints: "!1 group backed off"}
