//! What has been done, for the invariants and the stories to read.

use std::collections::BTreeMap;

use nodecast_core::ScaleUp;
use tokio::time::Instant;

use super::group::Machine;
use super::objects::Pod;

#[derive(Default)]
pub(crate) struct Ledger {
    /// Each write to the cloud: when, to which group, and the sizes before and after.
    pub(crate) resizes: Vec<(Instant, usize, u32, u32)>,
    /// Each eviction: when, of which workload, and with how many seconds of grace.
    pub(crate) evictions: Vec<(Instant, usize, u64)>,
    /// Reads of the cloud.
    pub(crate) reads: u32,
    /// Writes of any kind that were attempted.
    pub(crate) calls: u32,
    pub(crate) had_a_death: bool,
    /// Since when scale-down has been paused, as far as a controller can know.
    pub(crate) paused_since: Option<Instant>,
    /// When each replica was started. It may have lost what the one before had not stored.
    pub(crate) starts: Vec<Instant>,
    /// Each order that was sent, whether or not it arrived.
    pub(crate) orders: Vec<Order>,
    /// By uid, the pods that the scheduler had no room for.
    pub(crate) waits: BTreeMap<u32, Wait>,
    /// Each time that an instance became a node.
    pub(crate) arrivals: Vec<Arrival>,
}

pub(crate) struct Order {
    pub(crate) group: String,
    pub(crate) sent: Instant,
    /// Less the terminations since.
    pub(crate) to: u32,
}

pub(crate) struct Wait {
    pub(crate) workload: usize,
    pub(crate) until: Option<Instant>,
}

pub(crate) struct Arrival {
    pub(crate) group: usize,
    pub(crate) node: String,
    pub(crate) launched: Instant,
    /// Whether the scheduler has put a pod on it.
    pub(crate) was_used: bool,
}

impl Ledger {
    pub(crate) fn began_waiting(&mut self, pod: &Pod) {
        self.waits.insert(pod.uid, Wait { workload: pod.workload, until: None });
    }

    pub(crate) fn bound(&mut self, pod: &Pod, node: &str) {
        self.waits.entry(pod.uid).and_modify(|wait| wait.until = Some(Instant::now()));
        if let Some(arrival) = self.arrivals.iter_mut().rfind(|arrival| arrival.node == node) {
            arrival.was_used = true;
        }
    }

    pub(crate) fn joined(&mut self, group: usize, machine: &Machine) {
        self.arrivals.push(Arrival { group, node: machine.id.clone(), launched: machine.launched, was_used: false });
    }

    /// Returns the order's number.
    pub(crate) fn sent(&mut self, step: &ScaleUp) -> usize {
        self.orders.push(Order { group: step.group.clone(), sent: Instant::now(), to: step.to });
        self.orders.len() - 1
    }

    pub(crate) fn lowered(&mut self, group: &str, by: u32) {
        let own = self.orders.iter_mut().filter(|order| order.group == group);
        own.for_each(|order| order.to = order.to.saturating_sub(by));
    }

    /// The pods that have waited at any time since then.
    pub(crate) fn waited_since(&self, since: Instant) -> impl Iterator<Item = &Wait> {
        self.waits.values().filter(move |wait| wait.until.is_none_or(|until| until > since))
    }

    /// How often a group has turned from growing to shrinking since then.
    pub(crate) fn turns_since(&self, group: usize, since: Instant) -> usize {
        let resizes = self.resizes.iter().filter(|(at, index, ..)| *at >= since && *index == group);
        let grew: Vec<bool> = resizes.map(|(.., from, to)| to > from).collect();
        grew.windows(2).filter(|pair| pair == &[true, false]).count()
    }
}
