//! Ends instances that never joined, and takes back launches that failed.
//!
//! An instance that seems to have no node may be running another cluster's pods, or ours under an id that we cannot
//! read. So it is ended only with proof on two counts: that it is this cluster's, and that no node here can be it.

use super::GroupState;
use super::matching::{Matches, UnmatchedNode};
use crate::change::Change;
use crate::finding::{Finding, Fix};
use crate::inventory::Instance;
use crate::memory::outstanding::Unregistered;
use crate::nodes::{Nodes, PlanInput};
use crate::plan::Notice;
use crate::step::{Cancel, Termination};
use crate::text::counted;

/// What the launches of all groups call for.
#[derive(Default)]
pub(crate) struct LaunchCleanup {
    pub(crate) cancels: Vec<Cancel>,
    pub(crate) terminations: Vec<Termination>,
    pub(crate) notices: Vec<Notice>,
    pub(super) findings: Vec<Finding>,
}

impl LaunchCleanup {
    /// Backs a group off, if any of its nodes did not take this step in time.
    pub(super) fn time_out(&mut self, group: &mut GroupState<'_>, nodes: u32, step: &str, input: &PlanInput<'_>) {
        if nodes == 0 {
            return;
        }
        let message = format!("{} did not {step} in time", counted(nodes, "node"));
        group.memory.launches.back_off("timeout", message, input.options, input.now);
        self.notices.push(Notice::LaunchTimedOut { group: group.spec.name.clone(), nodes });
    }
}

/// Why an instance without a node cannot be ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum MissingProof<'c> {
    RepeatedId,
    MayBeNode(&'c str),
    MayBeForeign,
}

/// What is known of the nodes that an instance could be.
pub(super) struct Evidence<'a, 'c> {
    pub(super) matches: &'a Matches<'c>,
    /// Those that are unmatched or cannot be read.
    pub(super) unmatched: Vec<UnmatchedNode<'c>>,
    /// How many of those have finished starting. A node gets its provider id a moment after it registers.
    pub(super) settled_unmatched: usize,
}

impl<'c> Evidence<'_, 'c> {
    fn missing_proof(&self, instance: &Instance, record: &Unregistered, is_owned: bool) -> Option<MissingProof<'c>> {
        if self.matches.repeats(instance) {
            return Some(MissingProof::RepeatedId);
        }
        let ordered_after = record.ordered_after();
        let predates_it = |node: &UnmatchedNode<'_>| node.ready_since.zip(ordered_after).is_some_and(|(a, b)| a < b);
        if let Some(node) = self.unmatched.iter().find(|node| !predates_it(node)) {
            return Some(MissingProof::MayBeNode(node.name));
        }
        (!is_owned && ordered_after.is_none()).then_some(MissingProof::MayBeForeign)
    }
}

/// An instance without a node, judged.
struct Judged<'c> {
    instance: &'c Instance,
    missing_proof: Option<MissingProof<'c>>,
    /// Whether it is no longer expected to join.
    is_old: bool,
    is_overdue: bool,
    /// Whether our own order launched it.
    is_ours: bool,
    record: Unregistered,
}

/// Sorts a group's instances without a node into those that are booting, those to end and those to leave alone.
pub(super) fn run<'c>(
    group: &mut GroupState<'c>,
    without_node: &[&'c Instance],
    nodes: &Nodes<'c>,
    evidence: &Evidence<'_, 'c>,
    input: &PlanInput<'_>,
    cleanup: &mut LaunchCleanup,
) {
    let timed_out =
        group.memory.launches.outstanding.time_out(group.spec.overrides.provision_time(input.options), input.now);
    let judged = judge_instances(group, without_node, evidence, input);
    // An instance that we did not order, and that may have joined somewhere, is no sign of a broken group.
    let has_failed = |each: &&Judged<'_>| {
        timed_out.instances.contains(&each.instance.id) && (each.missing_proof.is_none() || each.is_ours)
    };
    cleanup.time_out(group, timed_out.without_instance, "launch", input);
    cleanup.time_out(group, judged.iter().filter(has_failed).count() as u32, "register", input);
    count_launches(group, &judged, input);
    if group.foreign.is_some() {
        return;
    }

    cleanup.findings.extend(unmatched_finding(group, &judged));
    if !cancel_unfilled(group, &judged, nodes, input, cleanup) {
        cleanup.terminations.extend(end_overdue(group, &judged, input));
    }
}

