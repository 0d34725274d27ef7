//! `/metrics`, `/health-check`, and the read-only `/explain`.

use std::net::IpAddr;
use std::sync::{Arc, Weak};
use std::time::Duration;

use axum::extract::connect_info::Connected;
use axum::extract::{ConnectInfo, Query, State};
use axum::routing::get;
use axum::serve::IncomingStream;
use axum::{Json, Router};
use http::StatusCode;
use http::header::CONTENT_TYPE;
use nodecast_core::Kind;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

use crate::api::{ApiError, Client};
use crate::context::{Context, Setup};
use crate::error::Error;
use crate::reconciler::unreadiness;

/// Explaining every pending pod of a large cluster takes a while.
const ASKING: Duration = Duration::from_secs(60);

/// An answer names every node and group for each pod. This many names are some megabytes, and a fraction of a second.
const MOST_VERDICTS: usize = 200_000;
const MOST_PODS: usize = 1000;

/// The two ends of a connection.
#[derive(Clone, Copy)]
pub(crate) struct Endpoints {
    pub(crate) peer: IpAddr,
    pub(crate) local: Option<IpAddr>,
}

impl Connected<IncomingStream<'_, TcpListener>> for Endpoints {
    fn connect_info(stream: IncomingStream<'_, TcpListener>) -> Self {
        Self { peer: stream.remote_addr().ip(), local: stream.io().local_addr().ok().map(|local| local.ip()) }
    }
}

impl Endpoints {
    /// A mesh's sidecar passes anyone's request on from a loopback address, but to the pod's own.
    fn are_loopback(self) -> bool {
        [Some(self.peer), self.local].iter().all(|end| end.is_some_and(|end| end.to_canonical().is_loopback()))
    }
}

type Refusal = (StatusCode, String);

/// What the routes read.
pub(crate) struct HttpState {
    pub(crate) setup: Setup,
    /// Dangles on a standby.
    pub(crate) leader: Mutex<Weak<Context>>,
    /// An explanation works on its own copy of the cluster, so there is one at a time.
    explaining: Semaphore,
}

pub(crate) async fn serve(listener: TcpListener, site: Arc<HttpState>) {
    let metrics = async |State(site): State<Arc<HttpState>>| {
        (
            [(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")],
            site.setup.metrics.encode(site.setup.config.dry_run),
        )
    };
    let health = async |State(site): State<Arc<HttpState>>| match site.setup.health.check(&site.setup.config) {
        Ok(()) => (StatusCode::OK, "OK".to_owned()),
        Err(trouble) => (StatusCode::INTERNAL_SERVER_ERROR, trouble),
    };
    let routes = Router::new().route("/metrics", get(metrics)).route("/health-check", get(health));
    let routes = routes.route("/explain", get(explain)).with_state(site);
    if let Err(error) = axum::serve(listener, routes.into_make_service_with_connect_info::<Endpoints>()).await {
        tracing::error!("the HTTP server has stopped: {error}");
    }
}

async fn explain(
    State(site): State<Arc<HttpState>>,
    ConnectInfo(ends): ConnectInfo<Endpoints>,
    Query(question): Query<Vec<(String, String)>>,
) -> Result<Json<Value>, Refusal> {
    let answer = tokio::task::spawn_blocking(move || site.explain(ends, &question)).await;
    answer.map_err(|error| (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))?.map(Json)
}

impl HttpState {
    pub(crate) fn new(setup: Setup) -> Self {
        Self { setup, leader: Mutex::default(), explaining: Semaphore::new(1) }
    }

    /// `question` holds any number of `pod`, or one `node`.
    pub(crate) fn explain(&self, ends: Endpoints, question: &[(String, String)]) -> Result<Value, Refusal> {
        if !self.setup.config.explain_remote_peers && !ends.are_loopback() {
            let why = "this route answers only over loopback: use kubectl port-forward, or --explain-remote-peers";
            return Err((StatusCode::FORBIDDEN, why.to_owned()));
        }
        let busy = |_| (StatusCode::TOO_MANY_REQUESTS, "another question is being answered: ask again".to_owned());
        let _turn = self.explaining.try_acquire().map_err(busy)?;
        let unavailable = |why: String| (StatusCode::SERVICE_UNAVAILABLE, why);
        let standby = || unavailable("this replica is a standby: ask the one that holds the Lease".to_owned());
        let context = self.leader.lock().upgrade().ok_or_else(standby)?;
        let (planner, cluster, inventory, memory) = {
            let state = context.state.lock();
            if let Some(why) = unreadiness(&state) {
                return Err(unavailable(format!("the controller is not planning: {why}")));
            }
            (state.planner.clone(), state.cluster.clone(), state.inventory.clone(), state.memory.clone())
        };
        let now = context.now();
        let values = |key| question.iter().filter(move |(name, _)| name == key).map(|(_, value)| value.clone());
        let answer = match values("node").next() {
            Some(node) => planner.explain_node(&cluster, &inventory, &memory, now, &node).map(|node| json!(node)),
            None => {
                let verdicts_each = cluster.count(Kind::Node) + inventory.groups.len();
                let most = (MOST_VERDICTS / verdicts_each.max(1)).clamp(1, MOST_PODS);
                let mut pods: Vec<String> = values("pod").collect();
                if pods.len() > most {
                    return Err((StatusCode::UNPROCESSABLE_ENTITY, format!("ask about at most {most} pods at a time")));
                }
                if pods.is_empty() {
                    pods.extend(cluster.unbound_pods().map(|pod| pod.name()));
                }
                let omitted = pods.len().saturating_sub(most);
                pods.truncate(most);
                planner.explain(&cluster, &inventory, &memory, now, &pods).map(|pods| match omitted {
                    0 => json!({ "pods": pods }),
                    _ => json!({ "pods": pods, "omitted": omitted }),
                })
            }
        };
        answer.map_err(|missing| (StatusCode::UNPROCESSABLE_ENTITY, missing.to_string()))
    }
}

/// Asks the controller at `url` about a node or, with none, about pods. No pods means every pod without a node.
///
/// The answer is a [`NodeExplanation`](nodecast_core::NodeExplanation) as JSON, or an object whose `pods` are
/// [`PodExplanation`](nodecast_core::PodExplanation)s. If there are too many, `omitted` says how many are left out.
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
