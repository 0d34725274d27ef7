//! What a group's empty nodes show of the next one: the room that its per-node pods really leave.
//!
//! A template counts a DaemonSet as it is written, but admission may give its pods larger requests, ports or
//! anti-affinity. Labels, taints and devices are not taken from here, since an operator or a fault may have changed
//! them on this one node; disproofs deal with those.

use std::cmp::Reverse;

use crate::cluster::intern::Sym;
use crate::cluster::model::Pod;
use crate::cluster::resources::Resources;
use crate::node_spec::Source;
use crate::nodes::{NodeState, Phase};
use crate::scheduler::EmptyNode;
use crate::state::{ClusterState, GroupState};
use crate::template::{Daemons, Template};
use crate::well_known::is_native;

/// Empty nodes of one group and zone are all but alike, so a few speak for the rest.
const MOST_NODES: usize = 3;

/// The newest settled, empty nodes that were launched from this template's zone and settings.
pub(super) fn of<'s>(template: &Template, group: &GroupState<'s>, state: &'s ClusterState<'s>) -> Vec<EmptyNode<'s>> {
    if state.input.options.forecast_from_settings {
        return Vec::new();
    }
    let current = group.nodes(&state.nodes).filter(|node| node.phase == Phase::Settled && !node.is_outdated());
    let is_empty_here = |node: &&NodeState<'_>| {
        !node.has_workloads() && node.is_counted() && template.zone().is_none_or(|zone| zone == node.zone)
    };
    let mut empty: Vec<_> = current.clone().filter(is_empty_here).collect();
    // A node that is being drained may have lost its DaemonSet pods, so it speaks only if no other can.
    if empty.iter().any(|node| node.deletion.is_none()) {
        empty.retain(|node| node.deletion.is_none());
    }
    empty.sort_by_key(|node| Reverse(node.birth()));
    empty.truncate(MOST_NODES);

    let pods_on = |node: &NodeState<'s>| node.pods().map(|id| state.input.pods.get(id));
    // A DaemonSet that selects one node by hand would not follow to the next.
    let would_follow = |pod: &Pod| {
        let Some(name) = Daemons::name_of(pod) else { return true };
        let is_on = |node| pods_on(node).any(|other| other.policy.owner == pod.policy.owner);
        template.daemon_sets().contains(&name) || (current.clone().nth(1).is_some() && current.clone().all(is_on))
    };
    let describe = |node: &&'s NodeState<'s>| {
        let mut daemons: Vec<_> = pods_on(node).filter(|pod| !pod.is_terminating()).collect();
        // During a rollout a node may have two pods of one DaemonSet, of which the next node gets the newer.
        daemons.sort_by_cached_key(|pod| (Daemons::name_of(pod), Reverse(pod.created), &pod.name));
        daemons.dedup_by(|a, b| Daemons::name_of(a).is_some() && Daemons::name_of(a) == Daemons::name_of(b));
        daemons.retain(|pod| would_follow(pod));
        let mut free = allocatable(template, node);
        daemons.iter().for_each(|pod| free.add(&pod.spec.requests, -1));
        EmptyNode { name: node.name, free, daemons }
    };
    empty.iter().map(describe).collect()
}

/// The node's own amounts, but for devices, which may have died, and for what has been declared since it launched.
fn allocatable(template: &Template, node: &NodeState<'_>) -> Resources {
    let amounts = template.allocatable().iter().map(|(name, forecast)| {
        let is_declared = matches!(forecast.source, Source::Tag | Source::NodeGroup);
        let amount = if is_native(name) && !is_declared { node.object.allocatable.get(name) } else { forecast.value };
        (name.as_str(), amount)
    });
    Resources::of(amounts, Sym::of)
}
