about: Groups and nodes that make no sense stop no other group.
groups:
  - {name: app, tags: {k8s.io/cluster-autoscaler/node-template/label/pool: app}, joins: {labels: {pool: app}}}
  - {name: unknown-type, type: zz9.plural}
  - {name: bad-user-data, userData: "#!/bin/bash\n/etc/eks/bootstrap.sh lab --kubelet-extra-args '--node-labels=\0"}
  - name: bad-tags
    tags:
      k8s.io/cluster-autoscaler/node-template/resources/memory: plenty
      k8s.io/cluster-autoscaler/node-template/taint/dedicated: no-effect
  - {name: no-provider-id, size: 1, joins: {providerID: ""}}
  - {name: huge, size: 1, joins: {resources: {example.com/widgets: 9e30}}}
steps:
  - pods: {name: app, spec: {nodeSelector: {pool: app}}}
  - expect:
      sizes: {app: 1}
      running: {app: 1}
      health: ^200
      metrics: [unknown-instance-type, tag-invalid]
      launchesAtMost: 1
