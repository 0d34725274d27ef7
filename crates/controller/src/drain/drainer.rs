//! Takes one node from its taint to the end of its instance.
//!
//! The plan is seconds old by the time the taint holds, so the planner is asked again before any pod is evicted.

use std::time::Duration;

use nodecast_core::{Eviction, Kind};
use tokio::time::sleep;

use super::error::DrainError;
use super::evict::Evictor;
use super::live::LiveCluster;
use super::reporter::RemovalReporter;
use super::target::Target;
use super::terminate::{Attempt, Terminator};
use crate::config::Config;
use crate::store::Store;

/// How often a node is drained, if pods land on it in spite of its taint.
const MOST_ROUNDS: u32 = 3;
/// How long the watches may take to show what the API server has just said.
const CATCH_UP: Duration = Duration::from_secs(30);

pub(crate) struct Drainer<'a> {
    config: &'a Config,
    store: &'a Store,
    live: &'a LiveCluster<'a>,
    evictor: Evictor<'a>,
    terminator: Terminator<'a>,
    reporter: &'a RemovalReporter<'a>,
}

impl<'a> Drainer<'a> {
    pub(crate) fn new(
        config: &'a Config,
        store: &'a Store,
        live: &'a LiveCluster<'a>,
        evictor: Evictor<'a>,
        terminator: Terminator<'a>,
        reporter: &'a RemovalReporter<'a>,
    ) -> Self {
        Self { config, store, live, evictor, terminator, reporter }
    }

    pub(super) async fn mark(&self, target: &Target) -> Result<(), DrainError> {
        self.live.check_not_paused().await?;
        self.live.mark(target, self.config.cordon).await?;
        self.reporter.node_marked(target);
        Ok(())
    }

    /// Empties a node that has been marked, and ends its instance.
    pub(super) async fn drain_and_terminate(&self, target: &Target) -> Result<(), DrainError> {
        // The scheduler may bind pods to the node until it has heard of the taint.
        sleep(self.config.delay_after_taint).await;
        let mut had_workloads = false;
        let mut latest_arrival = String::new();
        for round in 0..MOST_ROUNDS {
            let mut evictions = self.second_look(target).await?;
            // A DaemonSet replaces its pod at once, so evicting that again would never end.
            if round > 0 {
                evictions.retain(|pod| !pod.daemon);
            }
            had_workloads |= evictions.iter().any(|pod| !pod.daemon);
            self.evictor.evict_all(&evictions).await?;
            self.wait_for_deletion_delay(target).await;
            match self.terminator.terminate(target).await? {
                Attempt::Ended => {
                    if had_workloads {
                        self.reporter.drained_node_removed(target);
                    } else {
                        self.reporter.empty_node_removed(target);
                    }
                    return Ok(());
                }
                Attempt::PodArrived(pod) => latest_arrival = pod,
            }
            self.live.set_terminating(target, false).await?;
        }
        Err(DrainError::Failed(format!("pods keep landing on it in spite of its taint, most lately {latest_arrival}")))
    }

    /// Asks the planner again, and returns the pods to evict.
    async fn second_look(&self, target: &Target) -> Result<Vec<Eviction>, DrainError> {
        self.live.check_not_paused().await?;
        self.wait_for_watches(target).await?;
        if self.store.is_paused() {
            return Err(DrainError::Paused);
        }
        match self.store.recheck(target.name()) {
            Ok(step) => Ok(step.evictions),
            Err(blockers) => {
                let reasons: Vec<String> = blockers.iter().map(|blocker| blocker.reason.to_string()).collect();
                Err(DrainError::Kept(reasons.join("; ")))
            }
        }
    }

    /// A pod may have been bound between the plan and the taint, and the watch may not have said so yet.
    async fn wait_for_watches(&self, target: &Target) -> Result<(), DrainError> {
        let node_version = self.live.check_still_marked(target).await?;
        let pod_versions = self.live.pod_versions(target).await?;
        let has_caught_up = || {
            self.store.are_watches_current()
                && self.store.has_seen(Kind::Node, &node_version)
                && pod_versions.iter().all(|version| self.store.has_seen(Kind::Pod, version))
        };
        if !self.store.wait_until(CATCH_UP, has_caught_up).await {
            return Err(DrainError::Failed(format!("the watches are more than {CATCH_UP:?} behind")));
        }
        Ok(())
    }

    /// An annotation that outlasts the time-out is ignored, as the Cluster Autoscaler ignores it.
    async fn wait_for_deletion_delay(&self, target: &Target) {
        let is_released = || self.store.node(target.name()).is_none_or(|node| !node.delays_deletion);
        self.store.wait_until(self.config.deletion_delay_timeout, is_released).await;
    }
}
