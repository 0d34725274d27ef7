//! `/metrics`, `/health-check`, `/explain` and `/plan`. None of them changes anything.

mod ask;
mod explain;

use std::sync::Arc;

use axum::extract::{ConnectInfo, Query, State};
use axum::response::{Html, IntoResponse};
use axum::routing::get;
use axum::{Json, Router};
use http::StatusCode;
use http::header::{CACHE_CONTROL, CONTENT_TYPE};
use serde_json::Value;
use tokio::net::TcpListener;

pub use self::ask::ask_to_explain;
use self::explain::Refusal;
pub(crate) use self::explain::{Endpoints, Explainer};
use crate::health::Health;
use crate::metrics::Metrics;

/// What the routes read.
#[derive(Clone)]
pub(crate) struct HttpState {
    metrics: Metrics,
    health: Arc<Health>,
    explainer: Arc<Explainer>,
    is_dry_run: bool,
}

impl HttpState {
    pub(crate) fn new(metrics: Metrics, health: Arc<Health>, explainer: Arc<Explainer>, is_dry_run: bool) -> Self {
        Self { metrics, health, explainer, is_dry_run }
    }

    pub(crate) fn metrics(&self) -> String {
        self.metrics.encode(self.is_dry_run)
    }

    pub(crate) fn health(&self) -> Result<(), String> {
        self.health.check()
    }

    pub(crate) fn explain(&self, endpoints: Endpoints, question: &[(String, String)]) -> Result<Value, Refusal> {
        self.explainer.explain(endpoints, question)
    }
}

pub(crate) async fn serve(listener: TcpListener, state: HttpState) {
    let routes = Router::new()
        .route("/metrics", get(metrics))
        .route("/health-check", get(health_check))
        .route("/explain", get(explain))
        .route("/plan", get(picture))
        .with_state(state);
    if let Err(error) = axum::serve(listener, routes.into_make_service_with_connect_info::<Endpoints>()).await {
        tracing::error!("the HTTP server has stopped: {error}");
    }
}

async fn metrics(State(state): State<HttpState>) -> impl IntoResponse {
    ([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], state.metrics())
}

async fn health_check(State(state): State<HttpState>) -> impl IntoResponse {
    match state.health() {
        Ok(()) => (StatusCode::OK, "OK".to_owned()),
        Err(cause) => (StatusCode::INTERNAL_SERVER_ERROR, cause),
    }
}

async fn explain(
    State(state): State<HttpState>,
    ConnectInfo(endpoints): ConnectInfo<Endpoints>,
    Query(question): Query<Vec<(String, String)>>,
) -> Result<Json<Value>, (StatusCode, String)> {
    off_the_runtime(move || state.explain(endpoints, &question)).await.map(Json)
}

async fn picture(
    State(state): State<HttpState>,
    ConnectInfo(endpoints): ConnectInfo<Endpoints>,
) -> Result<impl IntoResponse, (StatusCode, String)> {
    let page = off_the_runtime(move || state.explainer.picture(endpoints)).await?;
    Ok(([(CACHE_CONTROL, "no-store")], Html(page)))
}

/// An answer is as slow as a plan, and probes must be answered meanwhile.
async fn off_the_runtime<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Refusal> + Send + 'static,
) -> Result<T, (StatusCode, String)> {
    match tokio::task::spawn_blocking(work).await {
        Ok(Ok(answer)) => Ok(answer),
        Ok(Err(refusal)) => Err((refusal.status(), refusal.to_string())),
        Err(error) => Err((StatusCode::INTERNAL_SERVER_ERROR, error.to_string())),
    }
}
