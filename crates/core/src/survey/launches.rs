//! Squares a group's inventory with the orders in memory: what is on its way, what has failed, and what to take back.

use std::collections::BTreeMap;
use std::time::Duration;

use foldhash::HashSet;

use super::member::{Member, Phase};
use super::{Fleet, Setting};
use crate::inventory::{Instance, InstanceState};
use crate::memory::records::{GroupMemory, Rest, Unregistered};
use crate::plan::{Cancel, Notice, Termination};
use crate::text::counted;
use crate::time::Time;

/// How long after a write a cloud may still answer as if it had not happened.
const CONSISTENCY_LAG: Duration = Duration::from_secs(20);
/// How far the cloud's clock may be behind ours.
const CLOCK_SKEW: Duration = Duration::from_secs(30);
/// How long a confirmed termination outranks an inventory that still lists the instance.
const ENDING_TIME: Duration = Duration::from_secs(15 * 60);

/// What the launches of all groups call for.
#[derive(Default)]
pub(crate) struct Upkeep {
    pub(crate) cancels: Vec<Cancel>,
    pub(crate) terminations: Vec<Termination>,
    pub(crate) notices: Vec<Notice>,
}

impl Setting<'_> {
    fn read_may_miss(&self, written_at: Time) -> bool {
        self.read_at < written_at + CONSISTENCY_LAG
    }
}

/// Drops the terminations that the inventory has caught up with, or has shown not to have happened.
pub(super) fn prune_endings(memory: &mut GroupMemory, instances: &[Instance], setting: &Setting<'_>) {
    memory.endings.retain(|id, ending| {
        let listed = || instances.iter().any(|instance| instance.id == *id);
        setting.read_may_miss(ending.at) || (ending.confirmed && setting.now < ending.at + ENDING_TIME && listed())
    });
}

