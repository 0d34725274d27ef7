//! How full a node is, as the Cluster Autoscaler counts it: by its accelerators, or else by CPU or memory.

use crate::inventory::Overrides;
use crate::nodes::NodeState;
use crate::state::ClusterState;
use crate::well_known::is_accelerator;

#[derive(Clone, Copy)]
pub(crate) struct Utilization {
    /// The share that is requested.
    pub(crate) share: f64,
    /// The share at or under which the node may go.
    pub(crate) threshold: f64,
}

impl Utilization {
    pub(crate) fn of(node: &NodeState<'_>, state: &ClusterState<'_>) -> Self {
        let options = state.input.options;
        let none = Overrides::default();
        let overrides = state.group_of(node).map_or(&none, |group| &group.spec.overrides);
        let threshold = match node.gpus() {
            Some(_) => overrides.gpu_utilization_threshold.unwrap_or(options.gpu_utilization_threshold),
            None => overrides.utilization_threshold.unwrap_or(options.utilization_threshold),
        };
        let ignores_daemons = overrides.ignore_daemon_set_utilization.unwrap_or(options.ignore_daemon_set_utilization);
        Self { share: requested_share(node, state, ignores_daemons), threshold }
    }
}

fn requested_share(node: &NodeState<'_>, state: &ClusterState<'_>, ignores_daemons: bool) -> f64 {
    let Some(usage) = node.usage else { return 0.0 };
    let input = &state.input;
    let mut requested = usage.requested.clone();
    let mut allocatable = node.object.allocatable.clone();
    let ignores_mirrors = input.options.ignore_mirror_pod_utilization;
    for (is_ignored, requests) in [(ignores_daemons, &usage.by_daemons), (ignores_mirrors, &usage.by_mirrors)] {
        if is_ignored {
            requested.add(requests, -1);
            allocatable.add(requests, -1);
        }
    }
    // Most nodes have no pod that does not count, and the sums say so without a look at each pod.
    let cutoff = input.options.expendable_priority_cutoff;
    if usage.terminating > 0 || input.cluster.pods.lowest_priority() < Some(cutoff) {
        for pod in node.pods().map(|id| input.pods.get(id)).filter(|pod| pod.is_workload()) {
            if pod.is_gone(input.now) || pod.priority() < cutoff {
                requested.add(&pod.spec.requests, -1);
            }
        }
    }
    let share = |used: i64, all: i64| if all > 0 { used as f64 / all as f64 } else { 0.0 };
    // One device may be offered under two names, such as whole and by the core, and is busy if either is.
    let accelerators = node.object.allocatable.extended().iter().filter(|(name, _)| is_accelerator(name));
    let fullest = accelerators.map(|(name, _)| share(requested.get(name), allocatable.get(name))).reduce(f64::max);
    fullest.unwrap_or_else(|| {
        share(requested.cpu(), allocatable.cpu()).max(share(requested.memory(), allocatable.memory()))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::Options;
    use crate::testing::{Object, Scene, node, pod};

    fn share(options: Options, objects: impl IntoIterator<Item = Object>) -> f64 {
        let scene = Scene { options, ..Scene::new(objects) };
        let state = scene.state();
        Utilization::of(&state.nodes.raw[0], &state).share
    }

    #[test]
    fn ignored_daemon_sets_leave_both_sides_of_the_share() {
        let objects =
            || [node("n"), pod("agent").cpu("1").owned_by("DaemonSet").on("n"), pod("web").cpu("500m").on("n")];
        assert_eq!(share(Options::default(), objects()), 0.75);
        assert_eq!(share(Options::default().ignore_daemon_set_utilization(true), objects()), 0.5);
    }

    #[test]
    fn an_expendable_pod_does_not_count() {
        let expendable = pod("filler").cpu("2").spec(json!({ "priority": -11 })).on("n");
        assert_eq!(share(Options::default(), [node("n"), expendable]), 0.0);
    }

    #[test]
    fn a_node_with_accelerators_goes_by_those_alone() {
        let gpu = node("n").status(json!({ "allocatable": { "cpu": "2", "nvidia.com/gpu": "1" } }));
        assert_eq!(share(Options::default(), [gpu, pod("web").cpu("2").on("n")]), 0.0);
    }
}
