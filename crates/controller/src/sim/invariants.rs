//! What must hold after every step, and once the world is at rest.

use std::collections::BTreeMap;
use std::time::Duration;

use nodecast_core::{GrowthCause, ScaleUp};
use tokio::time::Instant;

use super::faults::LONGEST_STALL;
use super::objects::{Pod, TO_BE_DELETED};
use super::seconds;
use super::world::World;
use crate::api::Address;

/// No controller can spare a pod that is bound, in spite of the taint, between its last look and its terminate call.
const BLIND_SPOT: Duration = Duration::from_millis(20);
/// An instance that is younger than this, and has not joined, must still be waited for.
const ON_ITS_WAY: Duration = seconds(20);

/// What has been done.
#[derive(Default)]
pub(super) struct Ledger {
    /// Each write to the cloud: when, to which group, and the sizes before and after.
    pub(super) resizes: Vec<(Instant, usize, u32, u32)>,
    /// Each eviction: when, of which workload, and with how many seconds of grace.
    pub(super) evictions: Vec<(Instant, usize, u64)>,
    /// Reads of the cloud.
    pub(super) reads: u32,
    /// Writes of any kind that were attempted.
    pub(super) calls: u32,
    pub(super) had_a_death: bool,
    /// Each order that was sent, whether or not it arrived: its group, and its size less the terminations since.
    orders: Vec<(String, u32)>,
    /// By uid, the pods that the scheduler had no room for, and when each stopped waiting.
    waits: BTreeMap<u32, Option<Instant>>,
}

impl Ledger {
    pub(super) fn began_waiting(&mut self, pod: &Pod) {
        self.waits.insert(pod.uid, None);
    }

    pub(super) fn stopped_waiting(&mut self, pod: &Pod) {
        self.waits.entry(pod.uid).and_modify(|until| *until = Some(Instant::now()));
    }

    /// Returns the order's number.
    pub(super) fn sent(&mut self, step: &ScaleUp) -> usize {
        self.orders.push((step.group.clone(), step.to));
        self.orders.len() - 1
    }

    pub(super) fn lowered(&mut self, group: &str, by: u32) {
        self.orders.iter_mut().filter(|(name, _)| name == group).for_each(|(_, to)| *to = to.saturating_sub(by));
    }

    pub(super) fn last_action(&self) -> Option<Instant> {
        self.resizes.last().map(|(at, ..)| *at).max(self.evictions.last().map(|(at, ..)| *at))
    }
}

impl World {
    fn require(&mut self, holds: bool, broken: impl FnOnce() -> String) {
        if !holds {
            let broken = broken();
            tracing::error!("BROKEN: {broken}");
            self.broken.push(broken);
        }
    }

    /// No instance ends under a pod that was not evicted, or that is still within its grace period.
    ///
    /// The Eviction API holds to budgets, so this is also the only way in which one could be broken.
    pub(super) fn check_nothing_is_lost(&mut self, node: &str, asked: Instant) {
        let is_lost = |pod: &&Pod| {
            !self.workloads[pod.workload].is_per_node()
                && pod.deadline.is_none_or(|deadline| deadline > Instant::now())
                && pod.bound.as_ref().is_some_and(|(_, since)| *since + BLIND_SPOT < asked)
        };
        let lost: Vec<String> = self.pods_on(node).filter(is_lost).map(|pod| pod.name.clone()).collect();
        self.require(lost.is_empty(), || format!("{node} ended under {lost:?}"));
    }

    /// A node takes no pods from before the call that ends its instance until the end.
    pub(super) fn check_still_tainted(&mut self, node: &str, asked: Instant) {
        let machine = self.fleets.iter().flat_map(|fleet| &fleet.machines).find(|machine| machine.id == node);
        let had_joined = machine.and_then(|machine| machine.joins).is_some_and(|joins| joins + seconds(3) < asked);
        let open = had_joined && self.node(node).is_some_and(|node| !node.has_taint(TO_BE_DELETED));
        self.require(!open, || format!("{node} was ended without its taint"));
    }

    pub(super) fn check_node_update(&mut self, name: &str, was_taken: bool) {
        let node = self.node(name).unwrap();
        let (tainted, kept) = (node.has_taint(TO_BE_DELETED), !node.held || node.is_cordoned() && node.is_excluded());
        tracing::info!(tainted, node.shunned, record = %node.json["metadata"]["annotations"], "WORLD sees {name} updated");
        self.require(kept, || format!("an operator's cordon or label was lifted from {name}"));
        self.require(tainted || !was_taken || !self.is_leaving(name), || {
            format!("{name} was opened while its instance was ending")
        });
    }

