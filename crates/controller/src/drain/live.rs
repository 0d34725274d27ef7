//! What a removal asks of the API server itself, because a watch may be behind.
//!
//! Pods are judged by the planner's own rules, so that a look and a plan never disagree about a pod.

use std::time::{Duration, SystemTime};

use nodecast_core::{Cluster, Eviction, Kind, PodView};
use serde_json::{Value, json};

use super::error::DrainError;
use super::target::Target;
use crate::api::{Api, ApiError, ObjectRef, Query, Resource};
use crate::clock::Clock;
use crate::metadata;
use crate::node_marks::{self, MarkError};
use crate::status::StatusReader;
use crate::store::Store;

/// How a pod that is to be evicted stands now.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum LivePod {
    Running,
    /// It has been annotated as not safe to evict.
    Protected,
    Terminating,
    /// Finished, deleted, replaced by another of its name, or stuck past its grace period.
    Gone,
}

/// What the Eviction API did, when it did not refuse.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Evicted {
    Now,
    AlreadyGone,
}

pub(crate) struct LiveCluster<'a> {
    api: &'a Api,
    clock: &'a Clock,
    store: &'a Store,
    status: &'a StatusReader<'a>,
}

impl<'a> LiveCluster<'a> {
    pub(crate) fn new(api: &'a Api, clock: &'a Clock, store: &'a Store, status: &'a StatusReader<'a>) -> Self {
        Self { api, clock, store, status }
    }

    pub(super) async fn check_not_paused(&self) -> Result<(), DrainError> {
        self.status.read().await?;
        if self.store.is_paused() {
            return Err(DrainError::Paused);
        }
        Ok(())
    }

    pub(super) async fn mark(&self, target: &Target, cordon: bool) -> Result<(), DrainError> {
        let mark = |node: &mut Value| {
            node_marks::mark_for_removal(node, target.group(), cordon, self.clock.timestamp())?;
            Ok(true)
        };
        self.edit_node(target, mark).await?;
        Ok(())
    }

    /// Fails if an operator has taken the node back. Returns its resource version.
    pub(super) async fn check_still_marked(&self, target: &Target) -> Result<String, DrainError> {
        let check = |node: &mut Value| {
            node_marks::check_still_marked(node)?;
            Ok(false)
        };
        let node = self.edit_node(target, check).await?;
        Ok(metadata::resource_version(&node).to_owned())
    }

    pub(super) async fn set_terminating(&self, target: &Target, terminating: bool) -> Result<(), DrainError> {
        self.edit_node(target, |node| node_marks::set_terminating(node, terminating)).await?;
        Ok(())
    }

    /// The resource version of each pod on the node.
    pub(super) async fn pod_versions(&self, target: &Target) -> Result<Vec<String>, DrainError> {
        let pods: Vec<Value> = self.api.list_as(&Query::pods_on(target.name())).await?;
        Ok(pods.iter().map(|pod| metadata::resource_version(pod).to_owned()).collect())
    }

    /// A pod that would be lost if the instance ended now, if there is one.
    pub(super) async fn pod_at_risk(&self, target: &Target) -> Result<Option<String>, DrainError> {
        let pods: Vec<Value> = self.api.list_as(&Query::pods_on(target.name())).await?;
        let cluster = cluster_of(&pods)?;
        let at_risk = cluster.pods_on(target.name()).find(|pod| pod.needs_its_node(self.clock.now()));
        Ok(at_risk.map(|pod| pod.name()))
    }

    pub(super) async fn pod(&self, pod: &Eviction) -> Result<LivePod, ApiError> {
        let found = self.api.get(&ObjectRef::new(Resource::Pod, &pod.namespace, &pod.name)).await?;
        let cluster = cluster_of(found.as_slice())?;
        Ok(match cluster.pod(&pod.namespace, &pod.name) {
            Some(found) => state_of(found, pod.uid.as_deref(), self.clock.now()),
            None => LivePod::Gone,
        })
    }

    pub(super) async fn evict(&self, pod: &Eviction, grace: Duration) -> Result<Evicted, ApiError> {
        let eviction = json!({
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": { "namespace": pod.namespace, "name": pod.name },
            // The uid spares a successor of the same name, such as a StatefulSet's on another node.
            "deleteOptions": { "gracePeriodSeconds": grace.as_secs(), "preconditions": { "uid": pod.uid } },
        });
        match self.api.create(&ObjectRef::new(Resource::Eviction, &pod.namespace, &pod.name), &eviction).await {
            Ok(_) => Ok(Evicted::Now),
            Err(error) if error.is_not_found() => Ok(Evicted::AlreadyGone),
            Err(error) => Err(error),
        }
    }

    async fn edit_node(
        &self,
        target: &Target,
        change: impl Fn(&mut Value) -> Result<bool, MarkError>,
    ) -> Result<Value, DrainError> {
        let gone = || DrainError::Kept("the node is gone".to_owned());
        let change_if_same = |node: &mut Value| {
            if metadata::uid(node) != target.uid() {
                return Err(gone());
            }
            Ok(change(node)?)
        };
        self.api.edit(&ObjectRef::node(target.name()), change_if_same).await?.ok_or_else(gone)
    }
}

/// A cluster that holds these pods and nothing else.
fn cluster_of(pods: &[Value]) -> Result<Cluster, ApiError> {
    let mut cluster = Cluster::new();
    for pod in pods {
        cluster
            .apply_json(&pod.to_string(), Some(Kind::Pod))
            .map_err(|error| ApiError::unanswered(error.to_string()))?;
    }
    Ok(cluster)
}

fn state_of(pod: PodView<'_>, planned_uid: Option<&str>, now: SystemTime) -> LivePod {
    let is_successor = planned_uid.is_some() && pod.uid() != planned_uid;
    if is_successor || pod.is_gone(now) {
        LivePod::Gone
    } else if pod.is_terminating() {
        LivePod::Terminating
    } else if pod.forbids_eviction() {
        LivePod::Protected
    } else {
        LivePod::Running
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Of the pod that was planned for as uid 1, at noon.
    fn state(mut metadata: Value) -> LivePod {
        metadata["namespace"] = "shop".into();
        metadata["name"] = "web-0".into();
        let cluster =
            cluster_of(&[json!({ "metadata": metadata, "spec": { "nodeName": "n1", "containers": [] } })]).unwrap();
        let noon: jiff::Timestamp = "2026-01-01T12:00:00Z".parse().unwrap();
        state_of(cluster.pod("shop", "web-0").unwrap(), Some("1"), noon.into())
    }

    #[test]
    fn a_successor_of_the_same_name_is_not_the_pod() {
        assert_eq!(state(json!({ "uid": "1" })), LivePod::Running);
        assert_eq!(state(json!({ "uid": "2" })), LivePod::Gone);
    }

    #[test]
    fn a_pod_that_is_long_past_its_deletion_time_is_not_waited_for() {
        assert_eq!(state(json!({ "uid": "1", "deletionTimestamp": "2026-01-01T11:59:50Z" })), LivePod::Terminating);
        assert_eq!(state(json!({ "uid": "1", "deletionTimestamp": "2026-01-01T11:00:00Z" })), LivePod::Gone);
    }

    #[test]
    fn a_pod_can_be_protected_after_the_plan() {
        let annotations = json!({ "cluster-autoscaler.kubernetes.io/safe-to-evict": "false" });
        assert_eq!(state(json!({ "uid": "1", "annotations": annotations })), LivePod::Protected);
    }
}
