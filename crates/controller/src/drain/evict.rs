//! Empties a node through the Eviction API, which holds to disruption budgets.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::future::{join_all, try_join_all};
use nodecast_core::{Eviction, printable};

use serde_json::json;
use tokio::time::{Instant, sleep, sleep_until};

use super::live::LivePods;
use super::{DrainError, heed_pause};
use crate::api::{ApiError, ObjectRef, Resource};
use crate::config::Config;
use crate::context::{Context, after};
use crate::events::{Reason, Subject};

const RETRY: Duration = Duration::from_secs(10);
/// What the kubelet is given beyond the grace period.
const HEADROOM: Duration = Duration::from_secs(30);
const FIRST_POLL: Duration = Duration::from_millis(500);
const LAST_POLL: Duration = Duration::from_secs(5);

/// Evicts the pods, band by band, and waits until they have gone.
pub(super) async fn all(context: &Context, pods: &[Eviction]) -> Result<(), DrainError> {
    let mut bands: BTreeMap<(i32, Duration), Vec<&Eviction>> = BTreeMap::new();
    for pod in pods {
        bands.entry(band(&context.config, pod.priority)).or_default().push(pod);
    }
    for ((_, cap), pods) in bands {
        let (daemons, others): (Vec<_>, Vec<_>) =
            pods.into_iter().map(|pod| PodEviction { context, pod, cap }).partition(|it| it.pod.daemon);
        try_join_all(others.iter().map(PodEviction::evict)).await?;
        // A pod that a budget holds back may stay for good, and needs its node's network and storage daemons.
        join_all(daemons.iter().map(PodEviction::try_once)).await;
        try_join_all(others.iter().map(PodEviction::wait_until_gone)).await?;
    }
    Ok(())
}

/// The highest band that a priority reaches, or else the lowest of all.
fn band(config: &Config, priority: i32) -> (i32, Duration) {
    let bands = || config.drain_priorities.iter().copied();
    let reached = bands().filter(|(least, _)| *least <= priority).max();
    reached.or_else(|| bands().min()).unwrap_or((0, config.max_graceful_termination))
}

/// How a pod that is to be evicted stands now.
enum LivePod {
    Running,
    Protected,
    Terminating,
    /// Finished, deleted, replaced by another of its name, or stuck past its grace period.
    Gone,
}

struct PodEviction<'a> {
    context: &'a Context,
    pod: &'a Eviction,
    /// On its grace period. Zero is no cap.
    cap: Duration,
}

impl PodEviction<'_> {
    async fn try_once(&self) {
        if let Err(error) = self.request().await {
            tracing::debug!("cannot evict {}: {}", printable(&self.name()), printable(&error.message));
        }
    }

    async fn evict(&self) -> Result<(), DrainError> {
        let context = self.context;
        let deadline = after(Instant::now(), context.config.max_pod_eviction_time);
        loop {
            heed_pause(context)?;
            // Minutes may have passed since the second look, and a try whose reply was lost may have worked.
            let error = match self.find().await {
                Ok(LivePod::Gone | LivePod::Terminating) => return Ok(()),
                Ok(LivePod::Protected) => {
                    return Err(DrainError::Kept(format!("{} is not safe to evict", self.name())));
                }
                Ok(LivePod::Running) => match self.request().await {
                    Ok(()) => return Ok(()),
                    Err(error) => error,
                },
                Err(error) => error,
            };
            if Instant::now() >= deadline {
                context.metrics.evicted(false);
                let message = || format!("failed to delete pod for ScaleDown: {error}");
                context.events.once(self.subject(), Reason::Warning("ScaleDownFailed"), message);
                return Err(DrainError::Failed(format!("cannot evict {}: {error}", self.name())));
            }
            sleep_until(deadline.min(Instant::now() + RETRY)).await;
        }
    }

    async fn request(&self) -> Result<(), ApiError> {
        let (context, Eviction { namespace, name, uid, .. }) = (self.context, self.pod);
        let eviction = json!({
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": { "namespace": namespace, "name": name },
            // The uid spares a successor of the same name, such as a StatefulSet's on another node.
            "deleteOptions": { "gracePeriodSeconds": self.grace().as_secs(), "preconditions": { "uid": uid } },
        });
        match context.api.create(&ObjectRef::new(Resource::Eviction, namespace, name), &eviction).await {
            Err(error) if error.is_not_found() => return Ok(()),
            reply => reply?,
        };
        context.metrics.evicted(true);
        let message = || "deleting pod for node scale down".to_owned();
        context.events.once(self.subject(), Reason::Normal("ScaleDown"), message);
        Ok(())
    }

    async fn wait_until_gone(&self) -> Result<(), DrainError> {
        let limit = self.cap.max(self.grace()).saturating_add(HEADROOM);
        let (began, mut poll) = (Instant::now(), FIRST_POLL);
        while began.elapsed() < limit {
            sleep(poll).await;
            if matches!(self.find().await, Ok(LivePod::Gone)) {
                return Ok(());
            }
            poll = LAST_POLL.min(poll * 2);
        }
        Err(DrainError::Failed(format!("{} has not gone {limit:?} after its eviction", self.name())))
    }

    async fn find(&self) -> Result<LivePod, ApiError> {
        let live = LivePods::at(&self.context.api, &self.subject().at).await?;
        let found = live.cluster.pod(&self.pod.namespace, &self.pod.name);
        Ok(match found.filter(|pod| self.pod.uid.is_none() || pod.uid() == self.pod.uid.as_deref()) {
            None => LivePod::Gone,
            Some(pod) if pod.is_gone(self.context.now()) => LivePod::Gone,
            Some(pod) if pod.is_terminating() => LivePod::Terminating,
            Some(pod) if pod.forbids_eviction() => LivePod::Protected,
            Some(_) => LivePod::Running,
        })
    }

    fn grace(&self) -> Duration {
        let own = Duration::from_secs(self.pod.grace_seconds.into());
        if self.cap.is_zero() { own } else { own.min(self.cap) }
    }

    fn name(&self) -> String {
        format!("{}/{}", self.pod.namespace, self.pod.name)
    }

    fn subject(&self) -> Subject {
        Subject::pod(&self.pod.namespace, &self.pod.name, self.pod.uid.as_deref())
    }
}
