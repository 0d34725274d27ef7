//! The bound on growth that needs no forecast: a pod cannot keep ordering nodes that do it no good.
//!
//! An order for a pod is *fruitless* if the pod is still pending, and a node that came of it runs neither a pod like
//! it nor any other that was waiting. After two, the group orders no more for such pods for a while. The count starts
//! again when a pod like it runs on a new node, the pod goes, or the group's settings or a DaemonSet change.

use std::collections::BTreeMap;
use std::time::Duration;

use foldhash::{HashMap, HashSet};

use super::{GroupState, Groups};
use crate::cluster::model::Pod;
use crate::cluster::pods::{PodId, PodSet};
use crate::memory::records::Attempts;
use crate::nodes::{NodeState, Nodes, Phase, PlanInput};
use crate::text::stable_hash;
use crate::time::Time;

/// The first may be bad luck: a burst of more urgent pods can fill a node the moment that it is ready.
const FRUITLESS_ORDERS: u32 = 2;

/// The latest order that one group made for one pod.
#[derive(Clone)]
pub(crate) struct Attempt {
    ordered_at: Time,
    /// Not counting this one.
    earlier_fruitless: u32,
    /// A node that came of it, and was of no use.
    useless_node: Option<String>,
    /// Whether there is one, or an instance came of it that is no node and cannot be ended.
    is_fruitless: bool,
}

impl Attempt {
    /// The next order, after `earlier`.
    ///
    /// `passed_over` is when the newest node started that has registered, has not settled, and is given no pod. It
    /// need not settle to have been in vain, and one that waits for a label may not for many minutes.
    pub(crate) fn after(earlier: Option<Self>, passed_over: Option<Time>, now: Time) -> Self {
        let earlier_fruitless = match earlier {
            None => 0,
            Some(earlier) if earlier.is_fruitless || is_since(passed_over, earlier.ordered_at) => {
                earlier.earlier_fruitless.saturating_add(1)
            }
            // The nodes of the earlier order are still to be judged.
            Some(earlier) => return earlier,
        };
        Self { ordered_at: now, earlier_fruitless, useless_node: None, is_fruitless: false }
    }

    /// Whether a node that started at this time may have come of it.
    pub(crate) fn may_have_brought(&self, started: Option<Time>) -> bool {
        is_since(started, self.ordered_at)
    }

    pub(crate) fn fruitless(&self) -> u32 {
        self.earlier_fruitless.saturating_add(self.is_fruitless.into())
    }

    /// Until when the pod orders nothing. The wait doubles without limit, so that orders all but stop.
    pub(crate) fn stopped_until(&self, first_wait: Duration) -> Option<Time> {
        let doublings = self.fruitless().checked_sub(FRUITLESS_ORDERS).filter(|_| self.is_fruitless)?;
        Some(self.ordered_at + first_wait.saturating_mul(2u32.saturating_pow(doublings)))
    }
}

/// Creation times are in whole seconds.
fn is_since(created: Option<Time>, ordered_at: Time) -> bool {
    created.is_some_and(|created| created + Duration::from_secs(1) > ordered_at)
}

/// A pod as memory has it. Four bytes keep a surge's worth of pods well within a ConfigMap.
fn key(pod: &Pod) -> u32 {
    let hash = pod.uid.as_deref().map_or_else(|| stable_hash(&pod.full_name()), stable_hash);
    (hash >> 32) as u32 ^ hash as u32
}

/// Judges the stored orders, for the pods that are still pending.
pub(super) fn judge_all<'c>(groups: &mut Groups<'c>, nodes: &Nodes<'c>, input: &PlanInput<'_>) {
    if groups.iter().all(|group| group.memory.attempts.is_empty()) {
        return;
    }
    let pods = input.pods;
    let unbound: HashMap<u32, PodId> = pods.unbound().into_iter().map(|id| (key(pods.get(id)), id)).collect();
    for group in groups {
        for stored in std::mem::take(&mut group.memory.attempts) {
            // The same order may do some good under other settings.
            if stored.context == group.context {
                let pending = stored.pods.iter().filter_map(|key| unbound.get(key).copied());
                judge(group, &stored, pending, nodes, pods);
            }
        }
    }
}

fn judge<'c>(
    group: &mut GroupState<'c>,
    stored: &Attempts,
    pending: impl Iterator<Item = PodId>,
    nodes: &Nodes<'c>,
    pods: PodSet<'_>,
) {
    let is_new = |created| is_since(created, stored.ordered_at);
    // After so many orders, a node that is still starting does not get the benefit of the doubt.
    let is_judged = |node: &NodeState<'_>| node.phase != Phase::Upcoming || stored.fruitless >= FRUITLESS_ORDERS;
    let mut served = HashSet::default();
    let mut useless_node = None;
    for node in group.nodes(nodes).filter(|node| is_new(node.started) && is_judged(node) && node.is_counted()) {
        let mut workloads = node.pods().map(|id| pods.get(id)).filter(|pod| pod.is_workload());
        served.extend(workloads.clone().map(|pod| &pod.spec));
        if !workloads.any(|pod| pod.created.is_some() && pod.created < node.started) {
            useless_node = Some(node.name.to_string());
        }
    }
    // Scale-down may have taken the node since the last plan judged it, or even before one could.
    let is_gone = |name: &&String| !group.nodes(nodes).any(|node| node.is_counted() && node.name.as_str() == *name);
    let newest = group.memory.newest.as_ref().filter(|newest| is_new(newest.created)).map(|newest| &newest.node);
    let useless_node = useless_node.or_else(|| stored.useless_node.iter().chain(newest).find(is_gone).cloned());

    let attempt = Attempt {
        ordered_at: stored.ordered_at,
        earlier_fruitless: stored.fruitless,
        is_fruitless: useless_node.is_some() || group.stranded_since >= Some(stored.ordered_at),
        useless_node,
    };
    let unserved = pending.filter(|id| !served.contains(&pods.get(*id).spec));
    group.attempts.extend(unserved.map(|id| (id, attempt.clone())));
}

/// Puts a group's attempts into its memory, with the pods of one order together.
pub(super) fn store(group: &mut GroupState<'_>, pods: PodSet<'_>) {
    let mut alike = BTreeMap::<_, Vec<u32>>::new();
    for (id, attempt) in &group.attempts {
        let order = (attempt.ordered_at, attempt.earlier_fruitless, attempt.useless_node.clone());
        alike.entry(order).or_default().push(key(pods.get(*id)));
    }
    for ((ordered_at, fruitless, useless_node), mut pods) in alike {
        pods.sort_unstable();
        let context = group.context.clone();
        group.memory.attempts.push(Attempts { ordered_at, useless_node, fruitless, context, pods });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wait_begins_with_the_second_fruitless_order_and_doubles() {
        let start = Time::from_unix_seconds(0).unwrap();
        let mut attempt = None;
        let waits = [(); 4].map(|()| {
            let next = Attempt::after(attempt.take(), None, start);
            assert_eq!(next.stopped_until(Duration::from_secs(10)), None, "an order is not judged before its nodes");
            let next = attempt.insert(Attempt { is_fruitless: true, ..next });
            next.stopped_until(Duration::from_secs(10)).map(|until| until.since(start).as_secs())
        });
        assert_eq!(waits, [None, Some(10), Some(20), Some(40)]);
    }
}
