//! Lists and watches each kind into the compact model, and knows how fresh that is.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use nodecast_core::{Applied, Finding, Fix, Kind, printable};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep, sleep_until, timeout, timeout_at};

use crate::api::{ApiError, Query};
use crate::context::{Context, State};
use crate::metrics::Fault;
use crate::node_marks::RECORD;

/// Each list in progress holds a page in memory.
const LISTS_AT_ONCE: usize = 3;
/// A server sends a bookmark about once a minute, so a longer silence may be a dead connection.
const SILENCE: Duration = Duration::from_secs(90);
/// How long a watch that was broken is given to deliver what it missed, or to say that it has expired.
const BACKLOG: Duration = Duration::from_secs(1);
const FIRST_RETRY: Duration = Duration::from_millis(500);
const LAST_RETRY: Duration = Duration::from_secs(8);
const OPTIONAL_RETRY: Duration = Duration::from_secs(60);

/// What is lost without a kind that older roles may not read. `None` for a kind that is needed.
pub(crate) fn loss_without(kind: Kind) -> Option<&'static str> {
    match kind {
        Kind::VolumeAttachment => Some("volumes that are still attached do not count against a node's limit"),
        Kind::ConfigMap => Some("the priority expander has no priorities"),
        _ => None,
    }
}

/// The finding for an optional kind that may not be read.
pub(crate) fn denied(query: &Query, loss: &str) -> Finding {
    Finding::warning("permission-denied", format!("listing {} is forbidden, so {loss}", query.kind.plural()))
        .fixed_by(Fix::advice(format!("grant the RBAC rule {}", query.rule())))
}

/// How each watch stands.
#[derive(Default)]
pub(crate) struct WatchStatus {
    /// The kinds that are up to date, or are optional and not to be had.
    live: BTreeSet<Kind>,
    /// The newest resource version that each kind has delivered.
    versions: BTreeMap<Kind, u64>,
    /// Nodes that carry the record of a removal.
    pub(crate) recorded_nodes: BTreeSet<String>,
}

impl WatchStatus {
    /// A kind whose picture is partial or out of date. Nothing is decided while there is one.
    pub(crate) fn lagging(&self) -> Option<Kind> {
        Kind::WATCHED.iter().copied().find(|kind| !self.live.contains(kind))
    }

    /// Whether the model holds an object of this version, or something later.
    pub(crate) fn has_seen(&self, kind: Kind, version: &str) -> bool {
        self.versions.get(&kind).is_some_and(|seen| *seen >= number(version))
    }
}

/// The versions of a built-in kind are rising integers.
fn number(version: &str) -> u64 {
    version.parse().unwrap_or_default()
}

#[derive(Deserialize)]
struct Change<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

/// As much of an object as the watch itself needs.
#[derive(Deserialize)]
struct Head<'a> {
    #[serde(borrow)]
    metadata: Metadata<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata<'a> {
    #[serde(borrow)]
    name: Cow<'a, str>,
    #[serde(borrow)]
    namespace: Cow<'a, str>,
    resource_version: String,
}

#[derive(Deserialize)]
struct AnnotatedNode {
    metadata: NodeMetadata,
}

#[derive(Deserialize)]
struct NodeMetadata {
    name: String,
    annotations: Option<BTreeMap<String, IgnoredAny>>,
}

/// Runs every watch, for ever.
pub(crate) async fn run(context: &Context) {
    let lists = Semaphore::new(LISTS_AT_ONCE);
    let follow = |&kind| Watch { context, query: Query::for_planning(kind, &context.config.namespace) }.run(&lists);
    Kind::WATCHED.iter().map(follow).collect::<FuturesUnordered<_>>().collect::<()>().await;
}

struct Watch<'a> {
    context: &'a Context,
    query: Query,
}

