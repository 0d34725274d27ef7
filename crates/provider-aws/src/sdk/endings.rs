//! Decides whether an instance may be asked to end.
//!
//! The call lowers its group's size, and a repeat might lower it twice. But a read can lag behind the call, and a warm
//! pool brings the same instance back, so a listed instance alone does not tell.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use nodecast_core::{InstanceState, Termination};

use super::failure::Failure;
use super::lock;
use crate::records::{GroupRecord, InstanceRecord};

/// How long a change may take to show in every read.
const LAG: Duration = Duration::from_secs(5);
/// How long a call is remembered. By then any read shows it.
const REMEMBERED: Duration = Duration::from_secs(600);
/// How long a look serves, from its answer on.
const LOOK_LASTS: Duration = Duration::from_secs(30);

/// What to do next about one instance.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Next {
    /// Look at its group, no sooner than this.
    Look(Instant),
    Send,
    /// It is leaving, or gone.
    Nothing,
}

/// By group, and then by instance.
type Records = BTreeMap<String, BTreeMap<String, Record>>;

#[derive(Default)]
pub(super) struct Endings(Mutex<Records>);

#[derive(Default)]
struct Record {
    call: Option<Call>,
    look: Option<Look>,
}

/// The last call that AWS may have acted on.
#[derive(Clone, Copy)]
enum Call {
    /// It is under way, or got no clear answer.
    Unanswered(Instant),
    /// AWS agreed, and no read has shown that yet.
    Agreed(Instant),
    /// A read showed the instance out of service. If it is listed again, it has come back.
    Shown(Instant),
}

#[derive(Clone, Copy)]
struct Look {
    began: Instant,
    answered: Instant,
    is_running: bool,
}

impl Call {
    fn at(self) -> Instant {
        match self {
            Self::Unanswered(at) | Self::Agreed(at) | Self::Shown(at) => at,
        }
    }
}

impl Record {
    fn next(&self, now: Instant) -> Next {
        match (self.call, self.look) {
            (Some(Call::Agreed(_)), _) => Next::Nothing,
            (_, None) => Next::Look(now),
            (_, Some(look)) if !look.is_running => Next::Nothing,
            (Some(call), Some(look)) if look.began < call.at() + LAG => Next::Look(call.at() + LAG),
            (_, Some(_)) => Next::Send,
        }
    }

    fn expire(&mut self, now: Instant) {
        self.call.take_if(|call| now >= call.at() + REMEMBERED);
        self.look.take_if(|look| now >= look.answered + LOOK_LASTS);
    }
}

impl Endings {
    pub(super) fn next(&self, step: &Termination) -> Next {
        self.with(step, |record| record.next(Instant::now()))
    }

    /// Takes in a look at the instance's group. An instance on standby or in the warm pool is refused.
    pub(super) fn note_look(&self, step: &Termination, group: &GroupRecord, began: Instant) -> Result<(), Failure> {
        let listed = find(group, &step.instance);
        self.with(step, |record| match listed {
            // After a call of ours, it is there because the call worked.
            Some(instance) if instance.state() == InstanceState::Parked && record.call.is_none() => {
                let Termination { instance: id, group, .. } = step;
                let state = &instance.lifecycle_state;
                Err(Failure::refusal(format!("{id} is not ended: it is {state}, and outside the size of {group}")))
            }
            _ => {
                record.look = Some(Look { began, answered: Instant::now(), is_running: is_running(listed) });
                Ok(())
            }
        })
    }

    pub(super) fn forget_look(&self, step: &Termination) {
        self.with(step, |record| record.look = None);
    }

    /// Notes which calls show in a read that began at this time.
    pub(super) fn note_listing<'g>(&self, groups: impl IntoIterator<Item = &'g GroupRecord>, began: Instant) {
        let mut records = self.records();
        for group in groups {
            for (id, record) in records.get_mut(&group.name).into_iter().flatten() {
                if let Some(Call::Unanswered(at) | Call::Agreed(at)) = record.call
                    && began >= at
                    && !is_running(find(group, id))
                {
                    record.call = Some(Call::Shown(Instant::now()));
                }
            }
        }
    }

    /// Notes a call that AWS may act on, or may have.
    pub(super) fn note_unanswered(&self, step: &Termination) {
        self.with(step, |record| record.call = Some(Call::Unanswered(Instant::now())));
    }

    pub(super) fn note_agreed(&self, step: &Termination) {
        self.with(step, |record| record.call = Some(Call::Agreed(Instant::now())));
    }

    /// Notes that the call changed nothing.
    pub(super) fn forget_call(&self, step: &Termination) {
        self.with(step, |record| record.call = None);
    }

    fn with<T>(&self, step: &Termination, action: impl FnOnce(&mut Record) -> T) -> T {
        let mut records = self.records();
        action(records.entry(step.group.clone()).or_default().entry(step.instance.clone()).or_default())
    }

    /// The records, less what has expired.
    fn records(&self) -> MutexGuard<'_, Records> {
        let now = Instant::now();
        let mut records = lock(&self.0);
        for instances in records.values_mut() {
            instances.values_mut().for_each(|record| record.expire(now));
            instances.retain(|_, record| record.call.is_some() || record.look.is_some());
        }
        records.retain(|_, instances| !instances.is_empty());
        records
    }
}

fn find<'g>(group: &'g GroupRecord, id: &str) -> Option<&'g InstanceRecord> {
    group.instances.iter().find(|instance| instance.instance_id == id)
}

fn is_running(listed: Option<&InstanceRecord>) -> bool {
    listed.is_some_and(|instance| instance.state() == InstanceState::Active)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn running_at(began: Instant) -> Option<Look> {
        Some(Look { began, answered: began, is_running: true })
    }

    #[test]
    fn a_look_that_may_lag_behind_a_call_allows_no_other() {
        let start = Instant::now();
        for call in [Call::Unanswered(start), Call::Shown(start)] {
            let early = Record { call: Some(call), look: running_at(start + LAG / 2) };
            assert_eq!(early.next(start + LAG * 2), Next::Look(start + LAG));
            let late = Record { call: Some(call), look: running_at(start + LAG) };
            assert_eq!(late.next(start + LAG * 2), Next::Send);
        }
    }

    #[test]
    fn looks_and_calls_expire() {
        let start = Instant::now();
        let mut record = Record { call: Some(Call::Agreed(start)), look: running_at(start) };
        record.expire(start + REMEMBERED / 2);
        assert_eq!(record.next(start + REMEMBERED / 2), Next::Nothing);
        record.expire(start + REMEMBERED);
        assert_eq!(record.next(start + REMEMBERED), Next::Look(start + REMEMBERED));
    }
}
