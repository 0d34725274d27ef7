//! Resizes groups. Each write follows a fresh look at its group, and fails if the group has changed since.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Weak};
use std::time::Duration;

use jiff::Timestamp;
use nodecast_core::{ProviderError, ProviderErrorKind, ScaleUp, printable};
use parking_lot::Mutex;
use tokio::sync::OwnedMutexGuard;
use tokio::time::{Instant, sleep};

use super::api::Api;
use super::marks::{CALL_LIFETIME, Mark};
use super::removal::{self, Goal, Next};
use crate::annotations::Annotations;
use crate::members::Members;
use crate::names::Id;
use crate::objects::{Machine, OWN_MARK, Scalable};
use crate::store::Store;

/// How often a write is tried while others keep changing its object. A status update is such a change.
const ATTEMPTS: usize = 8;
/// The wait between looks while Cluster API catches up with a count. It usually takes under a second.
const CATCH_UP: Duration = Duration::from_millis(250);

pub(super) struct Writer {
    api: Arc<Api>,
    /// Held from the first look to the last write, so that two steps on one group cannot use each other's marks.
    turns: Mutex<BTreeMap<Id, Weak<tokio::sync::Mutex<()>>>>,
}

/// A managed group as it is now.
struct Look {
    group: Scalable,
    store: Store,
    min: u32,
    max: u32,
}

/// The marks of one call.
struct Marking {
    value: String,
    /// The Machines that had no mark before, and that may have this one now.
    added: BTreeSet<Id>,
}

impl Writer {
    pub(super) fn new(api: Arc<Api>) -> Self {
        Self { api, turns: Mutex::default() }
    }

    pub(super) async fn grow(&self, step: &ScaleUp) -> Result<(), ProviderError> {
        let id = id_of(&step.group)?;
        let _turn = self.turn(&id).await;
        let stop = |kind, cause: &str| Err(ProviderError::new(kind, format!("{id} is not scaled up: {cause}")));
        for _ in 0..ATTEMPTS {
            let look = self.look(&id).await?;
            let members = self.members(&look);
            if members.replicas >= step.to {
                return Ok(());
            }
            if let Some(cause) = members.why_held() {
                return stop(ProviderErrorKind::Refused, &cause);
            }
            if step.to > look.max {
                return stop(ProviderErrorKind::Refused, &format!("{} is above its maximum size", step.to));
            }
            // A higher count would keep a Machine whose node has been drained and given up.
            if members.marks_are_due() && members.marked().any(Machine::has_own_mark) {
                return stop(ProviderErrorKind::Throttled, "Cluster API has yet to delete a Machine that was removed");
            }
            match self.api.scale(&look.group, step.to).await {
                Err(failure) if failure.is_conflict() => {}
                outcome => return outcome.map_err(|failure| failure.of_resize()),
            }
        }
        Err(keeps_changing(&id))
    }

    /// Waits until [`shrink`](Self::shrink) would go ahead. It writes nothing, and holds up no other step.
    pub(super) async fn check(&self, group: &str, goal: Goal<'_>) -> Result<(), ProviderError> {
        let id = id_of(group)?;
        let give_up = Instant::now() + CALL_LIFETIME;
        loop {
            let look = self.look(&id).await?;
            let has_time = Instant::now() < give_up;
            match removal::next(goal, &self.members(&look), look.min) {
                Ok(Next::Done | Next::Lower(_)) => return Ok(()),
                Ok(Next::Wait(cause)) if !has_time => {
                    return Err(not_lowered(&id, ProviderErrorKind::Throttled, cause));
                }
                // Another removal may be between its two writes.
                Err(error) if !has_time || error.kind() != ProviderErrorKind::Throttled => return Err(error),
                _ => sleep(CATCH_UP * 4).await,
            }
        }
    }

    pub(super) async fn shrink(
        &self,
        group: &str,
        goal: Goal<'_>,
        deadline: Option<Instant>,
    ) -> Result<(), ProviderError> {
        let id = id_of(group)?;
        let _turn = self.turn(&id).await;
        let latest = Instant::now() + CALL_LIFETIME;
        let deadline = deadline.map_or(latest, |deadline| deadline.min(latest));
        let mut marking = Marking { value: format!("{OWN_MARK}{}", Timestamp::now()), added: BTreeSet::new() };
        let Err(error) = self.mark_and_lower(&id, goal, deadline, &mut marking).await else { return Ok(()) };
        if error.kind() == ProviderErrorKind::Uncertain {
            // The marks stay, since the write may yet land.
            return if self.is_reached(&id, goal).await { Ok(()) } else { Err(error) };
        }
        for machine in &marking.added {
            if let Err(failure) = self.unmark(machine, &marking.value).await {
                tracing::warn!("a mark stays for now: {}", printable(&failure.to_string()));
            }
        }
        Err(error)
    }

