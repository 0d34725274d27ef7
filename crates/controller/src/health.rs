//! Whether the controller is alive, as `/health-check` tells it.
//!
//! A standby is always healthy. A leader is not while a needed watch is forbidden, or once one of the Cluster
//! Autoscaler's three time limits has passed.

use std::collections::BTreeMap;
use std::time::Duration;

use nodecast_core::Kind;
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::config::Config;

pub(crate) struct Health {
    max_startup_time: Duration,
    max_inactivity: Duration,
    max_failing_time: Duration,
    /// `None` on a standby.
    term: Mutex<Option<Term>>,
}

struct Term {
    began: Instant,
    last_loop: Instant,
    last_success: Option<Instant>,
    last_failure: String,
    forbidden_watches: BTreeMap<Kind, String>,
}

impl Health {
    pub(crate) fn new(config: &Config) -> Self {
        Self {
            max_startup_time: config.max_startup_time,
            max_inactivity: config.max_inactivity,
            max_failing_time: config.max_failing_time,
            term: Mutex::new(None),
        }
    }

    pub(crate) fn start_leading(&self) {
        let now = Instant::now();
        *self.term.lock() = Some(Term {
            began: now,
            last_loop: now,
            last_success: None,
            last_failure: String::new(),
            forbidden_watches: BTreeMap::new(),
        });
    }

    pub(crate) fn stop_leading(&self) {
        *self.term.lock() = None;
    }

    pub(crate) fn loop_succeeded(&self) {
        if let Some(term) = &mut *self.term.lock() {
            term.last_loop = Instant::now();
            term.last_success = Some(term.last_loop);
        }
    }

    pub(crate) fn loop_failed(&self, cause: String) {
        if let Some(term) = &mut *self.term.lock() {
            term.last_loop = Instant::now();
            term.last_failure = cause;
        }
    }

    pub(crate) fn watch_forbidden(&self, kind: Kind, message: String) {
        if let Some(term) = &mut *self.term.lock() {
            term.forbidden_watches.insert(kind, message);
        }
    }

    pub(crate) fn watch_allowed(&self, kind: Kind) {
        if let Some(term) = &mut *self.term.lock() {
            term.forbidden_watches.remove(&kind);
        }
    }

    /// The error is the cause, in words for an operator.
    pub(crate) fn check(&self) -> Result<(), String> {
        let Some(term) = &*self.term.lock() else { return Ok(()) };
        if !term.forbidden_watches.is_empty() {
            return Err(term.forbidden_watches.values().cloned().collect::<Vec<_>>().join("\n"));
        }
        match term.last_success {
            None if term.began.elapsed() > self.max_startup_time => {
                Err(format!("no loop succeeded within --max-startup-time: {}", term.last_failure))
            }
            Some(_) if term.last_loop.elapsed() > self.max_inactivity => {
                Err("no loop has run within --max-inactivity".to_owned())
            }
            Some(success) if success.elapsed() > self.max_failing_time => {
                Err(format!("no loop has succeeded within --max-failing-time: {}", term.last_failure))
            }
            _ => Ok(()),
        }
    }
}
