//! The time of day.
//!
//! Only what is stored or shown is dated by this clock. Waits are on tokio's clock, which a test can pause.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use tokio::time::Instant;

const TEN_YEARS: Duration = Duration::from_secs(10 * 365 * 86_400);

#[derive(Clone)]
pub(crate) struct Clock(Arc<dyn Fn() -> SystemTime + Send + Sync>);

impl Clock {
    pub(crate) fn new(now: impl Fn() -> SystemTime + Send + Sync + 'static) -> Self {
        Self(Arc::new(now))
    }

    pub(crate) fn system() -> Self {
        Self::new(SystemTime::now)
    }

    pub(crate) fn now(&self) -> SystemTime {
        (self.0)()
    }

    pub(crate) fn timestamp(&self) -> Timestamp {
        timestamp(self.now())
    }
}

pub(crate) fn timestamp(time: SystemTime) -> Timestamp {
    time.try_into().unwrap_or_default()
}

/// The time `wait` after `start`. A flag can ask for centuries, which would overflow, so the wait is cut to ten years.
pub(crate) fn after(start: Instant, wait: Duration) -> Instant {
    start + wait.min(TEN_YEARS)
}
