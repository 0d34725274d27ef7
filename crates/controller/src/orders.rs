//! Writes to the cloud.
//!
//! Each write locks its group, is noted in memory, is sent, and has its outcome recorded, in that order. A plan made
//! meanwhile, or after a crash, then allows for the write even if the cloud does not show it yet.

use futures::future::join_all;
use nodecast_core::{Cancel, GrowthCause, ProviderError, ProviderErrorKind, ScaleUp, Step, Termination, printable};
use tokio::time::Instant;

use crate::cloud::Cloud;
use crate::events::{Reason, Recorder};
use crate::group_locks::{GroupGuard, GroupLocks};
use crate::metrics::{Metrics, ScaleUpFailure};
use crate::signals::Signals;
use crate::store::Store;
use crate::tenure::Tenure;

pub(crate) struct Orders<'a> {
    cloud: &'a Cloud,
    tenure: &'a Tenure,
    locks: &'a GroupLocks,
    store: &'a Store,
    signals: &'a Signals,
    events: &'a Recorder,
    metrics: &'a Metrics,
}

impl<'a> Orders<'a> {
    pub(crate) fn new(
        cloud: &'a Cloud,
        tenure: &'a Tenure,
        locks: &'a GroupLocks,
        store: &'a Store,
        signals: &'a Signals,
        events: &'a Recorder,
        metrics: &'a Metrics,
    ) -> Self {
        Self { cloud, tenure, locks, store, signals, events, metrics }
    }

