//! The status ConfigMap: the report, the stored memory, and operators' requests.

mod document;

use std::time::Duration;

use nodecast_core::{Finding, Fix, Memory, MemoryError, Plan, printable};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::Notify;

use self::document::Report;
use crate::api::{ApiError, ObjectRef, Resource, entry, set_entry};
use crate::config::Config;
use crate::context::Context;
use crate::events::Subject;
use crate::metrics::Fault;

/// The annotation that stops scale-down while it is `true`.
pub(crate) const PAUSE: &str = "nodecast.io/scale-down-paused";
/// The annotation that asks for groups to be forgotten: one name, or a JSON list. It is removed once that is done.
pub(crate) const FORGET: &str = "nodecast.io/forget";
const LAST_UPDATED: &str = "cluster-autoscaler.kubernetes.io/last-updated";
const RETRY: Duration = Duration::from_secs(2);
/// Loops can come several to the second. Only a step is worth a write that often.
const PACE: Duration = Duration::from_secs(1);
const WRITE_TRIES: u32 = 4;

/// Whether an operator has paused scale-down. Only a ConfigMap that is there and can be read lifts a pause.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pause {
    /// Nobody knows, so nothing is ended.
    Unread,
    On,
    Off,
}

/// How far the stored memory has been taken up.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum StoredMemory {
    #[default]
    NotAskedFor,
    /// It may not be read, and planning has begun without it.
    Unread,
    Read,
}

/// What is to be written, and what is known to be there.
#[derive(Default)]
pub(crate) struct StatusWriter {
    report: Mutex<Report>,
    /// The ConfigMap as we last wrote it. An update from it conflicts if anyone has touched it since.
    written: Mutex<Option<Value>>,
    uid: Mutex<Option<String>>,
    stored: Mutex<StoredMemory>,
    due: Notify,
    /// Cuts the pause between two writes short.
    urgent: Notify,
}

pub(crate) fn address(config: &Config) -> ObjectRef {
    ObjectRef::new(Resource::ConfigMap, &config.namespace, &config.status_name)
}

pub(crate) fn stored_memory(map: &Value) -> Result<Memory, MemoryError> {
    map["data"]["memory"].as_str().map_or_else(|| Ok(Memory::default()), Memory::from_json)
}

pub(crate) fn is_paused(map: &Value) -> bool {
    entry(map, "annotations", PAUSE).is_some_and(|value| value.trim().eq_ignore_ascii_case("true"))
}

pub(crate) fn groups_to_forget(map: &Value) -> Vec<String> {
    let Some(request) = entry(map, "annotations", FORGET) else { return Vec::new() };
    serde_json::from_str(request).unwrap_or_else(|_| vec![request.to_owned()])
}

impl Context {
    /// The ConfigMap, as the subject of an event.
    pub(crate) fn status_subject(&self) -> Subject {
        Subject { at: address(&self.config), uid: self.board.uid.lock().clone() }
    }

    /// Has memory written soon, beside whatever the caller does next.
    pub(crate) fn save_memory(&self) {
        self.board.due.notify_one();
        self.board.urgent.notify_one();
    }

    /// Has a plan's status written soon.
    pub(crate) fn publish(&self, plan: &Plan) {
        let paused = self.state.lock().is_paused();
        self.board.report.lock().update(plan, paused, self.now());
        self.board.due.notify_one();
    }

    /// Reads the ConfigMap afresh, and takes note of a pause. `None` if it is not there, or may not be read.
    pub(crate) async fn read_status(&self) -> Result<Option<Value>, ApiError> {
        let reply = self.api.get(&address(&self.config)).await;
        let is_forbidden = reply.as_ref().is_err_and(ApiError::is_forbidden);
        let map = if is_forbidden { None } else { reply? };
        let mut state = self.state.lock();
        let pause = match (&map, state.pause) {
            (Some(map), _) if is_paused(map) => Pause::On,
            (Some(_), _) => Pause::Off,
            // Whoever turns the status off may well grant no right to it, and has had no pause to lose.
            (None, Pause::Unread) if !is_forbidden || !self.stores() => Pause::Off,
            (None, known) => known,
        };
        if pause != state.pause && (pause == Pause::On || state.pause == Pause::On) {
            let change = if pause == Pause::On { "paused" } else { "no longer paused" };
            tracing::info!("scale-down is {change} by the annotation {PAUSE}");
        }
        state.pause = pause;
        state.planner =
            self.planner.clone().with_options(self.planner.options().clone().scale_down_paused(state.is_paused()));
        if is_forbidden && self.stores() {
            state.findings.insert("status-read", unreadable(&self.config, pause));
        } else {
            state.findings.remove("status-read");
        }
        Ok(map)
    }

    fn stores(&self) -> bool {
        self.config.write_status && !self.config.dry_run
    }
}

/// Takes up the stored memory. Without it orders could be repeated, so this waits for the API server.
pub(crate) async fn restore(context: &Context) {
    let map = loop {
        match context.read_status().await {
            Ok(map) => break map,
            Err(error) => complain(context, "read", &error),
        }
        tokio::time::sleep(RETRY).await;
    };
    let mut state = context.state.lock();
    if !context.config.write_status {
        let finding = not_stored("--write-status-configmap is off", "remove --write-status-configmap=false");
        state.findings.insert("status", finding);
    } else if let Some(map) = map.filter(|_| context.stores()) {
        match stored_memory(&map) {
            Ok(memory) => state.memory = memory,
            Err(error) => tracing::warn!("starting with no memory: {}", printable(&error.to_string())),
        }
    }
    *context.board.stored.lock() = if state.pause == Pause::Unread { StoredMemory::Unread } else { StoredMemory::Read };
    context.save_memory();
}

