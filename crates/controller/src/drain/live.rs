//! Pods as the API server has just described them, judged by the planner's own rules.

use nodecast_core::{Cluster, Kind};
use serde_json::Value;

use crate::api::{Api, ApiError, ObjectRef, Query};
use crate::node_marks;

pub(super) struct LivePods {
    /// Holds these pods and nothing else.
    pub(super) cluster: Cluster,
    /// Their resource versions.
    pub(super) versions: Vec<String>,
}

impl LivePods {
    pub(super) async fn on_node(api: &Api, node: &str) -> Result<Self, ApiError> {
        Self::of(&api.list_as(&Query::pods_on(node)).await?)
    }

    /// The pod at this address, if there is one.
    pub(super) async fn at(api: &Api, address: &ObjectRef) -> Result<Self, ApiError> {
        Self::of(api.get(address).await?.as_slice())
    }

    fn of(pods: &[Value]) -> Result<Self, ApiError> {
        let mut live = Self { cluster: Cluster::new(), versions: Vec::new() };
        for pod in pods {
            let applied = live.cluster.apply_json(&pod.to_string(), Some(Kind::Pod));
            applied.map_err(|error| ApiError::unanswered(error.to_string()))?;
            live.versions.push(node_marks::version(pod).to_owned());
        }
        Ok(live)
    }
}
