//! Ends the instance of a drained node, straight after a last look at it.
//!
//! A pod that tolerates the taint can land at any time, and Kubernetes has no lock against that. So the terminate call
//! leaves within [`LOOK_LIFETIME`] of the start of the look, or it does not leave at all.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use nodecast_core::{ProviderError, ProviderErrorKind};
use tokio::time::{Instant, sleep, timeout_at};

use super::confirm::is_ending;
use super::error::DrainError;
use super::live::LiveCluster;
use super::target::Target;
use crate::orders::Orders;
use crate::signals::Signals;
use crate::store::Store;

/// How long a last look may be relied on, from when it began.
pub(super) const LOOK_LIFETIME: Duration = Duration::from_secs(2);
/// How often a last look is taken, if the terminate call cannot follow it in time.
const MOST_LOOKS: u32 = 5;
/// The waits after calls that were throttled. The node is kept when they run out.
const RETRIES: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_secs(2))
    .with_factor(3.0)
    .with_max_delay(Duration::from_secs(15))
    .with_max_times(3);

/// What came of trying to end an instance.
pub(super) enum Attempt {
    Ended,
    /// The last look found this pod, so no call was made.
    PodArrived(String),
}

pub(crate) struct Terminator<'a> {
    live: &'a LiveCluster<'a>,
    orders: &'a Orders<'a>,
    store: &'a Store,
    signals: &'a Signals,
}

impl<'a> Terminator<'a> {
    pub(crate) fn new(
        live: &'a LiveCluster<'a>,
        orders: &'a Orders<'a>,
        store: &'a Store,
        signals: &'a Signals,
    ) -> Self {
        Self { live, orders, store, signals }
    }

    pub(super) async fn terminate(&self, target: &Target) -> Result<Attempt, DrainError> {
        let mut waits = RETRIES.build();
        let mut looks = 0;
        loop {
            self.live.check_not_paused().await?;
            // The cloud's own reads may be slow, so they come before the last look.
            if let Err(error) = self.orders.prepare_termination(target.termination()).await {
                if error.kind() == ProviderErrorKind::Refused {
                    return Err(failed(&error));
                }
                let wait = waits.next().ok_or_else(|| failed(&error))?;
                sleep(wait).await;
                continue;
            }
            // From here on, a successor knows that the call may have been made.
            self.live.set_terminating(target, true).await?;
            looks += 1;
            let error = match self.look_and_call(target).await? {
                Ok(attempt) => return Ok(attempt),
                Err(error) => error,
            };
            match error.kind() {
                ProviderErrorKind::Late if looks < MOST_LOOKS => {}
                ProviderErrorKind::Late | ProviderErrorKind::Refused => return Err(failed(&error)),
                ProviderErrorKind::Throttled => {
                    let wait = waits.next().ok_or_else(|| failed(&error))?;
                    sleep(wait).await;
                }
                // A second call might lower the group's size twice, so only the cloud's own list can tell.
                _ => {
                    if is_ending(self.store, self.signals, target.name(), Some(target.group())).await {
                        return Ok(Attempt::Ended);
                    }
                    return Err(failed(&error));
                }
            }
        }
    }

    /// The outer error stops the removal. The inner one is the call's, and may be worth another try.
    async fn look_and_call(&self, target: &Target) -> Result<Result<Attempt, ProviderError>, DrainError> {
        // The lock is taken first, because waiting for it would age the look.
        let guard = self.orders.lock(target.group()).await;
        let deadline = Instant::now() + LOOK_LIFETIME;
        let Ok(look) = timeout_at(deadline, self.last_look(target)).await else {
            let cause = format!("the API server did not answer the last look within {LOOK_LIFETIME:?}");
            return Ok(Err(ProviderError::new(ProviderErrorKind::Late, cause)));
        };
        if let Some(pod) = look? {
            return Ok(Ok(Attempt::PodArrived(pod)));
        }
        let outcome = self.orders.terminate(target.termination(), deadline, guard).await;
        Ok(outcome.map(|()| Attempt::Ended))
    }

    /// Reads the node's pods, the node and the pause, all at once. Returns a pod that would be lost.
    async fn last_look(&self, target: &Target) -> Result<Option<String>, DrainError> {
        let (pod_at_risk, _, ()) = futures::try_join!(
            self.live.pod_at_risk(target),
            self.live.check_still_marked(target),
            self.live.check_not_paused(),
        )?;
        Ok(pod_at_risk)
    }
}

fn failed(error: &ProviderError) -> DrainError {
    DrainError::Failed(error.to_string())
}
