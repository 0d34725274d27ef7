//! The key `status`, in the Cluster Autoscaler's format.

use std::sync::Arc;
use std::time::SystemTime;

use nodecast_core::{GroupStatus, NodeCounts, Plan};
use serde::Serialize;

use crate::context::timestamp;

/// The state that the latest plan found. Empty before the first.
#[derive(Default)]
pub(super) struct Report {
    cluster: Option<Conditions>,
    groups: Vec<Conditions>,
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
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    health: Condition<Health>,
    scale_up: Condition<Growth>,
    scale_down: Condition<Shrinking>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Condition<T> {
    status: &'static str,
    #[serde(flatten)]
    detail: T,
    last_probe_time: Arc<str>,
    last_transition_time: Arc<str>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Health {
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
struct Growth {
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
struct Shrinking {
    candidates: usize,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    paused: bool,
}

impl Report {
    pub(super) fn update(&mut self, plan: &Plan, paused: bool, now: SystemTime) {
        let probe = Probe { plan, paused, time: format!("{:.0}", timestamp(now)).into() };
        self.cluster = Some(probe.conditions(None, self.cluster.as_ref()));
        let earlier = |group: &GroupStatus| self.groups.iter().find(|it| it.name.as_ref() == Some(&group.name));
        self.groups = plan.groups().iter().map(|group| probe.conditions(Some(group), earlier(group))).collect();
    }

    /// The time as Go prints it, and the YAML.
    pub(super) fn render(&self, now: SystemTime) -> (String, String) {
        let time = timestamp(now).strftime("%Y-%m-%d %H:%M:%S%.f +0000 UTC").to_string();
        let document = Document {
            time: &time,
            autoscaler_status: if self.cluster.is_some() { "Running" } else { "Initializing" },
            cluster_wide: self.cluster.as_ref(),
            node_groups: &self.groups,
        };
        let yaml = serde_saphyr::to_string(&document).unwrap_or_else(|error| format!("# {error}\n"));
        (time, yaml)
    }
}

struct Probe<'a> {
    plan: &'a Plan,
    paused: bool,
    time: Arc<str>,
}

impl Probe<'_> {
    /// Of one group, or of the whole cluster.
    fn conditions(&self, group: Option<&GroupStatus>, earlier: Option<&Conditions>) -> Conditions {
        let plan = self.plan;
        let covers = |name: &str| group.is_none_or(|group| group.name == name);
        let healthy = group.map_or(plan.cluster().healthy, |group| group.healthy);
        let health = Health {
            node_counts: counts(group.map_or(plan.cluster().nodes, |group| group.nodes)),
            sizes: group.map(|it| Sizes { cloud_provider_target: it.desired, min_size: it.min, max_size: it.max }),
        };
        let backoff = group.and_then(|group| group.backoff.as_ref());
        let growing = plan.groups().iter().any(|it| it.upcoming > 0 && covers(&it.name))
            || plan.scale_ups().iter().any(|step| covers(&step.group));
        let growth = match backoff {
            _ if group.is_some() && !healthy => "Unhealthy",
            Some(_) => "Backoff",
            None if growing => "InProgress",
            None => "NoActivity",
        };
        let backoff_info =
            backoff.map(|it| BackoffInfo { error_code: it.code.clone(), error_message: it.message.clone() });
        let candidates = plan.scale_downs().iter().filter(|step| covers(&step.termination.group)).count();
        let shrinking = if candidates > 0 { "CandidatesPresent" } else { "NoCandidates" };
        let paused = self.paused && group.is_none();
        Conditions {
            name: group.map(|group| group.name.clone()),
            health: self.condition(if healthy { "Healthy" } else { "Unhealthy" }, health, earlier.map(|it| &it.health)),
            scale_up: self.condition(growth, Growth { backoff_info }, earlier.map(|it| &it.scale_up)),
            scale_down: self.condition(shrinking, Shrinking { candidates, paused }, earlier.map(|it| &it.scale_down)),
        }
    }

    fn condition<T>(&self, status: &'static str, detail: T, earlier: Option<&Condition<T>>) -> Condition<T> {
        let since = earlier.filter(|it| it.status == status).map_or(&self.time, |it| &it.last_transition_time);
        Condition { status, detail, last_probe_time: self.time.clone(), last_transition_time: since.clone() }
    }
}

fn counts(nodes: NodeCounts) -> Counts {
    let NodeCounts { registered: total, ready, not_started, suspended, being_deleted, .. } = nodes;
    let unready = Unready { total: nodes.unready, resource_unready: nodes.resource_unready };
    let registered = Registered { total, ready, not_started, suspended, being_deleted, unready };
    Counts { registered, long_unregistered: nodes.long_unregistered, unregistered: nodes.unregistered }
}
