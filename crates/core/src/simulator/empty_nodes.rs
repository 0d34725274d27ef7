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
pub(crate) fn of<'s>(template: &Template, fleet: &GroupState<'s>, survey: &'s ClusterState<'s>) -> Vec<EmptyNode<'s>> {
    if survey.input.options.forecast_from_settings {
        return Vec::new();
    }
    let is_current = |member: &&NodeState<'_>| member.phase == Phase::Settled && !member.is_outdated();
    let current = fleet.members(&survey.members).filter(is_current);
    let is_witness = |member: &&NodeState<'_>| {
        !member.has_workloads() && member.is_counted() && template.zone().is_none_or(|zone| zone == member.zone)
    };
    let mut empty: Vec<_> = current.clone().filter(is_witness).collect();
    // A node that is being drained may have lost its DaemonSet pods, so it speaks only if no other can.
    if empty.iter().any(|member| member.deletion.is_none()) {
        empty.retain(|member| member.deletion.is_none());
    }
    empty.sort_by_key(|member| Reverse(member.birth()));
    empty.truncate(MOST_NODES);

    let pods = &survey.input.cluster.pods;
    let pods_on = |member: &NodeState<'s>| member.load.into_iter().flat_map(|load| &load.pods).map(|id| &pods[*id]);
    // A DaemonSet that selects one node by hand would not follow to the next.
    let would_follow = |pod: &Pod| {
        let Some(name) = Daemons::name_of(pod) else { return true };
        let is_on = |member| pods_on(member).any(|other| other.policy.owner == pod.policy.owner);
        template.daemon_sets().contains(&name) || (current.clone().nth(1).is_some() && current.clone().all(is_on))
    };
    let describe = |member: &&'s NodeState<'s>| {
        let mut daemons: Vec<_> = pods_on(member).filter(|pod| pod.state().deleted.is_none()).collect();
        // During a rollout a node may have two pods of one DaemonSet, of which the next node gets the newer.
        daemons.sort_by_cached_key(|pod| (Daemons::name_of(pod), Reverse(pod.created), &pod.name));
        daemons.dedup_by(|a, b| Daemons::name_of(a).is_some() && Daemons::name_of(a) == Daemons::name_of(b));
        daemons.retain(|pod| would_follow(pod));
        let mut free = allocatable(template, member);
        daemons.iter().for_each(|pod| free.add(&pod.spec.requests, -1));
        EmptyNode { name: member.name, free, daemons }
    };
    empty.iter().map(describe).collect()
}

/// The node's own amounts, but for devices, which may have died, and for what has been declared since it launched.
fn allocatable(template: &Template, member: &NodeState<'_>) -> Resources {
    let amounts = template.allocatable().iter().map(|(name, forecast)| {
        let is_declared = matches!(forecast.source, Source::Tag | Source::NodeGroup);
        (
            name.as_str(),
            if is_native(name) && !is_declared { member.node.allocatable.get(name) } else { forecast.value },
        )
    });
    Resources::of(amounts, Sym::of)
}
