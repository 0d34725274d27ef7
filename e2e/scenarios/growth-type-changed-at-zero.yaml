about: After an operator has emptied the group, a new launch template version outranks the node that was seen before it.
groups:
  - {name: work, type: m5.large, size: 1}
steps:
  - expect: {status: {memory: work}, hold: 2}
  - group: {name: work, size: 0}
  - group: {name: work, type: m5.2xlarge}
  - pods: {name: big, cpu: "6"}
  - expect: {sizes: {work: 1}, running: {big: 1}, launchesAtMost: 1}
