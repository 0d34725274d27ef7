//! [`Kubernetes`] over HTTP. No other module names `kube`.

use std::path::Path;

use async_trait::async_trait;
use futures::{AsyncBufReadExt, AsyncReadExt, StreamExt, TryStreamExt};
use http::header::{ACCEPT, CONTENT_TYPE, HeaderValue, USER_AGENT};
use http::{Method, Request, Uri};
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::{Map, Value};

use super::{ApiError, Kubernetes, Lines, ObjectRef, Query};
use crate::error::{Error, with_causes};

pub(crate) struct Client {
    inner: kube::Client,
}

impl Client {
    /// With neither argument: `KUBECONFIG`, `~/.kube/config`, then the pod's service account.
    pub(crate) async fn open(kubeconfig: Option<&Path>, server: Option<&str>) -> Result<Self, Error> {
        let server = server.map(url).transpose()?;
        let mut config = match (kubeconfig, &server) {
            (Some(path), _) => {
                let invalid = |error| Error::Invalid(format!("kubeconfig {}: {}", path.display(), with_causes(&error)));
                let file = Kubeconfig::read_from(path).map_err(invalid)?;
                kube::Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await.map_err(invalid)?
            }
            (None, Some(server)) => kube::Config::new(server.clone()),
            (None, None) => kube::Config::infer()
                .await
                .map_err(|error| Error::Unreachable(format!("no cluster is configured: {}", with_causes(&error))))?,
        };
        config.cluster_url = server.unwrap_or(config.cluster_url);
        // kube would repeat any request that gets a 429, which is also how a budget refuses an eviction.
        config.default_retry = false;
        config.headers.push((USER_AGENT, HeaderValue::from_static(concat!("nodecast/", env!("CARGO_PKG_VERSION")))));
        let unusable = |error| Error::Invalid(format!("cannot use the cluster's settings: {}", with_causes(&error)));
        Ok(Self { inner: kube::Client::try_from(config).map_err(unusable)? })
    }

    /// The JSON object at a path.
    pub(crate) async fn fetch(&self, path: &str) -> Result<Value, ApiError> {
        self.exchange(Method::GET, path, Vec::new()).await
    }

    async fn exchange(&self, method: Method, path: &str, body: Vec<u8>) -> Result<Value, ApiError> {
        let text = self.inner.request_text(request(method, path, body)?).await?;
        Ok(Value::Object(serde_json::from_str::<Map<String, Value>>(&text)?))
    }
}

#[async_trait]
impl Kubernetes for Client {
    async fn list(&self, query: &Query, token: Option<&str>) -> Result<String, ApiError> {
        let body = self.inner.request_stream(request(Method::GET, &query.list_path(token), Vec::new())?).await?;
        let mut text = String::new();
        std::pin::pin!(body).read_to_string(&mut text).await.map_err(|error| unanswered(&error))?;
        Ok(text)
    }

    async fn watch(&self, query: &Query, version: &str) -> Result<Lines, ApiError> {
        let body = self.inner.request_stream(request(Method::GET, &query.watch_path(version), Vec::new())?).await?;
        Ok(body.lines().map_err(|error| unanswered(&error)).boxed())
    }

    async fn get(&self, at: &ObjectRef) -> Result<Value, ApiError> {
        self.fetch(&at.path()).await
    }

    async fn create(&self, at: &ObjectRef, object: &Value) -> Result<Value, ApiError> {
        self.exchange(Method::POST, &at.collection(), serde_json::to_vec(object)?).await
    }

    async fn update(&self, at: &ObjectRef, object: &Value) -> Result<Value, ApiError> {
        self.exchange(Method::PUT, &at.path(), serde_json::to_vec(object)?).await
    }
}

/// A bare `host:port` is plain HTTP.
fn url(text: &str) -> Result<Uri, Error> {
    let whole = if text.contains("://") { text.to_owned() } else { format!("http://{text}") };
    whole.parse().map_err(|error| Error::Invalid(format!("{text:?} is not a URL: {error}")))
}

fn request(method: Method, path: &str, body: Vec<u8>) -> Result<Request<Vec<u8>>, ApiError> {
    let request = Request::builder().method(method).uri(path);
    let request = request.header(ACCEPT, "application/json").header(CONTENT_TYPE, "application/json");
    request.body(body).map_err(|error| unanswered(&error))
}

fn unanswered(error: &dyn std::error::Error) -> ApiError {
    ApiError::unanswered(with_causes(error))
}

impl From<kube::Error> for ApiError {
    fn from(error: kube::Error) -> Self {
        let kube::Error::Api(status) = error else { return unanswered(&error) };
        // A refused eviction names its budget only among the causes.
        let causes = status.details.into_iter().flat_map(|details| details.causes).map(|cause| cause.message);
        let causes: Vec<String> = causes.filter(|cause| !status.message.contains(cause)).collect();
        Self { code: status.code, message: [vec![status.message], causes].concat().join(" ") }
    }
}
