apiVersion: v2
name: nodecast
description: A Cluster Autoscaler replacement for AWS and Cluster API that forecasts nodes and explains its decisions
type: application
version: 0.1.0
appVersion: 0.1.0
keywords: [kubernetes, autoscaler, aws, eks, cluster-api]
