# Manages the groups tagged k8s.io/cluster-autoscaler/enabled and k8s.io/cluster-autoscaler/<clusterName>.
clusterName: ""
# Further groups, by name: [{name: web-1a, minSize: 0, maxSize: 10}].
autoscalingGroups: []
# Required.
awsRegion: ""

image:
  # Required: where you pushed the image that deploy/Dockerfile builds.
  repository: ""
  # The chart's appVersion if empty.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# Plan and log, but write nothing. The release gets read rights only, and can run beside the Cluster Autoscaler.
dryRun: false

# Flags, without dashes: {expander: least-waste, balance-similar-node-groups: true}. A list repeats its flag.
extraArgs: {}
# Environment variables, as in a container's `env`.
extraEnv: []
# The priority expander's ConfigMap: {10: [".*spot.*"]}. It is read only with `priority` in extraArgs.expander.
priorities: {}

serviceAccount:
  create: true
  # The release's name if empty.
  name: ""
  # The IAM role for IRSA. Leave it empty with EKS Pod Identity.
  roleArn: ""
  annotations: {}
rbac:
  create: true

# One replica acts, and the others stand by. A dry run has one.
replicas: 2
port: 8085
resources:
  requests: {cpu: 100m, memory: 300Mi}
  limits: {memory: 600Mi}
priorityClassName: system-cluster-critical
nodeSelector: {}
tolerations: []
# If empty, replicas prefer different nodes.
affinity: {}
podLabels: {}
podAnnotations: {}

# These need the Prometheus Operator. Their labels are those that your Prometheus selects on.
serviceMonitor:
  enabled: false
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
