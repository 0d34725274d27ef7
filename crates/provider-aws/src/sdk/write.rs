//! Resizes groups. AWS has no compare-and-set, so each write follows a fresh look at its group.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant, SystemTime};

use nodecast_core::{Cancel, ProviderErrorKind, ScaleUp, Termination};
use tokio::sync::OwnedMutexGuard;
use tokio::time::{sleep_until, timeout_at};

use super::api::Lane;
use super::deadline::Deadline;
use super::endings::{Endings, Next};
use super::failure::Failure;
use super::groups::Checks;
use super::{AwsProvider, lock};
use crate::records::GroupRecord;

const SET_DESIRED: &str = "SetDesiredCapacity";
const TERMINATE: &str = "TerminateInstanceInAutoScalingGroup";
/// How long after a read began a size may be written. A change that someone else makes in between is overwritten.
const READ_LASTS: Duration = Duration::from_secs(2);
/// How many reads a resize makes before it gives up.
const READS: u32 = 3;

#[derive(Default)]
pub(super) struct Writer {
    checks: Checks,
    /// Held from the decision to the write, so that two steps on one group cannot undo or repeat each other.
    turns: Mutex<BTreeMap<String, Weak<tokio::sync::Mutex<()>>>>,
    pub endings: Endings,
}

impl Writer {
    async fn turn(&self, group: &str) -> OwnedMutexGuard<()> {
        let turn = {
            let mut turns = lock(&self.turns);
            turns.retain(|_, turn| turn.strong_count() > 0);
            let turn = turns.get(group).and_then(Weak::upgrade).unwrap_or_default();
            turns.insert(group.to_owned(), Arc::downgrade(&turn));
            turn
        };
        turn.lock_owned().await
    }
}

impl AwsProvider {
    pub(super) async fn raise(&self, step: &ScaleUp) -> Result<(), Failure> {
        let _turn = self.writer.turn(&step.group).await;
        let mut sizes = BTreeSet::new();
        for read in 1..=READS {
            let mut read_at = Instant::now();
            let desired = self.look_at(&step.group).await?.desired();
            if desired >= step.to {
                return Ok(());
            }
            sizes.insert(desired);
            // A slow AWS must not stop growth for ever, and nobody else seems to be resizing the group.
            if read == READS && sizes.len() == 1 {
                read_at = Instant::now();
            }
            match self.set_desired(&step.group, step.to, read_at + READ_LASTS).await {
                Err(failure) if failure.kind == ProviderErrorKind::Late => {}
                outcome => return outcome,
            }
        }
        Err(Failure::late(SET_DESIRED, &step.group))
    }

    pub(super) async fn lower(&self, step: &Cancel) -> Result<(), Failure> {
        let _turn = self.writer.turn(&step.group).await;
        for _ in 0..READS {
            let read_at = Instant::now();
            check_cancellation(step, &self.look_at(&step.group).await?)?;
            match self.set_desired(&step.group, step.to, read_at + READ_LASTS).await {
                Err(failure) if failure.kind == ProviderErrorKind::Late => {}
                outcome => return outcome,
            }
        }
        Err(Failure::late(SET_DESIRED, &step.group))
    }

    /// Takes no turn, so that a slow read here cannot make another instance's call late.
    pub(super) async fn prepare_ending(&self, step: &Termination) -> Result<(), Failure> {
        self.writer.endings.forget_look(step);
        self.needs_ending(step).await.map(drop)
    }

    pub(super) async fn end_instance(&self, step: &Termination) -> Result<(), Failure> {
        let _turn = self.writer.turn(&step.group).await;
        self.writer.endings.forget_look(step);
        self.end_once(step, None).await
    }

    pub(super) async fn end_instance_by(&self, step: &Termination, deadline: Instant) -> Result<(), Failure> {
        let Ok(_turn) = timeout_at(deadline.into(), self.writer.turn(&step.group)).await else {
            return Err(Failure::late(TERMINATE, &object_of(step)));
        };
        self.end_once(step, Some(deadline)).await
    }

