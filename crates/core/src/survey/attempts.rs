//! The bound on growth that needs no forecast: a pod cannot keep ordering nodes that do it no good.
//!
//! An order for a pod is *fruitless* if the pod is still pending, and a node that came of it runs neither a pod like
//! it nor any other that was waiting. After two, the group orders no more for such pods for a while. The count starts
//! again when a pod like it runs on a new node, the pod goes, or the group's settings or a DaemonSet change.

use std::collections::BTreeMap;
use std::time::Duration;

use foldhash::{HashMap, HashSet};

use super::member::{Member, Phase};
use super::{Fleet, Setting};
use crate::cluster::model::Pod;
use crate::cluster::pods::{PodId, Pods};
use crate::memory::records::Attempts;
use crate::text::stable_hash;
use crate::time::Time;

/// The first may be bad luck: a burst of more urgent pods can fill a node the moment that it is ready.
const FRUITLESS_ORDERS: u32 = 2;

/// The latest order that one group made for one pod.
#[derive(Clone, Copy)]
pub(crate) struct Attempt {
    ordered_at: Time,
    /// Not counting this one.
    earlier_fruitless: u32,
    /// Whether a node came of it that was of no use.
    was_in_vain: bool,
    /// That, or an instance came of it that is no node and cannot be ended.
    is_fruitless: bool,
}

impl Attempt {
    /// The next order, after `earlier`.
    pub(crate) fn after(earlier: Option<Self>, now: Time) -> Self {
        match earlier {
            // The nodes of the earlier order are still to be judged.
            Some(earlier) if !earlier.is_fruitless => earlier,
            _ => Self {
                ordered_at: now,
                earlier_fruitless: earlier.map_or(0, Self::fruitless),
                was_in_vain: false,
                is_fruitless: false,
            },
        }
    }

    pub(crate) fn fruitless(self) -> u32 {
        self.earlier_fruitless.saturating_add(self.is_fruitless.into())
    }

    /// Until when the pod orders nothing. The wait doubles without limit, so that orders all but stop.
    pub(crate) fn stopped_until(self, first_wait: Duration) -> Option<Time> {
        let doublings = self.fruitless().checked_sub(FRUITLESS_ORDERS).filter(|_| self.is_fruitless)?;
        Some(self.ordered_at + first_wait.saturating_mul(2u32.saturating_pow(doublings)))
    }
}

fn key(pod: &Pod) -> u32 {
    let hash = pod.uid.as_deref().map_or_else(|| stable_hash(&pod.full_name()), stable_hash);
    (hash >> 32) as u32 ^ hash as u32
}

/// The pods without a node, by the key under which they are stored.
pub(super) fn unbound_by_key(pods: &Pods) -> HashMap<u32, PodId> {
    pods.by_name(pods.unbound.iter().copied()).into_iter().map(|id| (key(&pods[id]), id)).collect()
}

impl<'c> Fleet<'c> {
    /// Judges the stored orders for the pods that are still pending.
    pub(super) fn judge_attempts(
        &mut self,
        unbound: &HashMap<u32, PodId>,
        members: &[Member<'c>],
        setting: &Setting<'_>,
    ) {
        let pods = &setting.cluster.pods;
        for stored in std::mem::take(&mut self.memory.attempts).iter().filter(|it| it.context == self.context) {
            // Creation times are in whole seconds.
            let is_new = |at: Option<Time>| at.is_some_and(|at| at + Duration::from_secs(1) > stored.ordered_at);
            let mut served = HashSet::default();
            let arrived = self.members(members).filter(|it| is_new(it.started) && it.phase != Phase::Upcoming);
            // Scale-down may have taken the nodes since the last plan judged them, or even before it could.
            let mut was_in_vain = arrived.clone().next().is_none()
                && (stored.in_vain || self.memory.newest.as_ref().is_some_and(|newest| is_new(newest.created)));
            for member in arrived {
                let running = member.load.iter().flat_map(|load| &load.pods).map(|id| &pods[*id]);
                let workloads = running.filter(|pod| pod.is_workload());
                served.extend(workloads.clone().map(|pod| &pod.needs));
                was_in_vain |= member.phase != Phase::Parked
                    && !workloads.clone().any(|pod| pod.created.is_some() && pod.created < member.started);
            }
            let attempt = Attempt {
                ordered_at: stored.ordered_at,
                earlier_fruitless: stored.fruitless,
                is_fruitless: was_in_vain || self.stranded_since >= Some(stored.ordered_at),
                was_in_vain,
            };
            let pending = stored.pods.iter().filter_map(|key| unbound.get(key));
            self.attempts.extend(pending.filter(|id| !served.contains(&pods[**id].needs)).map(|id| (*id, attempt)));
        }
    }

    /// Puts the attempts into memory, with the pods of one order together.
    pub(super) fn store_attempts(&mut self, pods: &Pods) {
        let mut alike = BTreeMap::<_, Vec<u32>>::new();
        for (id, attempt) in &self.attempts {
            alike
                .entry((attempt.ordered_at, attempt.earlier_fruitless, attempt.was_in_vain))
                .or_default()
                .push(key(&pods[*id]));
        }
        for ((ordered_at, fruitless, in_vain), mut pods) in alike {
            pods.sort_unstable();
            self.memory.attempts.push(Attempts { ordered_at, in_vain, fruitless, context: self.context.clone(), pods });
        }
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
            let next = Attempt::after(attempt, start);
            assert_eq!(next.stopped_until(Duration::from_secs(10)), None, "an order is not judged before its nodes");
            let next = attempt.insert(Attempt { is_fruitless: true, ..next });
            next.stopped_until(Duration::from_secs(10)).map(|until| until.since(start).as_secs())
        });
        assert_eq!(waits, [None, Some(10), Some(20), Some(40)]);
    }
}
