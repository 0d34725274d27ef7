//! Findings about pods, and about the input as a whole.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::balancing::unbalanced_twins;
use crate::cluster::Kind;
use crate::cluster::pods::PodId;
use crate::finding::{Finding, Fix};
use crate::nodes::PlanInput;
use crate::plan::PodPlan;
use crate::reason::{Reason, Refusal};
use crate::scale_up::ScaleUpResult;
use crate::scheduler::{Assume, Target};
use crate::simulator::Simulator;
use crate::simulator::pending::PendingPods;
use crate::text::counted;

/// The scheduler retries a pod within seconds of a node's changing. This is ample.
const SCHEDULER_PATIENCE: Duration = Duration::from_secs(120);

/// The survey's findings and the rest: errors first, less those that are waived.
pub(crate) fn findings(stage: &mut Simulator<'_>, demand: &PendingPods, growth: &ScaleUpResult) -> Vec<Finding> {
    let input = stage.survey.input;
    let mut all = stage.survey.findings.clone();
    all.extend(unbalanced_twins(stage.survey));
    all.extend(unreadable(&input));
    all.extend(missing_owners(&input));
    all.extend(unsupported_pods(stage, demand));
    all.extend(zone_bound_volumes(stage, demand));
    all.extend(disagreement(stage, growth));
    all.extend(stopped_growth(growth));
    let is_waived = |finding: &Finding| {
        input
            .options
            .waivers
            .iter()
            .any(|(code, group)| *code == finding.code && (group.is_none() || *group == finding.group))
    };
    all.retain(|finding| !is_waived(finding));
    all.sort();
    all.dedup();
    all
}

fn and_others(first: &str, count: usize) -> String {
    if count > 1 { format!("{first} and {}", counted(count - 1, "other pod")) } else { first.to_owned() }
}

fn unreadable(input: &PlanInput<'_>) -> impl Iterator<Item = Finding> {
    let pods = &input.cluster.pods;
    let of_pods = pods.unreadable.iter().filter_map(|id| pods[*id].state().unreadable.as_ref());
    let of_others = input.cluster.unreadable.values().flat_map(|errors| errors.iter().map(|(_, cause)| cause));
    of_pods
        .chain(of_others)
        .map(|cause| Finding::error("unreadable", cause).fixed_by(Fix::advice("correct the field that is named")))
}

fn missing_owners(input: &PlanInput<'_>) -> Option<Finding> {
    let cluster = input.cluster;
    let kinds: Vec<_> = cluster.pods.owner_kinds().filter(|kind| !cluster.knows(*kind)).collect();
    let names: Vec<_> = kinds.iter().map(|kind| kind.plural()).collect();
    let inferred = if kinds.contains(&Kind::DaemonSet) { ", and DaemonSets are inferred from their pods" } else { "" };
    let message = format!("the input has no {}, so pods' owners are taken to exist{inferred}", names.join(" or "));
    let fix = Fix::command(["kubectl", "get", &names.join(","), "--all-namespaces", "--output=json"]);
    (!kinds.is_empty()).then(|| Finding::warning("owners-missing", message).fixed_by(fix))
}

fn unsupported_pods(stage: &mut Simulator<'_>, demand: &PendingPods) -> Vec<Finding> {
    let pods = &stage.trial.cluster.pods;
    let mut by_cause = BTreeMap::<String, Vec<PodId>>::new();
    for &id in demand.pending.iter().filter(|id| pods[**id].spec.resource_claims || !pods[**id].mounts.is_empty()) {
        if let Some(Reason::Unsupported(cause)) = &stage.trial.classes.of(&pods[id]).blocked {
            by_cause.entry(cause.clone()).or_default().push(id);
        }
    }
    let finding = |(cause, ids): (String, Vec<PodId>)| {
        let message = format!("no group grows for {}: {cause}", and_others(&pods[ids[0]].full_name(), ids.len()));
        Finding::error("unsupported", message).fixed_by(Fix::advice("provide their nodes by other means"))
    };
    let mut found: Vec<_> = by_cause.into_iter().map(finding).collect();
    let running = pods.by_name(pods.with_resource_claims.iter().copied().filter(|id| pods[*id].node.is_some()));
    found.extend(running.first().map(|first| {
        let message = format!(
            "resource claims (DRA) are not modelled, so no node goes that runs {}",
            and_others(&pods[*first].full_name(), running.len())
        );
        Finding::warning("unsupported", message).fixed_by(Fix::advice("retire those nodes by other means"))
    }));
    found
}