impl Watch<'_> {
    async fn run(self, lists: &Semaphore) {
        let (mut version, mut retry, mut broken) = (None, FIRST_RETRY, false);
        loop {
            let began = Instant::now();
            let outcome = match &mut version {
                Some(version) => self.follow(version, broken).await,
                None => {
                    let _turn = lists.acquire().await;
                    let listed = self.list().await;
                    broken = false;
                    let Err(error) = listed.map(|listed| version = Some(listed)) else { continue };
                    Err(error)
                }
            };
            broken = outcome.is_err();
            if began.elapsed() > LAST_RETRY {
                retry = FIRST_RETRY;
            }
            let Err(error) = outcome else {
                // A server that ends each watch at once must not be asked in a tight loop.
                sleep_until(began + FIRST_RETRY).await;
                continue;
            };
            // 410: the version has expired. 504: it is ahead of the server's, whose storage was restored.
            if matches!(error.code, 410 | 504) {
                version = None;
            }
            sleep(self.report(&error).unwrap_or(retry)).await;
            retry = LAST_RETRY.min(retry * 2);
        }
    }

    async fn list(&self) -> Result<String, ApiError> {
        let (kind, state) = (self.query.kind, &self.context.state);
        state.lock().cluster.begin_relist(kind);
        if kind == Kind::Node {
            state.lock().feeds.recorded_nodes.clear();
        }
        let each = |json: &str| _ = apply(&mut state.lock(), kind, json);
        let version = self.context.api.list(&self.query, each).await?;
        let mut state = state.lock();
        state.cluster.finish_relist(kind);
        state.feeds.versions.insert(kind, number(&version));
        tracing::debug!("listed {} {}", state.cluster.count(kind), kind.plural());
        Ok(version)
    }

    /// Applies changes until the server ends the watch.
    async fn follow(&self, version: &mut String, was_broken: bool) -> Result<(), ApiError> {
        let mut lines = self.context.api.watch(&self.query, version).await?;
        self.context.state.lock().findings.remove(self.query.kind.plural());
        self.context.health.set_denial(self.query.kind, None);
        let caught_up = Instant::now() + BACKLOG;
        while was_broken && Instant::now() < caught_up {
            match timeout_at(caught_up, lines.next()).await {
                Ok(Some(line)) => *version = self.take(&line?)?,
                Ok(None) => return Err(ApiError::unanswered("the server ended the watch at once")),
                Err(_) => break,
            }
        }
        self.set_live(true);
        while let Ok(Some(line)) = timeout(SILENCE, lines.next()).await {
            *version = self.take(&line?)?;
            self.context.progress.notify_waiters();
        }
        Ok(())
    }

    /// Applies one event, and returns its version.
    fn take(&self, line: &str) -> Result<String, ApiError> {
        let (context, kind) = (self.context, self.query.kind);
        let change: Change<'_> = serde_json::from_str(line)?;
        let json = change.object.get();
        if change.r#type == "ERROR" {
            return Err(serde_json::from_str(json)?);
        }
        let Head { metadata } = serde_json::from_str(json)?;
        let mut state = context.state.lock();
        state.feeds.versions.insert(kind, number(&metadata.resource_version));
        if kind == Kind::Node {
            state.feeds.recorded_nodes.remove(&*metadata.name);
        }
        match change.r#type {
            "DELETED" => state.cluster.delete(kind, &metadata.namespace, &metadata.name),
            "ADDED" | "MODIFIED" => {
                let is_waiting = apply(&mut state, kind, json) == Some(Applied::Unschedulable);
                // Most new pods are bound at once, and are not worth a plan until the scheduler gives up on them.
                if is_waiting && (json.contains("\"Unschedulable\"") || context.limits.bypasses_scheduler_of(json)) {
                    context.wake.notify_one();
                    context.schedule.soon();
                }
            }
            _ => {}
        }
        if kind == Kind::Node && change.r#type == "ADDED" {
            let known = state.cluster.node(&metadata.name).is_some_and(|it| state.instance(it.provider_id()).is_some());
            if !known {
                context.schedule.soon();
            }
        }
        Ok(metadata.resource_version)
    }

    /// Makes a failure known. Returns how long to wait, if trying again soon is pointless.
    fn report(&self, error: &ApiError) -> Option<Duration> {
        let (context, kind) = (self.context, self.query.kind);
        if let Some(loss) = loss_without(kind).filter(|_| error.is_forbidden() || error.is_not_found()) {
            if error.is_forbidden() {
                context.state.lock().findings.insert(kind.plural(), denied(&self.query, loss));
            }
            self.set_live(true);
            return Some(OPTIONAL_RETRY);
        }
        self.set_live(false);
        if error.code == 410 {
            tracing::debug!("the watch of {} has expired, and is listed again", kind.plural());
            return None;
        }
        context.metrics.fault(Fault::Api);
        if error.is_forbidden() {
            let denial = format!("watching {} is forbidden: grant the RBAC rule {}", kind.plural(), self.query.rule());
            tracing::error!("{denial}");
            context.health.set_denial(kind, Some(denial));
        } else {
            tracing::warn!("cannot watch {}: {}", kind.plural(), printable(&error.message));
        }
        None
    }

    fn set_live(&self, live: bool) {
        let (kind, feeds) = (self.query.kind, &mut self.context.state.lock().feeds);
        let changed = if live { feeds.live.insert(kind) } else { feeds.live.remove(&kind) };
        if changed && feeds.lagging().is_none() {
            self.context.progress.notify_waiters();
        }
    }
}

fn apply(state: &mut State, kind: Kind, json: &str) -> Option<Applied> {
    if kind == Kind::Node
        && json.contains(RECORD)
        && let Ok(AnnotatedNode { metadata }) = serde_json::from_str(json)
        && metadata.annotations.is_some_and(|annotations| annotations.contains_key(RECORD))
    {
        state.feeds.recorded_nodes.insert(metadata.name);
    }
    let applied = state.cluster.apply_json(json, Some(kind));
    applied.inspect_err(|error| tracing::warn!("{}", printable(&error.to_string()))).ok()
}
