//! Ends instances that never joined, and takes back launches that failed.
//!
//! An instance that seems to have no node may be running another cluster's pods, or ours under an id that we cannot
//! read. So it is ended only with proof on two counts: that it is this cluster's, and that no node here can be it.

use super::matching::{Matches, UnmatchedNode};
use crate::change::Change;
use crate::finding::{Finding, Fix};
use crate::inventory::Instance;
use crate::memory::outstanding::Unregistered;
use crate::nodes::NodeState;
use crate::nodes::PlanInput;
use crate::plan::Notice;
use crate::state::GroupState;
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
    pub(super) unmatched: &'a [UnmatchedNode<'c>],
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
}

impl<'c> GroupState<'c> {
    /// Sorts the instances without a node into those that are booting, those to end and those to leave alone.
    pub(super) fn clean_up(
        &mut self,
        without_node: &[&'c Instance],
        members: &[NodeState<'c>],
        evidence: &Evidence<'_, 'c>,
        input: &PlanInput<'_>,
        cleanup: &mut LaunchCleanup,
    ) {
        let timed_out = self.memory.launches.outstanding.time_out(input.options.max_node_provision_time, input.now);
        let judged = self.judge_instances(without_node, evidence, input);
        // An instance that we did not order, and that may have joined somewhere, is no sign of a broken group.
        let has_failed = |each: &&Judged<'_>| {
            timed_out.instances.contains(&each.instance.id) && (each.missing_proof.is_none() || self.ordered(each))
        };
        let never_registered = judged.iter().filter(has_failed).count() as u32;
        self.time_out(timed_out.without_instance, "launch", input, cleanup);
        self.time_out(never_registered, "register", input, cleanup);

        self.awaited = self.memory.launches.outstanding.awaited();
        self.unfilled = self.memory.launches.outstanding.unfilled();
        self.booting = judged.iter().filter(|each| !each.is_old).map(|each| each.instance).collect();
        self.counts.unregistered = self.booting.len() as u32;
        self.counts.long_unregistered = (judged.len() - self.booting.len()) as u32;
        let is_late_launch =
            |each: &&Judged<'_>| !each.is_overdue && self.record(each).is_some_and(Unregistered::is_written_off);
        self.late = judged.iter().filter(is_late_launch).count() as u32;
        self.may_join_elsewhere =
            !self.memory.has_had_a_node() && judged.iter().any(|each| each.is_overdue && !self.ordered(each));
        let is_stranded =
            |each: &&Judged<'_>| each.is_overdue && (each.missing_proof.is_some() || !self.may_end(input));
        let stranded = judged.iter().filter(is_stranded).filter_map(|each| self.record(each));
        self.stranded_since = stranded.map(Unregistered::listed_since).max();
        if self.foreign.is_some() {
            return;
        }

        cleanup.findings.extend(self.unmatched_finding(&judged));
        if !self.cancel_unfilled(&judged, members, input, cleanup) {
            self.end_overdue(&judged, input, cleanup);
        }
    }

    fn judge_instances(
        &self,
        without_node: &[&'c Instance],
        evidence: &Evidence<'_, 'c>,
        input: &PlanInput<'_>,
    ) -> Vec<Judged<'c>> {
        // Each unmatched node accounts for at most one of the instances that were there before we looked.
        let mut unmatched_left = evidence.settled_unmatched;
        let judge = |&instance: &&'c Instance| {
            let record = self.memory.launches.outstanding.instance(&instance.id)?;
            let missing_proof = evidence.missing_proof(instance, record, self.is_owned);
            let has_joined_perhaps = match missing_proof {
                Some(MissingProof::RepeatedId) => record.ordered_after().is_none(),
                Some(MissingProof::MayBeNode(_)) if !record.was_seen_to_launch() && !instance.starting => {
                    let any_left = unmatched_left > 0;
                    unmatched_left = unmatched_left.saturating_sub(1);
                    any_left
                }
                _ => false,
            };
            let is_old = record.is_written_off() || has_joined_perhaps || self.foreign.is_some();
            let is_overdue = record.is_overdue(input.options.max_node_provision_time, input.now);
            Some(Judged { instance, missing_proof, is_old, is_overdue })
        };
        without_node.iter().filter_map(judge).collect()
    }

