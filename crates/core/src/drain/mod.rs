//! Judges one node for removal, given those that go before it.

mod rules;

use foldhash::HashMap;

use self::rules::DrainRules;
use crate::cluster::model::Pod;
use crate::cluster::pods::PodId;
use crate::nodes::{Deletion, NodeState, Phase};
use crate::reason::KeepReason;
use crate::scheduler::{NodeId, Search};
use crate::simulator::Simulator;
use crate::simulator::limiter::Totals;
use crate::step::Eviction;

/// How much is asked about a node.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum CheckMode {
    /// Only whether it can go.
    First,
    /// Every blocker.
    All,
    /// Every blocker that should stop a removal which has begun.
    SecondLook,
}

/// A pod, where it was, and where it would go.
pub(crate) type Move = (PodId, Option<NodeId>, Option<NodeId>);

pub(crate) struct RemovalSimulator<'a, 's> {
    pub(crate) stage: &'a mut Simulator<'s>,
    pub(crate) rules: DrainRules<'s>,
    /// For each group, the nodes that would be left. A launch without an instance may never come, and does not count.
    sizes: Vec<u32>,
    totals: Totals<'s>,
    /// Nodes that others' pods move to, each with the first such other.
    destinations: HashMap<NodeId, NodeId>,
    /// Nodes that pending pods are expected on, each with the first such pod.
    awaited: HashMap<NodeId, PodId>,
}

impl<'a, 's> RemovalSimulator<'a, 's> {
    /// Starts from the placements of growth. `in_hand` is a node that is going, and is judged as if it were not.
    pub(crate) fn new(stage: &'a mut Simulator<'s>, in_hand: Option<NodeId>) -> Self {
        let survey = stage.survey;
        let mut totals = Totals::default();
        survey.members.iter().filter(|member| member.is_counted()).for_each(|member| totals.add_node(member, 1));
        let sizes = survey
            .fleets
            .iter()
            .map(|fleet| fleet.desired.min(fleet.running).saturating_sub(fleet.counts.long_unregistered))
            .collect();
        let awaited = stage
            .trial
            .slots
            .iter()
            .enumerate()
            .filter_map(|(slot, each)| Some((slot, *each.added.first()?)))
            .collect();
        let mut judge = Self {
            rules: DrainRules::new(survey.input),
            stage,
            sizes,
            totals,
            destinations: HashMap::default(),
            awaited,
        };
        let (trial, pods) = (&mut judge.stage.trial, &survey.input.cluster.pods);
        let unsettled = (0..trial.slots.len())
            .filter(|slot| judge.stage.members.get(*slot).is_none_or(|member| member.phase != Phase::Settled));
        // Nobody knows how much room an unreadable pod leaves.
        let unknown: Vec<_> = pods.unreadable.iter().filter_map(|pod| trial.slot_of(*pod)).collect();
        unsettled.chain(unknown).for_each(|slot| trial.set_open(slot, false));
        let going: Vec<_> = (0..judge.stage.members.len())
            .filter(|slot| judge.stage.members[*slot].deletion.is_some() && Some(*slot) != in_hand)
            .collect();
        for slot in going {
            judge.relocate(slot, true);
            judge.pods_on(slot).for_each(|(_, pod)| drop(judge.rules.charge(pod, 1)));
            if judge.stage.members[slot].deletion == Some(Deletion::Draining) && judge.stage.members[slot].is_counted()
            {
                judge.count_out(slot);
            }
        }
        judge
    }

