//! Tells when a mark that a removal left behind can safely come off.
//!
//! The write that lowers the count may still be on its way, from this process or from one that was killed. If it
//! landed after the mark had gone, Cluster API would delete a Machine of its own choice. So a mark stays until no such
//! write can be left. Its age is counted from when this process first saw it, which needs no agreement of clocks.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::members::Members;
use crate::names::Id;
use crate::options::Options;
use crate::store::Store;

/// How long after a call began its count may still be written.
pub(super) const CALL_LIFETIME: Duration = Duration::from_secs(20);
/// That, and the minute after which an API server gives up a request.
const MARK_LIFETIME: Duration = Duration::from_secs(CALL_LIFETIME.as_secs() + 60);

/// A Machine, and the value of its mark. Each call writes a new value.
pub(super) type Mark = (Id, String);

#[derive(Default)]
pub(super) struct StaleMarks {
    first_seen: Mutex<BTreeMap<Mark, Instant>>,
}

impl StaleMarks {
    /// By group, our own marks that have outlived the call that made them.
    pub(super) fn find(&self, store: &Store, options: &Options) -> BTreeMap<Id, BTreeSet<Mark>> {
        let mut first_seen = self.first_seen.lock();
        let earlier = std::mem::take(&mut *first_seen);
        let mut stale = BTreeMap::<Id, BTreeSet<Mark>>::new();
        for group in store.discovered(options) {
            for machine in Members::of(group, 0, store, options).marked().filter(|machine| machine.has_own_mark()) {
                let mark = (machine.id.clone(), machine.mark.clone().unwrap_or_default());
                let since = earlier.get(&mark).copied().unwrap_or_else(Instant::now);
                if since.elapsed() >= MARK_LIFETIME {
                    stale.entry(group.id.clone()).or_default().insert(mark.clone());
                }
                first_seen.insert(mark, since);
            }
        }
        stale
    }
}
