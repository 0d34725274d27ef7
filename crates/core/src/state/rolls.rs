//! The nodes that a rolling update has brought, and that the pods of the nodes still to be replaced will need.

use std::cmp::Reverse;

use foldhash::HashSet;
use itertools::Itertools;

use crate::cluster::intern::Sym;
use crate::inventory::Group;
use crate::nodes::NodeState;

pub(super) fn incoming<'a, 'c: 'a>(
    group: &Group,
    nodes: impl Iterator<Item = &'a NodeState<'c>> + Clone,
) -> HashSet<&'c Sym> {
    let current = nodes.clone().filter(|node| !node.is_outdated());
    if group.rolling_update {
        // An update that changes the group only at its end brings nodes that differ from the group, and are the newest.
        let newest_current = current.filter_map(|node| node.object.created).max();
        let is_ahead = |node: &NodeState<'_>| newest_current.is_some() && node.object.created > newest_current;
        return nodes.filter(|node| !node.is_outdated() || is_ahead(node)).map(|node| node.name).collect();
    }

    // A roll by hand shows only in its cordons. A cordon may also be forgotten, so each spares just one node.
    let awaits_drain = |node: &&NodeState<'_>| {
        node.is_outdated() && node.object.attributes.cordoned && node.deletion.is_none() && node.has_workloads()
    };
    match nodes.filter(awaits_drain).count() {
        0 => HashSet::default(),
        cordoned => current.sorted_by_key(|node| Reverse(node.birth())).take(cordoned).map(|node| node.name).collect(),
    }
}