fn count_launches<'c>(group: &mut GroupState<'c>, judged: &[Judged<'c>], input: &PlanInput<'_>) {
    group.awaited = group.memory.launches.outstanding.awaited();
    group.unfilled = group.memory.launches.outstanding.unfilled();
    group.booting = judged.iter().filter(|each| !each.is_old).map(|each| each.instance).collect();
    group.counts.unregistered = group.booting.len() as u32;
    group.counts.long_unregistered = (judged.len() - group.booting.len()) as u32;
    group.late = judged.iter().filter(|each| !each.is_overdue && each.record.is_written_off()).count() as u32;

    let overdue = || judged.iter().filter(|each| each.is_overdue);
    group.may_join_elsewhere = !group.memory.has_had_a_node() && overdue().any(|each| !each.is_ours);
    let stranded = overdue().filter(|each| each.missing_proof.is_some() || !may_end(group, input));
    group.stranded_since = stranded.map(|each| each.record.listed_since()).max();
}

fn judge_instances<'c>(
    group: &GroupState<'c>,
    without_node: &[&'c Instance],
    evidence: &Evidence<'_, 'c>,
    input: &PlanInput<'_>,
) -> Vec<Judged<'c>> {
    // Each unmatched node accounts for at most one of the instances that were there before we looked.
    let mut unmatched_left = evidence.settled_unmatched;
    let judge = |&instance: &&'c Instance| {
        let record = group.memory.launches.outstanding.instance(&instance.id)?;
        let missing_proof = evidence.missing_proof(instance, record, group.is_owned);
        let is_ours = record.ordered_after().is_some();
        let has_joined_perhaps = match missing_proof {
            Some(MissingProof::RepeatedId) => !is_ours,
            Some(MissingProof::MayBeNode(_)) if !record.was_seen_to_launch() && !instance.starting => {
                let any_left = unmatched_left > 0;
                unmatched_left = unmatched_left.saturating_sub(1);
                any_left
            }
            _ => false,
        };
        let is_old = record.is_written_off() || has_joined_perhaps || group.foreign.is_some();
        let is_overdue = record.is_overdue(group.spec.overrides.provision_time(input.options), input.now);
        Some(Judged { instance, missing_proof, is_old, is_overdue, is_ours, record: record.clone() })
    };
    without_node.iter().filter_map(judge).collect()
}

fn unmatched_finding(group: &GroupState<'_>, judged: &[Judged<'_>]) -> Option<Finding> {
    let unproven = judged.iter().filter(|each| each.is_old).filter_map(|each| Some((each.missing_proof?, each)));
    let (why, first) = unproven.clone().min_by_key(|(why, _)| *why)?;
    let id = &first.instance.id;
    let subject = match unproven.count() - 1 {
        0 => format!("the instance {id} matches no node, and is left running"),
        others => format!("the instance {id} and {} match no node, and are left running", counted(others, "other")),
    };
    let (cause, fix) = match why {
        MissingProof::RepeatedId => (
            "several instances or nodes have that id".to_owned(),
            "list each instance by its node's whole provider id, and delete any stale Node".to_owned(),
        ),
        MissingProof::MayBeNode(node) => (
            format!("the node {node} has no provider id that rules it out"),
            "start each kubelet with the provider id of its instance, or end a dead instance by hand".to_owned(),
        ),
        MissingProof::MayBeForeign => (
            "nothing shows that the group is this cluster's".to_owned(),
            "take the group out of discovery or, if it is this cluster's, give it the cluster's tag".to_owned(),
        ),
    };
    let finding = Finding::warning("instances-unmatched", format!("{subject}: {cause}"));
    Some(finding.on_group(group.name()).fixed_by(Fix::advice(fix)))
}

fn may_end(group: &GroupState<'_>, input: &PlanInput<'_>) -> bool {
    group.cannot_shrink().is_none() && !input.options.scale_down_paused
}

fn end_overdue(group: &GroupState<'_>, judged: &[Judged<'_>], input: &PlanInput<'_>) -> Vec<Termination> {
    if !may_end(group, input) {
        return Vec::new();
    }
    // An order that no read has shown may have been lost.
    let size = group.desired.min(group.spec.desired);
    let spare = size.saturating_sub(group.spec.min).saturating_sub(group.memory.removals.len() as u32);
    let proven = judged.iter().filter(|each| each.is_overdue && each.missing_proof.is_none());
    proven.take(spare as usize).map(|each| Termination::new(group.name(), &each.instance.id)).collect()
}

