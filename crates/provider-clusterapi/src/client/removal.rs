//! Decides, from one fresh look at a group, what a removal has still to do.
//!
//! It keeps no state between looks. So a retry, a successor after a kill, and a call that finds someone else's change
//! all come to the same answer.

use nodecast_core::{ProviderError, ProviderErrorKind};

use crate::members::Members;
use crate::objects::Machine;

#[derive(Clone, Copy)]
pub(super) enum Goal<'a> {
    /// End the instance with this id, and lower the count by one.
    End(&'a str),
    /// Lower the count, deleting only Machines that never launched.
    Cancel { from: u32, to: u32 },
}

pub(super) enum Next<'s> {
    Done,
    /// Cluster API has to catch up with the count first, for this reason.
    Wait(&'static str),
    Lower(Lowering<'s>),
}

/// With exactly these Machines marked, this count deletes them and no other.
pub(super) struct Lowering<'s> {
    pub(super) victims: Vec<&'s Machine>,
    pub(super) to: u32,
}

pub(super) fn next<'s>(goal: Goal<'_>, members: &Members<'s>, min: u32) -> Result<Next<'s>, ProviderError> {
    let refuse = |cause: &str| error(members, ProviderErrorKind::Refused, cause);
    let lowering = match goal {
        Goal::End(instance) => {
            let Some(victim) = victim(instance, members).map_err(|cause| refuse(&cause))? else {
                return Ok(Next::Done);
            };
            Lowering { victims: vec![victim], to: members.replicas.saturating_sub(1) }
        }
        Goal::Cancel { from, to } => cancellation(from, to, members).map_err(|cause| refuse(&cause))?,
    };
    if let Some(cause) = members.why_held().or_else(|| members.why_marks_fail()) {
        return Err(refuse(&cause));
    }
    if lowering.to < min {
        return Err(refuse("it would go under its minimum size"));
    }
    // A mark made now could be taken for the one that the count was lowered for, and leave that Machine running.
    if members.surplus() > 0 {
        return Ok(Next::Wait("Cluster API has yet to delete the Machines that are too many"));
    }
    let too_many = members.active().count().saturating_sub(lowering.to as usize);
    if too_many < lowering.victims.len() {
        return Ok(Next::Wait("it has fewer Machines than replicas, so a lower count would delete none"));
    }
    check_other_marks(&lowering, members)?;
    Ok(Next::Lower(lowering))
}

/// `None` if it has gone, or is sure to.
fn victim<'s>(instance: &str, members: &Members<'s>) -> Result<Option<&'s Machine>, String> {
    if members.bare_instances().any(|id| id.eq_ignore_ascii_case(instance)) {
        return Err(format!("{instance} has no Machine to mark"));
    }
    // The plan did not know this id, so it has not ruled out that the Machine is one of the nodes.
    if members.active().any(|machine| machine.provider_id.is_some() && machine.id.to_string() == instance) {
        return Err(format!("{instance} has got a provider id since the plan"));
    }
    let named: Vec<_> = members.active().filter(|it| it.instance_id().eq_ignore_ascii_case(instance)).collect();
    match named[..] {
        [] => Ok(None),
        [machine] if machine.mark.is_some() && members.marks_are_due() => Ok(None),
        [machine] => Ok(Some(machine)),
        _ => Err(format!("several Machines have the provider id {instance}")),
    }
}

fn cancellation<'s>(from: u32, to: u32, members: &Members<'s>) -> Result<Lowering<'s>, String> {
    if members.replicas != from || to > from {
        return Err(format!("it was to go from {from} to {to}, and has {} replicas", members.replicas));
    }
    let excess = members.active().count().saturating_sub(to as usize);
    let mut victims: Vec<_> = members.active().filter(|machine| machine.never_launched()).collect();
    if victims.len() < excess {
        return Err(format!("more than {to} of its Machines have not failed"));
    }
    victims.sort_by_key(|machine| machine.mark.is_none());
    victims.truncate(excess);
    Ok(Lowering { victims, to })
}

fn check_other_marks(lowering: &Lowering<'_>, members: &Members<'_>) -> Result<(), ProviderError> {
    let is_victim = |machine: &Machine| lowering.victims.iter().any(|victim| victim.id == machine.id);
    let others = members.marked().filter(|machine| !is_victim(machine));
    let Some(other) = others.min_by_key(|machine| machine.has_own_mark()) else { return Ok(()) };
    // A mark of our own comes off in time. Anybody else's is theirs to take off.
    let kind = if other.has_own_mark() { ProviderErrorKind::Throttled } else { ProviderErrorKind::Refused };
    Err(error(members, kind, &format!("the Machine {} is marked for deletion, and could go instead", other.id.name)))
}

fn error(members: &Members<'_>, kind: ProviderErrorKind, cause: &str) -> ProviderError {
    ProviderError::new(kind, format!("{} is not scaled down: {cause}", members.group.id))
}
