//! Turns a packing into the plan's steps and each pod's outcome.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::ScaleUpResult;
use crate::binpacking::Packing;
use crate::binpacking::expander::waste;
use crate::binpacking::refusals::{RefusalBuilder, Verdict, verdict};
use crate::cluster::pods::PodId;
use crate::cluster::resources::Resources;
use crate::options::Options;
use crate::plan::{Outcome, PodPlan};
use crate::reason::Reason;
use crate::simulator::Simulator;
use crate::simulator::limiter::ResourceLimiter;
use crate::simulator::pending::{EquivalentPods, PendingPods};
use crate::state::GroupState;
use crate::step::{GrowthCause, ScaleUp};
use crate::time::Time;

pub(super) fn conclude<'s>(
    stage: &mut Simulator<'s>,
    (batches, demand): (&[EquivalentPods<'s>], &PendingPods),
    packing: &Packing<'s>,
    (before, used): (&ResourceLimiter<'s>, &[u32]),
) -> ScaleUpResult {
    let mut after = before.clone();
    used.iter().enumerate().for_each(|(group, nodes)| after.order(group, *nodes));
    let mut zones: Vec<Vec<(u32, u32)>> = Vec::new();
    for (group, fleet) in stage.survey.fleets.iter().enumerate() {
        zones.push(before.accounts[group].zones.iter().map(|count| (*count, 0)).collect());
        for launch in 0..fleet.awaited.saturating_add(used[group]).min(if fleet.templates.is_empty() {
            0
        } else {
            crate::binpacking::MOST_LAUNCHES
        }) {
            let emptiest = after.emptiest(group);
            let behind = emptiest
                .iter()
                .find(|zone| after.accounts[group].zones[**zone] < packing.ledger.accounts[group].zones[**zone]);
            let zone = behind.or(emptiest.first()).copied().unwrap_or(0);
            after.accounts[group].zones[zone] += 1;
            let (expected, added) = &mut zones[group][zone];
            *(if launch < fleet.awaited { expected } else { added }) += 1;
        }
    }
    let mut growth = ScaleUpResult {
        steps: steps(stage, packing, used),
        pods: placed(stage, packing),
        fitting: Vec::new(),
        caps: BTreeSet::new(),
        passed_over: passed_over(stage),
        ordered_for: ordered_for(stage, batches, packing),
        zones,
    };
    let on_settled =
        packing.placements.iter().zip(&growth.pods).filter(|(_, plan)| plan.outcome == Outcome::FitsExisting);
    growth.fitting = on_settled.map(|((pod, _), _)| *pod).collect();

    let (adviser, mut rest) = (RefusalBuilder::new(stage.survey), Vec::new());
    for (batch, placed) in batches.iter().zip(&packing.placed) {
        let Some(&first) = batch.pods.get(*placed) else { continue };
        let refusals = adviser.blanket(&batch.class).unwrap_or_else(|| {
            adviser.refusals(stage.sites.iter().cloned().enumerate().filter_map(|group| {
                let id = group.0;
                match verdict(&mut stage.trial, &after, group, &batch.class, first) {
                    Verdict::Refused(reason) => Some((id, reason)),
                    Verdict::Fits | Verdict::Doubt(_) => None,
                }
            }))
        });
        growth.caps.extend(
            refusals
                .iter()
                .filter_map(|refusal| if let Reason::Cap(cap) = &refusal.reason { Some(cap.clone()) } else { None }),
        );
        for &pod in &batch.pods[*placed..] {
            rest.push(PodPlan { refusals: Arc::clone(&refusals), ..pod_plan(stage, pod, Outcome::Unschedulable) });
        }
    }
    rest.extend(
        demand
            .ignored
            .iter()
            .map(|(pod, cause)| PodPlan { ignored: Some(*cause), ..pod_plan(stage, *pod, Outcome::Ignored) }),
    );
    rest.sort_by(|a, b| a.pod.cmp(&b.pod));
    growth.pods.append(&mut rest);
    growth
}

fn passed_over(stage: &Simulator<'_>) -> Vec<Option<Time>> {
    let mut newest = vec![None; stage.survey.fleets.len()];
    for (member, slot) in stage.members.iter().zip(&stage.trial.slots) {
        if let Some(group) =
            member.group().filter(|_| member.is_upcoming() && slot.added.is_empty() && !member.has_workloads())
        {
            newest[group] = member.started.max(newest[group]);
        }
    }
    newest
}

/// One pod stands for its batch: the one that did so last time, or else the oldest, which the scheduler serves first.
fn ordered_for(stage: &Simulator<'_>, batches: &[EquivalentPods<'_>], packing: &Packing<'_>) -> Vec<(usize, PodId)> {
    let pods = &stage.trial.cluster.pods;
    let mut chosen = Vec::new();
    for batch in batches {
        let launches = batch.pods.iter().filter_map(|pod| {
            let position = stage.trial.slot_of(*pod)?.checked_sub(stage.members.len())?;
            Some(packing.launches[position])
        });
        let groups: BTreeSet<usize> = launches.filter(|launch| launch.is_new).map(|launch| launch.group).collect();
        for group in groups {
            let attempts = &stage.survey.fleets[group].attempts;
            let pod = batch.pods.iter().min_by_key(|pod| (!attempts.contains_key(pod), pods[**pod].created));
            chosen.extend(pod.map(|pod| (group, *pod)));
        }
    }
    chosen
}

fn pod_plan(stage: &mut Simulator<'_>, id: PodId, outcome: Outcome) -> PodPlan {
    let pod = &stage.trial.cluster.pods[id];
    let (uid, class) = (pod.uid.as_deref().map(str::to_owned), stage.trial.classes.of(pod).id as u32);
    PodPlan {
        pod: pod.full_name(),
        uid,
        outcome,
        group: None,
        node: None,
        class,
        ignored: None,
        refusals: Arc::default(),
    }
}

fn placed<'s>(stage: &mut Simulator<'s>, packing: &Packing<'s>) -> Vec<PodPlan> {
    let (fleets, registered) = (&stage.survey.fleets, stage.members.len());
    let mut numbers = vec![[0; 2]; fleets.len()];
    let mut names = Vec::new();
    for (launch, slot) in packing.launches.iter().zip(&stage.trial.slots[registered..]) {
        let number = &mut numbers[launch.group][usize::from(launch.is_new)];
        *number += usize::from(!slot.added.is_empty());
        names.push(format!(
            "{}-{}-{number}",
            fleets[launch.group].group.name,
            if launch.is_new { "new" } else { "upcoming" }
        ));
    }
    let plan = |&(pod, slot): &(PodId, usize)| {
        let (outcome, group, node) = match stage.members.get(slot) {
            Some(member) => (
                if member.is_upcoming() { Outcome::FitsUpcoming } else { Outcome::FitsExisting },
                member.group(),
                member.name.to_string(),
            ),
            None => {
                let launch = packing.launches[slot - registered];
                (
                    if launch.is_new { Outcome::ScaleUp } else { Outcome::FitsUpcoming },
                    Some(launch.group),
                    names[slot - registered].clone(),
                )
            }
        };
        PodPlan {
            group: group.map(|group| fleets[group].group.name.clone()),
            node: Some(node),
            ..pod_plan(stage, pod, outcome)
        }
    };
    packing.placements.iter().map(plan).collect()
}

