//! The order in which unneeded nodes go.

use std::cmp::Reverse;

use itertools::Itertools;

use super::timers::Timers;
use crate::balancing::SimilarGroups;
use crate::drain::{RemovalSimulator, Utilization};
use crate::nodes::NodeState;
use crate::scheduler::NodeId;
use crate::time::Time;

/// Lower goes first, and the fields count in this order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    has_failed_before: bool,
    needs_drain: bool,
    unneeded_since: Time,
    /// How many nodes its zone has of its group and that group's twins, once those before it have gone.
    zone_size: Reverse<usize>,
    utilization_in_millionths: i64,
    /// Ids follow names.
    node: NodeId,
}

pub(super) fn rank(
    candidates: &[NodeId],
    removals: &RemovalSimulator<'_, '_>,
    timers: &Timers<'_>,
    similar: &SimilarGroups,
) -> Vec<NodeId> {
    if candidates.is_empty() {
        return Vec::new();
    }
    let state = removals.simulator.state;
    let rank = |&id: &NodeId| {
        let node = &state.nodes[id];
        Rank {
            has_failed_before: timers.has_failed_before(node),
            needs_drain: !removals.is_empty(node),
            unneeded_since: timers.since(node),
            zone_size: Reverse(0),
            utilization_in_millionths: (Utilization::of(node, state).share * 1e6) as i64,
            node: id,
        }
    };
    let mut ranks: Vec<Rank> = candidates.iter().map(rank).sorted().collect();

    // Each node that goes makes its zone smaller for the next, so that the fullest zones take turns.
    let profile = |node: &NodeState<'_>| node.group().map(|group| similar.profile(group));
    let mut sizes =
        state.nodes.iter().filter(|node| node.deletion.is_none()).counts_by(|node| (profile(node), node.zone));
    for rank in &mut ranks {
        let node = &state.nodes[rank.node];
        let size = sizes.entry((profile(node), node.zone)).or_default();
        rank.zone_size = Reverse(*size);
        *size = size.saturating_sub(1);
    }
    ranks.into_iter().sorted().map(|rank| rank.node).collect()
}

#[cfg(test)]
mod tests {
    use crate::testing::{Scene, group, node, pod};

    fn order(scene: &Scene) -> Vec<String> {
        scene.plan().scale_downs().iter().map(|step| step.node.clone()).collect()
    }

    #[test]
    fn empty_nodes_go_first_and_then_the_least_used() {
        let objects = [node("stays"), pod("large").cpu("500m").on("a"), pod("small").cpu("100m").on("b")];
        assert_eq!(order(&Scene::new(objects).with(group("web"), ["a", "b", "c"].map(node))), ["c", "b", "a"]);
    }

    #[test]
    fn the_fullest_zone_gives_up_the_next_node() {
        let in_its_zone = |name: &str| node(name).label("topology.kubernetes.io/zone", &name[..1]);
        let scene = Scene::new([])
            .with(group("wide").in_zone("a").in_zone("b"), ["a1", "a2", "b1", "b2", "b3"].map(in_its_zone));
        assert_eq!(order(&scene), ["b1", "a1", "b2", "a2", "b3"]);
    }
}
