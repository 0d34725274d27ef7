//! How far the maximum of a full group has to rise for all the pods that wait for it.

use std::collections::BTreeMap;

use crate::binpacking::refusals::{Maximums, Miss};
use crate::cluster::pods::PodId;
use crate::nodes::GroupId;
use crate::reason::Reason;
use crate::scheduler::{Assume, Class, NodeId, Search, Target};
use crate::simulator::{Launch, Simulator};

/// Past so many placements, a node is allowed for each pod.
const MOST_PLACEMENTS: usize = 100_000;

/// The pods of one batch that got no node, and why.
pub(super) struct Waiting<'a, 's> {
    pub(super) class: &'a Class<'s>,
    pub(super) pods: &'a [PodId],
    pub(super) misses: Vec<Miss>,
}

pub(super) fn maximums<'s>(simulator: &mut Simulator<'s>, waiting: &[Waiting<'_, 's>]) -> Maximums {
    let mut by_group = BTreeMap::<GroupId, Vec<&Waiting<'_, 's>>>::new();
    for batch in waiting {
        for miss in batch.misses.iter().filter(|miss| matches!(miss.reason, Reason::MaxSize(_))) {
            by_group.entry(miss.group).or_default().push(batch);
        }
    }

    let mut placements = 0;
    let mut maximums = Maximums::default();
    for (group, batches) in by_group {
        let pods: usize = batches.iter().map(|batch| batch.pods.len()).sum();
        placements += pods;
        let nodes = if placements <= MOST_PLACEMENTS { nodes_for(simulator, group, &batches) } else { pods };
        maximums.insert(group, simulator.limiter.size(group).saturating_add(nodes as u32));
    }
    maximums
}

fn nodes_for<'s>(simulator: &mut Simulator<'s>, group: GroupId, batches: &[&Waiting<'_, 's>]) -> usize {
    let before = simulator.launches().count();
    simulator.fork();
    for Waiting { class, pods, .. } in batches {
        let mut search = Search::new(&mut simulator.scheduler, class);
        for &pod in *pods {
            let with_room = search.next(&mut simulator.scheduler, class, pod);
            let Some(node) = with_room.or_else(|| launch_for(simulator, group, class, pod)) else { break };
            simulator.scheduler.place(class, pod, node);
        }
    }
    let nodes = simulator.launches().count() - before;
    simulator.revert();
    nodes
}

fn launch_for<'s>(simulator: &mut Simulator<'s>, group: GroupId, class: &Class<'s>, pod: PodId) -> Option<NodeId> {
    let Simulator { scheduler, limiter, shapes, .. } = simulator;
    let mut zones = limiter.emptiest_zones(group).into_iter();
    let zone = zones
        .find(|zone| scheduler.check(class, pod, Target::template(shapes.of(group)[*zone]), Assume::Best).is_ok())?;
    limiter.count_in_zone(group, zone);
    Some(simulator.add_launch(Launch { group, zone, is_new: true }))
}
