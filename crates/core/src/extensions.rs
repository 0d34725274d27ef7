//! What an embedder can add to the planner's rules.

use crate::cluster::selector::{Labels, UNKNOWN_VALUE};
use crate::cluster::{NodeView, PodView};

/// A scheduler plugin or extender that the planner should model. Pass it to [`with_filter`](crate::Planner::with_filter).
///
/// ```
/// use nodecast_core::{Filter, LabelView, Planner};
///
/// /// A pod that is labelled with a tenant runs only on that tenant's nodes.
/// struct Tenancy;
///
/// impl Filter for Tenancy {
///     fn pod_label_keys(&self) -> &[&str] {
///         &["tenant"]
///     }
///
///     fn refusal(&self, pod: LabelView<'_>, node: LabelView<'_>) -> Option<String> {
///         let tenant = pod.get("tenant")?;
///         (node.get("tenant") != Some(tenant)).then(|| format!("the node is not {tenant}'s"))
///     }
/// }
///
/// let planner = Planner::default().with_filter(Tenancy);
/// ```
pub trait Filter: Send + Sync {
    /// The keys of the pod labels that it reads. It is shown no others, so pods that differ only in those stay alike.
    fn pod_label_keys(&self) -> &[&str];

    /// Why the node cannot take the pod, or `None` if it can.
    ///
    /// The answer must depend on the labels alone. One answer is used for all pods and nodes that are alike.
    fn refusal(&self, pod: LabelView<'_>, node: LabelView<'_>) -> Option<String>;
}

/// The labels of a pod, of a node, or of the node that a group would launch.
#[derive(Clone, Copy, Debug)]
pub struct LabelView<'a>(&'a Labels);

impl<'a> LabelView<'a> {
    pub(crate) fn of(labels: &'a Labels) -> Self {
        Self(labels)
    }

    /// A label's value. A value that is known only once a node has booted, such as its hostname, is `None` too.
    pub fn get(&self, key: &str) -> Option<&'a str> {
        self.0.value(key).filter(|value| *value != UNKNOWN_VALUE.as_str())
    }
}

/// A further reason to keep a node. Pass it to [`with_drain_rule`](crate::Planner::with_drain_rule).
///
/// It can keep a node that the built-in rules would let go, and never the reverse. For plans to repeat, its answers
/// must depend on their arguments alone.
///
/// ```
/// use nodecast_core::{DrainRule, Planner, PodView};
///
/// struct KeepPrimaries;
///
/// impl DrainRule for KeepPrimaries {
///     fn keeps_pod(&self, pod: PodView<'_>) -> Option<String> {
///         (pod.label("role") == Some("primary")).then(|| "is a database's primary".to_owned())
///     }
/// }
///
/// let planner = Planner::default().with_drain_rule(KeepPrimaries);
/// ```
pub trait DrainRule: Send + Sync {
    /// Why this node must stay. The answer becomes a [`KeepReason::Rule`](crate::KeepReason::Rule).
    fn keeps_node(&self, _node: NodeView<'_>) -> Option<String> {
        None
    }

    /// Why this pod must not be evicted, in words that follow "the pod NAME". DaemonSet and mirror pods are not asked about.
    fn keeps_pod(&self, _pod: PodView<'_>) -> Option<String> {
        None
    }
}
