//! What each group would do for the pods that are left, on resources alone; and which group each batch gets.

use foldhash::HashMap;

use crate::binpacking::expander::{Candidate, Expander, choose, waste};
use crate::cluster::resources::Resources;
use crate::node_spec::Size;
use crate::scheduler::{CapacityTree, FreeCapacity};
use crate::simulator::limiter::ResourceLimiter;
use crate::simulator::pending::EquivalentPods;

/// Batches by position, each with how many of its pods want a node.
pub(crate) type Wants = Vec<(usize, u32)>;

#[derive(Clone, Default)]
struct Estimate {
    nodes: u32,
    pods: u32,
    requested: Size,
    /// How many of the nodes have a pod that asks for an extended resource.
    extended: u32,
    /// The batches of which it takes any pod.
    taken: Vec<usize>,
}

/// First fit, in the order given, on at most so many nodes with this much room.
fn estimate(batches: &[EquivalentPods<'_>], wants: &[(usize, u32)], room: &Resources, most_nodes: u32) -> Estimate {
    let (mut result, mut free, mut rooms) = (Estimate::default(), Vec::<Resources>::new(), CapacityTree::default());
    for &(position, count) in wants {
        let (batch, mut left, mut start) = (&batches[position], count, 0);
        let requests = &batch.class.spec.requests;
        while left > 0 {
            let node = rooms.first(start, requests).unwrap_or(free.len());
            if node == free.len() {
                if result.nodes == most_nodes || requests.times_in(room) == 0 {
                    break;
                }
                free.push(room.clone());
                rooms.push(FreeCapacity::NONE);
                result.nodes += 1;
            }
            let times = requests.times_in(&free[node]).min(batch.per_node).min(left);
            result.extended +=
                u32::from(times > 0 && !requests.extended().is_empty() && free[node].extended() == room.extended());
            free[node].add(requests, -i64::from(times));
            rooms.set(node, FreeCapacity::of(&free[node]));
            (left, start) = (left - times, node + 1);
        }
        let placed = i64::from(count - left);
        result.pods += count - left;
        result.requested.cpu_millis = result.requested.cpu_millis.saturating_add(requests.cpu().saturating_mul(placed));
        result.requested.memory_bytes =
            result.requested.memory_bytes.saturating_add(requests.memory().saturating_mul(placed));
        result.taken.extend((placed > 0).then_some(position));
    }
    result
}

pub(crate) struct Estimator<'a, 's> {
    pub(crate) batches: &'a [EquivalentPods<'s>],
    pub(crate) chain: &'a [&'a dyn Expander],
    /// For each group, the room on its node.
    pub(crate) rooms: Vec<Resources>,
}

/// Groups of one shape have one estimate for the same pods.
type Memo<'a> = HashMap<(&'a Resources, u32, Wants), Estimate>;

impl<'s> Estimator<'_, 's> {
    fn estimate<'a>(
        &'a self,
        group: usize,
        wants: Wants,
        ledger: &ResourceLimiter<'s>,
        memo: &mut Memo<'a>,
    ) -> Estimate {
        let most_nodes = ledger.headroom(group).min(wants.iter().map(|(_, count)| count).sum());
        let entry = memo.entry((&self.rooms[group], most_nodes, wants));
        entry.or_insert_with_key(|(room, most_nodes, wants)| estimate(self.batches, wants, room, *most_nodes)).clone()
    }

    fn best<'e>(
        &self,
        estimates: impl Iterator<Item = (usize, &'e Estimate)>,
        ledger: &ResourceLimiter<'s>,
    ) -> Option<usize> {
        let (fleets, seed) = (&ledger.survey.fleets, ledger.survey.input.options.seed);
        let candidate = |(id, estimate): (usize, &Estimate)| {
            let (fleet, template) = (&fleets[id], fleets[id].templates.first()?);
            Some(Candidate {
                id,
                group: fleet.group,
                template,
                nodes: estimate.nodes,
                pods: estimate.pods,
                waste: waste(estimate.requested, template.nominal(), estimate.nodes),
                idle_accelerators: estimate.extended < estimate.nodes && template.gpus() > 0,
                priority: fleet.priority,
                size: ledger.size(id),
                lot: fastrand::Rng::with_seed(seed ^ (id as u64) << 32 ^ u64::from(ledger.size(id)) << 16).u64(..),
            })
        };
        choose(self.chain, estimates.filter_map(candidate).collect())
    }

    /// The best of some groups for some pods.
    pub(crate) fn among(
        &self,
        groups: &[usize],
        wants: impl Fn(usize) -> Wants,
        ledger: &ResourceLimiter<'s>,
    ) -> Option<usize> {
        if let [only] = groups {
            return Some(*only);
        }
        let mut memo = Memo::default();
        let estimates: Vec<_> =
            groups.iter().map(|group| (*group, self.estimate(*group, wants(*group), ledger, &mut memo))).collect();
        self.best(estimates.iter().map(|(group, estimate)| (*group, estimate)), ledger)
    }

    /// One trial node for one pod.
    pub(crate) fn for_trial(&self, groups: &[usize], batch: usize, ledger: &ResourceLimiter<'s>) -> Option<usize> {
        let requests = &self.batches[batch].class.spec.requests;
        let extended = (!requests.extended().is_empty()).into();
        let estimate = Estimate { nodes: 1, pods: 1, requested: requests.size(), extended, taken: Vec::new() };
        self.best(groups.iter().map(|group| (*group, &estimate)), ledger)
    }

    /// The best group of all takes every batch that it can, then the best of the rest, and so on.
    pub(crate) fn assign(&self, wants: &[(usize, u32)], ledger: &ResourceLimiter<'s>) -> Vec<Option<usize>> {
        let mut by_group = vec![Wants::new(); self.rooms.len()];
        let has_room: Vec<bool> = (0..by_group.len()).map(|group| ledger.headroom(group) > 0).collect();
        for &(position, count) in wants {
            let batch = &self.batches[position];
            let mut groups: Vec<usize> = batch.sure.iter().copied().filter(|group| has_room[*group]).collect();
            batch.prefer_unfailed(&mut groups);
            groups.into_iter().for_each(|group| by_group[group].push((position, count)));
        }
        let mut open: Vec<usize> = (0..by_group.len()).filter(|group| has_room[*group]).collect();
        let (mut assigned, mut estimates) = (vec![None; self.batches.len()], vec![None; by_group.len()]);
        loop {
            let mut memo = Memo::default();
            open.retain(|&group| {
                let estimate = estimates[group].get_or_insert_with(|| {
                    by_group[group].retain(|(position, _)| assigned[*position].is_none());
                    self.estimate(group, by_group[group].clone(), ledger, &mut memo)
                });
                estimate.pods > 0
            });
            let known = open.iter().filter_map(|group| Some((*group, estimates[*group].as_ref()?)));
            let Some(chosen) = self.best(known, ledger) else { return assigned };
            open.retain(|group| *group != chosen);
            for position in estimates[chosen].take().into_iter().flat_map(|estimate| estimate.taken) {
                assigned[position] = Some(chosen);
                self.batches[position].sure.iter().for_each(|group| estimates[*group] = None);
            }
        }
    }
}
