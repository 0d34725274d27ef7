//! The gauges, as each plan leaves them.

use nodecast_core::{Cap, Ignored, KeepReason, Notice, Outcome, Plan};
use prometheus::GaugeVec;

use super::series::Series;
use super::{Metrics, add};
use crate::config::Limits;
use crate::context::{Context, timestamp};

pub(super) fn set(gauge: &GaugeVec, labels: &[&str], value: impl Into<f64>) {
    gauge.with_label_values(labels).set(value.into());
}

impl Metrics {
    /// A replica that stops leading drops its gauges, which would stand still beside the new leader's.
    pub(crate) fn set_leading(&self, leading: bool) {
        let series = &self.inner.lock().series;
        series.clear_gauges();
        set(&series.leader, &[], leading);
    }

    pub(crate) fn observe(&self, context: &Context, plan: &Plan) {
        let (paused, removals) = {
            let state = context.state.lock();
            (state.is_paused(), state.memory.removals().count())
        };
        let series = &self.inner.lock().series;
        set(&series.scale_down_paused, &[], paused);
        set(&series.pending_node_deletions, &[], removals as f64);
        for activity in ["main", "autoscaling", "scaleUp", "scaleDown"] {
            set(&series.last_activity, &[activity], timestamp(context.now()).as_second() as f64);
        }
        series.observe_limits(&context.limits, plan);
        series.observe_cluster(plan);
        series.observe_pods(plan);
        series.observe_findings(plan);
        if context.config.per_group_metrics {
            series.observe_groups(plan);
        }
    }
}

impl Series {
    fn observe_limits(&self, limits: &Limits, plan: &Plan) {
        set(&self.max_nodes_count, &[], limits.max_nodes_total);
        let ranges = [(&self.cpu_limits_cores, limits.cores_total), (&self.memory_limits_bytes, limits.memory_total)];
        for (gauge, (least, most)) in ranges {
            set(gauge, &["minimum"], least as f64);
            set(gauge, &["maximum"], most as f64);
        }
        let caps: Vec<&Cap> = (plan.notices().iter())
            .filter_map(|notice| if let Notice::CapReached { cap, .. } = notice { Some(cap) } else { None })
            .collect();
        let has_floor = |flag| plan.kept().any(|(_, reason)| *reason == KeepReason::Floor(flag));
        for (direction, reason, held) in [
            ("up", "CpuResourceLimit", caps.iter().any(|cap| matches!(cap, Cap::Cores(_)))),
            ("up", "MemoryResourceLimit", caps.iter().any(|cap| matches!(cap, Cap::Memory(_)))),
            ("down", "CpuResourceLimit", has_floor("--cores-total")),
            ("down", "MemoryResourceLimit", has_floor("--memory-total")),
        ] {
            add(&self.skipped_scale_events_count, &[direction, reason], held.into());
        }
    }

    fn observe_cluster(&self, plan: &Plan) {
        let (cluster, nodes) = (plan.cluster(), plan.cluster().nodes);
        set(&self.cluster_safe_to_autoscale, &[], cluster.healthy);
        set(&self.scale_down_in_cooldown, &[], cluster.scale_down_paused);
        set(&self.cluster_cpu_current_cores, &[], cluster.capacity.cpu_millis as f64 / 1000.0);
        set(&self.cluster_memory_current_bytes, &[], cluster.capacity.memory_bytes as f64);
        set(&self.node_groups_count, &["autoscaled"], plan.groups().len() as f64);
        set(&self.unneeded_nodes_count, &[], plan.scale_downs().len() as f64);
        for (state, count) in [
            ("ready", nodes.ready),
            ("unready", nodes.unready),
            ("notStarted", nodes.not_started),
            ("suspended", nodes.suspended),
            ("unregistered", nodes.unregistered),
            ("longUnregistered", nodes.long_unregistered),
        ] {
            set(&self.nodes_count, &[state], count);
        }
        self.unremovable_nodes_count.reset();
        for (_, reason) in plan.kept() {
            self.unremovable_nodes_count.with_label_values(&[reason.ca_number().to_string()]).inc();
        }
    }

    fn observe_pods(&self, plan: &Plan) {
        let count = |outcome| plan.pods().iter().filter(|pod| pod.outcome == outcome).count() as f64;
        let ignored = |why| plan.pods().iter().filter(|pod| pod.ignored == Some(why)).count() as f64;
        for (name, outcome) in [
            ("scale-up", Outcome::ScaleUp),
            ("fits-existing", Outcome::FitsExisting),
            ("fits-upcoming", Outcome::FitsUpcoming),
            ("unschedulable", Outcome::Unschedulable),
            ("ignored", Outcome::Ignored),
        ] {
            set(&self.pending_pods, &[name], count(outcome));
        }
        let marked = plan.pods().len() as f64 - count(Outcome::Ignored) + ignored(Ignored::TooNew);
        set(&self.unschedulable_pods_count, &["unschedulable"], marked);
        set(&self.unschedulable_pods_count, &["scheduler_unprocessed"], ignored(Ignored::Unmarked));
    }

    fn observe_findings(&self, plan: &Plan) {
        self.findings.reset();
        for finding in plan.findings() {
            let (severity, group) = (finding.severity.to_string(), finding.group.as_deref().unwrap_or_default());
            self.findings.with_label_values(&[finding.code.as_str(), &severity, group]).inc();
        }
        self.doubts.reset();
        for group in plan.groups().iter().filter(|group| !group.doubts.is_empty()) {
            set(&self.doubts, &[&group.name], group.doubts.len() as f64);
        }
    }

    fn observe_groups(&self, plan: &Plan) {
        let gauges = [
            &self.node_group_min_count,
            &self.node_group_max_count,
            &self.node_group_target_count,
            &self.node_group_healthiness,
        ];
        gauges.into_iter().chain([&self.node_group_backoff_status]).for_each(GaugeVec::reset);
        for group in plan.groups() {
            for (gauge, value) in gauges.into_iter().zip([group.min, group.max, group.desired, group.healthy.into()]) {
                set(gauge, &[&group.name], value);
            }
            let reason = group.backoff.as_ref().map_or("", |backoff| &backoff.code);
            set(&self.node_group_backoff_status, &[&group.name, reason], group.backoff.is_some());
        }
    }
}
