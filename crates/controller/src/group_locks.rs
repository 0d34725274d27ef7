//! One write to a group at a time, with growth first.
//!
//! Growth sets an absolute size, and a termination lowers it by one. If the two crossed, the group would end up
//! one node over or under.

use std::collections::BTreeSet;

use parking_lot::Mutex;
use tokio::sync::Notify;

#[derive(Default)]
pub(crate) struct GroupLocks {
    groups: Mutex<Groups>,
    opened: Notify,
}

#[derive(Default)]
struct Groups {
    busy: BTreeSet<String>,
    /// Groups that the last plan had to pass over. Drains stand back until the next has had its turn.
    wanted: BTreeSet<String>,
}

/// The right to write to one group.
pub(crate) struct GroupGuard<'a> {
    gate: &'a GroupLocks,
    group: String,
}

impl GroupLocks {
    /// For the loop, which never waits: its sizes would be out of date by then.
    pub(crate) fn try_enter(&self, group: &str) -> Option<GroupGuard<'_>> {
        let mut groups = self.groups.lock();
        if groups.busy.insert(group.to_owned()) {
            return Some(GroupGuard { gate: self, group: group.to_owned() });
        }
        groups.wanted.insert(group.to_owned());
        None
    }

    /// For a drain.
    pub(crate) async fn enter(&self, group: &str) -> GroupGuard<'_> {
        loop {
            let opened = self.opened.notified();
            {
                let mut groups = self.groups.lock();
                if !groups.wanted.contains(group) && groups.busy.insert(group.to_owned()) {
                    return GroupGuard { gate: self, group: group.to_owned() };
                }
            }
            opened.await;
        }
    }

    /// Ends once a group that the loop passed over is free.
    pub(crate) async fn wanted_is_free(&self) {
        loop {
            let opened = self.opened.notified();
            if self.has_free_wanted() {
                return;
            }
            opened.await;
        }
    }

    fn has_free_wanted(&self) -> bool {
        let groups = self.groups.lock();
        !groups.wanted.is_subset(&groups.busy)
    }

    /// Called as each loop begins.
    pub(crate) fn forget_wants(&self) {
        self.groups.lock().wanted.clear();
        self.opened.notify_waiters();
    }
}

impl Drop for GroupGuard<'_> {
    fn drop(&mut self) {
        self.gate.groups.lock().busy.remove(&self.group);
        self.gate.opened.notify_waiters();
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn growth_that_had_to_wait_goes_before_the_next_drain() {
        let gate = GroupLocks::default();
        let drain = gate.enter("web").now_or_never();
        assert!(gate.try_enter("web").is_none());
        assert!(gate.try_enter("batch").is_some());
        assert!(gate.wanted_is_free().now_or_never().is_none());

        drop(drain);
        assert!(gate.wanted_is_free().now_or_never().is_some());
        assert!(gate.enter("web").now_or_never().is_none());

        gate.forget_wants();
        let growth = gate.try_enter("web");
        assert!(growth.is_some() && gate.enter("web").now_or_never().is_none());
        drop(growth);
        assert!(gate.enter("web").now_or_never().is_some());
    }
}