    fn record(&self, judged: &Judged<'_>) -> Option<&Unregistered> {
        self.memory.launches.outstanding.instance(&judged.instance.id)
    }

    fn ordered(&self, judged: &Judged<'_>) -> bool {
        self.record(judged).is_some_and(|record| record.ordered_after().is_some())
    }

    fn unmatched_finding(&self, judged: &[Judged<'_>]) -> Option<Finding> {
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
        Some(finding.on_group(&self.group.name).fixed_by(Fix::advice(fix)))
    }

    fn may_end(&self, input: &PlanInput<'_>) -> bool {
        self.group.cannot_shrink.is_none() && self.group.unsupported.is_none() && !input.options.scale_down_paused
    }

    fn end_overdue(&self, judged: &[Judged<'_>], input: &PlanInput<'_>, cleanup: &mut LaunchCleanup) {
        if !self.may_end(input) {
            return;
        }
        // An order that no read has shown may have been lost.
        let size = self.desired.min(self.group.desired);
        let spare = size.saturating_sub(self.group.min).saturating_sub(self.memory.removals.len() as u32);
        let proven = judged.iter().filter(|each| each.is_overdue && each.missing_proof.is_none());
        let steps = proven.take(spare as usize).map(|each| Termination::new(&self.group.name, &each.instance.id));
        cleanup.terminations.extend(steps);
    }

    /// Takes back the launches that were written off, or says why they stand. Returns whether it takes them back.
    fn cancel_unfilled(
        &self,
        judged: &[Judged<'_>],
        members: &[NodeState<'c>],
        input: &PlanInput<'_>,
        cleanup: &mut LaunchCleanup,
    ) -> bool {
        // Lowering the size would take back the launches that are still awaited just as well.
        if self.unfilled == 0 || self.awaited > 0 {
            return false;
        }
        let to = self.running.max(self.group.min);
        if let Some((cause, change)) = self.why_unfilled_stands(to, judged, members, input) {
            let message = format!(
                "it is short of {} that the cloud cannot launch, and the order stands because {cause}. The group does \
                 not grow meanwhile, and a cloud may suspend one that fails for long",
                counted(self.unfilled, "node")
            );
            let fix = change.worded(self.group, input.wording);
            cleanup.findings.push(Finding::warning("order-unfilled", message).on_group(&self.group.name).fixed_by(fix));
            return false;
        }
        let is_fresh = self.desired == self.group.desired
            && self.memory.launches.cancelled_at().is_none_or(|at| input.read.began > at);
        if is_fresh {
            cleanup.cancels.push(Cancel::new(&self.group.name, self.desired, to));
        }
        is_fresh
    }

    /// A launch may come through just as the size is lowered, and the cloud then ends an instance of its own choice.
    /// So the size is lowered only if no instance that pods could be on can be chosen.
    fn why_unfilled_stands(
        &self,
        to: u32,
        judged: &[Judged<'_>],
        members: &[NodeState<'c>],
        input: &PlanInput<'_>,
    ) -> Option<(&str, Change)> {
        if to >= self.desired {
            return Some(("the group's minimum size asks for it", Change::SetMinimum(self.running)));
        }
        let has_exposed_node = self
            .members(members)
            .any(|member| member.is_counted() && member.managed.is_some_and(|(_, instance)| !instance.protected));
        let mut exposed = judged.iter().filter(|each| !each.instance.protected).peekable();
        let cause = if let Some(cause) = &self.group.cannot_shrink {
            cause
        } else if input.options.scale_down_paused && exposed.peek().is_some() {
            "scale-down is paused"
        } else if has_exposed_node || exposed.any(|each| each.missing_proof.is_some()) {
            "a lower size could end a running node, should a launch come through at that moment"
        } else if !self.is_owned && !self.memory.launches.outstanding.are_all_ours() {
            "nothing shows that the group is this cluster's"
        } else {
            return None;
        };
        Some((cause, Change::SetDesired(to)))
    }
}
