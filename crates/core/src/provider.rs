//! What a cloud must do for the controller.

use std::time::Instant;

use async_trait::async_trait;

use crate::change::FixWording;
use crate::inventory::Inventory;
use crate::step::{Cancel, ScaleUp, Termination};

/// A cloud whose groups can be listed and resized. Methods that are added later have defaults.
#[async_trait]
pub trait CloudProvider: Send + Sync {
    /// Reads the managed groups afresh. A fault in one group is a finding, not an error.
    async fn inventory(&self) -> Result<Inventory, ProviderError>;

    /// Raises a group's desired size to `step.to`.
    ///
    /// It must never lower it: if the size is already that or more, it succeeds and does nothing.
    async fn grow(&self, step: &ScaleUp) -> Result<(), ProviderError>;

    /// Ends one instance, and lowers its group's desired size by one.
    ///
    /// It must do so at most once: if the instance is already leaving or gone, it succeeds and does nothing.
    async fn terminate(&self, step: &Termination) -> Result<(), ProviderError>;

    /// Makes the reads that [`terminate`](Self::terminate) needs, ahead of the caller's last look at the node.
    ///
    /// A pod that lands between that look and the call is lost, so nothing slow may come between the two.
    async fn prepare_termination(&self, _step: &Termination) -> Result<(), ProviderError> {
        Ok(())
    }

    /// Like [`terminate`](Self::terminate), but if the call cannot leave by `deadline`, it is not sent and fails as
    /// [`ProviderErrorKind::Late`].
    ///
    /// The default suits a provider whose `terminate` sends its call at once.
    async fn terminate_by(&self, step: &Termination, _deadline: Instant) -> Result<(), ProviderError> {
        self.terminate(step).await
    }

    /// Takes back launches that the cloud could not make, by lowering the desired size to `step.to`.
    ///
    /// It must refuse if the desired size is no longer `step.from`, or the group has more instances than `step.to`.
    async fn cancel(&self, step: &Cancel) -> Result<(), ProviderError>;

    /// Undoes what a write that was cut short has left behind, on a cloud where one step takes several writes.
    ///
    /// A caller that acts calls it a few times a minute. One that only reads never does.
    async fn tidy(&self) -> Result<(), ProviderError> {
        Ok(())
    }

    /// How this cloud's commands make the changes that the planner recommends.
    fn fix_wording(&self) -> FixWording {
        |_, _| None
    }
}

/// What a failed call leaves behind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ProviderErrorKind {
    /// The cloud said no, and nothing changed.
    Refused,
    /// The cloud asked for fewer calls. Trying later will work.
    Throttled,
    /// The write was not sent, because the read that it rests on had grown too old. Trying again may work.
    Late,
    /// There was no clear answer, so a write may have taken effect.
    Uncertain,
}

/// A failed call to the cloud.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct ProviderError {
    kind: ProviderErrorKind,
    message: String,
    added: u32,
}

impl ProviderError {
    /// An error whose message names the call, the object and the cause.
    pub fn new(kind: ProviderErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), added: 0 }
    }

    /// Says that a refused [`grow`](CloudProvider::grow) did add so many nodes before it failed.
    ///
    /// Those are waited for, and their pods get no others.
    #[must_use]
    pub fn after_adding(self, nodes: u32) -> Self {
        Self { added: nodes, ..self }
    }

    /// How many nodes were added before it failed.
    pub fn added(&self) -> u32 {
        self.added
    }

    /// What it leaves behind.
    pub fn kind(&self) -> ProviderErrorKind {
        self.kind
    }
}
