//! The node that a removal is for.

use nodecast_core::{RemovalCause, ScaleDown, Termination};

/// It is known by its uid too, so that a later node of the same name is never touched.
pub(crate) struct Target {
    name: String,
    uid: Option<String>,
    termination: Termination,
    cause: RemovalCause,
}

impl Target {
    pub(super) fn new(step: &ScaleDown, uid: Option<String>) -> Self {
        Self { name: step.node.clone(), uid, termination: step.termination.clone(), cause: step.cause }
    }

    pub(super) fn name(&self) -> &str {
        &self.name
    }

    pub(super) fn uid(&self) -> Option<&str> {
        self.uid.as_deref()
    }

    pub(super) fn termination(&self) -> &Termination {
        &self.termination
    }

    pub(super) fn group(&self) -> &str {
        &self.termination.group
    }

    pub(super) fn cause(&self) -> RemovalCause {
        self.cause
    }
}
