//! Keeps memory in an embedder's [`MemoryStore`], by the same rules as in the status ConfigMap.
//!
//! Each save is conditional on our last one. After a conflict or any other failure, what is stored is loaded and
//! reviewed before it is replaced.

use std::time::Duration;

use backon::Retryable;
use nodecast_core::printable;
use tokio::sync::Mutex;

use super::memory::{MemoryGuard, READ_RETRIES, WRITE_RETRIES, not_stored};
use crate::memory_store::{MemoryStore, MemoryStoreError};
use crate::metrics::{ErrorType, Metrics};
use crate::signals::Signals;
use crate::store::{Store, Topic};
use crate::tenure::Tenure;

const TIMEOUT: Duration = Duration::from_secs(30);

pub(crate) struct MemorySaver<'a> {
    target: &'a dyn MemoryStore,
    tenure: &'a Tenure,
    store: &'a Store,
    signals: &'a Signals,
    metrics: &'a Metrics,
    guard: MemoryGuard<'a>,
    /// The version of our last save, if that worked. It stays locked during a save, so there is one at a time.
    saved_version: Mutex<Option<String>>,
}

impl<'a> MemorySaver<'a> {
    pub(crate) fn new(
        target: &'a dyn MemoryStore,
        tenure: &'a Tenure,
        store: &'a Store,
        signals: &'a Signals,
        metrics: &'a Metrics,
    ) -> Self {
        let guard = MemoryGuard::new(store, "delete it from the memory store");
        Self { target, tenure, store, signals, metrics, guard, saved_version: Mutex::new(None) }
    }

    /// Takes up the stored memory. Without it orders could be repeated, so this waits for a store that is unavailable.
    pub(super) async fn restore(&self) {
        let loaded = (|| with_timeout(self.target.load()))
            .retry(READ_RETRIES)
            .when(|error| !matches!(error, MemoryStoreError::Forbidden(_)))
            .notify(|error, _| self.report("load", error))
            .await;
        match loaded {
            Ok(stored) => self.guard.restore(stored.as_ref().map(|stored| stored.json.as_str())),
            Err(error) => {
                self.report("load", &error);
                self.guard.start_without();
            }
        }
    }

    /// Saves whenever asked, for ever.
    pub(super) async fn run(&self) {
        loop {
            self.signals.memory().requested().await;
            self.save().await;
            self.signals.memory().rest().await;
        }
    }

    /// Saves now. A failure is reported, and stops nothing.
    pub(super) async fn save(&self) {
        if !self.guard.has_started() {
            return;
        }
        match (|| self.try_save()).retry(WRITE_RETRIES).when(|error| *error == MemoryStoreError::Conflict).await {
            Ok(()) => self.store.clear_finding(Topic::SavingMemory),
            Err(error) => {
                self.report("save", &error);
                let finding = not_stored("the memory store fails", "see the controller's log for the store's answer");
                self.store.set_finding(Topic::SavingMemory, finding);
            }
        }
    }

    async fn try_save(&self) -> Result<(), MemoryStoreError> {
        let mut saved_version = self.saved_version.lock().await;
        let replaces = match saved_version.take() {
            Some(version) => Some(version),
            None => self.load_and_review().await?,
        };
        let Some(json) = self.guard.json_to_write() else { return Ok(()) };
        self.tenure.halt_if_over().await;
        *saved_version = Some(with_timeout(self.target.save(&json, replaces.as_deref())).await?);
        Ok(())
    }

    /// Returns the version that is stored.
    async fn load_and_review(&self) -> Result<Option<String>, MemoryStoreError> {
        let Some(stored) = with_timeout(self.target.load()).await? else {
            self.guard.review_nothing();
            return Ok(None);
        };
        self.guard.review(Some(&stored.json));
        Ok(Some(stored.version))
    }

    fn report(&self, verb: &str, error: &MemoryStoreError) {
        self.metrics.count_error(ErrorType::Api);
        tracing::warn!("cannot {verb} memory: {}", printable(&error.to_string()));
    }
}

async fn with_timeout<T>(call: impl Future<Output = Result<T, MemoryStoreError>>) -> Result<T, MemoryStoreError> {
    match tokio::time::timeout(TIMEOUT, call).await {
        Ok(outcome) => outcome,
        Err(_) => Err(MemoryStoreError::Unavailable(format!("the memory store did not answer in {TIMEOUT:?}"))),
    }
}