/// Writes whenever asked, for ever. Where nothing may be written, it still reads, for the sake of the pause.
pub(crate) async fn run(context: &Context) {
    loop {
        context.board.due.notified().await;
        if context.stores() {
            write(context).await;
        } else if let Err(error) = context.read_status().await {
            complain(context, "read", &error);
        }
        let _ = tokio::time::timeout(PACE, context.board.urgent.notified()).await;
    }
}

/// Writes status and memory now. A failure is reported, and stops nothing.
pub(crate) async fn write(context: &Context) {
    if !context.stores() || *context.board.stored.lock() == StoredMemory::NotAskedFor {
        return;
    }
    let mut tries = 0;
    let error = loop {
        tries += 1;
        match try_write(context).await {
            Ok(()) => return drop(context.state.lock().findings.remove("status")),
            Err(error) if (error.is_conflict() || error.is_not_found()) && tries < WRITE_TRIES => {}
            Err(error) => break error,
        }
    };
    complain(context, "write", &error);
    let ObjectRef { namespace, name, .. } = address(&context.config);
    let cause = format!("the ConfigMap {namespace}/{name} cannot be written");
    let finding = if error.is_forbidden() {
        let rule = format!("grant create on configmaps in {namespace}, and get and update on {name}");
        let mut finding = not_stored(&cause, &rule);
        "permission-denied".clone_into(&mut finding.code);
        finding
    } else {
        not_stored(&cause, "see the controller's log for the API server's answer")
    };
    context.state.lock().findings.insert("status", finding);
}

async fn try_write(context: &Context) -> Result<(), ApiError> {
    let at = address(&context.config);
    let written = context.board.written.lock().take();
    let found = match written {
        Some(map) => Some(map),
        None => context.read_status().await?.inspect(|map| heed(context, map)),
    };
    let exists = found.is_some();
    let mut map = found.unwrap_or_else(|| {
        context.state.lock().findings.remove("memory");
        json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": at.name, "namespace": at.namespace } })
    });
    let (time, report) = context.board.report.lock().render(context.now());
    set_entry(&mut map, "annotations", LAST_UPDATED, Some(&time));
    set_entry(&mut map, "annotations", FORGET, None);
    map["data"]["status"] = report.into();
    {
        let state = context.state.lock();
        if !exists && state.pause == Pause::On {
            set_entry(&mut map, "annotations", PAUSE, Some("true"));
        }
        if !state.findings.contains_key("memory") {
            map["data"]["memory"] = state.memory.to_json().into();
        }
    }
    let map = if exists { context.api.update(&at, &map).await? } else { context.api.create(&at, &map).await? };
    *context.board.uid.lock() = map["metadata"]["uid"].as_str().map(str::to_owned);
    *context.board.written.lock() = Some(map);
    Ok(())
}

/// Acts on what others have written.
fn heed(context: &Context, map: &Value) {
    let mut state = context.state.lock();
    for group in groups_to_forget(map) {
        let what = if state.memory.forget(&group) { "forgot all about" } else { "had nothing to forget about" };
        tracing::info!("{what} {}, as asked", printable(&group));
        context.wake.notify_one();
    }
    match stored_memory(map) {
        Ok(stored) => {
            if std::mem::replace(&mut *context.board.stored.lock(), StoredMemory::Read) == StoredMemory::Unread {
                state.memory.adopt(stored);
            }
            state.findings.remove("memory");
        }
        Err(error) => {
            // Whoever mends it expects it to be taken up.
            *context.board.stored.lock() = StoredMemory::Unread;
            let remedy =
                if matches!(error, MemoryError::Newer { .. }) { "run the newer release again" } else { "mend it" };
            let fix = format!("{remedy}, or remove the key `memory` from the status ConfigMap");
            state.findings.insert("memory", not_stored(&format!("what is stored is left alone ({error})"), &fix));
        }
    }
}

fn unreadable(config: &Config, pause: Pause) -> Finding {
    let ObjectRef { namespace, name, .. } = address(config);
    let loss = match pause {
        Pause::Unread => "it may hold a pause, and no instance is ended",
        Pause::On => "scale-down stays paused",
        Pause::Off => "a pause would go unseen",
    };
    Finding::warning("permission-denied", format!("the ConfigMap {namespace}/{name} may not be read, so {loss}"))
        .fixed_by(Fix::advice(format!("grant get on the ConfigMap {name} in {namespace}")))
}

fn not_stored(cause: &str, fix: &str) -> Finding {
    Finding::warning("memory-not-stored", format!("{cause}, so memory lasts only as long as this process"))
        .fixed_by(Fix::advice(fix))
}

fn complain(context: &Context, verb: &str, error: &ApiError) {
    context.metrics.fault(Fault::Api);
    tracing::warn!("cannot {verb} the status ConfigMap: {}", printable(&error.message));
}
