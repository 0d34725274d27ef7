//! A question about something that the cluster does not have.

use crate::cluster::Cluster;
use crate::cluster::pods::PodId;

/// A pod or node that was asked about is not in the cluster.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("there is no {kind} {name}")]
pub struct NotFound {
    kind: &'static str,
    name: String,
}

impl NotFound {
    pub(crate) fn node(name: &str) -> Self {
        Self { kind: "node", name: name.to_owned() }
    }
}

/// The pod `namespace/name`, or `name` in the default namespace.
pub(crate) fn find_pod(cluster: &Cluster, pod: &str) -> Result<PodId, NotFound> {
    let (namespace, name) = pod.split_once('/').unwrap_or(("default", pod));
    cluster.pods.find(namespace, name).ok_or_else(|| NotFound { kind: "pod", name: format!("{namespace}/{name}") })
}
