//! Growth: which groups get how many nodes, and what becomes of each pending pod.

mod steps;

use std::collections::BTreeSet;

use crate::balancing::SimilarGroups;
use crate::binpacking::estimate::Estimator;
use crate::binpacking::expander::Expander;
use crate::binpacking::{Packing, pack};
use crate::cluster::pods::PodId;
use crate::plan::PodPlan;
use crate::reason::Cap;
use crate::simulator::Simulator;
use crate::simulator::limiter::ResourceLimiter;
use crate::simulator::pending::PendingPods;
use crate::step::ScaleUp;

/// Packing is repeated at most this often in search of an order that the next plan will find sufficient.
const MOST_PASSES: usize = 8;

pub(crate) struct ScaleUpResult {
    pub(crate) steps: Vec<ScaleUp>,
    pub(crate) pods: Vec<PodPlan>,
    /// Pods that fit a settled node.
    pub(crate) fitting: Vec<PodId>,
    pub(crate) caps: BTreeSet<Cap>,
    /// For each group, when the newest of its nodes started that has registered, is upcoming, and gets no pod.
    pub(crate) passed_over: Vec<Option<crate::time::Time>>,
    /// Each group that grows, with one pod of each class that it grows for.
    pub(crate) ordered_for: Vec<(usize, PodId)>,
    /// For each group and zone, the nodes that it has or expects, and those that it gets.
    pub(crate) zones: Vec<Vec<(u32, u32)>>,
}

impl Packing<'_> {
    /// For each group, the launches that got a pod: those of this plan, or those ordered before it.
    fn taken(&self, stage: &Simulator<'_>, is_new: bool) -> Vec<u32> {
        let mut taken = vec![0; self.trials.len()];
        for (launch, slot) in self.launches.iter().zip(&stage.trial.slots[stage.members.len()..]) {
            taken[launch.group] += u32::from(launch.is_new == is_new && !slot.added.is_empty());
        }
        taken
    }

    /// For each group, the new nodes that got a pod, but no fewer than `floor`.
    fn used(&self, stage: &Simulator<'_>, floor: &[u32]) -> Vec<u32> {
        self.taken(stage, true).iter().zip(floor).map(|(used, floor)| *used.max(floor)).collect()
    }
}

/// The next plan will see these nodes as upcoming, all at once and in its own order, and must find them enough.
/// So the pods are packed again in just that way, until no node is added and none is left empty.
pub(crate) fn grow(
    stage: &mut Simulator<'_>,
    demand: &PendingPods,
    kin: &SimilarGroups,
    chain: &[&dyn Expander],
) -> ScaleUpResult {
    let by_tier = chain.iter().any(|expander| expander.uses_priorities());
    let batches = crate::simulator::pending::batches(stage, &demand.pending);
    let rooms = stage
        .sites
        .iter()
        .map(|sites| sites.clone().next().map(|site| stage.trial.sites[site].room.clone()).unwrap_or_default());
    let chooser = Estimator { batches: &batches, chain, rooms: rooms.collect() };
    let ledger = ResourceLimiter::new(stage.survey);
    let floor = minimums(ledger.clone());
    let spreads = batches.iter().any(|batch| !batch.class.spec.spread.is_empty());

    let mut ordered = floor.clone();
    let mut packing = pack(stage, (&chooser, kin), &ledger, &ordered, by_tier);
    let mut used = packing.used(stage, &floor);
    for _ in 1..MOST_PASSES {
        if used == ordered {
            break;
        }
        let again = pack(stage, (&chooser, kin), &ledger, &used, by_tier);
        let used_again = again.used(stage, &floor);
        // The order suffices, and only a spread could make the earlier placements wrong. They follow the expanders.
        if !spreads && again.opened == 0 && (used_again != used || again.placements.len() < packing.placements.len()) {
            packing = pack(stage, (&chooser, kin), &ledger, &ordered, by_tier);
            break;
        }
        (packing, ordered, used) = (again, used, used_again);
    }
    steps::conclude(stage, (&batches, demand), &packing, (&ledger, &used))
}

/// What it takes to bring each group up to its minimum.
fn minimums(mut ledger: ResourceLimiter<'_>) -> Vec<u32> {
    let (fleets, enforced) = (&ledger.survey.fleets, ledger.survey.input.options.enforce_min_size);
    let mut nodes = vec![0; fleets.len()];
    for (group, fleet) in fleets.iter().enumerate().filter(|_| enforced) {
        nodes[group] = fleet.group.min.saturating_sub(fleet.size()).min(ledger.headroom(group));
        ledger.order(group, nodes[group]);
    }
    nodes
}
