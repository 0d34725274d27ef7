//! Leader election on a Lease, by client-go's rules, so that it also excludes a Cluster Autoscaler.

use std::time::Duration;

use k8s_openapi::api::coordination::v1::LeaseSpec;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use nodecast_core::printable;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use crate::api::{ApiError, ObjectRef, Resource};
use crate::context::{Setup, after, timestamp};
use crate::metrics::Fault;
use crate::tenure::Tenure;

#[derive(Clone)]
pub(crate) struct LeaderElector {
    setup: Setup,
    identity: String,
    at: ObjectRef,
    /// The Lease as last read, and since when it has been so by our own clock. Other machines' clocks do not count.
    seen: Option<(LeaseSpec, Instant)>,
}

impl LeaderElector {
    pub(crate) fn new(setup: &Setup, identity: &str) -> Self {
        let at = ObjectRef::new(Resource::Lease, &setup.config.namespace, &setup.config.lease_name);
        Self { setup: setup.clone(), identity: identity.to_owned(), at, seen: None }
    }

    /// Waits for the Lease. Returns the time from which it is held.
    pub(crate) async fn acquire(&mut self) -> Instant {
        let mut announced = None;
        loop {
            let began = Instant::now();
            match self.claim().await {
                Ok(None) if began.elapsed() < self.setup.config.renew_deadline => return began,
                Ok(Some(holder)) if announced.as_ref() != Some(&holder) => {
                    tracing::info!("standing by: {} holds the Lease", printable(&holder));
                    announced = Some(holder);
                }
                Ok(_) => {}
                Err(error) => self.report(&error),
            }
            sleep(self.setup.config.retry_period).await;
        }
    }

    /// Renews the Lease until it is lost. Returns how.
    pub(crate) async fn hold(mut self, renewed: Instant, tenure: Tenure) -> String {
        let how = self.keep_renewing(renewed, &tenure).await;
        tenure.lasts_until(Instant::now());
        how
    }

    async fn keep_renewing(&mut self, mut renewed: Instant, tenure: &Tenure) -> String {
        let config = self.setup.config.clone();
        loop {
            tenure.lasts_until(after(renewed, config.renew_deadline));
            let renewal = async {
                loop {
                    sleep(config.retry_period).await;
                    let began = Instant::now();
                    // One call that hangs must leave time for another.
                    match timeout(config.renew_deadline / 2, self.claim()).await {
                        Ok(Ok(rival)) => return (began, rival),
                        Ok(Err(error)) => self.report(&error),
                        Err(_) => self.report(&ApiError::unanswered("the API server did not answer in time")),
                    }
                }
            };
            tokio::select! {
                biased;
                () = sleep_until(after(renewed, config.renew_deadline)) => {
                    return format!("it could not be renewed within {:?}", config.renew_deadline);
                }
                (began, rival) = renewal => match rival {
                    None => renewed = began,
                    Some(holder) => return format!("{} holds it", printable(&holder)),
                },
            }
        }
    }

    /// Lets a standby take over without waiting for the Lease to run out.
    pub(crate) async fn release(&self) {
        let vacate = |lease: &mut Value| {
            let ours = lease["spec"]["holderIdentity"] == self.identity;
            if ours {
                lease["spec"]["holderIdentity"] = "".into();
            }
            Ok(ours)
        };
        if let Err(error) = self.setup.api.edit(&self.at, vacate).await {
            self.report(&error);
        }
    }

    /// Takes or renews the Lease, unless another holds it: then returns that holder.
    async fn claim(&mut self) -> Result<Option<String>, ApiError> {
        let Setup { api, config, clock, .. } = &self.setup;
        let found = api.get(&self.at).await?;
        let mut spec = match &found {
            Some(lease) => Option::<LeaseSpec>::deserialize(&lease["spec"])?.unwrap_or_default(),
            None => LeaseSpec::default(),
        };
        let unchanged = self.seen.take().filter(|(seen, _)| *seen == spec);
        let (_, since) = self.seen.insert(unchanged.unwrap_or_else(|| (spec.clone(), Instant::now())));
        let now = Some(MicroTime(timestamp(clock())));
        if spec.holder_identity.as_deref() != Some(&self.identity) {
            let lasts = spec.lease_duration_seconds.and_then(|seconds| u64::try_from(seconds).ok());
            let expired = since.elapsed() >= lasts.map_or(config.lease_duration, Duration::from_secs);
            if let Some(holder) = spec.holder_identity.take().filter(|holder| !holder.is_empty() && !expired) {
                return Ok(Some(holder));
            }
            spec.holder_identity = Some(self.identity.clone());
            spec.acquire_time.clone_from(&now);
            spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |count| count.saturating_add(1)));
        }
        spec.renew_time = now;
        spec.lease_duration_seconds = Some(config.lease_duration.as_secs_f64().ceil() as i32);
        let spec = serde_json::to_value(spec)?;
        if let Some(mut lease) = found {
            lease["spec"] = spec;
            api.update(&self.at, &lease).await?;
        } else {
            let metadata = json!({ "name": self.at.name, "namespace": self.at.namespace });
            let lease =
                json!({ "apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata, "spec": spec });
            api.create(&self.at, &lease).await?;
        }
        Ok(None)
    }

    fn report(&self, error: &ApiError) {
        // A conflict only means that another replica was quicker.
        if !error.is_conflict() {
            self.setup.metrics.fault(Fault::Api);
            tracing::warn!("Lease {}/{}: {}", self.at.namespace, self.at.name, printable(&error.message));
        }
    }
}