    /// The count is lowered only after a look that shows every mark in place.
    async fn mark_and_lower(
        &self,
        id: &Id,
        goal: Goal<'_>,
        deadline: Instant,
        marking: &mut Marking,
    ) -> Result<(), ProviderError> {
        let mut attempts = 0;
        while attempts < ATTEMPTS {
            let look = self.look(id).await?;
            let lowering = match removal::next(goal, &self.members(&look), look.min)? {
                Next::Done => return Ok(()),
                Next::Wait(_) if Instant::now() + CATCH_UP < deadline => {
                    sleep(CATCH_UP).await;
                    continue;
                }
                Next::Wait(cause) => return Err(not_lowered(id, ProviderErrorKind::Late, cause)),
                Next::Lower(_) if Instant::now() > deadline => {
                    return Err(not_lowered(id, ProviderErrorKind::Late, "the management cluster answered too slowly"));
                }
                Next::Lower(lowering) => lowering,
            };
            attempts += 1;
            // An earlier call's mark is written anew, so that nobody takes it for stale while this call relies on it.
            let needs_mark = |machine: &&Machine| match &machine.mark {
                Some(mark) => machine.has_own_mark() && *mark != marking.value,
                None => true,
            };
            let unmarked: Vec<&Machine> = lowering.victims.into_iter().filter(needs_mark).collect();
            if unmarked.is_empty() {
                match self.api.scale(&look.group, lowering.to).await {
                    Err(failure) if failure.is_conflict() => {}
                    outcome => return outcome.map_err(|failure| failure.of_resize()),
                }
            }
            for machine in unmarked {
                self.mark(machine, marking).await?;
            }
        }
        Err(keeps_changing(id))
    }

    /// If the Machine has changed meanwhile it is left, and the next look sees that.
    async fn mark(&self, machine: &Machine, marking: &mut Marking) -> Result<(), ProviderError> {
        if machine.mark.is_none() {
            marking.added.insert(machine.id.clone());
        }
        let is_unchanged = |now: &Machine| now.provider_id == machine.provider_id && now.mark == machine.mark;
        match self.api.set_mark(&machine.id, Some(&marking.value), is_unchanged).await {
            Err(failure) if !failure.is_conflict() => Err(failure.into()),
            _ => Ok(()),
        }
    }

    async fn unmark(&self, machine: &Id, value: &str) -> Result<bool, ProviderError> {
        for _ in 0..ATTEMPTS {
            match self.api.set_mark(machine, None, |now| now.mark.as_deref() == Some(value)).await {
                Err(failure) if failure.is_conflict() => {}
                outcome => return Ok(outcome?),
            }
        }
        Err(keeps_changing(machine))
    }

    async fn is_reached(&self, id: &Id, goal: Goal<'_>) -> bool {
        let Ok(look) = self.look(id).await else { return false };
        let members = self.members(&look);
        match goal {
            Goal::End(_) => matches!(removal::next(goal, &members, look.min), Ok(Next::Done)),
            Goal::Cancel { to, .. } => members.replicas == to,
        }
    }

    /// Takes these marks off, unless Cluster API has Machines to delete: a mark may then be what chooses them.
    pub(super) async fn unmark_stale(&self, id: &Id, marks: &BTreeSet<Mark>) -> Result<(), ProviderError> {
        let _turn = self.turn(id).await;
        let (group, store) = self.api.read_group(id).await?;
        if Members::of(&group, 0, &store, &self.api.options).surplus() > 0 {
            return Ok(());
        }
        for (machine, value) in marks {
            if self.unmark(machine, value).await? {
                tracing::info!("took the mark of an unfinished removal off {machine}");
            }
        }
        Ok(())
    }

    /// A group may have lost its annotations since the plan, which is how an operator takes it back.
    async fn look(&self, id: &Id) -> Result<Look, ProviderError> {
        let options = &self.api.options;
        let (group, store) = self.api.read_group(id).await?;
        let is_chosen = group.deployment.is_none() && options.discovers(&group);
        match Annotations::of(&group, options).limits().filter(|_| is_chosen) {
            Some((min, max)) => Ok(Look { group, store, min, max }),
            None => {
                let message = format!("{id} is left alone: it is not among the groups to manage");
                Err(ProviderError::new(ProviderErrorKind::Refused, message))
            }
        }
    }

    fn members<'l>(&'l self, look: &'l Look) -> Members<'l> {
        Members::of(&look.group, look.min, &look.store, &self.api.options)
    }

    async fn turn(&self, id: &Id) -> OwnedMutexGuard<()> {
        let turn = {
            let mut turns = self.turns.lock();
            turns.retain(|_, turn| turn.strong_count() > 0);
            let turn = turns.get(id).and_then(Weak::upgrade).unwrap_or_default();
            turns.insert(id.clone(), Arc::downgrade(&turn));
            turn
        };
        turn.lock_owned().await
    }
}

fn id_of(group: &str) -> Result<Id, ProviderError> {
    let unknown = || ProviderError::new(ProviderErrorKind::Refused, format!("{group:?} is not KIND/NAMESPACE/NAME"));
    Id::of_group(group).ok_or_else(unknown)
}

fn not_lowered(id: &Id, kind: ProviderErrorKind, cause: &str) -> ProviderError {
    ProviderError::new(kind, format!("{id} is not scaled down: {cause}"))
}

fn keeps_changing(id: &Id) -> ProviderError {
    ProviderError::new(ProviderErrorKind::Throttled, format!("{id} changed at each of {ATTEMPTS} attempts to write it"))
}
