about: Orders that take effect but answer with an error, more often than an SDK retries, add no extra node.
groups:
  - {name: app, size: 1}
  - {name: spare, type: m5.xlarge}
running:
  - {name: base, cpu: 1500m}
steps:
  - loseReplies: 5
  - pods: {name: burst, cpu: "1", memory: 4Gi}
  - expect: {sizes: {app: 2, spare: 0}, running: {burst: 1}, launchesAtMost: 1}
