//! Why a removal stopped.

use crate::api::ApiError;
use crate::node_marks::MarkError;
use crate::store::RemovalOutcome;

/// Whichever it is, the node's instance is known not to be ending.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum DrainError {
    #[error("scale-down is paused")]
    Paused,
    /// Things have changed since the plan, and the node is to stay.
    #[error("{0}")]
    Kept(String),
    #[error("{0}")]
    Failed(String),
}

impl DrainError {
    pub(super) fn outcome(&self) -> RemovalOutcome {
        match self {
            Self::Paused => RemovalOutcome::Abandoned,
            Self::Kept(_) => RemovalOutcome::Kept,
            Self::Failed(_) => RemovalOutcome::Failed,
        }
    }
}

impl From<ApiError> for DrainError {
    fn from(error: ApiError) -> Self {
        Self::Failed(error.to_string())
    }
}

impl From<MarkError> for DrainError {
    fn from(error: MarkError) -> Self {
        match error {
            MarkError::AlreadyMarked | MarkError::ScaleDownDisabled => Self::Kept(error.to_string()),
            // Someone is working against the drain, so scale-down as a whole waits for a while.
            MarkError::Lifted => Self::Failed(error.to_string()),
        }
    }
}