    /// By name.
    fn pods_on(&self, slot: NodeId) -> impl Iterator<Item = (PodId, &'s Pod)> + use<'s> {
        let pods = &self.stage.trial.cluster.pods;
        let ids = pods.by_name(self.stage.members[slot].load.iter().flat_map(|load| &load.pods).copied());
        ids.into_iter().map(move |id| (id, &pods[id]))
    }

    /// Whether it runs nothing that would have to be evicted or waited for.
    pub(crate) fn is_empty(&self, member: &NodeState<'_>) -> bool {
        let pods = member.load.iter().flat_map(|load| &load.pods).map(|id| &self.stage.trial.cluster.pods[*id]);
        !member.has_workloads() || pods.filter(|pod| pod.is_workload()).all(|pod| self.rules.is_gone(pod))
    }

    /// The share that is requested, and the share at or under which the node may go.
    pub(crate) fn utilization(&self, member: &NodeState<'s>) -> (f64, f64) {
        let (survey, pods) = (self.stage.survey, &self.stage.trial.cluster.pods);
        let (options, own) = (survey.input.options, member.group().map(|group| &survey.fleets[group].group.overrides));
        let gpu = member.gpus().map(|(name, _)| name.as_str());
        let threshold = match gpu {
            Some(_) => own.and_then(|own| own.gpu_utilization_threshold).unwrap_or(options.gpu_utilization_threshold),
            None => own.and_then(|own| own.utilization_threshold).unwrap_or(options.utilization_threshold),
        };
        let Some(load) = member.load else { return (0.0, threshold) };
        let (mut requested, mut allocatable) = (load.requested.clone(), member.node.allocatable.clone());
        let ignores_daemons =
            own.and_then(|own| own.ignore_daemon_set_utilization).unwrap_or(options.ignore_daemon_set_utilization);
        for (ignored, requests) in
            [(ignores_daemons, &load.by_daemons), (options.ignore_mirror_pod_utilization, &load.by_mirrors)]
        {
            requested.add(requests, -i64::from(ignored));
            allocatable.add(requests, -i64::from(ignored));
        }
        if load.terminating > 0 || pods.lowest_priority() < Some(options.expendable_priority_cutoff) {
            let absent = load
                .pods
                .iter()
                .map(|id| &pods[*id])
                .filter(|pod| pod.is_workload() && (self.rules.is_gone(pod) || self.rules.is_expendable(pod)));
            absent.for_each(|pod| requested.add(&pod.spec.requests, -1));
        }
        let share = |used: i64, all: i64| if all > 0 { used as f64 / all as f64 } else { 0.0 };
        let utilization = match gpu {
            Some(name) => share(requested.get(name), allocatable.get(name)),
            None => share(requested.cpu(), allocatable.cpu()).max(share(requested.memory(), allocatable.memory())),
        };
        (utilization, threshold)
    }

    /// What keeps a node whatever becomes of the others.
    pub(crate) fn own_reasons(&mut self, slot: NodeId, inquiry: CheckMode) -> Vec<KeepReason> {
        let (member, survey) = (self.stage.members[slot], self.stage.survey);
        let (options, fresh) = (survey.input.options, inquiry != CheckMode::SecondLook);
        let Some(fleet) = member.group().map(|group| &survey.fleets[group]) else { return vec![KeepReason::Unmanaged] };
        let (utilization, threshold) = self.utilization(member);
        let is_share = (0.0..=1.0).contains(&threshold);
        let held = survey
            .halt
            .as_ref()
            .map(ToString::to_string)
            .or_else(|| fleet.group.unsupported.clone())
            .or_else(|| fleet.group.cannot_shrink.clone())
            .or_else(|| (!is_share).then(|| format!("the utilisation threshold {threshold} is not from 0 to 1")));
        let retry = fleet.memory.spared_until(member.name, options.unremovable_recheck);
        let reasons = [
            (!options.scale_down_enabled).then_some(KeepReason::Disabled),
            (options.scale_down_paused && !fresh).then_some(KeepReason::Paused),
            held.map(KeepReason::Held),
            (member.deletion == Some(Deletion::Ending) || (fresh && member.deletion.is_some()))
                .then_some(KeepReason::Going),
            member.node.scale_down_disabled.then_some(KeepReason::Annotated),
            (member.phase == Phase::Parked).then_some(KeepReason::Parked),
            (member.phase == Phase::Upcoming && fresh).then_some(KeepReason::Upcoming),
            (member.phase == Phase::Unready && !options.scale_down_unready_enabled).then_some(KeepReason::Unready),
            (fleet.group.rolling_update && !member.is_outdated() && fresh).then_some(KeepReason::RollingUpdate),
            (utilization > threshold && fresh).then_some(KeepReason::Busy { utilization, threshold }),
            retry
                .filter(|until| survey.input.now < *until && fresh)
                .map(|until| KeepReason::RecentlyFailed(until.into())),
            self.awaited
                .get(&slot)
                .filter(|_| fresh)
                .map(|pod| KeepReason::Awaited(self.stage.trial.cluster.pods[*pod].full_name())),
        ];
        let mut found: Vec<_> = reasons.into_iter().flatten().collect();
        if found.is_empty() || inquiry != CheckMode::First {
            for (_, pod) in self.pods_on(slot) {
                found.extend(
                    self.rules.hindrances(pod).into_iter().map(|hindrance| KeepReason::Pod(pod.full_name(), hindrance)),
                );
            }
        }
        found
    }

    /// Counts the node out, and moves its pods, unless those that go before it leave no way to.
    pub(crate) fn remove(&mut self, slot: NodeId, inquiry: CheckMode) -> Result<Vec<Move>, Vec<KeepReason>> {
        let mut found = self.limits(slot, inquiry);
        if !found.is_empty() && inquiry == CheckMode::First {
            return Err(found);
        }
        for (_, pod) in self.pods_on(slot) {
            found.extend(self.rules.charge(pod, 1).map(|hindrance| KeepReason::Pod(pod.full_name(), hindrance)));
        }
        let was_open = self.stage.trial.is_open(slot);
        let moves = if found.is_empty() || inquiry != CheckMode::First {
            self.relocate(slot, inquiry != CheckMode::First)
        } else {
            Vec::new()
        };
        let pods = &self.stage.trial.cluster.pods;
        let stranded = moves.iter().filter(|(_, _, to)| to.is_none()).take(if inquiry == CheckMode::First {
            1
        } else {
            usize::MAX
        });
        found.extend(stranded.map(|(pod, ..)| KeepReason::NoRoomFor(pods[*pod].full_name())));
        if found.is_empty() && inquiry != CheckMode::All {
            self.count_out(slot);
            return Ok(moves);
        }
        for &(pod, from, to) in moves.iter().rev() {
            self.stage.trial.shift(pod, from);
            to.filter(|to| self.destinations.get(to) == Some(&slot)).map(|to| self.destinations.remove(&to));
        }
        self.stage.trial.set_draining(slot, self.stage.members[slot].deletion.is_some());
        self.stage.trial.set_open(slot, was_open);
        self.pods_on(slot).for_each(|(_, pod)| drop(self.rules.charge(pod, -1)));
        Err(found)
    }

    fn limits(&self, slot: NodeId, inquiry: CheckMode) -> Vec<KeepReason> {
        let (member, survey) = (self.stage.members[slot], self.stage.survey);
        let (options, totals, capacity) = (survey.input.options, &self.totals, &member.node.capacity);
        let under = |total: i128, own: i64, floor: i128| floor > 0 && total - i128::from(own) < floor;
        let gpu_floor = member
            .gpu_type
            .and_then(|kind| Some((*totals.gpus.get(kind)?, member.gpus()?.1, options.gpu_totals.get(kind)?.0)));
        let minimum = member.group().map(|group| (self.sizes[group], survey.fleets[group].group.min));
        let reasons = [
            self.destinations
                .get(&slot)
                .filter(|_| inquiry != CheckMode::SecondLook)
                .map(|from| KeepReason::Destination(self.stage.members[*from].name.to_string())),
            minimum.filter(|(size, min)| size <= min).map(|(_, min)| KeepReason::AtMinimum(min)),
            under(totals.cpu_millis, capacity.cpu(), i128::from(options.cores_total.0) * 1000)
                .then_some(KeepReason::Floor("--cores-total")),
            under(totals.memory, capacity.memory(), options.memory_total.0.into())
                .then_some(KeepReason::Floor("--memory-total")),
            gpu_floor
                .is_some_and(|(total, own, floor)| under(total, own, floor.into()))
                .then_some(KeepReason::Floor("--gpu-total")),
        ];
        reasons.into_iter().flatten().collect()
    }

    fn count_out(&mut self, slot: NodeId) {
        let member = self.stage.members[slot];
        self.totals.add_node(member, -1);
        member.group().into_iter().for_each(|group| self.sizes[group] = self.sizes[group].saturating_sub(1));
    }

    /// Empties and taints a node, then places its pods elsewhere, largest first. Unless `thorough`, it stops at the
    /// first pod that finds no room, which is then the first without a place.
    fn relocate(&mut self, slot: NodeId, thorough: bool) -> Vec<Move> {
        let mut leaving: Vec<_> = self.pods_on(slot).filter(|(_, pod)| self.rules.must_move(pod)).collect();
        leaving.sort_by_key(|(_, pod)| std::cmp::Reverse(pod.spec.requests.size()));
        let trial = &mut self.stage.trial;
        let mut moves: Vec<Move> = leaving.iter().map(|(id, _)| (*id, trial.slot_of(*id), None)).collect();
        moves.iter().for_each(|(id, ..)| trial.shift(*id, None));
        trial.set_draining(slot, true);
        // A pod that must be near another of the node's may find its place only once that one has.
        for last_try in [false, true] {
            for ((id, pod), (_, _, to)) in leaving.iter().zip(&mut moves).filter(|(_, (_, _, to))| to.is_none()) {
                let class = trial.classes.of(pod);
                *to = Search::new(trial, &class).next(trial, &class, *id);
                match *to {
                    Some(to) => {
                        trial.place(&class, *id, to);
                        self.destinations.entry(to).or_insert(slot);
                    }
                    None if !thorough && (last_try || !class.depends_on_others()) => return moves,
                    None => {}
                }
            }
        }
        moves
    }

    pub(crate) fn evictions(&self, slot: NodeId, moves: &[Move]) -> Vec<Eviction> {
        let is_empty = self.is_empty(self.stage.members[slot]);
        let destination =
            |id: PodId| Some(self.stage.members.get(moves.iter().find(|(pod, ..)| *pod == id)?.2?)?.name.to_string());
        self.pods_on(slot).filter_map(|(id, pod)| self.rules.eviction(pod, is_empty, destination(id))).collect()
    }
}
