//! One pass of packing: pods go to the nodes that are there or on their way, and the rest open new ones.

pub(crate) mod estimate;
pub(crate) mod expander;
pub(crate) mod refusals;

use std::cmp::Reverse;

use foldhash::HashMap;

use self::estimate::{Estimator, Wants};
use crate::balancing::SimilarGroups;
use crate::cluster::pods::PodId;
use crate::scheduler::{Assume, NodeId, Search, Target};
use crate::simulator::Simulator;
use crate::simulator::limiter::ResourceLimiter;
use crate::simulator::pending::EquivalentPods;

/// Pods that wait for one another through affinity or spread are retried at most this often.
const MOST_ROUNDS: usize = 32;
/// How many further batches are weighed when a group has to stand in for another.
const LOOKAHEAD: usize = 32;
/// No cluster has this many nodes, so a desired size past it is a mistake that must not exhaust memory.
pub(crate) const MOST_LAUNCHES: u32 = 20_000;

/// A slot whose node has not registered.
#[derive(Clone, Copy)]
pub(crate) struct Launch {
    pub(crate) group: usize,
    pub(crate) zone: usize,
    /// Whether this plan orders it.
    pub(crate) is_new: bool,
}

pub(crate) struct Packing<'s> {
    pub(crate) ledger: ResourceLimiter<'s>,
    /// For the slots after the registered ones.
    pub(crate) launches: Vec<Launch>,
    pub(crate) placements: Vec<(PodId, NodeId)>,
    /// For each batch, how many of its pods are placed.
    pub(crate) placed: Vec<usize>,
    /// For each group, the node on which pods in doubt wait; and whether its zone was the only one it could land in.
    pub(crate) trials: Vec<Option<(NodeId, bool)>>,
    /// How many nodes this pass ordered beyond those that it started with.
    pub(crate) opened: u32,
}

pub(crate) struct Packer<'a, 's> {
    stage: &'a mut Simulator<'s>,
    chooser: &'a Estimator<'a, 's>,
    kin: &'a SimilarGroups,
    packing: Packing<'s>,
    /// For each group, its slots that are on their way.
    in_flight: Vec<Vec<NodeId>>,
    /// For each group, how many of its launches that have no slot yet were ordered before this plan.
    unslotted: Vec<u32>,
    assigned: Vec<Option<usize>>,
    stand_ins: HashMap<Vec<usize>, usize>,
}

/// Packs with `ordered` new nodes of each group already on their way.
pub(crate) fn pack<'s>(
    stage: &mut Simulator<'s>,
    (chooser, kin): (&Estimator<'_, 's>, &SimilarGroups),
    ledger: &ResourceLimiter<'s>,
    ordered: &[u32],
    by_tier: bool,
) -> Packing<'s> {
    stage.reset();
    let (groups, batches) = (ordered.len(), chooser.batches.len());
    let packing = Packing {
        ledger: ledger.clone(),
        launches: Vec::new(),
        placements: Vec::new(),
        placed: vec![0; batches],
        trials: vec![None; groups],
        opened: 0,
    };
    let (in_flight, unslotted) = (vec![Vec::new(); groups], vec![0; groups]);
    let mut packer = Packer {
        stage,
        chooser,
        kin,
        packing,
        in_flight,
        unslotted,
        assigned: Vec::new(),
        stand_ins: HashMap::default(),
    };
    packer.lay_out(ordered, by_tier);
    packer.place_all(false);
    let wants: Wants = (0..batches).map(|batch| (batch, packer.left(batch))).filter(|(_, left)| *left > 0).collect();
    if !wants.is_empty() {
        packer.assigned = chooser.assign(&wants, &packer.packing.ledger);
        packer.place_all(true);
    }
    packer.packing
}