fn steps(stage: &Simulator<'_>, packing: &Packing<'_>, used: &[u32]) -> Vec<ScaleUp> {
    let launch_of = |slot: usize| {
        slot.checked_sub(stage.members.len()).map(|at| packing.launches[at]).filter(|launch| launch.is_new)
    };
    let mut requested = vec![Resources::default(); used.len()];
    for (pod, launch) in packing.placements.iter().filter_map(|(pod, slot)| Some((pod, launch_of(*slot)?))) {
        requested[launch.group].add(&stage.trial.cluster.pods[*pod].spec.requests, 1);
    }
    let (mut steps, taken) = (Vec::new(), packing.taken(stage, false));
    for (group, fleet) in stage.survey.fleets.iter().enumerate() {
        let trial = packing.trials[group]
            .and_then(|(slot, one_zone)| Some((launch_of(slot)?, one_zone)))
            .filter(|_| used[group] == 1);
        let cause = match used[group] {
            0 => GrowthCause::Retry,
            _ if trial.is_some() => GrowthCause::Trial,
            _ if requested[group].pods() == 0 => GrowthCause::Minimum,
            _ => GrowthCause::Pods,
        };
        let (from, to) = if cause == GrowthCause::Retry {
            let Some(read) = fleet.retry_from else { continue };
            (read, still_wanted(fleet, taken[group], stage.survey.input.options))
        } else {
            (fleet.desired, fleet.size() + used[group])
        };
        let score = |template: &crate::Template| {
            (10.0 * waste(requested[group].size(), template.nominal(), used[group])).round() / 10.0
        };
        let step = ScaleUp {
            max: fleet.group.max,
            read_at: Some(stage.survey.input.read.began),
            cause,
            waste: fleet.templates.first().filter(|_| requested[group].pods() > 0).map(score),
            expected_zone: trial
                .filter(|(_, one_zone)| *one_zone)
                .and_then(|(launch, _)| fleet.templates[launch.zone].zone().map(str::to_owned)),
            ..ScaleUp::new(&fleet.group.name, from, to)
        };
        steps.extend((from < to && to <= step.max).then_some(step));
    }
    steps
}

/// The size to ask for again. Pods may have gone since the order, and its launches that none has taken are left out.
fn still_wanted(fleet: &GroupState<'_>, taken: u32, options: &Options) -> u32 {
    let idle = fleet.yet_to_register().saturating_sub(taken);
    let floor = if options.enforce_min_size { fleet.group.min.min(fleet.desired) } else { 0 };
    fleet.desired.saturating_sub(idle).max(floor)
}
