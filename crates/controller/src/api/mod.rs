//! The one door to Kubernetes.
//!
//! Objects pass as JSON, so that an update keeps the fields that this release has never heard of.

mod client;
mod names;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::stream::BoxStream;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

pub(crate) use self::client::Client;
pub(crate) use self::names::{ObjectRef, Query, Resource};

/// How long a call may hang.
const TIMEOUT: Duration = Duration::from_secs(30);
/// How often an update is tried against other writers.
const CONFLICTS: u32 = 8;

/// The lines of a watch, each one event.
pub(crate) type Lines = BoxStream<'static, Result<String, ApiError>>;

/// An API server. Each method is one request, and is never retried.
#[async_trait]
pub(crate) trait Kubernetes: Send + Sync {
    /// The first page of a list, or the one that `token` names.
    async fn list(&self, query: &Query, token: Option<&str>) -> Result<String, ApiError>;
    /// The changes after `version`.
    async fn watch(&self, query: &Query, version: &str) -> Result<Lines, ApiError>;
    async fn get(&self, at: &ObjectRef) -> Result<Value, ApiError>;
    async fn create(&self, at: &ObjectRef, object: &Value) -> Result<Value, ApiError>;
    /// Replaces an object, if it still has the version that `object` names.
    async fn update(&self, at: &ObjectRef, object: &Value) -> Result<Value, ApiError>;
}

/// A failed request.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, thiserror::Error)]
#[serde(default)]
#[error("{message}")]
pub(crate) struct ApiError {
    /// The HTTP status. Zero if there was no answer, so that a write may have taken effect.
    pub(crate) code: u16,
    pub(crate) message: String,
}

impl ApiError {
    pub(crate) fn unanswered(message: impl Into<String>) -> Self {
        Self { code: 0, message: message.into() }
    }

    pub(crate) fn is_forbidden(&self) -> bool {
        self.code == 403
    }

    pub(crate) fn is_not_found(&self) -> bool {
        self.code == 404
    }

    pub(crate) fn is_conflict(&self) -> bool {
        self.code == 409
    }
}

impl From<serde_json::Error> for ApiError {
    fn from(error: serde_json::Error) -> Self {
        Self::unanswered(format!("the API server's reply does not parse: {error}"))
    }
}

/// One page of a list. Its items stay text.
#[derive(Deserialize)]
struct Page<'a> {
    metadata: PageMetadata,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PageMetadata {
    resource_version: String,
    r#continue: String,
}

/// [`Kubernetes`] with time-outs, paging and conditional updates.
#[derive(Clone)]
pub(crate) struct Api(pub(crate) Arc<dyn Kubernetes>);

impl Api {
    /// Hands each object to `each`, holding one page at a time. Returns the version to watch from.
    pub(crate) async fn list(&self, query: &Query, mut each: impl FnMut(&str)) -> Result<String, ApiError> {
        let mut token = None;
        loop {
            let text = in_time(self.0.list(query, token.as_deref())).await?;
            let page: Page<'_> = serde_json::from_str(&text)?;
            page.items.iter().flatten().for_each(|item| each(item.get()));
            if page.metadata.r#continue.is_empty() {
                return Ok(page.metadata.resource_version);
            }
            token = Some(page.metadata.r#continue);
        }
    }

    /// Every object of a list, as `T`.
    pub(crate) async fn list_as<T: serde::de::DeserializeOwned>(&self, query: &Query) -> Result<Vec<T>, ApiError> {
        let mut items = Vec::new();
        self.list(query, |json| items.push(serde_json::from_str(json))).await?;
        Ok(items.into_iter().collect::<Result<_, _>>()?)
    }

    pub(crate) async fn watch(&self, query: &Query, version: &str) -> Result<Lines, ApiError> {
        in_time(self.0.watch(query, version)).await
    }

    pub(crate) async fn get(&self, at: &ObjectRef) -> Result<Option<Value>, ApiError> {
        match in_time(self.0.get(at)).await {
            Err(error) if error.is_not_found() => Ok(None),
            reply => reply.map(Some),
        }
    }

    pub(crate) async fn create(&self, at: &ObjectRef, object: &Value) -> Result<Value, ApiError> {
        in_time(self.0.create(at, object)).await
    }

    pub(crate) async fn update(&self, at: &ObjectRef, object: &Value) -> Result<Value, ApiError> {
        in_time(self.0.update(at, object)).await
    }

    /// Reads an object, lets `change` at it, and writes it back if that says so. Starts again if another writer won.
    ///
    /// Returns the object as it then stands, or `None` if there is none.
    pub(crate) async fn edit<E: From<ApiError>>(
        &self,
        at: &ObjectRef,
        mut change: impl FnMut(&mut Value) -> Result<bool, E>,
    ) -> Result<Option<Value>, E> {
        let mut tries = 0;
        loop {
            let Some(mut object) = self.get(at).await? else { return Ok(None) };
            if !change(&mut object)? {
                return Ok(Some(object));
            }
            tries += 1;
            match self.update(at, &object).await {
                Err(error) if error.is_conflict() && tries < CONFLICTS => {}
                Err(error) if error.is_not_found() => return Ok(None),
                reply => return Ok(Some(reply?)),
            }
        }
    }
}

async fn in_time<T>(call: impl Future<Output = Result<T, ApiError>>) -> Result<T, ApiError> {
    let late = |_| Err(ApiError::unanswered(format!("the API server did not answer in {TIMEOUT:?}")));
    tokio::time::timeout(TIMEOUT, call).await.unwrap_or_else(late)
}

/// An object's label (`map` is `labels`) or annotation (`annotations`).
pub(crate) fn entry<'a>(object: &'a Value, map: &str, key: &str) -> Option<&'a str> {
    object["metadata"][map][key].as_str()
}

/// Sets or removes a label or an annotation.
pub(crate) fn set_entry(object: &mut Value, map: &str, key: &str, value: Option<&str>) {
    let entries = &mut object["metadata"][map];
    match (value, entries.as_object_mut()) {
        (Some(value), Some(entries)) => drop(entries.insert(key.to_owned(), value.into())),
        (Some(value), None) => *entries = json!({ key: value }),
        (None, Some(entries)) => drop(entries.remove(key)),
        (None, None) => {}
    }
}
