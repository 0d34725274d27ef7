//! Keeps a term from writing once its Lease has run out.
//!
//! The term is dropped when that happens, but not before it next yields. After a long plan it may have much to send.

use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::time::Instant;

use crate::api::{Api, ApiError, Kubernetes, Lines, ObjectRef, Query};

/// Until when this replica may act. Without an election, that is for ever.
#[derive(Clone, Default)]
pub(crate) struct Tenure(Arc<Mutex<Option<Instant>>>);

impl Tenure {
    pub(crate) fn lasts_until(&self, end: Instant) {
        *self.0.lock() = Some(end);
    }

    /// Returns at once, or never.
    pub(crate) async fn while_it_lasts(&self) {
        if self.0.lock().is_some_and(|end| Instant::now() >= end) {
            std::future::pending().await
        }
    }

    /// The same API server, with writes that stop when this ends.
    pub(crate) fn fence(&self, api: Api) -> Api {
        Api(Arc::new(Fenced { inner: api.0, tenure: self.clone() }))
    }
}

struct Fenced {
    inner: Arc<dyn Kubernetes>,
    tenure: Tenure,
}

#[async_trait]
impl Kubernetes for Fenced {
    async fn list(&self, query: &Query, token: Option<&str>) -> Result<String, ApiError> {
        self.inner.list(query, token).await
    }

    async fn watch(&self, query: &Query, version: &str) -> Result<Lines, ApiError> {
        self.inner.watch(query, version).await
    }

    async fn get(&self, at: &ObjectRef) -> Result<Value, ApiError> {
        self.inner.get(at).await
    }

    async fn create(&self, at: &ObjectRef, object: &Value) -> Result<Value, ApiError> {
        self.tenure.while_it_lasts().await;
        self.inner.create(at, object).await
    }

    async fn update(&self, at: &ObjectRef, object: &Value) -> Result<Value, ApiError> {
        self.tenure.while_it_lasts().await;
        self.inner.update(at, object).await
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use futures::FutureExt;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn nothing_goes_on_past_its_end() {
        let tenure = Tenure::default();
        tenure.lasts_until(Instant::now() + Duration::from_secs(10));
        assert!(tenure.while_it_lasts().now_or_never().is_some());
        tokio::time::advance(Duration::from_secs(10)).await;
        assert!(tenure.while_it_lasts().now_or_never().is_none());
    }
}
