//! Empties a node through the Eviction API, which holds to disruption budgets.
//!
//! Pods leave in bands of rising priority, and a band has gone before the next begins. Without
//! `--drain-priority-config` all are in one band.
//!
//! The pods of a band are all asked for at once, and each that is refused is asked for again. So pods that share a
//! budget leave in turn, each as soon as the budget has recovered from the one before.

use std::collections::BTreeMap;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use futures::future::{join_all, try_join_all};
use nodecast_core::{Eviction, printable};
use tokio::time::{Instant, sleep, sleep_until};

use super::error::DrainError;
use super::live::{Evicted, LiveCluster, LivePod};
use super::reporter::RemovalReporter;
use crate::api::ApiError;
use crate::clock::after;
use crate::config::Config;
use crate::store::Store;

/// The wait after a refused eviction.
const RETRY: Duration = Duration::from_secs(10);
/// What the kubelet is given beyond the grace period.
const HEADROOM: Duration = Duration::from_secs(30);
/// The waits between looks at an evicted pod.
const POLLS: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(500))
    .with_max_delay(Duration::from_secs(5))
    .without_max_times();

/// Pods that are evicted together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Band {
    least_priority: i32,
    /// Zero is no cap.
    grace_cap: Duration,
}

impl Band {
    /// The highest band that a priority reaches. One that reaches none is in the lowest, as with the kubelet.
    fn of(priority: i32, config: &Config) -> Self {
        let bands =
            config.drain_priorities.iter().map(|&(least_priority, grace_cap)| Self { least_priority, grace_cap });
        let reached = bands.clone().filter(|band| band.least_priority <= priority).max();
        let only_band = Self { least_priority: 0, grace_cap: config.max_graceful_termination };
        reached.or(bands.min()).unwrap_or(only_band)
    }

    fn grace(self, own: Duration) -> Duration {
        if self.grace_cap.is_zero() { own } else { own.min(self.grace_cap) }
    }
}

/// One pod, and the times that its band gives it.
struct PodEviction<'p> {
    pod: &'p Eviction,
    grace: Duration,
    /// How long it is waited for, once it has been evicted.
    patience: Duration,
}

impl<'p> PodEviction<'p> {
    fn new(pod: &'p Eviction, band: Band) -> Self {
        let grace = band.grace(Duration::from_secs(pod.grace_seconds.into()));
        Self { pod, grace, patience: band.grace_cap.max(grace).saturating_add(HEADROOM) }
    }

    fn name(&self) -> String {
        format!("{}/{}", self.pod.namespace, self.pod.name)
    }
}

pub(crate) struct Evictor<'a> {
    config: &'a Config,
    store: &'a Store,
    live: &'a LiveCluster<'a>,
    reporter: &'a RemovalReporter<'a>,
}

impl<'a> Evictor<'a> {
    pub(crate) fn new(
        config: &'a Config,
        store: &'a Store,
        live: &'a LiveCluster<'a>,
        reporter: &'a RemovalReporter<'a>,
    ) -> Self {
        Self { config, store, live, reporter }
    }

    /// Evicts the pods, and waits until they have gone.
    pub(super) async fn evict_all(&self, pods: &[Eviction]) -> Result<(), DrainError> {
        let mut bands: BTreeMap<Band, Vec<PodEviction<'_>>> = BTreeMap::new();
        for pod in pods {
            let band = Band::of(pod.priority, self.config);
            bands.entry(band).or_default().push(PodEviction::new(pod, band));
        }
        // Whoever sets bands wants daemons, such as a log shipper, to stop in order too. The Cluster Autoscaler then
        // treats them like any other pod, unless they are all that the node runs.
        let waits_for_daemons = !self.config.drain_priorities.is_empty() && pods.iter().any(|pod| !pod.daemon);
        for band in bands.into_values() {
            let (daemons, mut awaited): (Vec<_>, Vec<_>) = band.into_iter().partition(|eviction| eviction.pod.daemon);
            try_join_all(awaited.iter().map(|eviction| self.evict(eviction))).await?;
            // Daemons go second. A pod that a budget holds back may stay for good, and needs their network and storage.
            if waits_for_daemons {
                try_join_all(daemons.iter().map(|eviction| self.evict(eviction))).await?;
                awaited.extend(daemons);
            } else {
                join_all(daemons.iter().map(|eviction| self.try_once(eviction))).await;
            }
            try_join_all(awaited.iter().map(|eviction| self.wait_until_gone(eviction))).await?;
        }
        Ok(())
    }

    /// Asks until the eviction is granted, or `--max-pod-eviction-time` has passed.
    async fn evict(&self, eviction: &PodEviction<'_>) -> Result<(), DrainError> {
        let deadline = after(Instant::now(), self.config.max_pod_eviction_time);
        loop {
            if self.store.is_paused() {
                return Err(DrainError::Paused);
            }
            // Minutes may have passed since the second look, and a try whose reply was lost may have worked.
            let outcome = match self.live.pod(eviction.pod).await {
                Ok(LivePod::Gone | LivePod::Terminating) => Ok(()),
                Ok(LivePod::Protected) => {
                    return Err(DrainError::Kept(format!("{} is not safe to evict", eviction.name())));
                }
                Ok(LivePod::Running) => self.request(eviction).await,
                Err(error) => Err(error),
            };
            let Err(error) = outcome else { return Ok(()) };
            if Instant::now() >= deadline {
                self.reporter.pod_not_evicted(eviction.pod, &error);
                return Err(DrainError::Failed(format!("cannot evict {}: {error}", eviction.name())));
            }
            sleep_until(deadline.min(Instant::now() + RETRY)).await;
        }
    }

    async fn try_once(&self, eviction: &PodEviction<'_>) {
        if let Err(error) = self.request(eviction).await {
            tracing::debug!("cannot evict {}: {}", printable(&eviction.name()), printable(error.message()));
        }
    }

    async fn request(&self, eviction: &PodEviction<'_>) -> Result<(), ApiError> {
        if self.live.evict(eviction.pod, eviction.grace).await? == Evicted::Now {
            self.reporter.pod_evicted(eviction.pod);
        }
        Ok(())
    }

    async fn wait_until_gone(&self, eviction: &PodEviction<'_>) -> Result<(), DrainError> {
        let began = Instant::now();
        for wait in POLLS.build().take_while(|_| began.elapsed() < eviction.patience) {
            sleep(wait).await;
            if self.live.pod(eviction.pod).await == Ok(LivePod::Gone) {
                return Ok(());
            }
        }
        Err(DrainError::Failed(format!("{} has not gone {:?} after its eviction", eviction.name(), eviction.patience)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const fn seconds(count: u64) -> Duration {
        Duration::from_secs(count)
    }

    #[test]
    fn a_pod_is_in_the_highest_band_that_it_reaches_or_else_the_lowest() {
        let config = Config::default().drain_priorities(vec![(1000, seconds(9)), (10, seconds(20))]);
        let least = [-5, 10, 999, 1000, i32::MAX].map(|priority| Band::of(priority, &config).least_priority);
        assert_eq!(least, [10, 10, 10, 1000, 1000]);
    }

    #[test]
    fn without_bands_every_pod_has_the_one_cap_and_zero_is_no_cap() {
        let grace =
            |cap, own| Band::of(7, &Config::default().max_graceful_termination(seconds(cap))).grace(seconds(own));
        assert_eq!([grace(60, 30), grace(60, 90), grace(0, 90)], [seconds(30), seconds(60), seconds(90)]);
    }
}
