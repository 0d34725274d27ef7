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

#[cfg(test)]
mod tests {
    use tokio::time::advance;

    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);

    fn leader() -> Health {
        let health = Health::new(&Config::default());
        health.start_leading();
        health
    }

    #[tokio::test(start_paused = true)]
    async fn until_its_first_success_a_leader_is_held_only_to_the_startup_time() {
        let health = leader();
        health.loop_failed("no groups".to_owned());
        advance(19 * MINUTE).await;
        assert_eq!(health.check(), Ok(()));
        advance(2 * MINUTE).await;
        assert_eq!(health.check().unwrap_err(), "no loop succeeded within --max-startup-time: no groups");
    }

    #[tokio::test(start_paused = true)]
    async fn a_loop_that_fails_is_activity_but_no_success() {
        let health = leader();
        health.loop_succeeded();
        advance(11 * MINUTE).await;
        assert!(health.check().unwrap_err().contains("--max-inactivity"));
        health.loop_failed("no groups".to_owned());
        assert_eq!(health.check(), Ok(()));
        advance(5 * MINUTE).await;
        assert!(health.check().unwrap_err().contains("--max-failing-time: no groups"));
    }

    #[test]
    fn a_forbidden_watch_counts_only_against_a_leader() {
        let health = leader();
        health.watch_forbidden(Kind::Pod, "grant it".to_owned());
        assert_eq!(health.check().unwrap_err(), "grant it");
        health.stop_leading();
        assert_eq!(health.check(), Ok(()));
    }
}
