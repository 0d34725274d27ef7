//! Resizes groups. AWS has no compare-and-set, so each write follows a fresh look at its group.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use nodecast_core::{Cancel, InstanceState, ProviderErrorKind, ScaleUp, Termination};
use tokio::sync::OwnedMutexGuard;
use tokio::time::Instant;

use super::api::Lane;
use super::failure::Failure;
use super::groups::Checks;
use super::{AwsProvider, lock};
use crate::records::GroupRecord;

/// How long a write may take to show in a read.
const LAG: Duration = Duration::from_secs(5);
/// How long a termination is remembered. By then any read shows it.
const REMEMBERED: Duration = Duration::from_secs(600);

#[derive(Default)]
pub(super) struct Writer {
    checks: Checks,
    /// Held from the look to the write, so that two steps on one group cannot undo or repeat each other.
    turns: Mutex<BTreeMap<String, Weak<tokio::sync::Mutex<()>>>>,
    /// When each instance was last asked to end, and whether AWS agreed.
    terminations: Mutex<BTreeMap<String, (Instant, bool)>>,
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

    fn note_termination(&self, instance: &str, agreed: bool) {
        let mut terminations = lock(&self.terminations);
        terminations.retain(|_, (at, _)| at.elapsed() < REMEMBERED);
        terminations.insert(instance.to_owned(), (Instant::now(), agreed));
    }
}

impl AwsProvider {
    pub(super) async fn raise(&self, step: &ScaleUp) -> Result<(), Failure> {
        let _turn = self.writer.turn(&step.group).await;
        if self.existing(&step.group).await?.desired() >= step.to {
            return Ok(());
        }
        self.set_desired(&step.group, step.to).await
    }

    pub(super) async fn lower(&self, step: &Cancel) -> Result<(), Failure> {
        let Cancel { group: name, from, to, .. } = step;
        let _turn = self.writer.turn(name).await;
        let group = self.existing(name).await?;
        let (desired, active) = (group.desired(), group.active());
        let cause = if desired != *from {
            format!("its desired size is now {desired}")
        } else if active > *to {
            format!("it has {active} instances, and AWS would choose which to end")
        } else if to > from {
            "that would raise it".to_owned()
        } else {
            return self.set_desired(name, *to).await;
        };
        Err(Failure::refusal(format!("{name} is not lowered from {from} to {to}: {cause}")))
    }

    pub(super) async fn end_instance(&self, step: &Termination) -> Result<(), Failure> {
        let Termination { group, instance, .. } = step;
        let _turn = self.writer.turn(group).await;
        let earlier = lock(&self.writer.terminations).get(instance).copied();
        if earlier.is_some_and(|(_, agreed)| agreed) || !self.is_running(step).await? {
            return Ok(());
        }
        // An earlier call that got no answer may have worked, and not show yet. A repeat might lower the size twice.
        if let Some((sent, _)) = earlier.filter(|(sent, _)| sent.elapsed() < LAG) {
            tokio::time::sleep_until(sent + LAG).await;
            if !self.is_running(step).await? {
                return Ok(());
            }
        }
        self.writer.note_termination(instance, false);
        let request = self.api.autoscaling_once.terminate_instance_in_auto_scaling_group();
        let send = || request.instance_id(instance).should_decrement_desired_capacity(true).send();
        let object = format!("{instance} in {group}");
        match self.api.call(Lane::Order, "TerminateInstanceInAutoScalingGroup", &object, send).await {
            Err(failure) if failure.kind == ProviderErrorKind::Uncertain => {
                self.writer.note_termination(instance, false);
                Err(failure)
            }
            // It went between the look and the call.
            Err(failure) if failure.message.contains("Instance Id not found") => Ok(()),
            Err(failure) => {
                lock(&self.writer.terminations).remove(instance);
                Err(failure)
            }
            Ok(_) => {
                self.writer.note_termination(instance, true);
                Ok(())
            }
        }
    }

    /// Whether the instance is still there to be ended.
    async fn is_running(&self, step: &Termination) -> Result<bool, Failure> {
        let group = self.look_at(&step.group).await?;
        match group.iter().flat_map(|group| &group.instances).find(|it| it.instance_id == step.instance) {
            Some(instance) if instance.state() == InstanceState::Parked => {
                let (id, state) = (&step.instance, &instance.lifecycle_state);
                Err(Failure::refusal(format!(
                    "{id} is not ended: it is {state}, and outside the size of {}",
                    step.group
                )))
            }
            instance => Ok(instance.is_some_and(|instance| instance.state() == InstanceState::Active)),
        }
    }

    /// A group may have lost its discovery tags since the plan, which is how an operator takes it back.
    async fn look_at(&self, name: &str) -> Result<Option<GroupRecord>, Failure> {
        match self.writer.checks.look_at(&self.api, name).await? {
            Some(group) if !self.options.selection.includes(&group) => {
                Err(Failure::refusal(format!("the group {name} is left alone: it is not among those to manage")))
            }
            group => Ok(group),
        }
    }

    async fn existing(&self, name: &str) -> Result<GroupRecord, Failure> {
        self.look_at(name).await?.ok_or_else(|| Failure::refusal(format!("there is no group {name}")))
    }

    async fn set_desired(&self, group: &str, size: u32) -> Result<(), Failure> {
        let request =
            self.api.autoscaling_once.set_desired_capacity().auto_scaling_group_name(group).honor_cooldown(false);
        let send = || {
            self.resizes.begin(group);
            request.desired_capacity(i32::try_from(size).unwrap_or(i32::MAX)).send()
        };
        self.api.call(Lane::Order, "SetDesiredCapacity", group, send).await.map(drop)
    }
}