/// A pod whose volume some of a group's zones can reach and others cannot, and that runs there or could.
fn zone_bound_volumes(stage: &mut Simulator<'_>, demand: &PendingPods) -> Vec<Finding> {
    let (survey, trial) = (stage.survey, &mut stage.trial);
    let pods = &trial.cluster.pods;
    let mut found = Vec::new();
    for (fleet, sites) in survey.fleets.iter().zip(&stage.sites).filter(|(_, sites)| sites.len() > 1) {
        let running = fleet.members(&survey.members).flat_map(|member| member.load).flat_map(|load| &load.pods);
        let with_volumes =
            pods.by_name(running.chain(&demand.pending).copied().filter(|id| !pods[*id].mounts.is_empty()));
        let mut tried = BTreeSet::new();
        let bound = with_volumes.into_iter().find(|&id| {
            let class = trial.classes.of(&pods[id]);
            let fits = |site| trial.check_alone(&class, id, Target::template(site), Assume::Best).is_ok();
            let is_there = tried.insert((class.id, pods[id].node.is_some()))
                && (pods[id].node.is_some() || sites.clone().any(fits));
            let reached = sites.clone().filter(|site| is_there && class.filter.topologies(&trial.sites[*site])).count();
            (1..sites.len()).contains(&reached)
        });
        found.extend(bound.map(|id| {
            let message = format!(
                "the pod {} has a volume in one zone, and the group may launch in any of {}",
                pods[id].full_name(),
                sites.len()
            );
            Finding::warning("multi-zone-volumes", message)
                .on_group(&fleet.group.name)
                .fixed_by(Fix::advice("use one group for each zone"))
        }));
    }
    found
}

/// Groups whose forecast says that they could take a pod, and whose real nodes have shown otherwise.
fn stopped_growth(growth: &ScaleUpResult) -> Vec<Finding> {
    let mut by_group = BTreeMap::<_, (&PodPlan, &Refusal, usize)>::new();
    for pod in &growth.pods {
        for refusal in pod.refusals.iter() {
            if matches!(refusal.reason, Reason::EmptyNodeRefuses { .. } | Reason::GrowthStopped { .. }) {
                by_group.entry((&refusal.group, refusal.reason.code())).or_insert((pod, refusal, 0)).2 += 1;
            }
        }
    }
    let finding = |(first, refusal, pods): (&PodPlan, &Refusal, usize)| {
        let message = format!("it does not grow for {}: {}", and_others(&first.pod, pods), refusal.reason);
        let finding = Finding::error(refusal.reason.code(), message);
        Finding { group: refusal.group.clone(), fix: refusal.fix.clone(), ..finding }
    };
    by_group.into_values().map(finding).collect()
}

fn disagreement(stage: &Simulator<'_>, growth: &ScaleUpResult) -> Option<Finding> {
    let (input, pods) = (stage.survey.input, &stage.trial.cluster.pods);
    let is_old = |time: Option<crate::time::Time>| time.is_some_and(|time| input.now.since(time) > SCHEDULER_PATIENCE);
    let node_of = |id: PodId| stage.members.get(stage.trial.slot_of(id)?).filter(|member| is_old(member.node.created));
    let is_stuck = |id: &PodId| {
        pods[*id].state().marked.is_some()
            && is_old(pods[*id].state().marked_at.or(pods[*id].created))
            && node_of(*id).is_some()
    };
    // A pod that counts on others of this plan does not fit the cluster as it stands.
    let stands_alone = |id: &PodId| {
        pods[*id].spec.spread.is_empty() && pods[*id].spec.affinity.is_empty()
            || growth.fitting.len() == growth.pods.len()
    };
    let stuck = pods.by_name(
        growth
            .fitting
            .iter()
            .copied()
            .filter(|id| input.options.wait_for_scheduler && is_stuck(id) && stands_alone(id)),
    );
    let first = *stuck.first()?;
    let (who, node, words) =
        (and_others(&pods[first].full_name(), stuck.len()), node_of(first)?.name, pods[first].state().marked.as_ref()?);
    let message = format!("{who} should fit a node that is there, such as {node}, but the scheduler says: {words}");
    Some(
        Finding::warning("scheduler-disagrees", message)
            .fixed_by(Fix::advice("check for scheduler plugins or extenders that add rules of their own")),
    )
}