impl<'c> Fleet<'c> {
    /// Works out the desired size, and which instances and launches are still to come.
    pub(super) fn square(&mut self, members: &[Member<'c>], setting: &Setting<'_>, upkeep: &mut Upkeep) {
        let listed = self.group.instances.iter().filter(|instance| instance.state == InstanceState::Active);
        let (ending, active): (Vec<_>, Vec<_>) =
            listed.partition(|instance| self.memory.endings.contains_key(&instance.id));
        let read = self.group.desired.saturating_sub(ending.len() as u32);
        self.desired = read;
        self.memory.backoff.take_if(|rest| setting.now >= rest.until.max(rest.at + setting.options.backoff_reset));
        if let Some(message) = self.memory.refusal.take() {
            self.back_off("cloudProviderError", message, setting);
        }
        self.weigh_order(read, setting);
        // The size of a group that is left alone may not be in nodes at all.
        let missing =
            if self.group.unsupported.is_some() { 0 } else { self.desired.saturating_sub(active.len() as u32) };
        self.watch_launches(missing, read, setting, upkeep);
        self.cancel_unfilled(members, active.len() as u32, setting, upkeep);
        self.watch_instances(members, &active, setting, upkeep);
    }

    /// An order outranks a read that may be from before it.
    fn weigh_order(&mut self, read: u32, setting: &Setting<'_>) {
        let Some(order) = &mut self.memory.order else { return };
        if read >= order.to {
            order.confirmed = true;
        } else if setting.read_may_miss(order.touched) {
            self.desired = order.to;
            self.retry_from = (!order.confirmed && setting.now < order.at + CONSISTENCY_LAG).then_some(read);
        } else if let Some(error) =
            self.memory.order.take().filter(|order| !order.confirmed).and_then(|order| order.error)
        {
            self.back_off("cloudProviderError", error, setting);
        }
    }

    fn watch_launches(&mut self, missing: u32, read: u32, setting: &Setting<'_>, upkeep: &mut Upkeep) {
        let memory = &mut self.memory;
        memory.unfilled = memory.unfilled.min(missing);
        self.awaited = missing - memory.unfilled;
        memory.short_since = (self.awaited > 0).then(|| memory.short_since.unwrap_or(setting.now));
        let Some(since) = memory.short_since else { return };
        let failure = self.group.launch_failure.as_ref().filter(|failure| {
            let at = Time::from(failure.at);
            read == self.desired
                && Some(at) > memory.failure_at
                && memory.order.as_ref().is_none_or(|order| at + CLOCK_SKEW >= order.at)
        });
        let nodes = self.awaited;
        if let Some(failure) = failure {
            memory.failure_at = Some(failure.at.into());
            let (group, code, message) = (self.group.name.clone(), failure.code.clone(), failure.message.clone());
            self.back_off(&code, message.clone(), setting);
            upkeep.notices.push(Notice::LaunchFailed { group, nodes, code, message });
        } else if setting.now > since + setting.options.max_node_provision_time {
            self.time_out(nodes, "launch", setting, upkeep);
        } else {
            return;
        }
        (self.memory.unfilled, self.memory.short_since, self.awaited) = (missing, None, 0);
    }

    /// An order is an absolute size, so one made from a read that misses a cancellation would undo it.
    pub(super) fn may_miss_cancellation(&self, setting: &Setting<'_>) -> bool {
        self.memory.cancelled_at.is_some_and(|at| setting.read_may_miss(at))
    }

    fn may_shrink(&self, setting: &Setting<'_>) -> bool {
        self.group.cannot_shrink.is_none() && self.group.unsupported.is_none() && setting.every_node_is_known
    }

    /// A launch may come through just as the size is lowered, and the cloud then ends an instance of its own choice.
    /// So the size is lowered only if no node that pods could be on can be chosen.
    fn cancel_unfilled(&self, members: &[Member<'c>], active: u32, setting: &Setting<'_>, upkeep: &mut Upkeep) {
        let to = self.desired.saturating_sub(self.memory.unfilled).max(active).max(self.group.min);
        let can_be_chosen = |member: &Member<'_>| {
            member.is_counted() && member.managed.is_some_and(|(_, instance)| !instance.protected)
        };
        let is_fresh =
            self.desired == self.group.desired && self.memory.cancelled_at.is_none_or(|at| setting.read_at > at);
        if to < self.desired && is_fresh && self.may_shrink(setting) && !self.members(members).any(can_be_chosen) {
            upkeep.cancels.push(Cancel::new(&self.group.name, self.desired, to));
        }
    }

    fn watch_instances(
        &mut self,
        members: &[Member<'c>],
        active: &[&'c Instance],
        setting: &Setting<'_>,
        upkeep: &mut Upkeep,
    ) {
        let registered: HashSet<_> = self.members(members).filter_map(|member| Some(&member.managed?.1.id)).collect();
        let mut unregistered: Vec<_> =
            active.iter().copied().filter(|instance| !registered.contains(&instance.id)).collect();
        unregistered.sort_by_key(|instance| &instance.id);
        let is_cancelling = upkeep.cancels.last().is_some_and(|cancel| cancel.group == self.group.name);
        let above_minimum =
            self.desired.saturating_sub(self.group.min).saturating_sub(self.memory.removals.len() as u32);
        let mut spare = if self.may_shrink(setting) && !is_cancelling { above_minimum } else { 0 };
        let (mut records, mut newly_late) = (BTreeMap::new(), 0);
        for instance in unregistered {
            let mut record = self
                .memory
                .unregistered
                .remove(&instance.id)
                .unwrap_or(Unregistered { since: setting.now, late: false });
            if setting.now <= record.since + setting.options.max_node_provision_time {
                self.booting.push(instance);
                self.counts.unregistered += 1;
            } else {
                newly_late += u32::from(!std::mem::replace(&mut record.late, true));
                self.counts.long_unregistered += 1;
                if spare > 0 {
                    spare -= 1;
                    upkeep.terminations.push(Termination::new(&self.group.name, &instance.id));
                }
            }
            records.insert(instance.id.clone(), record);
        }
        self.memory.unregistered = records;
        if newly_late > 0 {
            self.time_out(newly_late, "register", setting, upkeep);
        }
    }

    /// Ends an order once nothing of it is on its way. Returns any zone that its trial node missed, and that node.
    pub(super) fn close_order(
        &mut self,
        members: &[Member<'c>],
        setting: &Setting<'_>,
        upkeep: &mut Upkeep,
    ) -> Option<(String, String)> {
        let is_over = self.upcoming(members) == 0 && self.desired <= self.group.desired;
        let order =
            self.memory.order.take_if(|order| is_over && order.confirmed).filter(|order| order.to > order.from)?;
        self.memory.grown_at = Some(order.at);
        // Creation times are in whole seconds.
        let is_new = |member: &&Member<'_>| {
            member.node.created.is_some_and(|created| created + Duration::from_secs(1) > order.at)
        };
        let arrived: Vec<_> = self.members(members).filter(is_new).collect();
        let stuck = arrived.iter().filter(|member| member.phase == Phase::Unready).count() as u32;
        if stuck > 0 {
            self.time_out(stuck, "turn ready", setting, upkeep);
        } else if !arrived.is_empty() {
            self.memory.backoff.take_if(|rest| rest.at < order.at);
        }
        let missed = order.zone.filter(|zone| arrived.iter().all(|member| member.zone != zone))?;
        Some((missed, arrived.first()?.name.to_string()))
    }

    fn time_out(&mut self, nodes: u32, step: &str, setting: &Setting<'_>, upkeep: &mut Upkeep) {
        self.back_off("timeout", format!("{} did not {step} in time", counted(nodes, "node")), setting);
        upkeep.notices.push(Notice::LaunchTimedOut { group: self.group.name.clone(), nodes });
    }

    /// Further failures of the same order, during a back-off, do not lengthen it.
    fn back_off(&mut self, code: &str, message: String, &Setting { options, now, .. }: &Setting<'_>) {
        if self.memory.backoff.as_ref().is_some_and(|rest| now < rest.until) {
            return;
        }
        let strikes = self.memory.backoff.as_ref().map_or(0, |rest| rest.strikes);
        let wait = options
            .initial_backoff
            .saturating_mul(2u32.saturating_pow(strikes))
            .min(options.max_backoff.max(options.initial_backoff));
        self.memory.backoff = Some(Rest {
            at: now,
            until: now + wait,
            strikes: strikes.saturating_add(1),
            code: code.to_owned(),
            message,
        });
    }
}