    /// Sends a plan's growth and cancellations, all at once. Returns the new growth that stands.
    ///
    /// Await it straight after planning, so that it locks each group before a drain can change that group's size.
    /// A group that is already locked is left to the next plan.
    pub(crate) async fn resize<'p>(&self, scale_ups: &[&'p ScaleUp], cancels: &[&Cancel]) -> Vec<&'p ScaleUp> {
        let mut cancelling = Vec::new();
        for step in cancels {
            if let Some(guard) = self.locks.lock_or_reserve(&step.group) {
                cancelling.push(self.cancel(step, guard));
            }
        }
        let mut growing = Vec::new();
        for step in scale_ups {
            if let Some(guard) = self.locks.lock_or_reserve(&step.group) {
                growing.push(self.grow(step, guard));
            }
        }
        let (_, grown) = futures::join!(join_all(cancelling), join_all(growing));
        grown.into_iter().flatten().collect()
    }

    /// Has the provider do its slow reads, so that the terminate call can follow a last look at once.
    pub(crate) async fn prepare_termination(&self, step: &Termination) -> Result<(), ProviderError> {
        self.cloud.prepare_termination(step).await
    }

    /// Waits for the right to end an instance of this group.
    pub(crate) async fn lock(&self, group: &str) -> GroupGuard<'a> {
        self.locks.lock(group).await
    }

    /// Ends an instance, unless the call cannot leave by `deadline`.
    pub(crate) async fn terminate(
        &self,
        step: &Termination,
        deadline: Instant,
        guard: GroupGuard<'_>,
    ) -> Result<(), ProviderError> {
        if Instant::now() > deadline {
            return Err(ProviderError::new(ProviderErrorKind::Late, "the last look has grown too old"));
        }
        let outcome = self.write(Step::Terminate(step), self.cloud.terminate_by(step, deadline), guard).await;
        if let Err(error) = &outcome {
            tracing::warn!("terminating {} failed: {}", printable(&step.instance), printable(&error.to_string()));
        }
        outcome
    }

    async fn grow<'p>(&self, step: &'p ScaleUp, guard: GroupGuard<'_>) -> Option<&'p ScaleUp> {
        let ScaleUp { group, from, to, max, .. } = step;
        match self.write(Step::Grow(step), self.cloud.grow(step), guard).await {
            Ok(()) => {
                let message = format!("Scale-up: group {group} size set to {to} instead of {from} (max: {max})");
                tracing::info!(cause = ?step.cause, "{}", printable(&message));
                self.events.record_action(Reason::ScaledUpGroup, message);
            }
            Err(error) if error.kind() == ProviderErrorKind::Refused => {
                let message = format!("Scale-up failed for group {group}: {error}");
                tracing::warn!("{}", printable(&message));
                self.events.record_action(Reason::FailedToScaleUpGroup, message);
                self.metrics.count_failed_scale_up(ScaleUpFailure::Refused, &self.store.groups().accelerator(group));
                // The group is backed off now, and another may take its pods.
                self.signals.plan_soon();
                return None;
            }
            Err(error) => {
                tracing::warn!("{}", printable(&format!("the order {step} is not confirmed, and stands: {error}")));
            }
        }
        // These nodes were counted, and their pods told, when the order was first sent.
        if step.cause == GrowthCause::Retry {
            return None;
        }
        self.metrics.count_scale_up(step.add, &self.store.groups().accelerator(group));
        Some(step)
    }

    async fn cancel(&self, step: &Cancel, guard: GroupGuard<'_>) {
        let group = printable(&step.group);
        match self.write(Step::Cancel(step), self.cloud.cancel(step), guard).await {
            Ok(()) => tracing::info!("took back the failed launches of {group}: {}->{}", step.from, step.to),
            Err(error) => {
                tracing::warn!("cannot take back the failed launches of {group}: {}", printable(&error.to_string()));
            }
        }
    }

    /// The group stays locked until the outcome is in memory.
    async fn write(
        &self,
        step: Step<'_>,
        call: impl Future<Output = Result<(), ProviderError>>,
        _guard: GroupGuard<'_>,
    ) -> Result<(), ProviderError> {
        self.tenure.halt_if_over().await;
        self.store.begin(step);
        self.signals.save_now();
        let outcome = call.await;
        self.store.record(step, &outcome);
        self.signals.save_now();
        self.signals.refresh().after_write();
        outcome
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::time::Duration;

    use futures::FutureExt;
    use nodecast_core::{CloudProvider, InMemoryProvider};

    use super::*;
    use crate::clock::Clock;
    use crate::config::Config;
    use crate::testing::{FakeServer, group, node_spec, ready_store};

    /// All that orders need, over a cloud with the empty group `web`.
    struct Parts {
        provider: Arc<InMemoryProvider>,
        cloud: Cloud,
        tenure: Tenure,
        locks: GroupLocks,
        store: Store,
        signals: Signals,
        events: Recorder,
        metrics: Metrics,
    }

    impl Parts {
        fn new() -> Self {
            let provider = Arc::new(InMemoryProvider::new());
            provider.add_group(group("web", &[]), node_spec());
            let metrics = Metrics::default();
            let (_, api) = FakeServer::start();
            Self {
                cloud: Cloud::new(provider.clone(), metrics.clone()),
                provider,
                tenure: Tenure::default(),
                locks: GroupLocks::default(),
                store: ready_store(),
                signals: Signals::default(),
                events: Recorder::new(api, &Config::default(), Clock::system(), metrics.clone()),
                metrics,
            }
        }

        fn orders(&self) -> Orders<'_> {
            Orders::new(&self.cloud, &self.tenure, &self.locks, &self.store, &self.signals, &self.events, &self.metrics)
        }

        async fn size(&self) -> u32 {
            self.provider.inventory().await.unwrap().groups[0].desired
        }
    }

    #[tokio::test]
    async fn growth_is_left_to_the_next_plan_while_its_group_is_locked() {
        let parts = Parts::new();
        let step = ScaleUp::new("web", 0, 2);
        let guard = parts.orders().lock("web").await;
        assert!(parts.orders().resize(&[&step], &[]).await.is_empty());
        assert_eq!(parts.size().await, 0);
        drop(guard);
        assert_eq!(parts.orders().resize(&[&step], &[]).await, [&step]);
        assert_eq!(parts.size().await, 2);
    }

    #[tokio::test]
    async fn an_order_that_is_sent_again_counts_once() {
        let parts = Parts::new();
        let mut step = ScaleUp::new("web", 0, 2);
        parts.orders().resize(&[&step], &[]).await;
        step.cause = GrowthCause::Retry;
        assert!(parts.orders().resize(&[&step], &[]).await.is_empty());
        let page = parts.metrics.encode(false);
        assert!(
            page.lines()
                .any(|line| line.starts_with("cluster_autoscaler_scaled_up_nodes_total") && line.ends_with(" 2"))
        );
    }

    #[tokio::test]
    async fn nothing_is_sent_once_the_lease_has_run_out() {
        let parts = Parts::new();
        parts.tenure.set_end(Instant::now());
        assert!(parts.orders().resize(&[&ScaleUp::new("web", 0, 2)], &[]).now_or_never().is_none());
        assert_eq!(parts.size().await, 0);
    }

    #[tokio::test(start_paused = true)]
    async fn a_termination_past_its_deadline_is_neither_sent_nor_noted() {
        let parts = Parts::new();
        let memory = parts.store.memory_json();
        let deadline = Instant::now();
        tokio::time::advance(Duration::from_millis(1)).await;
        let guard = parts.orders().lock("web").await;
        let outcome = parts.orders().terminate(&Termination::new("web", "i-1"), deadline, guard).await;
        assert_eq!(outcome.unwrap_err().kind(), ProviderErrorKind::Late);
        assert_eq!(parts.store.memory_json(), memory);
    }
}
