//! All calls to the provider. Each has a time limit, and each failure is counted.
//!
//! A call that runs out of time may still take effect, so its error is of the kind `Uncertain`.

use std::sync::Arc;
use std::time::Duration;

use nodecast_core::{Cancel, CloudProvider, Inventory, ProviderError, ProviderErrorKind, ScaleUp, Termination};
use tokio::time::{Instant, timeout};

use crate::metrics::{ErrorType, Metrics};

/// A first read of hundreds of groups takes many calls.
const READ_TIMEOUT: Duration = Duration::from_secs(120);
/// The loop waits for its orders, so one that hangs must not hold it for long.
const WRITE_TIMEOUT: Duration = Duration::from_secs(45);

pub(crate) struct Cloud {
    provider: Arc<dyn CloudProvider>,
    metrics: Metrics,
}

impl Cloud {
    pub(crate) fn new(provider: Arc<dyn CloudProvider>, metrics: Metrics) -> Self {
        Self { provider, metrics }
    }

    pub(crate) async fn inventory(&self) -> Result<Inventory, ProviderError> {
        self.call(READ_TIMEOUT, self.provider.inventory()).await
    }

    pub(crate) async fn grow(&self, step: &ScaleUp) -> Result<(), ProviderError> {
        self.call(WRITE_TIMEOUT, self.provider.grow(step)).await
    }

    pub(crate) async fn cancel(&self, step: &Cancel) -> Result<(), ProviderError> {
        self.call(WRITE_TIMEOUT, self.provider.cancel(step)).await
    }

    pub(crate) async fn prepare_termination(&self, step: &Termination) -> Result<(), ProviderError> {
        self.call(WRITE_TIMEOUT, self.provider.prepare_termination(step)).await
    }

    pub(crate) async fn terminate_by(&self, step: &Termination, deadline: Instant) -> Result<(), ProviderError> {
        self.call(WRITE_TIMEOUT, self.provider.terminate_by(step, deadline.into_std())).await
    }

    pub(crate) async fn tidy(&self) -> Result<(), ProviderError> {
        self.call(WRITE_TIMEOUT, self.provider.tidy()).await
    }

    async fn call<T>(
        &self,
        limit: Duration,
        call: impl Future<Output = Result<T, ProviderError>>,
    ) -> Result<T, ProviderError> {
        let outcome = match timeout(limit, call).await {
            Ok(outcome) => outcome,
            Err(_) => {
                Err(ProviderError::new(ProviderErrorKind::Uncertain, format!("no answer from the cloud in {limit:?}")))
            }
        };
        if outcome.is_err() {
            self.metrics.count_error(ErrorType::Cloud);
        }
        outcome
    }
}

#[cfg(test)]
mod tests {
    use nodecast_core::InMemoryProvider;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_call_that_hangs_is_uncertain_and_is_counted() {
        let metrics = Metrics::default();
        let cloud = Cloud::new(Arc::new(InMemoryProvider::new()), metrics.clone());
        let error = cloud.call::<()>(WRITE_TIMEOUT, std::future::pending()).await.unwrap_err();
        assert_eq!(error.kind(), ProviderErrorKind::Uncertain);
        assert!(metrics.encode(false).contains("errors_total{type=\"cloudProviderError\"} 1\n"));
    }
}
