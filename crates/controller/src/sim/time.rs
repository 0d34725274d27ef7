//! Virtual time.

use std::time::{Duration, SystemTime};

use tokio::time::Instant;

use crate::clock::timestamp;

pub(crate) const fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

/// Maps tokio's paused clock to times of day.
#[derive(Clone, Copy)]
pub(crate) struct Time(pub(crate) Instant);

impl Time {
    pub(crate) fn at(self, instant: Instant) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_secs(1_800_000_000) + (instant - self.0)
    }

    pub(crate) fn now(self) -> SystemTime {
        self.at(Instant::now())
    }

    pub(crate) fn text(self, instant: Instant) -> String {
        format!("{:.0}", timestamp(self.at(instant)))
    }
}