    /// Whether the call is to be sent. It reads only if no look that was made earlier tells.
    async fn needs_ending(&self, step: &Termination) -> Result<bool, Failure> {
        loop {
            match self.writer.endings.next(step) {
                Next::Send => return Ok(true),
                Next::Nothing => return Ok(false),
                Next::Look(at) => sleep_until(at.into()).await,
            }
            let began = Instant::now();
            let group = self.look_at(&step.group).await?;
            self.writer.endings.note_look(step, &group, began)?;
        }
    }

    /// The caller holds the group's turn.
    async fn end_once(&self, step: &Termination, deadline: Option<Instant>) -> Result<(), Failure> {
        let endings = &self.writer.endings;
        if !self.needs_ending(step).await? {
            endings.forget_look(step);
            return Ok(());
        }
        let deadline = Deadline::new(deadline);
        let request = self.api.autoscaling_once.terminate_instance_in_auto_scaling_group();
        let request = request.instance_id(&step.instance).should_decrement_desired_capacity(true);
        let send = || {
            // The caller may stop waiting before AWS answers.
            endings.note_unanswered(step);
            request.customize().interceptor(deadline.clone()).send()
        };
        let failure = match self.api.call_by(&deadline, Lane::Order, TERMINATE, &object_of(step), send).await {
            Ok(_) => {
                endings.note_agreed(step);
                endings.forget_look(step);
                return Ok(());
            }
            Err(failure) => failure,
        };
        if failure.kind == ProviderErrorKind::Uncertain {
            endings.note_unanswered(step);
        } else {
            endings.forget_call(step);
        }
        // AWS was not asked, so the look is as good as it was.
        if failure.kind != ProviderErrorKind::Late {
            endings.forget_look(step);
        }
        // It went between the look and the call.
        if failure.message.contains("Instance Id not found") { Ok(()) } else { Err(failure) }
    }

    /// A group may have lost its discovery tags since the plan, which is how an operator takes it back.
    async fn look_at(&self, name: &str) -> Result<GroupRecord, Failure> {
        let began = Instant::now();
        let Some(group) = self.writer.checks.look_at(&self.api, name).await? else {
            return Err(Failure::refusal(format!("there is no group {name}")));
        };
        if !self.options.selection.includes(&group) {
            return Err(Failure::refusal(format!("the group {name} is left alone: it is not among those to manage")));
        }
        self.writer.endings.note_listing([&group], began);
        Ok(group)
    }

    async fn set_desired(&self, group: &str, size: u32, deadline: Instant) -> Result<(), Failure> {
        let deadline = Deadline::new(Some(deadline));
        let request = self.api.autoscaling_once.set_desired_capacity().auto_scaling_group_name(group);
        let request = request.desired_capacity(i32::try_from(size).unwrap_or(i32::MAX)).honor_cooldown(false);
        let send = || request.customize().interceptor(deadline.clone()).send();
        let asked = SystemTime::now();
        let outcome = self.api.call_by(&deadline, Lane::Order, SET_DESIRED, group, send).await.map(drop);
        let changed_nothing = outcome.as_ref().is_err_and(|failure| failure.kind != ProviderErrorKind::Uncertain);
        if !changed_nothing {
            self.launches.note_resize(group, asked);
        }
        outcome
    }
}

fn check_cancellation(step: &Cancel, group: &GroupRecord) -> Result<(), Failure> {
    let Cancel { group: name, from, to, .. } = step;
    let cause = if group.desired() != *from {
        format!("its desired size is now {}", group.desired())
    } else if group.active() > *to {
        format!("it has {} instances, and AWS would choose which to end", group.active())
    } else if to > from {
        "that would raise it".to_owned()
    } else {
        return Ok(());
    };
    Err(Failure::refusal(format!("{name} is not lowered from {from} to {to}: {cause}")))
}

fn object_of(step: &Termination) -> String {
    format!("{} in {}", step.instance, step.group)
}
