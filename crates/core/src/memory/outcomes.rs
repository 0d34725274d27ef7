//! How the caller tells memory what became of a plan's steps.

use std::time::SystemTime;

use super::Memory;
use super::records::{Ending, Order};
use crate::plan::{Cancel, GrowthCause, ScaleDown, ScaleUp, Termination};
use crate::provider::{ProviderError, ProviderErrorKind};
use crate::time::Time;

/// A call to the cloud that a plan asks for. Pass a reference to the step itself.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Step<'a> {
    /// [`CloudProvider::grow`](crate::CloudProvider::grow).
    Grow(&'a ScaleUp),
    /// [`CloudProvider::cancel`](crate::CloudProvider::cancel).
    Cancel(&'a Cancel),
    /// [`CloudProvider::terminate`](crate::CloudProvider::terminate).
    Terminate(&'a Termination),
}

impl<'a> From<&'a ScaleUp> for Step<'a> {
    fn from(step: &'a ScaleUp) -> Self {
        Self::Grow(step)
    }
}

impl<'a> From<&'a Cancel> for Step<'a> {
    fn from(step: &'a Cancel) -> Self {
        Self::Cancel(step)
    }
}

impl<'a> From<&'a Termination> for Step<'a> {
    fn from(step: &'a Termination) -> Self {
        Self::Terminate(step)
    }
}

impl Memory {
    /// Notes a step before it is sent, so that a plan made meanwhile, or after a crash, allows for it.
    pub fn begin<'a>(&mut self, step: impl Into<Step<'a>>, now: SystemTime) {
        let now = Time::from(now);
        match step.into() {
            Step::Grow(step) => {
                let group = self.group(&step.group);
                match &mut group.order {
                    Some(order) if step.cause == GrowthCause::Retry || (order.to == step.to && !order.confirmed) => {
                        order.touched = now
                    }
                    order => {
                        let (from, to, zone) = (step.from, step.to, step.expected_zone.clone());
                        *order = Some(Order { from, to, at: now, touched: now, confirmed: false, error: None, zone });
                        group.short_since = Some(now);
                    }
                }
            }
            Step::Cancel(step) => self.group(&step.group).cancelled_at = Some(now),
            Step::Terminate(step) => {
                let group = self.group(&step.group);
                let is_new =
                    group.endings.insert(step.instance.clone(), Ending { at: now, confirmed: false }).is_none();
                if let Some(order) = group.order.as_mut().filter(|_| is_new) {
                    (order.from, order.to) = (order.from.saturating_sub(1), order.to.saturating_sub(1));
                }
            }
        }
    }

    /// Notes a step's outcome, and the step itself if [`begin`](Self::begin) was not called.
    ///
    /// A refused order backs its group off. One that got no clear answer stands, and is sent again, until a fresh
    /// inventory tells what became of it.
    pub fn record<'a>(&mut self, step: impl Into<Step<'a>>, outcome: &Result<(), ProviderError>, now: SystemTime) {
        let (step, error) = (step.into(), outcome.as_ref().err());
        let refusal = error.filter(|error| error.kind() == ProviderErrorKind::Refused);
        match step {
            Step::Grow(grow) => {
                if self.group(&grow.group).order.as_ref().is_none_or(|order| order.confirmed && order.to < grow.to) {
                    self.begin(step, now);
                }
                let group = self.group(&grow.group);
                let Some(order) = &mut group.order else { return };
                order.touched = now.into();
                // The first send may have worked, so a refused retry settles nothing: only a fresh read does.
                if let Some(refusal) = refusal.filter(|_| grow.cause == GrowthCause::Retry) {
                    order.error = Some(refusal.to_string());
                    return;
                }
                order.confirmed |= error.is_none() || refusal.is_some();
                order.error =
                    error.filter(|error| error.kind() == ProviderErrorKind::Uncertain).map(ToString::to_string);
                if let Some(refusal) = refusal {
                    (order.to, order.zone, group.refusal) = (order.from, None, Some(refusal.to_string()));
                }
            }
            Step::Cancel(_) => self.begin(step, now),
            Step::Terminate(termination) => {
                self.begin(step, now);
                let endings = &mut self.group(&termination.group).endings;
                match refusal {
                    Some(_) => endings.remove(&termination.instance),
                    None => endings
                        .insert(termination.instance.clone(), Ending { at: now.into(), confirmed: error.is_none() }),
                };
            }
        }
    }

    /// Notes that a node's removal has begun. It then counts against minimum sizes and the limits on removals at once.
    pub fn begin_removal(&mut self, step: &ScaleDown, now: SystemTime) {
        let group = self.group(&step.termination.group);
        group.removals.insert(step.node.clone(), step.evictions.iter().any(|eviction| !eviction.daemon));
        group.shrunk_at = Some(now.into());
    }

    /// Notes that a node's removal is over. A failure pauses scale-down, and spares that node for a while.
    pub fn end_removal(&mut self, node: &str, succeeded: bool, now: SystemTime) {
        let now = Time::from(now);
        for group in self.groups.values_mut() {
            match group.removals.remove(node) {
                Some(_) if succeeded => group.shrunk_at = Some(now),
                Some(_) => {
                    group.removal_failed_at = Some(now);
                    group.failed_removals.insert(node.to_owned(), now);
                }
                None => {}
            }
        }
    }

    /// Notes that a node's removal was called off, as by a restart or an operator's pause. No pause follows.
    pub fn abandon_removal(&mut self, node: &str) {
        self.groups.values_mut().for_each(|group| group.removals.retain(|known, _| known != node));
    }

    /// The nodes whose removal has begun and not ended. After a restart, abandon those that are no longer being drained.
    pub fn removals(&self) -> impl Iterator<Item = &str> {
        self.groups.values().flat_map(|group| group.removals.keys().map(String::as_str))
    }
}
