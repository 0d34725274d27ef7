//! `/metrics`, `/health-check`, and the read-only `/explain`.

use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, Weak};
use std::time::Duration;

use axum::extract::{ConnectInfo, Query, State};
use axum::routing::get;
use axum::{Json, Router};
use http::StatusCode;
use http::header::CONTENT_TYPE;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::api::{ApiError, Client};
use crate::context::{Context, Setup};
use crate::cycle::unreadiness;
use crate::error::Error;

/// Explaining every pending pod of a large cluster takes a while.
const ASKING: Duration = Duration::from_secs(60);

type Refusal = (StatusCode, String);

/// What the routes read.
pub(crate) struct Site {
    pub(crate) setup: Setup,
    /// Dangles on a standby.
    pub(crate) leader: Mutex<Weak<Context>>,
}

pub(crate) async fn serve(listener: TcpListener, site: Arc<Site>) {
    let metrics = async |State(site): State<Arc<Site>>| {
        (
            [(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")],
            site.setup.metrics.encode(site.setup.config.dry_run),
        )
    };
    let health = async |State(site): State<Arc<Site>>| match site.setup.health.check(&site.setup.config) {
        Ok(()) => (StatusCode::OK, "OK".to_owned()),
        Err(trouble) => (StatusCode::INTERNAL_SERVER_ERROR, trouble),
    };
    let routes = Router::new().route("/metrics", get(metrics)).route("/health-check", get(health));
    let routes = routes.route("/explain", get(explain)).with_state(site);
    if let Err(error) = axum::serve(listener, routes.into_make_service_with_connect_info::<SocketAddr>()).await {
        tracing::error!("the HTTP server has stopped: {error}");
    }
}

async fn explain(
    State(site): State<Arc<Site>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    Query(question): Query<Vec<(String, String)>>,
) -> Result<Json<Value>, Refusal> {
    let answer = tokio::task::spawn_blocking(move || site.explain(peer.ip(), &question)).await;
    answer.map_err(|error| (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))?.map(Json)
}

impl Site {
    /// `question` holds any number of `pod`, or one `node`.
    pub(crate) fn explain(&self, peer: IpAddr, question: &[(String, String)]) -> Result<Value, Refusal> {
        if !self.setup.config.explain_remote_peers && !peer.to_canonical().is_loopback() {
            let why = "this route answers only loopback peers: use kubectl port-forward, or --explain-remote-peers";
            return Err((StatusCode::FORBIDDEN, why.to_owned()));
        }
        let unavailable = |why: String| (StatusCode::SERVICE_UNAVAILABLE, why);
        let standby = || unavailable("this replica is a standby: ask the one that holds the Lease".to_owned());
        let context = self.leader.lock().upgrade().ok_or_else(standby)?;
        let (state, now) = (context.state.lock(), context.now());
        if let Some(why) = unreadiness(&state) {
            return Err(unavailable(format!("the controller is not planning: {why}")));
        }
        let values = |key| question.iter().filter(move |(name, _)| name == key).map(|(_, value)| value.clone());
        let (planner, cluster, inventory, memory) = (&state.planner, &state.cluster, &state.inventory, &state.memory);
        let answer = match values("node").next() {
            Some(node) => planner.explain_node(cluster, inventory, memory, now, &node).map(|node| json!(node)),
            None => {
                let pods: Vec<String> = values("pod").collect();
                planner.explain(cluster, inventory, memory, now, &pods).map(|pods| json!({ "pods": pods }))
            }
        };
        answer.map_err(|missing| (StatusCode::UNPROCESSABLE_ENTITY, missing.to_string()))
    }
}

/// Asks the controller at `url` about a node or, with none, about pods. No pods means every pod without a node.
///
/// The answer is a [`NodeExplanation`](nodecast_core::NodeExplanation) as JSON, or an object whose `pods` are
/// [`PodExplanation`](nodecast_core::PodExplanation)s.
pub async fn ask_to_explain(url: &str, pods: &[String], node: Option<&str>) -> Result<Value, Error> {
    let question = pods.iter().map(|pod| ("pod", pod.as_str())).chain(node.map(|node| ("node", node)));
    let path = format!("/explain?{}", form_urlencoded::Serializer::new(String::new()).extend_pairs(question).finish());
    let client = Client::open(None, Some(url)).await?;
    let late = |_| Err(ApiError::unanswered(format!("no answer in {ASKING:?}")));
    tokio::time::timeout(ASKING, client.fetch(&path)).await.unwrap_or_else(late).map_err(|error| match error.code {
        422 => Error::Invalid(error.message),
        404 => Error::Unreachable(format!("{url} has no explain route: is it nodecast's --address?")),
        _ => Error::Unreachable(format!("the controller at {url}: {error}")),
    })
}