impl<'s> Packer<'_, 's> {
    fn left(&self, batch: usize) -> u32 {
        (self.chooser.batches[batch].pods.len() - self.packing.placed[batch]) as u32
    }

    /// Gives slots to the launches in flight, in the order in which balancing would have opened them.
    fn lay_out(&mut self, ordered: &[u32], by_tier: bool) {
        for (slot, member) in self.stage.members.iter().enumerate().filter(|(_, member)| member.is_upcoming()) {
            member.group().into_iter().for_each(|group| self.in_flight[group].push(slot));
        }
        let mut launches = Vec::new();
        for (group, fleet) in
            self.stage.survey.fleets.iter().enumerate().filter(|(_, fleet)| !fleet.templates.is_empty())
        {
            let ledger = &mut self.packing.ledger;
            ledger.order(group, ordered[group]);
            let mut zones: Vec<usize> = fleet
                .booting
                .iter()
                .filter_map(|instance| fleet.zone_of(instance.zone.as_deref().unwrap_or_default()))
                .collect();
            self.unslotted[group] = fleet.yet_to_register().min(MOST_LAUNCHES);
            let mut left = self.unslotted[group]
                .saturating_add(ordered[group])
                .min(MOST_LAUNCHES)
                .saturating_sub(zones.len() as u32);
            while let Some(round) = Some(ledger.emptiest(group)).filter(|round| round.len() as u32 <= left) {
                round.iter().for_each(|zone| ledger.accounts[group].zones[*zone] += 1);
                left -= round.len() as u32;
                zones.extend(round);
            }
            ledger.accounts[group].unzoned = left;
            let (tier, ranks) = (Reverse(fleet.priority.filter(|_| by_tier)), fleet.member_ids.len()..);
            launches.extend(zones.into_iter().zip(ranks).map(|(zone, rank)| (tier, rank, group, zone)));
        }
        launches.sort_unstable();
        for (_, _, group, zone) in launches {
            self.add_slot(group, zone);
        }
    }

    fn add_slot(&mut self, group: usize, zone: usize) -> NodeId {
        let slot = self.stage.trial.add_slot(self.stage.sites[group].start + zone);
        self.packing.launches.push(Launch { group, zone, is_new: self.unslotted[group] == 0 });
        self.unslotted[group] = self.unslotted[group].saturating_sub(1);
        self.in_flight[group].push(slot);
        slot
    }

    /// Uses a launch that had no zone yet, or else orders one.
    fn open(&mut self, group: usize, zone: usize) -> NodeId {
        let ledger = &mut self.packing.ledger;
        ledger.accounts[group].zones[zone] += 1;
        if ledger.accounts[group].unzoned > 0 {
            ledger.accounts[group].unzoned -= 1;
        } else {
            ledger.order(group, 1);
            self.packing.opened += 1;
        }
        self.add_slot(group, zone)
    }

    fn place_all(&mut self, may_order: bool) {
        let mut waiting: Vec<usize> = (0..self.chooser.batches.len()).filter(|batch| self.left(*batch) > 0).collect();
        for _ in 0..MOST_ROUNDS {
            let before = self.packing.placements.len();
            waiting.retain(|&batch| {
                !self.place_batch(batch, may_order) && self.chooser.batches[batch].class.depends_on_others()
            });
            if waiting.is_empty() || self.packing.placements.len() == before {
                return;
            }
        }
    }

    /// Says whether all of it is placed. Its pods are alike, so the first that fails speaks for the rest.
    fn place_batch(&mut self, position: usize, may_order: bool) -> bool {
        let batch = &self.chooser.batches[position];
        let mut search = Search::new(&mut self.stage.trial, &batch.class);
        for &pod in &batch.pods[self.packing.placed[position]..] {
            let slot = (search.next(&mut self.stage.trial, &batch.class, pod))
                .or_else(|| self.unzoned_launch(batch, pod))
                .or_else(|| may_order.then(|| self.new_node(position, pod)).flatten())
                .or_else(|| (may_order || batch.sure.is_empty()).then(|| self.trial_in_flight(batch, pod)).flatten())
                .or_else(|| may_order.then(|| self.new_trial(position, pod)).flatten());
            let Some(slot) = slot else { return false };
            self.stage.trial.place(&batch.class, pod, slot);
            self.packing.placements.push((pod, slot));
            self.packing.placed[position] += 1;
        }
        true
    }

    /// A zone in which the group's next node may land, and would take the pod.
    fn landing(&mut self, group: usize, batch: &EquivalentPods<'s>, pod: PodId, outlook: Assume) -> Option<usize> {
        let (first, trial) = (self.stage.sites[group].start, &mut self.stage.trial);
        self.packing
            .ledger
            .emptiest(group)
            .into_iter()
            .find(|zone| trial.check(&batch.class, pod, Target::template(first + zone), outlook).is_ok())
    }

    fn unzoned_launch(&mut self, batch: &EquivalentPods<'s>, pod: PodId) -> Option<NodeId> {
        batch.sure.iter().find_map(|&group| {
            let zone = (self.packing.ledger.accounts[group].unzoned > 0)
                .then(|| self.landing(group, batch, pod, Assume::Worst))??;
            Some(self.open(group, zone))
        })
    }

    fn can_order(&mut self, group: usize, batch: &EquivalentPods<'s>, pod: PodId, outlook: Assume) -> Option<usize> {
        (self.packing.ledger.headroom(group) > 0).then(|| self.landing(group, batch, pod, outlook))?
    }

    fn new_node(&mut self, position: usize, pod: PodId) -> Option<NodeId> {
        let batch = &self.chooser.batches[position];
        self.assigned[position].and_then(|chosen| self.open_among_kin(chosen, batch, pod)).or_else(|| {
            let chosen = self.stand_in(position, pod)?;
            self.open_among_kin(chosen, batch, pod)
        })
    }

    /// Opens a node in the smallest group that is similar to the chosen one, and fits the pod.
    fn open_among_kin(&mut self, chosen: usize, batch: &EquivalentPods<'s>, pod: PodId) -> Option<NodeId> {
        let has_failed = |group: usize| batch.failed.contains(&group);
        let is_peer =
            |group: &usize| has_failed(*group) <= has_failed(chosen) && batch.sure.binary_search(group).is_ok();
        let mut family: Vec<usize> = self.kin.similar[chosen].iter().copied().filter(is_peer).collect();
        family.sort_by_key(|group| self.packing.ledger.size(*group));
        let (group, zone) =
            family.into_iter().find_map(|group| Some((group, self.can_order(group, batch, pod, Assume::Worst)?)))?;
        Some(self.open(group, zone))
    }

    /// Another group, when the batch's own is full or would break a spread.
    fn stand_in(&mut self, position: usize, pod: PodId) -> Option<usize> {
        let (batches, batch) = (self.chooser.batches, &self.chooser.batches[position]);
        let mut able: Vec<usize> = batch
            .sure
            .iter()
            .copied()
            .filter(|group| self.can_order(*group, batch, pod, Assume::Worst).is_some())
            .collect();
        batch.prefer_unfailed(&mut able);
        if let Some(chosen) = self.stand_ins.get(&able) {
            return Some(*chosen);
        }
        let ahead = (position..batches.len())
            .take(LOOKAHEAD)
            .filter(|next| self.assigned[*next] == self.assigned[position] && self.left(*next) > 0);
        let wants = |group| {
            ahead
                .clone()
                .filter(|next| batches[*next].sure.binary_search(&group).is_ok())
                .map(|next| (next, self.left(next)))
                .collect()
        };
        let chosen = self.chooser.among(&able, wants, &self.packing.ledger)?;
        self.stand_ins.insert(able, chosen);
        Some(chosen)
    }

    /// A doubt is settled by one node of its group, so pods in doubt wait on one that is on its way already.
    fn trial_in_flight(&mut self, batch: &EquivalentPods<'s>, pod: PodId) -> Option<NodeId> {
        batch.doubtful.iter().find_map(|&group| {
            let (trial, known) = (&mut self.stage.trial, self.packing.trials[group]);
            let mut slots =
                self.in_flight[group].iter().copied().filter(|slot| known.is_none_or(|(only, _)| only == *slot));
            let slot = slots
                .find(|slot| trial.check(&batch.class, pod, trial.target(*slot), Assume::Best).is_ok())
                .or_else(|| {
                    let is_free = known.is_none() && self.packing.ledger.accounts[group].unzoned > 0;
                    let zone = is_free.then(|| self.landing(group, batch, pod, Assume::Best))??;
                    Some(self.open(group, zone))
                })?;
            self.packing.trials[group] = known.or(Some((slot, self.is_bound_for_one_zone(slot))));
            Some(slot)
        })
    }

    /// Whether a launch's zone was its group's only emptiest one.
    fn is_bound_for_one_zone(&self, slot: NodeId) -> bool {
        let Some(launch) = slot.checked_sub(self.stage.members.len()).map(|at| self.packing.launches[at]) else {
            return false;
        };
        let zones = &self.packing.ledger.accounts[launch.group].zones;
        zones.len() > 1 && zones.iter().all(|count| *count >= zones[launch.zone])
    }

    fn new_trial(&mut self, position: usize, pod: PodId) -> Option<NodeId> {
        let batch = &self.chooser.batches[position];
        let mut able = batch.doubtful.clone();
        able.retain(|group| {
            !self.packing.ledger.has_node_in_flight(*group)
                && self.can_order(*group, batch, pod, Assume::Best).is_some()
        });
        batch.prefer_unfailed(&mut able);
        let group = self.chooser.for_trial(&able, position, &self.packing.ledger)?;
        let zone = self.landing(group, batch, pod, Assume::Best)?;
        let slot = self.open(group, zone);
        self.packing.trials[group] = Some((slot, self.is_bound_for_one_zone(slot)));
        Some(slot)
    }
}
