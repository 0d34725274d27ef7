//! Shrinking: the nodes that could go together, and why each of the others stays.

mod timers;

use std::cmp::Reverse;

use foldhash::HashMap;

use self::timers::Timers;
use crate::balancing::SimilarGroups;
use crate::drain::{CheckMode, Move, RemovalSimulator};
use crate::nodes::Phase;
use crate::plan::Ignored;
use crate::reason::{Blocker, KeepReason};
use crate::scheduler::{NodeId, Search};
use crate::simulator::Simulator;
use crate::simulator::pending::PendingPods;
use crate::step::{RemovalCause, ScaleDown, ScaleUp, Termination};

pub(crate) struct ScaleDownResult {
    pub(crate) steps: Vec<ScaleDown>,
    pub(crate) kept: Vec<(String, KeepReason)>,
    pub(crate) paused: bool,
}

pub(crate) struct ScaleDownPlanner<'a, 's> {
    judge: RemovalSimulator<'a, 's>,
    timers: Timers<'s>,
}

impl<'a, 's> ScaleDownPlanner<'a, 's> {
    /// Starts from the placements of growth. `in_hand` is a node that is going, and is to be judged again.
    pub(crate) fn new(
        stage: &'a mut Simulator<'s>,
        demand: &PendingPods,
        growth: &[ScaleUp],
        in_hand: Option<NodeId>,
    ) -> Self {
        // These cause no growth yet, but they will be scheduled.
        let mut searches = HashMap::default();
        for &(id, _) in demand
            .ignored
            .iter()
            .filter(|(_, cause)| matches!(cause, Ignored::Unmarked | Ignored::TooNew | Ignored::OtherScheduler))
        {
            let trial = &mut stage.trial;
            let class = trial.classes.of(&trial.cluster.pods[id]);
            if let Some(slot) =
                searches.entry(class.id).or_insert_with(|| Search::new(trial, &class)).next(trial, &class, id)
            {
                trial.place(&class, id, slot);
            }
        }
        Self { timers: Timers::new(stage.survey, growth), judge: RemovalSimulator::new(stage, in_hand) }
    }

    pub(crate) fn run(&mut self, kin: &SimilarGroups) -> ScaleDownResult {
        let (mut kept, mut candidates) = (Vec::new(), Vec::new());
        let members = self.judge.stage.members.clone();
        for slot in (0..members.len()).filter(|slot| members[*slot].managed.is_some()) {
            match self.judge.own_reasons(slot, CheckMode::First).into_iter().next() {
                Some(reason) => kept.push((members[slot].name.to_string(), reason)),
                None => candidates.push(slot),
            }
        }
        self.rank(&mut candidates, kin);
        if !candidates.is_empty() {
            // Pods move to the nodes that stay anyway, and then to those that are last in line.
            let mut is_candidate = vec![false; self.judge.stage.trial.slots.len()];
            candidates.iter().for_each(|slot| is_candidate[*slot] = true);
            let staying = (0..is_candidate.len()).filter(|slot| !is_candidate[*slot]);
            self.judge.stage.trial.reorder(staying.chain(candidates.iter().rev().copied()).collect());
        }
        let mut steps = Vec::new();
        for slot in candidates {
            match self.judge.remove(slot, CheckMode::First) {
                Ok(moves) => steps.extend(self.step(slot, &moves)),
                Err(reasons) => {
                    kept.extend(reasons.into_iter().next().map(|reason| (members[slot].name.to_string(), reason)))
                }
            }
        }
        self.timers.start(&mut steps);
        kept.sort_by(|a, b| a.0.cmp(&b.0));
        ScaleDownResult { steps, kept, paused: self.timers.any_pause_holds() }
    }

    /// Empty nodes go first, then those that have waited longest, and last those whose removal has failed before.
    /// Among twins, the fullest zone gives up the next node.
    fn rank(&self, candidates: &mut Vec<NodeId>, kin: &SimilarGroups) {
        let members = &self.judge.stage.members;
        let place = |slot: NodeId| (members[slot].group().map(|group| kin.profile[group]), members[slot].zone);
        let mut sizes = HashMap::<_, u32>::default();
        for slot in (0..members.len()).filter(|slot| members[*slot].deletion.is_none() && !candidates.is_empty()) {
            *sizes.entry(place(slot)).or_default() += 1;
        }
        let standing = |&slot: &NodeId| {
            let member = members[slot];
            (
                (self.timers.has_failed_before(member), !self.judge.is_empty(member), self.timers.since(member)),
                Reverse(0),
                ((self.judge.utilization(member).0 * 1e6) as i64, member.name),
                slot,
            )
        };
        let mut ranked: Vec<_> = candidates.iter().map(standing).collect();
        ranked.sort_unstable();
        for (_, zone_size, _, slot) in &mut ranked {
            let size = sizes.entry(place(*slot)).or_default();
            (*zone_size, *size) = (Reverse(*size), size.saturating_sub(1));
        }
        ranked.sort_unstable();
        *candidates = ranked.into_iter().map(|(.., slot)| slot).collect();
    }

    fn step(&self, slot: NodeId, moves: &[Move]) -> Option<ScaleDown> {
        let (member, survey) = (self.judge.stage.members[slot], self.judge.stage.survey);
        let (group, instance) = member.managed?;
        let due_at = self.timers.due_at(member, group);
        Some(ScaleDown {
            node: member.name.to_string(),
            termination: Termination::new(&survey.fleets[group].group.name, &instance.id),
            cause: match member.phase {
                Phase::Unready => RemovalCause::Unready,
                _ if self.judge.is_empty(member) => RemovalCause::Empty,
                _ => RemovalCause::Underutilized,
            },
            utilization: self.utilization(slot),
            due: due_at.is_some_and(|at| at <= survey.input.now),
            start: false,
            since: self.timers.since(member).into(),
            due_at: due_at.map(Into::into),
            evictions: self.judge.evictions(slot, moves),
        })
    }

    pub(crate) fn utilization(&self, slot: NodeId) -> f64 {
        (self.judge.utilization(self.judge.stage.members[slot]).0 * 1e4).round() / 1e4
    }

    pub(crate) fn blockers(&self, slot: NodeId, reasons: impl IntoIterator<Item = KeepReason>) -> Vec<Blocker> {
        let (member, survey) = (self.judge.stage.members[slot], self.judge.stage.survey);
        let group = member.group().map(|group| survey.fleets[group].group);
        reasons
            .into_iter()
            .map(|reason| Blocker { fix: Some(reason.fix(member.name, group, survey.input.wording)), reason })
            .collect()
    }

    /// All that would keep a node even if no other went. It changes nothing.
    pub(crate) fn every_reason(&mut self, slot: NodeId) -> Vec<KeepReason> {
        let mut reasons = self.judge.own_reasons(slot, CheckMode::All);
        if !reasons.iter().any(|reason| matches!(reason, KeepReason::Unmanaged | KeepReason::Going)) {
            reasons.extend(self.judge.remove(slot, CheckMode::All).err().unwrap_or_default());
        }
        reasons
    }

    pub(crate) fn second_look(&mut self, slot: NodeId) -> Result<ScaleDown, Vec<Blocker>> {
        let mut reasons = self.judge.own_reasons(slot, CheckMode::SecondLook);
        match self.judge.remove(slot, CheckMode::SecondLook) {
            Ok(moves) if reasons.is_empty() => {
                return self.step(slot, &moves).map(|step| ScaleDown { due: true, ..step }).ok_or_else(Vec::new);
            }
            outcome => reasons.extend(outcome.err().unwrap_or_default()),
        }
        Err(self.blockers(slot, reasons))
    }
}
