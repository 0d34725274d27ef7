//! When the next plan is made.
//!
//! Never while the store cannot be trusted, and never sooner than the last plan took to make. Otherwise it is after the
//! scan interval, or as soon as there is news.

use std::time::{Duration, SystemTime};

use nodecast_core::Plan;
use tokio::time::{Instant, sleep, sleep_until};

use crate::clock::{Clock, after};
use crate::config::Config;
use crate::group_locks::GroupLocks;
use crate::health::Health;
use crate::signals::Signals;
use crate::store::Store;

/// The least rest between plans, so that a storm of pods leaves time for reading the watches.
const LEAST_REST: Duration = Duration::from_millis(200);

pub(crate) struct Pacer<'a> {
    config: &'a Config,
    clock: &'a Clock,
    store: &'a Store,
    signals: &'a Signals,
    locks: &'a GroupLocks,
    health: &'a Health,
}

impl<'a> Pacer<'a> {
    pub(crate) fn new(
        config: &'a Config,
        clock: &'a Clock,
        store: &'a Store,
        signals: &'a Signals,
        locks: &'a GroupLocks,
        health: &'a Health,
    ) -> Self {
        Self { config, clock, store, signals, locks, health }
    }

    /// Each scan interval that passes meanwhile counts as a loop that failed.
    pub(super) async fn wait_until_ready(&self) {
        while let Err(cause) = self.store.check_ready() {
            self.health.loop_failed(cause.to_string());
            self.locks.clear_reservations();
            let interval = self.config.scan_interval.max(LEAST_REST);
            if !self.store.wait_until(interval, || self.store.check_ready().is_ok()).await {
                tracing::debug!("not planning: {cause}");
            }
        }
    }

    pub(super) fn begin_loop(&self) {
        self.locks.clear_reservations();
    }

    pub(super) fn end_loop(&self, plan: &Plan) {
        self.health.loop_succeeded();
        self.signals.refresh().expect_nodes(plan.groups().iter().any(|group| group.upcoming > 0));
    }

    /// `retry_at` is when a pod that was too new will be old enough to count.
    pub(super) async fn rest(&self, planning_time: Duration, retry_at: Option<SystemTime>) {
        let mut wait = self.config.scan_interval;
        if let Some(retry_at) = retry_at
            && self.config.frequent_loops
        {
            wait = wait.min(retry_at.duration_since(self.clock.now()).unwrap_or_default());
        }
        let due = after(Instant::now(), wait);
        sleep(LEAST_REST.max(planning_time)).await;
        tokio::select! {
            biased;
            () = self.signals.plan_wanted(), if self.config.frequent_loops => {}
            () = self.locks.reserved_group_is_free() => {}
            () = sleep_until(due) => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::ready_store;

    /// The milliseconds of rest after a plan. A pod may turn old enough after so many seconds.
    async fn rest(config: Config, signals: &Signals, planning_seconds: u64, retry_seconds: Option<u64>) -> u128 {
        let clock = Clock::new(|| SystemTime::UNIX_EPOCH);
        let store = ready_store();
        let locks = GroupLocks::default();
        let health = Health::new(&config);
        let pacer = Pacer::new(&config, &clock, &store, signals, &locks, &health);
        let retry_at = retry_seconds.map(|seconds| clock.now() + Duration::from_secs(seconds));
        let began = Instant::now();
        pacer.rest(Duration::from_secs(planning_seconds), retry_at).await;
        began.elapsed().as_millis()
    }

    #[tokio::test(start_paused = true)]
    async fn news_cuts_the_rest_short_but_not_below_the_time_that_planning_took() {
        let signals = Signals::default();
        assert_eq!(rest(Config::default(), &signals, 0, None).await, 10_000);
        assert_eq!(rest(Config::default(), &signals, 0, Some(2)).await, 2000);
        signals.plan_soon();
        assert_eq!(rest(Config::default(), &signals, 0, None).await, 200);
        signals.plan_soon();
        assert_eq!(rest(Config::default(), &signals, 3, None).await, 3000);
    }

    #[tokio::test(start_paused = true)]
    async fn without_frequent_loops_only_the_scan_interval_counts() {
        let signals = Signals::default();
        signals.plan_soon();
        assert_eq!(rest(Config::default().frequent_loops(false), &signals, 0, Some(2)).await, 10_000);
    }
}
