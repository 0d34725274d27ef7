//! When stored memory is taken up, and when it may be overwritten.
//!
//! Memory that could not be read is never overwritten: it may be a newer release's, or an operator may yet mend it.
//! Once it can be read, what it had learnt is added to what this process has learnt meanwhile.

use nodecast_core::{Finding, Fix, Memory, MemoryError, printable};
use parking_lot::Mutex;

use crate::store::{Store, Topic};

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

pub(crate) struct MemoryGuard<'a> {
    store: &'a Store,
    stored: Mutex<Stored>,
}

impl<'a> MemoryGuard<'a> {
    pub(crate) fn new(store: &'a Store) -> Self {
        Self { store, stored: Mutex::new(Stored::NotAskedFor) }
    }

    /// Starts from what is stored, if anything is.
    pub(super) fn restore(&self, json: Option<&str>) {
        match parse(json) {
            Ok(memory) => self.store.set_memory(memory),
            Err(error) => tracing::warn!("starting with no memory: {}", printable(&error.to_string())),
        }
        *self.stored.lock() = Stored::TakenUp;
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
                self.store.set_finding(Topic::ReadingMemory, left_alone(&error));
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

fn left_alone(error: &MemoryError) -> Finding {
    let remedy = if matches!(error, MemoryError::Newer { .. }) { "run the newer release again" } else { "mend it" };
    let fix = format!("{remedy}, or remove the key `memory` from the status ConfigMap");
    not_stored(&format!("what is stored is left alone ({error})"), &fix)
}

pub(super) fn not_stored(cause: &str, fix: &str) -> Finding {
    Finding::warning("memory-not-stored", format!("{cause}, so memory lasts only as long as this process"))
        .fixed_by(Fix::advice(fix))
}
