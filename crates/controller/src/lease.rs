//! Leader election on a Lease.
//!
//! It follows client-go's rules, so that it also excludes a Cluster Autoscaler: a Lease has run out when it has not
//! changed for its duration, by our own clock. Other machines' clocks do not count.
//!
//! `kube` has no election, and the crates that add one need a real client. This goes through [`Api`], so the simulation
//! runs it.

use std::time::Duration;

use k8s_openapi::api::coordination::v1::LeaseSpec;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use nodecast_core::printable;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use crate::api::{Api, ApiError, ObjectRef, Resource};
use crate::clock::{Clock, after};
use crate::config::Config;
use crate::metrics::{ErrorType, Metrics};
use crate::tenure::Tenure;

/// How a leader lost its Lease.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum LeaseLost {
    #[error("it could not be renewed within {0:?}")]
    NotRenewed(Duration),
    #[error("{} holds it", printable(.0))]
    TakenBy(String),
}

/// What came of one try to take or renew the Lease.
#[derive(Debug, PartialEq, Eq)]
enum Claim {
    /// It is ours, counted from when the try began. The write may have landed at any time after that.
    Held {
        since: Instant,
    },
    HeldBy(String),
}

#[derive(Clone)]
pub(crate) struct LeaderElector {
    api: Api,
    clock: Clock,
    metrics: Metrics,
    identity: String,
    lease: ObjectRef,
    lease_duration: Duration,
    renew_deadline: Duration,
    retry_period: Duration,
    /// The Lease as it was last read, and since when it has been so.
    last_seen: Option<(LeaseSpec, Instant)>,
}

impl LeaderElector {
    pub(crate) fn new(api: Api, config: &Config, clock: Clock, metrics: Metrics, identity: String) -> Self {
        Self {
            api,
            clock,
            metrics,
            identity,
            lease: ObjectRef::new(Resource::Lease, &config.namespace, &config.lease_name),
            lease_duration: config.lease_duration,
            renew_deadline: config.renew_deadline,
            retry_period: config.retry_period,
            last_seen: None,
        }
    }

    /// Waits for the Lease. Returns the time from which it is held.
    pub(crate) async fn acquire(&mut self) -> Instant {
        let mut announced = None;
        loop {
            match self.claim().await {
                Ok(Claim::Held { since }) if since.elapsed() < self.renew_deadline => return since,
                // The answer took so long that the Lease may have run out again.
                Ok(Claim::Held { .. }) => {}
                Ok(Claim::HeldBy(holder)) => {
                    if announced.as_ref() != Some(&holder) {
                        tracing::info!("standing by: {} holds the Lease", printable(&holder));
                        announced = Some(holder);
                    }
                }
                Err(error) => self.report(&error),
            }
            sleep(self.retry_period).await;
        }
    }

    /// Renews the Lease until it is lost, and keeps `tenure` in step with it.
    pub(crate) async fn hold(mut self, mut renewed: Instant, tenure: Tenure) -> LeaseLost {
        let lost = loop {
            let deadline = after(renewed, self.renew_deadline);
            tenure.set_end(deadline);
            tokio::select! {
                biased;
                () = sleep_until(deadline) => break LeaseLost::NotRenewed(self.renew_deadline),
                claim = self.renew() => match claim {
                    Claim::Held { since } => renewed = since,
                    Claim::HeldBy(holder) => break LeaseLost::TakenBy(holder),
                },
            }
        };
        tenure.set_end(Instant::now());
        lost
    }

    /// Lets a standby take over without waiting for the Lease to run out.
    pub(crate) async fn release(&self) {
        let vacate = |lease: &mut Value| {
            if lease["spec"]["holderIdentity"] != self.identity {
                return Ok(false);
            }
            lease["spec"]["holderIdentity"] = "".into();
            Ok(true)
        };
        if let Err(error) = self.api.edit(&self.lease, vacate).await {
            self.report(&error);
        }
    }

    /// Tries, once in each retry period, until the API server gives an answer.
    async fn renew(&mut self) -> Claim {
        loop {
            sleep(self.retry_period).await;
            // One call that hangs must leave time for another.
            match timeout(self.renew_deadline / 2, self.claim()).await {
                Ok(Ok(claim)) => return claim,
                Ok(Err(error)) => self.report(&error),
                Err(_) => self.report(&ApiError::unanswered("the API server did not answer in time")),
            }
        }
    }

