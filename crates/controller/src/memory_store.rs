//! A place for the controller's memory, other than the status ConfigMap.

use async_trait::async_trait;

/// Keeps one piece of text for the controller: its [`Memory`](nodecast_core::Memory), as JSON of at most 512 KiB.
///
/// Give it to [`Controller::with_memory_store`](crate::Controller::with_memory_store). The store need not look at the
/// text, retry or time out. The controller does all that, and keeps the promises that it makes of the ConfigMap:
///
/// - Only the leader saves: after each loop, before and after each write to the cloud, and at shutdown.
/// - No plan is made until [`load`](Self::load) has answered, or has said that it is forbidden.
/// - Text that could not be loaded, or does not parse, is never overwritten. It is taken up once it can be read.
/// - A failure to save stops no scaling. It raises the finding `memory-not-stored`.
///
/// A dry run neither loads nor saves.
///
/// # Example
///
/// A real store would be an object in a bucket, with its ETag as the version, or a row in a database.
///
/// ```
/// use std::sync::{Arc, Mutex};
///
/// use async_trait::async_trait;
/// use nodecast_controller::{Controller, MemoryStore, MemoryStoreError, StoredMemory};
///
/// #[derive(Default)]
/// struct History(Mutex<Vec<String>>);
///
/// #[async_trait]
/// impl MemoryStore for History {
///     async fn load(&self) -> Result<Option<StoredMemory>, MemoryStoreError> {
///         let saved = self.0.lock().unwrap();
///         Ok(saved.last().map(|json| StoredMemory::new(json, saved.len().to_string())))
///     }
///
///     async fn save(&self, json: &str, replaces: Option<&str>) -> Result<String, MemoryStoreError> {
///         let mut saved = self.0.lock().unwrap();
///         if replaces.unwrap_or("0") != saved.len().to_string() {
///             return Err(MemoryStoreError::Conflict);
///         }
///         saved.push(json.to_owned());
///         Ok(saved.len().to_string())
///     }
/// }
///
/// fn with_history(controller: Controller) -> Controller {
///     controller.with_memory_store(Arc::new(History::default()))
/// }
/// ```
#[async_trait]
pub trait MemoryStore: Send + Sync {
    /// What was last saved. `None` must mean that nothing is stored, and never that the store could not tell.
    async fn load(&self) -> Result<Option<StoredMemory>, MemoryStoreError>;

    /// Stores `json`, and returns its version.
    ///
    /// It must do so only if what is stored has the version `replaces` or, given `None`, if nothing is stored.
    /// Otherwise it fails with [`MemoryStoreError::Conflict`], and the controller loads what someone else has written.
    async fn save(&self, json: &str, replaces: Option<&str>) -> Result<String, MemoryStoreError>;
}

/// What a [`MemoryStore`] holds.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StoredMemory {
    /// The text, as it was saved.
    pub json: String,
    /// Anything that changes whenever the text does.
    pub version: String,
}

impl StoredMemory {
    /// This text, at this version.
    pub fn new(json: impl Into<String>, version: impl Into<String>) -> Self {
        Self { json: json.into(), version: version.into() }
    }
}

/// Why a [`MemoryStore`] could not load or save. The text goes into the log.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum MemoryStoreError {
    /// What is stored is not the version that was to be replaced.
    #[error("someone else has changed it")]
    Conflict,
    /// The controller lacks the right, so waiting will not help. Planning starts without the stored memory.
    #[error("{0}")]
    Forbidden(String),
    /// Any other failure. At the start, planning waits until it is over.
    #[error("{0}")]
    Unavailable(String),
}
