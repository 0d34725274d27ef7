about: The reading commands work on a live cluster and change nothing. A snapshot replays to the same plan and holds no secret.
flags: [--expander=random, --balance-similar-node-groups]
groups:
  - name: web
    max: 3
    userData: |
      #!/bin/bash
      export JOIN_TOKEN=secret-in-user-data
      /etc/eks/bootstrap.sh lab --kubelet-extra-args '--node-labels=app=web'
  - {name: db-a, zones: [a], size: 1, managed: {}}
  - {name: db-b, zones: [b], managed: {}}
  - {name: typo, tags: {k8s.io/cluster_autoscaler/node_template/label/team: ml}}
  - {name: hidden, discovered: false, tags: {k8s.io/cluster_autoscaler/enabled: "true", k8s.io/cluster-autoscaler/lab: owned}}
steps:
  - pods: {name: web, replicas: 2, cpu: 1500m, spec: {nodeSelector: {app: web}}}
  - pods: {name: db, volumeIn: [b]}
  - pods:
      name: train
      kind: Pod
      spec:
        nodeSelector: {team: ml}
        containers:
          - {name: main, image: train, args: [--token=secret-in-arguments], env: [{name: KEY, value: secret-in-environment}]}
  - await: {unschedulable: 4, hold: 3}
  - command: {args: [plan, -o, json], prints: ['"group": ?"web",\s*"from": ?0,\s*"to": ?2', '"group": ?"db-b",\s*"from": ?0'], saveAs: live}
  - command: {args: [explain, default/train], prints: k8s.io/cluster_autoscaler/node_template/label/team}
  - command: {args: [explain, --node, "node:db-a:0"], prints: db-a}
  - command: {args: [template, web], prints: [m5.large, user-data]}
  - command: {args: [lint], exit: 1, prints: [tag-misspelt, typo, hidden]}
  - command: {args: [snapshot, --out, $WORK/snapshot]}
  - noSecrets: {folder: snapshot, secrets: [secret-in-user-data, secret-in-arguments, secret-in-environment]}
  - command: {args: [plan, -o, json, -f, $WORK/snapshot], live: false, samePlanAs: live}
  - await: {requests: {"^(?!get|list|watch)": 0}, calls: {"^(?!Describe|Get)": 0}, hold: 0}
  - network: cut
  - command: {args: [plan], exit: 3}