    /// Takes or renews the Lease, unless another holds it.
    async fn claim(&mut self) -> Result<Claim, ApiError> {
        let began = Instant::now();
        let found = self.api.get(&self.lease).await?;
        let mut spec = match &found {
            Some(lease) => Option::<LeaseSpec>::deserialize(&lease["spec"])?.unwrap_or_default(),
            None => LeaseSpec::default(),
        };
        let has_run_out = self.has_run_out(&spec);
        let now = MicroTime(self.clock.timestamp());
        let holder = spec.holder_identity.take().unwrap_or_default();
        if holder != self.identity {
            if !holder.is_empty() && !has_run_out {
                return Ok(Claim::HeldBy(holder));
            }
            spec.acquire_time = Some(now.clone());
            spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |count| count.saturating_add(1)));
        }
        spec.holder_identity = Some(self.identity.clone());
        spec.renew_time = Some(now);
        spec.lease_duration_seconds = Some(self.lease_duration.as_secs_f64().ceil() as i32);
        self.write(found, &spec).await?;
        Ok(Claim::Held { since: began })
    }

    /// Takes note of the Lease as it was just read, and says whether it has been so for its whole duration.
    fn has_run_out(&mut self, spec: &LeaseSpec) -> bool {
        let unchanged_since = match &self.last_seen {
            Some((seen, since)) if seen == spec => *since,
            _ => Instant::now(),
        };
        self.last_seen = Some((spec.clone(), unchanged_since));
        // The holder acts by its own setting, which may be longer than ours.
        let holders_duration = spec.lease_duration_seconds.and_then(|seconds| u64::try_from(seconds).ok());
        unchanged_since.elapsed() >= holders_duration.map_or(self.lease_duration, Duration::from_secs)
    }

    /// Either call conflicts if another replica has written the Lease since `found` was read.
    async fn write(&self, found: Option<Value>, spec: &LeaseSpec) -> Result<Value, ApiError> {
        if let Some(mut lease) = found {
            lease["spec"] = json!(spec);
            return self.api.update(&self.lease, &lease).await;
        }
        let lease = json!({
            "apiVersion": "coordination.k8s.io/v1",
            "kind": "Lease",
            "metadata": { "name": self.lease.name(), "namespace": self.lease.namespace() },
            "spec": spec,
        });
        self.api.create(&self.lease, &lease).await
    }

    fn report(&self, error: &ApiError) {
        // A conflict only means that another replica was quicker.
        if !error.is_conflict() {
            self.metrics.count_error(ErrorType::Api);
            tracing::warn!("Lease {}: {}", self.lease, printable(error.message()));
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::advance;

    use super::*;
    use crate::testing::FakeServer;

    fn elector(api: &Api, identity: &str) -> LeaderElector {
        LeaderElector::new(api.clone(), &Config::default(), Clock::system(), Metrics::default(), identity.to_owned())
    }

    async fn gets_it(elector: &mut LeaderElector) -> bool {
        matches!(elector.claim().await.unwrap(), Claim::Held { .. })
    }

    #[tokio::test(start_paused = true)]
    async fn a_lease_runs_out_by_our_clock_and_its_holders_duration() {
        let (server, api) = FakeServer::start();
        let mut ours = elector(&api, "ours");
        let long_ago = "2001-01-01T00:00:00.000000Z";
        let spec = json!({ "holderIdentity": "theirs", "leaseDurationSeconds": 60, "renewTime": long_ago });
        server.put(&ours.lease, json!({ "spec": spec }));
        assert!(!gets_it(&mut ours).await);
        advance(Duration::from_secs(59)).await;
        assert!(!gets_it(&mut ours).await);
        advance(Duration::from_secs(1)).await;
        assert!(gets_it(&mut ours).await);
    }

    #[tokio::test(start_paused = true)]
    async fn each_renewal_starts_a_standbys_wait_again() {
        let (server, api) = FakeServer::start();
        let mut standby = elector(&api, "standby");
        for second in 10..20 {
            let spec = json!({ "holderIdentity": "leader", "renewTime": format!("2001-01-01T00:00:{second}.000000Z") });
            server.put(&standby.lease, json!({ "spec": spec }));
            assert!(!gets_it(&mut standby).await);
            advance(Duration::from_secs(20)).await;
        }
        assert!(gets_it(&mut standby).await);
    }

    #[tokio::test(start_paused = true)]
    async fn only_its_holder_releases_a_lease() {
        let (server, api) = FakeServer::start();
        let mut leader = elector(&api, "leader");
        let mut standby = elector(&api, "standby");
        assert!(gets_it(&mut leader).await);
        standby.release().await;
        assert!(!gets_it(&mut standby).await);
        leader.release().await;
        assert!(gets_it(&mut standby).await);
        assert_eq!(server.object(&leader.lease).unwrap()["spec"]["leaseTransitions"], 1);
    }

    #[tokio::test(start_paused = true)]
    async fn a_leader_that_cannot_renew_ends_its_tenure_at_the_deadline() {
        use futures::FutureExt;

        let (server, api) = FakeServer::start();
        let mut leader = elector(&api, "leader");
        let since = leader.acquire().await;
        server.fail_with(500);
        let tenure = Tenure::default();
        assert_eq!(leader.hold(since, tenure.clone()).await, LeaseLost::NotRenewed(Duration::from_secs(10)));
        assert_eq!(since.elapsed().as_secs(), 10);
        assert!(tenure.halt_if_over().now_or_never().is_none());
    }
}
