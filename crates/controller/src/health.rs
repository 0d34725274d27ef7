//! Whether the controller is alive, as `/health-check` tells it.

use std::collections::BTreeMap;

use nodecast_core::Kind;
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::config::Config;

#[derive(Default)]
pub(crate) struct Health {
    /// `None` on a standby.
    term: Mutex<Option<Term>>,
}

struct Term {
    began: Instant,
    last_loop: Instant,
    last_success: Option<Instant>,
    /// Why the latest loop failed.
    trouble: String,
    denials: BTreeMap<Kind, String>,
}

impl Health {
    pub(crate) fn set_leading(&self, leading: bool) {
        let now = Instant::now();
        let (trouble, denials) = Default::default();
        *self.term.lock() =
            leading.then_some(Term { began: now, last_loop: now, last_success: None, trouble, denials });
    }

    pub(crate) fn loop_ended(&self, outcome: Result<(), String>) {
        let Some(term) = &mut *self.term.lock() else { return };
        term.last_loop = Instant::now();
        match outcome {
            Ok(()) => term.last_success = Some(term.last_loop),
            Err(trouble) => term.trouble = trouble,
        }
    }

    /// Notes that a needed watch is forbidden, or no longer is.
    pub(crate) fn set_denial(&self, kind: Kind, denial: Option<String>) {
        let Some(term) = &mut *self.term.lock() else { return };
        match denial {
            Some(denial) => term.denials.insert(kind, denial),
            None => term.denials.remove(&kind),
        };
    }

    pub(crate) fn check(&self, config: &Config) -> Result<(), String> {
        let Some(term) = &*self.term.lock() else { return Ok(()) };
        if !term.denials.is_empty() {
            return Err(term.denials.values().cloned().collect::<Vec<_>>().join("\n"));
        }
        match term.last_success {
            None if term.began.elapsed() > config.max_startup_time => {
                Err(format!("no loop succeeded within --max-startup-time: {}", term.trouble))
            }
            Some(_) if term.last_loop.elapsed() > config.max_inactivity => {
                Err("no loop has run within --max-inactivity".to_owned())
            }
            Some(success) if success.elapsed() > config.max_failing_time => {
                Err(format!("no loop has succeeded within --max-failing-time: {}", term.trouble))
            }
            _ => Ok(()),
        }
    }
}
