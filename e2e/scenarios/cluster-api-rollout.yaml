about: A rollout starts between the mark and the count. The mark comes off, and the group shrinks once the rollout is over.
clusterApi: v1beta2
flags: [--scale-down-unneeded-time=3s, --unremovable-node-recheck-timeout=3s, --scale-down-delay-after-failure=3s, --max-node-provision-time=20s]
groups:
  - {name: app, size: 2}
running:
  - {name: busy, cpu: 1500m}
steps:
  - before: {write: scale, steps: [{group: {name: app, type: m5a.large, rolloutStalls: true}}]}
  - expect: {sizes: {app: 2}, machines: [^app-0$, ^app-1$, ^app-2$], requests: {/scale 409: 1, /scale 200: 0}, hold: 10}
  - group: {name: app, rolloutStalls: false}
  - expect: {sizes: {app: 1}, machines: ["!app-[01]", "!marked"], running: {busy: 1}, launchesAtMost: 2}