    pub(super) fn check_eviction(&mut self, index: usize, grace: u64) {
        let pod = &self.pods[index];
        let (name, protected) = (pod.name.clone(), self.workloads[pod.workload].is_protected());
        let draining = pod.node().and_then(|node| self.node(node)).is_some_and(|node| node.has_taint(TO_BE_DELETED));
        tracing::info!("WORLD evicts {name}");
        self.ledger.evictions.push((Instant::now(), pod.workload, grace));
        self.require(!protected, || format!("the protected pod {name} was evicted"));
        self.require(draining, || format!("{name} was evicted from a node that is not being removed"));
    }

    /// This cloud enforces no limits, as with those of `--nodes`.
    pub(super) fn check_size(&mut self, index: usize, size: u32) {
        let fleet = &self.fleets[index];
        let (name, from, within) = (fleet.name.clone(), fleet.desired, (fleet.min..=fleet.max).contains(&size));
        tracing::info!("WORLD resizes {name} {from}->{size}");

        self.ledger.resizes.push((Instant::now(), index, from, size));
        self.require(within, || format!("{name} was taken outside its limits, to {size}"));
    }

    /// An order adds no more than it says, and no more nodes are on their way than pods have lately waited.
    pub(super) fn check_order(&mut self, step: &ScaleUp, number: usize, from: u32) {
        // An earlier order that was lost still stands, and this one carries it out too.
        let earlier = self.ledger.orders[..number].iter().filter(|(group, _)| *group == step.group);
        let standing = earlier.map(|(_, to)| *to).fold(from, u32::max);
        self.require(step.from <= standing, || format!("the order {step} found a size of {from}"));
        let now = Instant::now();
        for (uid, until) in &mut self.ledger.waits {
            if until.is_none() && self.pods.iter().all(|pod| pod.uid != *uid) {
                *until = Some(now);
            }
        }
        // The controller may have seen a pod late, and its order may have hung before it was sent again.
        let lately = ON_ITS_WAY + seconds(2 * LONGEST_STALL + 60);
        let waited = self.ledger.waits.values().filter(|until| until.is_none_or(|until| now - until < lately)).count();
        let sound =
            self.fleets.iter().filter(|it| it.tag == it.launch.team && it.upset.is_none_or(|at| now - at > lately));
        let coming =
            sound.flat_map(|fleet| fleet.active()).filter(|it| !it.joined && now - it.launched < ON_ITS_WAY).count();
        let excused = step.cause == GrowthCause::Minimum;
        self.require(coming <= waited || excused, || {
            format!("after {step}, {coming} nodes are coming for {waited} pods")
        });
    }

    pub(super) fn check_leads(&mut self, identity: &str, lease: &Address) {
        let leads = self.server.documents.get(lease).is_some_and(|lease| lease["spec"]["holderIdentity"] == identity);
        self.require(leads, || format!("{identity} acted without the Lease"));
    }

    /// What a controller should still do something about.
    pub(super) fn unfinished_business(&self) -> Vec<String> {
        let mut business = Vec::new();
        for pod in self.pods.iter().filter(|pod| pod.bound.is_none() && pod.is_live()) {
            let workload = &self.workloads[pod.workload];
            let declares = |tag| workload.team.is_none() || workload.team == tag;
            let mut able = self
                .fleets
                .iter()
                .filter(|it| it.desired < it.max && declares(it.tag) && self.fits_a_new(workload, it.launch));
            business.extend(able.next().map(|fleet| format!("{} waits, and {} could take it", pod.name, fleet.name)));
        }
        for fleet in &self.fleets {
            let nodes: Vec<_> = fleet.active().filter_map(|machine| self.node(&machine.id)).collect();
            for node in &nodes {
                let is_idle = self.pods_on(&node.name).all(|pod| self.workloads[pod.workload].is_per_node());
                if is_idle && nodes.len() > fleet.min as usize {
                    business.push(format!("{} stays, and is empty", node.name));
                }
                if node.has_taint(TO_BE_DELETED) || !node.held && (node.is_cordoned() || node.is_excluded()) {
                    business.push(format!("{} is still marked for removal", node.name));
                }
            }
            if fleet.desired as usize > nodes.len().max(fleet.min as usize) {
                business.push(format!("{} keeps an instance that is no node", fleet.name));
            }
        }
        business
    }

    /// How often the busiest group has turned from growing to shrinking since then.
    pub(super) fn turns_since(&self, since: Instant) -> usize {
        let turns = |fleet| {
            let resizes = self.ledger.resizes.iter().filter(|(at, index, ..)| *at >= since && *index == fleet);
            let grew: Vec<bool> = resizes.map(|(.., from, to)| to > from).collect();
            grew.windows(2).filter(|pair| pair == &[true, false]).count()
        };
        (0..self.fleets.len()).map(turns).max().unwrap_or_default()
    }
}
