//! The nodes that a rolling update has brought, and that the pods of the nodes still to be replaced will need.

use std::cmp::Reverse;

use foldhash::HashSet;
use itertools::Itertools;

use crate::cluster::intern::Sym;
use crate::inventory::Group;
use crate::nodes::{NodeState, PlanInput};

/// For how many provision times a node is spared for a roll by hand: an hour, by default.
const PROVISION_TIMES_SPARED: u32 = 4;

pub(super) fn incoming<'a, 'c: 'a>(
    group: &Group,
    nodes: impl Iterator<Item = &'a NodeState<'c>> + Clone,
    input: &PlanInput<'_>,
) -> HashSet<&'c Sym> {
    let current = nodes.clone().filter(|node| !node.is_outdated());
    if group.rolling_update {
        // An update that changes the group only at its end brings nodes that differ from the group, and are the newest.
        let newest_current = current.filter_map(|node| node.object.created).max();
        let is_ahead = |node: &NodeState<'_>| newest_current.is_some() && node.object.created > newest_current;
        return nodes.filter(|node| !node.is_outdated() || is_ahead(node)).map(|node| node.name).collect();
    }

    // A roll by hand shows only in its cordons. A cordon may also be forgotten, so each spares one node, for a while.
    let awaits_drain = |node: &&NodeState<'_>| {
        node.is_outdated() && node.object.attributes.cordoned && node.deletion.is_none() && node.has_workloads()
    };
    let spared_for = group.overrides.provision_time(input.options).saturating_mul(PROVISION_TIMES_SPARED);
    let fresh = current.filter(|node| node.started.is_none_or(|started| input.now <= started + spared_for));
    match nodes.filter(awaits_drain).count() {
        0 => HashSet::default(),
        cordoned => fresh.sorted_by_key(|node| Reverse(node.birth())).take(cordoned).map(|node| node.name).collect(),
    }
}
