//! Nodes whose instances leave service and come back, as with a warm pool.
//!
//! Such a Node is days old, yet it is starting. Taken for a broken node, it would make its pod order another.

use std::collections::BTreeMap;

use index_vec::IndexVec;

use super::Groups;
use crate::inventory::InstanceState;
use crate::nodes::{Deletion, GroupId, Nodes, Phase, PlanInput};
use crate::time::Time;
use crate::well_known::TO_BE_DELETED;

#[derive(Default)]
pub(crate) struct Returns {
    /// The nodes that may come back, and since when they have been away.
    pub(super) away: BTreeMap<String, Time>,
    /// Nodes that have surely come back, and still have the marks of their removal.
    pub(crate) still_marked: Vec<String>,
}

impl Returns {
    /// Dates each node that has come back from its return. `was_away` is the last plan's [`away`](Self::away).
    pub(super) fn find(
        nodes: &mut Nodes<'_>,
        groups: &mut Groups<'_>,
        was_away: &BTreeMap<String, Time>,
        input: &PlanInput<'_>,
    ) -> Self {
        let mut returns = Self::default();
        let earlier: IndexVec<GroupId, _> =
            groups.iter_mut().map(|group| std::mem::take(&mut group.memory.returned)).collect();
        for node in nodes {
            let name = node.name.as_str();
            let mut away_since = was_away.get(name).map(|since| input.now.min(*since));
            let in_service = node.managed.filter(|(_, instance)| instance.state == InstanceState::Active);
            if let Some(((group, instance), ready_since)) = in_service.zip(node.object.ready_since)
                && let launches = &mut groups[group].memory.launches
                && let Some(ended) = launches.take_undone_termination(&instance.id, ready_since, input.read)
            {
                away_since = Some(ended);
                node.deletion = Some(Deletion::Draining);
            }
            let Some((group, instance)) = in_service.filter(|_| node.deletion != Some(Deletion::Ending)) else {
                let is_out_of_use = !node.is_usable || node.object.attributes.taint(TO_BE_DELETED).is_some();
                // An instance that is listed as running is not away, even if we have asked to end it.
                let since = away_since.or(in_service.is_none().then_some(input.now));
                returns.away.extend(since.filter(|_| is_out_of_use).map(|since| (name.to_owned(), since)));
                continue;
            };
            let is_returning = instance.starting || away_since.is_some();
            let Some(returned) = earlier[group].get(name).copied().or(is_returning.then_some(input.now)) else {
                continue;
            };
            node.start_again(returned, &groups[group].spec.overrides, input);
            let memory = &mut groups[group].memory;
            memory.returned.insert(name.to_owned(), returned);
            if node.marked_at().is_none_or(|marked| marked > returned) || memory.removals.contains_key(name) {
                continue;
            }
            node.deletion = node.object.deleting.then_some(Deletion::Draining);
            node.has_stale_marks = true;
            if node.phase == Phase::Arriving {
                node.phase = Phase::Upcoming;
            }
            // A read from before the termination also shows the instance running, and its node must take no pod.
            match away_since.filter(|since| input.read.may_miss(*since)) {
                Some(since) => drop(returns.away.insert(name.to_owned(), since)),
                None => returns.still_marked.push(name.to_owned()),
            }
        }
        returns
    }
}
