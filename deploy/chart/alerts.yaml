# Prometheus alert rules, for a scrape job named nodecast. Only the replica that acts exports the gauges.
groups:
  - name: nodecast
    rules:
      - alert: NodecastHasNoLeader
        expr: absent(nodecast_leader{job="nodecast", dry_run=""} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of nodecast is acting, so the cluster cannot grow.
          description: Read the pods' logs, and see who holds the Lease cluster-autoscaler.
      - alert: NodecastIsNotPlanning
        expr: >-
          nodecast_leader{job="nodecast", dry_run=""} == 1 unless ignoring (activity)
          time() - cluster_autoscaler_last_activity{job="nodecast", activity="main"} < 300
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The leader has made no plan for five minutes or more.
          description: Its log names the watch or the AWS call that it waits for.
      - alert: NodecastBrakeIsOn
        expr: cluster_autoscaler_cluster_safe_to_autoscale{job="nodecast", dry_run=""} == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: So many nodes are unready that scaling has stopped.
          description: Mend or replace the unready nodes. Scaling resumes by itself.
      - alert: NodecastCannotPlacePods
        expr: nodecast_pending_pods{job="nodecast", dry_run="", outcome="unschedulable"} > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} pending pods fit no node and no group that can grow."
          description: Each pod's NotTriggerScaleUp event, or `nodecast explain`, gives the cause and its fix.
      - alert: NodecastScaleUpsFail
        expr: sum by (namespace, reason) (increase(cluster_autoscaler_failed_scale_ups_total{job="nodecast", dry_run=""}[30m])) > 2
        labels: {severity: warning}
        annotations:
          summary: "Scale-ups keep failing ({{ $labels.reason }})."
          description: "`nodecast memory` lists the groups that are backed off, with AWS's message."
      - alert: NodecastInstancesDoNotJoin
        # They are ended soon after their time is up, so the gauge may be above zero for only one scrape.
        expr: >-
          cluster_autoscaler_nodes_count{job="nodecast", dry_run="", state="longUnregistered"} > 0
          or increase(cluster_autoscaler_old_unregistered_nodes_removed_count{job="nodecast", dry_run=""}[1h]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Instances start but never become nodes.
          description: Check the group's user data, node role and security groups.
      - alert: NodecastFoundAnError
        expr: nodecast_findings{job="nodecast", severity="error"} > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.code }} stops {{ or $labels.node_group \"the cluster\" }} from scaling as declared."
          description: "`nodecast lint` prints the fix."
      - alert: NodecastCallsFail
        expr: sum by (namespace, type) (increase(cluster_autoscaler_errors_total{job="nodecast"}[10m])) > 5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Calls keep failing ({{ $labels.type }})."
          description: The log quotes each error.
      - alert: NodecastScaleDownIsStillPaused
        expr: nodecast_scale_down_paused{job="nodecast", dry_run=""} == 1
        for: 24h
        labels: {severity: info}
        annotations:
          summary: Scale-down has been paused for a day.
          description: Remove the annotation nodecast.io/scale-down-paused from the status ConfigMap.