/// Takes back the launches that were written off, or says why they stand. Returns whether it takes them back.
fn cancel_unfilled<'c>(
    group: &GroupState<'c>,
    judged: &[Judged<'_>],
    nodes: &Nodes<'c>,
    input: &PlanInput<'_>,
    cleanup: &mut LaunchCleanup,
) -> bool {
    // Lowering the size would take back the launches that are still awaited just as well.
    if group.unfilled == 0 || group.awaited > 0 {
        return false;
    }
    let to = group.running.max(group.spec.min);
    if let Some((cause, change)) = why_unfilled_stands(group, to, judged, nodes, input) {
        let message = format!(
            "it is short of {} that the cloud cannot launch, and the order stands because {cause}. The group does \
             not grow meanwhile, and a cloud may suspend one that fails for long",
            counted(group.unfilled, "node")
        );
        let fix = change.worded(group.spec, input.wording);
        cleanup.findings.push(Finding::warning("order-unfilled", message).on_group(group.name()).fixed_by(fix));
        return false;
    }
    let is_fresh = group.desired == group.spec.desired
        && group.memory.launches.cancelled_at().is_none_or(|at| input.read.began > at);
    if is_fresh {
        cleanup.cancels.push(Cancel::new(group.name(), group.desired, to));
    }
    is_fresh
}

/// A launch may come through just as the size is lowered, and the cloud then ends an instance of its own choice.
/// So the size is lowered only if no instance that pods could be on can be chosen.
fn why_unfilled_stands<'c>(
    group: &GroupState<'c>,
    to: u32,
    judged: &[Judged<'_>],
    nodes: &Nodes<'c>,
    input: &PlanInput<'_>,
) -> Option<(&'c str, Change)> {
    if to >= group.desired {
        return Some(("the group's minimum size asks for it", Change::SetMinimum(group.running)));
    }
    let has_exposed_node =
        group.nodes(nodes).any(|node| node.is_counted() && node.managed.is_some_and(|(_, it)| !it.protected));
    let mut exposed = judged.iter().filter(|each| !each.instance.protected).peekable();
    let cause = if let Some(cause) = group.cannot_shrink() {
        cause
    } else if input.options.scale_down_paused && exposed.peek().is_some() {
        "scale-down is paused"
    } else if has_exposed_node || exposed.any(|each| each.missing_proof.is_some()) {
        "a lower size could end a running node, should a launch come through at that moment"
    } else if !group.is_owned && !group.memory.launches.outstanding.are_all_ours() {
        "nothing shows that the group is this cluster's"
    } else {
        return None;
    };
    Some((cause, Change::SetDesired(to)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::testing::{Scene, group, node};
    use crate::{Group, Instance};

    /// The instances that are ended, and the findings' codes, once the instance `lost` is overdue.
    fn after_the_provision_time(mut scene: Scene) -> (Vec<String>, Vec<String>) {
        scene.memory = scene.plan().memory().clone();
        scene.wait(16 * 60);
        let plan = scene.plan();
        let ended = plan.terminations().iter().map(|step| step.instance.clone());
        (ended.collect(), plan.findings().iter().map(|finding| finding.code.to_string()).collect())
    }

    fn with_a_lost_instance() -> Group {
        Group { desired: 1, instances: vec![Instance::new("lost")], ..group("web") }
    }

    #[test]
    fn an_instance_is_ended_if_its_group_is_ours_and_no_node_can_be_it() {
        let (ended, _) = after_the_provision_time(Scene::new([]).with(with_a_lost_instance(), [node("n")]));
        assert_eq!(ended, ["lost"]);
    }

    #[test]
    fn short_of_either_proof_it_runs_on_and_a_finding_says_so() {
        let never_had_a_node = Scene::new([]).with(with_a_lost_instance(), []);
        let unmatched = node("agent").spec(json!({ "providerID": "k3s://agent" }));
        let may_be_that_node = Scene::new([unmatched]).with(with_a_lost_instance(), [node("n")]);
        for scene in [never_had_a_node, may_be_that_node] {
            assert_eq!(after_the_provision_time(scene), (vec![], vec!["instances-unmatched".to_owned()]));
        }
    }
}
