//! When stored memory is taken up, and when it may be overwritten.
//!
//! Memory that could not be read is never overwritten: it may be a newer release's, or an operator may yet mend it.
//! Once it can be read, what it had learnt is added to what this process has learnt meanwhile.

use std::time::Duration;

use backon::ConstantBuilder;
use nodecast_core::{Finding, Fix, Memory, MemoryError, printable};
use parking_lot::Mutex;

use crate::store::{Store, Topic};

/// The waits for stored memory at the start of a term. They never run out.
pub(super) const READ_RETRIES: ConstantBuilder =
    ConstantBuilder::new().with_delay(Duration::from_secs(2)).without_max_times();
/// The tries after a write has conflicted. There is nothing to wait for.
pub(super) const WRITE_RETRIES: ConstantBuilder = ConstantBuilder::new().with_delay(Duration::ZERO).with_max_times(3);

/// How far the stored memory has been taken up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stored {
    /// It has not been asked for, so the memory in the store is only a blank.
    NotAskedFor,
    /// Planning began without it. It is taken up as soon as it is seen.
    Missed,
    /// It has been seen, and does not parse.
    Unreadable,
    TakenUp,
}

pub(super) struct MemoryGuard<'a> {
    store: &'a Store,
    /// What an operator does to be rid of memory that cannot be read.
    how_to_discard: &'static str,
    stored: Mutex<Stored>,
}

impl<'a> MemoryGuard<'a> {
    pub(super) fn new(store: &'a Store, how_to_discard: &'static str) -> Self {
        Self { store, how_to_discard, stored: Mutex::new(Stored::NotAskedFor) }
    }

    /// Starts from what is stored, if anything is.
    pub(super) fn restore(&self, json: Option<&str>) {
        match parse(json) {
            Ok(memory) => {
                self.store.set_memory(memory);
                *self.stored.lock() = Stored::TakenUp;
            }
            Err(error) => {
                tracing::warn!("starting with no memory: {}", printable(&error.to_string()));
                *self.stored.lock() = Stored::Unreadable;
            }
        }
    }

    /// Starts with no memory, because what is stored may not be read.
    pub(super) fn start_without(&self) {
        *self.stored.lock() = Stored::Missed;
    }

    pub(super) fn has_started(&self) -> bool {
        *self.stored.lock() != Stored::NotAskedFor
    }

    /// Looks at what a write is about to replace, when someone else may have written it.
    pub(super) fn review(&self, json: Option<&str>) {
        let mut stored = self.stored.lock();
        match parse(json) {
            Ok(memory) => {
                if *stored != Stored::TakenUp {
                    self.store.adopt_memory(memory);
                }
                *stored = Stored::TakenUp;
                self.store.clear_finding(Topic::ReadingMemory);
            }
            Err(error) => {
                *stored = Stored::Unreadable;
                self.store.set_finding(Topic::ReadingMemory, left_alone(&error, self.how_to_discard));
            }
        }
    }

    /// Notes that the next write can only create, and so cannot replace anything.
    pub(super) fn review_nothing(&self) {
        let mut stored = self.stored.lock();
        if *stored == Stored::Unreadable {
            *stored = Stored::Missed;
        }
        self.store.clear_finding(Topic::ReadingMemory);
    }

    /// The memory to write. `None` while what is stored must be left alone.
    pub(super) fn json_to_write(&self) -> Option<String> {
        match *self.stored.lock() {
            Stored::NotAskedFor | Stored::Unreadable => None,
            Stored::Missed | Stored::TakenUp => Some(self.store.memory_json()),
        }
    }
}

fn parse(json: Option<&str>) -> Result<Memory, MemoryError> {
    match json {
        Some(json) => Memory::from_json(json),
        None => Ok(Memory::default()),
    }
}

fn left_alone(error: &MemoryError, how_to_discard: &str) -> Finding {
    let remedy = if matches!(error, MemoryError::Newer { .. }) { "run the newer release again" } else { "mend it" };
    let fix = format!("{remedy}, or {how_to_discard}");
    not_stored(&format!("what is stored is left alone ({error})"), &fix)
}

pub(super) fn not_stored(cause: &str, fix: &str) -> Finding {
    Finding::warning("memory-not-stored", format!("{cause}, so memory lasts only as long as this process"))
        .fixed_by(Fix::advice(fix))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::empty_store;

    const STORED: &str = r#"{"version":1,"groups":{"old":{"seen":[{"node":"old-1"}]}}}"#;
    const NEWER: &str = r#"{"version":99}"#;

    #[test]
    fn nothing_is_written_before_the_stored_memory_has_been_asked_for() {
        let store = empty_store();
        let guard = MemoryGuard::new(&store, "");
        assert_eq!(guard.json_to_write(), None);
        guard.restore(Some(STORED));
        assert!(guard.json_to_write().unwrap().contains("old-1"));
    }

    #[test]
    fn unreadable_memory_is_left_alone_until_it_is_mended_or_removed() {
        let store = empty_store();
        let guard = MemoryGuard::new(&store, "");
        guard.restore(Some(NEWER));
        assert_eq!(guard.json_to_write(), None);
        guard.review(Some(STORED));
        assert!(guard.json_to_write().unwrap().contains("old-1"));

        guard.review(Some(NEWER));
        assert_eq!(guard.json_to_write(), None);
        guard.review_nothing();
        assert!(guard.json_to_write().is_some());
    }

    #[test]
    fn stored_memory_is_taken_up_only_if_planning_began_without_it() {
        let store = empty_store();
        let guard = MemoryGuard::new(&store, "");
        guard.restore(None);
        guard.review(Some(STORED));
        assert!(!guard.json_to_write().unwrap().contains("old-1"));

        guard.start_without();
        guard.review(Some(STORED));
        assert!(guard.json_to_write().unwrap().contains("old-1"));
    }
}
