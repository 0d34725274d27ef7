//! One write to a group at a time, with growth first.
//!
//! Growth sets an absolute size, and a termination lowers the size by one. If the two calls crossed, the group would
//! end up one node over or under.

use std::collections::BTreeSet;

use parking_lot::Mutex;
use tokio::sync::Notify;

#[derive(Default)]
pub(crate) struct GroupLocks {
    groups: Mutex<Groups>,
    released: Notify,
}

#[derive(Default)]
struct Groups {
    locked: BTreeSet<String>,
    /// Groups that the last plan found locked. No drain gets them until the next plan has had its turn.
    reserved: BTreeSet<String>,
}

/// The right to write to one group.
pub(crate) struct GroupGuard<'a> {
    locks: &'a GroupLocks,
    group: String,
}

impl GroupLocks {
    /// For the loop, which never waits, because its sizes would be out of date by then.
    ///
    /// If the group is locked, it is reserved for the next plan.
    pub(crate) fn lock_or_reserve(&self, group: &str) -> Option<GroupGuard<'_>> {
        let mut groups = self.groups.lock();
        if groups.locked.insert(group.to_owned()) {
            return Some(GroupGuard { locks: self, group: group.to_owned() });
        }
        groups.reserved.insert(group.to_owned());
        None
    }

    /// For a termination, which waits until the group is neither locked nor reserved.
    pub(crate) async fn lock(&self, group: &str) -> GroupGuard<'_> {
        loop {
            let released = self.released.notified();
            if let Some(guard) = self.lock_unless_reserved(group) {
                return guard;
            }
            released.await;
        }
    }

    fn lock_unless_reserved(&self, group: &str) -> Option<GroupGuard<'_>> {
        let mut groups = self.groups.lock();
        if groups.reserved.contains(group) || groups.locked.contains(group) {
            return None;
        }
        groups.locked.insert(group.to_owned());
        Some(GroupGuard { locks: self, group: group.to_owned() })
    }

    /// Ends once a reserved group is free, so that planning again is worthwhile.
    pub(crate) async fn reserved_group_is_free(&self) {
        loop {
            let released = self.released.notified();
            if self.has_free_reserved_group() {
                return;
            }
            released.await;
        }
    }

    fn has_free_reserved_group(&self) -> bool {
        let groups = self.groups.lock();
        !groups.reserved.is_subset(&groups.locked)
    }

    /// Called as each loop begins, whether or not it can plan. Otherwise a reservation could hold up a drain for ever.
    pub(crate) fn clear_reservations(&self) {
        self.groups.lock().reserved.clear();
        self.released.notify_waiters();
    }
}

impl Drop for GroupGuard<'_> {
    fn drop(&mut self) {
        self.locks.groups.lock().locked.remove(&self.group);
        self.locks.released.notify_waiters();
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn growth_that_had_to_wait_goes_before_the_next_drain() {
        let locks = GroupLocks::default();
        let drain = locks.lock("web").now_or_never();
        assert!(locks.lock_or_reserve("web").is_none());
        assert!(locks.lock_or_reserve("batch").is_some());
        assert!(locks.reserved_group_is_free().now_or_never().is_none());

        drop(drain);
        assert!(locks.reserved_group_is_free().now_or_never().is_some());
        assert!(locks.lock("web").now_or_never().is_none());

        locks.clear_reservations();
        let growth = locks.lock_or_reserve("web");
        assert!(growth.is_some());
        assert!(locks.lock("web").now_or_never().is_none());
        drop(growth);
        assert!(locks.lock("web").now_or_never().is_some());
    }
}
