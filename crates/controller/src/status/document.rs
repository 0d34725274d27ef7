//! The key `status`, in the Cluster Autoscaler's format.
//!
//! The cluster and each group have three conditions. A condition's `lastTransitionTime` moves only when its status does.

use jiff::Timestamp;
use nodecast_core::{GroupStatus, NodeCounts, Plan};
use serde::Serialize;

/// The state that the latest plan found. Empty before the first.
#[derive(Default)]
pub(super) struct StatusDocument {
    cluster: Option<Conditions>,
    groups: Vec<Conditions>,
}

impl StatusDocument {
    pub(super) fn update(&mut self, plan: &Plan, paused: bool, now: Timestamp) {
        let now = format!("{now:.0}");

        let mut cluster = Conditions::of_cluster(plan, paused, &now);
        if let Some(earlier) = &self.cluster {
            cluster.keep_transition_times(earlier);
        }
        self.cluster = Some(cluster);

        let mut groups = Vec::new();
        for group in plan.groups() {
            let mut conditions = Conditions::of_group(plan, group, &now);
            if let Some(earlier) = self.groups.iter().find(|earlier| earlier.name == conditions.name) {
                conditions.keep_transition_times(earlier);
            }
            groups.push(conditions);
        }
        self.groups = groups;
    }

    pub(super) fn to_yaml(&self, time: &str) -> String {
        let document = Document {
            time,
            autoscaler_status: if self.cluster.is_some() { "Running" } else { "Initializing" },
            cluster_wide: self.cluster.as_ref(),
            node_groups: &self.groups,
        };
        serde_saphyr::to_string(&document).unwrap_or_else(|error| format!("# {error}\n"))
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Document<'a> {
    time: &'a str,
    autoscaler_status: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    cluster_wide: Option<&'a Conditions>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    node_groups: &'a [Conditions],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Conditions {
    /// `None` for the whole cluster.
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    health: Condition<HealthDetail>,
    scale_up: Condition<ScaleUpDetail>,
    scale_down: Condition<ScaleDownDetail>,
}

impl Conditions {
    fn of_cluster(plan: &Plan, paused: bool, now: &str) -> Self {
        let cluster = plan.cluster();
        let health = HealthDetail { node_counts: cluster.nodes.into(), sizes: None };
        let is_growing = plan.groups().iter().any(|group| is_growing(plan, group));
        let scale_up_status = if is_growing { "InProgress" } else { "NoActivity" };
        let candidates = plan.scale_downs().len();
        Self {
            name: None,
            health: Condition::new(health_status(cluster.healthy), health, now),
            scale_up: Condition::new(scale_up_status, ScaleUpDetail { backoff_info: None }, now),
            scale_down: Condition::new(scale_down_status(candidates), ScaleDownDetail { candidates, paused }, now),
        }
    }

    fn of_group(plan: &Plan, group: &GroupStatus, now: &str) -> Self {
        let sizes = Sizes { cloud_provider_target: group.desired, min_size: group.min, max_size: group.max };
        let health = HealthDetail { node_counts: group.nodes.into(), sizes: Some(sizes) };
        let scale_up_status = if !group.healthy {
            "Unhealthy"
        } else if group.backoff.is_some() {
            "Backoff"
        } else if is_growing(plan, group) {
            "InProgress"
        } else {
            "NoActivity"
        };
        let backoff_info = group
            .backoff
            .as_ref()
            .map(|backoff| BackoffInfo { error_code: backoff.code.clone(), error_message: backoff.message.clone() });
        let candidates = plan.scale_downs().iter().filter(|step| step.termination.group == group.name).count();
        let scale_down = ScaleDownDetail { candidates, paused: false };
        Self {
            name: Some(group.name.clone()),
            health: Condition::new(health_status(group.healthy), health, now),
            scale_up: Condition::new(scale_up_status, ScaleUpDetail { backoff_info }, now),
            scale_down: Condition::new(scale_down_status(candidates), scale_down, now),
        }
    }

    fn keep_transition_times(&mut self, earlier: &Self) {
        self.health.keep_transition_time(&earlier.health);
        self.scale_up.keep_transition_time(&earlier.scale_up);
        self.scale_down.keep_transition_time(&earlier.scale_down);
    }
}

fn is_growing(plan: &Plan, group: &GroupStatus) -> bool {
    group.upcoming > 0 || plan.scale_ups().iter().any(|step| step.group == group.name)
}

fn health_status(healthy: bool) -> &'static str {
    if healthy { "Healthy" } else { "Unhealthy" }
}

fn scale_down_status(candidates: usize) -> &'static str {
    if candidates > 0 { "CandidatesPresent" } else { "NoCandidates" }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Condition<T> {
    status: &'static str,
    #[serde(flatten)]
    detail: T,
    last_probe_time: String,
    last_transition_time: String,
}

impl<T> Condition<T> {
    fn new(status: &'static str, detail: T, now: &str) -> Self {
        Self { status, detail, last_probe_time: now.to_owned(), last_transition_time: now.to_owned() }
    }

    fn keep_transition_time(&mut self, earlier: &Self) {
        if earlier.status == self.status {
            self.last_transition_time.clone_from(&earlier.last_transition_time);
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct HealthDetail {
    node_counts: Counts,
    #[serde(flatten)]
    sizes: Option<Sizes>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Sizes {
    cloud_provider_target: u32,
    min_size: u32,
    max_size: u32,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Counts {
    registered: Registered,
    long_unregistered: u32,
    unregistered: u32,
}

impl From<NodeCounts> for Counts {
    fn from(nodes: NodeCounts) -> Self {
        let registered = Registered {
            total: nodes.registered,
            ready: nodes.ready,
            not_started: nodes.not_started,
            suspended: nodes.suspended,
            being_deleted: nodes.being_deleted,
            unready: Unready { total: nodes.unready, resource_unready: nodes.resource_unready },
        };
        Self { registered, long_unregistered: nodes.long_unregistered, unregistered: nodes.unregistered }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Registered {
    total: u32,
    ready: u32,
    not_started: u32,
    suspended: u32,
    being_deleted: u32,
    unready: Unready,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Unready {
    total: u32,
    resource_unready: u32,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ScaleUpDetail {
    #[serde(skip_serializing_if = "Option::is_none")]
    backoff_info: Option<BackoffInfo>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct BackoffInfo {
    error_code: String,
    error_message: String,
}

#[derive(Serialize)]
struct ScaleDownDetail {
    candidates: usize,
    /// This field is our own, so it is left out unless it is true.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    paused: bool,
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;
    use crate::testing::{add_pending_pod, ready_store};

    #[tokio::test]
    async fn a_transition_time_moves_only_with_its_status() {
        let store = ready_store();
        let mut document = StatusDocument::default();
        document.update(&store.plan(), false, Timestamp::UNIX_EPOCH);
        add_pending_pod(&store);
        document.update(&store.plan(), false, Timestamp::from_second(60).unwrap());

        let status: Value = serde_saphyr::from_str(&document.to_yaml("now")).unwrap();
        for conditions in [&status["clusterWide"], &status["nodeGroups"][0]] {
            assert_eq!(conditions["scaleUp"]["status"], "InProgress");
            assert_eq!(conditions["scaleUp"]["lastTransitionTime"], "1970-01-01T00:01:00Z");
            assert_eq!(conditions["health"]["lastTransitionTime"], "1970-01-01T00:00:00Z");
            assert_eq!(conditions["health"]["lastProbeTime"], "1970-01-01T00:01:00Z");
        }
    }
}
