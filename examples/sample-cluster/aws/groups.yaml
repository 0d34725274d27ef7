# aws autoscaling describe-auto-scaling-groups --output yaml, cut down to the fields that matter here
AutoScalingGroups:
- AutoScalingGroupName: web-1a
  MinSize: 0
  MaxSize: 10
  DesiredCapacity: 1
  AvailabilityZones: [us-east-1a]
  LaunchTemplate: {LaunchTemplateId: lt-web, Version: $Latest}
  Instances:
  - {InstanceId: i-0a1, InstanceType: m5.large, AvailabilityZone: us-east-1a, LifecycleState: InService}
  Tags:
  - {Key: k8s.io/cluster-autoscaler/enabled, Value: "true"}
- AutoScalingGroupName: web-1b
  MinSize: 0
  MaxSize: 10
  DesiredCapacity: 0
  AvailabilityZones: [us-east-1b]
  LaunchTemplate: {LaunchTemplateId: lt-web, Version: $Latest}
  Tags:
  - {Key: k8s.io/cluster-autoscaler/enabled, Value: "true"}
- AutoScalingGroupName: web-1c
  MinSize: 0
  MaxSize: 10
  DesiredCapacity: 0
  AvailabilityZones: [us-east-1c]
  LaunchTemplate: {LaunchTemplateId: lt-web, Version: $Latest}
  Tags:
  - {Key: k8s.io/cluster-autoscaler/enabled, Value: "true"}
- AutoScalingGroupName: tools
  MinSize: 0
  MaxSize: 10
  DesiredCapacity: 2
  AvailabilityZones: [us-east-1a]
  LaunchTemplate: {LaunchTemplateId: lt-tools, Version: $Latest}
  Instances:
  - {InstanceId: i-0b1, InstanceType: m5.large, AvailabilityZone: us-east-1a, LifecycleState: InService}
  - {InstanceId: i-0b2, InstanceType: m5.large, AvailabilityZone: us-east-1a, LifecycleState: InService}
  Tags:
  - {Key: k8s.io/cluster-autoscaler/enabled, Value: "true"}
- AutoScalingGroupName: reports
  MinSize: 0
  MaxSize: 10
  DesiredCapacity: 0
  AvailabilityZones: [us-east-1a]
  LaunchTemplate: {LaunchTemplateId: lt-reports, Version: $Latest}
  Tags:
  - {Key: k8s.io/cluster-autoscaler/enabled, Value: "true"}
  - {Key: k8s.io/cluster-autoscaler/node_template/label/team, Value: reports}
