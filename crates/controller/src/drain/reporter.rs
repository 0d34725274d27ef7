//! Tells of removals: in the log, in events and in metrics. Events open with the Cluster Autoscaler's words.

use nodecast_core::{Eviction, ProviderError, RemovalCause, Termination, printable};

use super::error::DrainError;
use super::target::Target;
use crate::api::{ApiError, ObjectRef};
use crate::events::{Reason, Recorder, Subject};
use crate::metrics::{ErrorType, Metrics};
use crate::store::Store;

pub(crate) struct RemovalReporter<'a> {
    store: &'a Store,
    events: &'a Recorder,
    metrics: &'a Metrics,
}

impl<'a> RemovalReporter<'a> {
    pub(crate) fn new(store: &'a Store, events: &'a Recorder, metrics: &'a Metrics) -> Self {
        Self { store, events, metrics }
    }

    pub(super) fn node_marked(&self, target: &Target) {
        let message = || "marked the node as toBeDeleted/unschedulable".to_owned();
        self.events.record_once(node_subject(target), Reason::ScaleDown, message);
    }

    pub(super) fn empty_node_removed(&self, target: &Target) {
        self.node_removed(target, Reason::ScaleDownEmpty, format!("Scale-down: empty node {} removed", target.name()));
    }

    pub(super) fn drained_node_removed(&self, target: &Target) {
        self.node_removed(target, Reason::ScaleDown, format!("Scale-down: node {} removed with drain", target.name()));
    }

    fn node_removed(&self, target: &Target, reason: Reason, message: String) {
        tracing::info!("{}", printable(&message));
        self.events.record_action(reason, message);
        self.metrics.count_scale_down(target.cause(), &self.store.groups().accelerator(target.group()));
    }

    pub(super) fn node_kept(&self, target: &Target, error: &DrainError) {
        if let DrainError::Failed(_) = error {
            self.metrics.count_error(ErrorType::Removal);
        }
        tracing::warn!("keeping {}: {}", printable(target.name()), printable(&error.to_string()));
        let message = || match target.cause() {
            RemovalCause::Empty => format!("failed to delete empty node: {error}"),
            _ => format!("failed to drain and delete node: {error}"),
        };
        self.events.record_once(node_subject(target), Reason::ScaleDownFailed, message);
    }

    pub(super) fn pod_evicted(&self, pod: &Eviction) {
        self.metrics.count_eviction();
        self.events.record_once(pod_subject(pod), Reason::ScaleDown, || "deleting pod for node scale down".to_owned());
    }

    pub(super) fn pod_not_evicted(&self, pod: &Eviction, error: &ApiError) {
        self.metrics.count_failed_eviction();
        let message = || format!("failed to delete pod for ScaleDown: {error}");
        self.events.record_once(pod_subject(pod), Reason::ScaleDownFailed, message);
    }

    pub(super) fn unregistered_removed(&self, step: &Termination) {
        let message = format!("Removed unregistered node {} of group {}", step.instance, step.group);
        tracing::info!("{}", printable(&message));
        self.metrics.count_unregistered_removal();
        self.events.record_action(Reason::DeleteUnregistered, message);
    }

    pub(super) fn unregistered_not_removed(&self, step: &Termination, error: &ProviderError) {
        let message = || format!("Failed to remove node {} of group {}: {error}", step.instance, step.group);
        self.events.record_once(self.events.status_map(), Reason::DeleteUnregisteredFailed, message);
    }

    /// `attempt` completes the words "cannot …".
    pub(super) fn call_failed(&self, attempt: &str, error: &ApiError) {
        self.metrics.count_error(ErrorType::Api);
        tracing::warn!("cannot {}: {}", printable(attempt), printable(error.message()));
    }
}

fn node_subject(target: &Target) -> Subject {
    Subject::new(ObjectRef::node(target.name()), target.uid())
}

fn pod_subject(pod: &Eviction) -> Subject {
    Subject::pod(&pod.namespace, &pod.name, pod.uid.as_deref())
}
