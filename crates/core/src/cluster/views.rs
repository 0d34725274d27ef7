//! What a controller needs to know of the nodes and pods that a cluster holds.

use std::time::SystemTime;

use super::intern::Sym;
use super::model::{Node, Pod, SafeToEvict};

/// A node, as planning reads it.
#[derive(Clone, Copy, Debug)]
pub struct NodeView<'c> {
    pub(crate) name: &'c Sym,
    pub(crate) node: &'c Node,
}

impl<'c> NodeView<'c> {
    /// Its name.
    pub fn name(&self) -> &'c str {
        self.name.as_str()
    }

    /// Its uid.
    pub fn uid(&self) -> Option<&'c str> {
        self.node.uid.as_deref()
    }

    /// Its `spec.providerID`, which may be empty.
    pub fn provider_id(&self) -> &'c str {
        &self.node.provider_id
    }

    /// The value of one of its labels.
    pub fn label(&self, key: &str) -> Option<&'c str> {
        self.node.attributes.labels.value(key)
    }

    /// Whether it has a taint with this key.
    pub fn has_taint(&self, key: &str) -> bool {
        self.node.attributes.taint(key).is_some()
    }

    /// Whether it is marked unschedulable.
    pub fn is_cordoned(&self) -> bool {
        self.node.attributes.cordoned
    }

    /// Whether a `delay-deletion` annotation asks for its termination to wait.
    pub fn holds_termination(&self) -> bool {
        self.node.holds_termination
    }

    /// Whether it is annotated `scale-down-disabled`.
    pub fn forbids_scale_down(&self) -> bool {
        self.node.scale_down_disabled
    }
}

/// A pod, as planning reads it. A last look at a node asks here, so that it judges each pod as the plan did.
#[derive(Clone, Copy, Debug)]
pub struct PodView<'c> {
    pub(crate) pod: &'c Pod,
}

impl<'c> PodView<'c> {
    /// `namespace/name`.
    pub fn name(&self) -> String {
        self.pod.full_name()
    }

    /// Its namespace.
    pub fn namespace(&self) -> &'c str {
        self.pod.namespace().as_str()
    }

    /// Its uid.
    pub fn uid(&self) -> Option<&'c str> {
        self.pod.uid.as_deref()
    }

    /// The value of one of its labels.
    pub fn label(&self, key: &str) -> Option<&'c str> {
        self.pod.identity.labels.value(key)
    }

    /// The kind and name of its controller.
    pub fn owner(&self) -> Option<(&'c str, &'c str)> {
        self.pod.policy.owner.as_ref().map(|owner| (owner.kind.as_str(), owner.name.as_str()))
    }

    /// The node that it is bound to.
    pub fn node(&self) -> Option<&'c str> {
        self.pod.node.as_ref().map(Sym::as_str)
    }

    /// Whether it is being deleted.
    pub fn is_terminating(&self) -> bool {
        self.pod.state().deleted.is_some()
    }

    /// Whether it is annotated `safe-to-evict: "false"`, or cannot be read.
    pub fn forbids_eviction(&self) -> bool {
        self.pod.policy.safe_to_evict == Some(SafeToEvict::No) || self.pod.state().unreadable.is_some()
    }

    /// Whether it has finished, or is 30 seconds past its grace period.
    pub fn is_gone(&self, now: SystemTime) -> bool {
        self.pod.finished || self.pod.is_gone(now.into())
    }

    /// Whether it would be lost if its instance ended now. DaemonSet and mirror pods are not.
    pub fn needs_its_node(&self, now: SystemTime) -> bool {
        self.pod.is_workload() && !self.is_gone(now)
    }
}
