//! Kubernetes events: de-duplicated, queued, and sent beside the loop.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use nodecast_core::printable;
use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::Notify;
use tokio::time::Instant;

use crate::api::{ObjectRef, Resource};
use crate::config::Config;
use crate::context::{Context, timestamp};
use crate::metrics::Fault;

const REPEAT_AFTER: Duration = Duration::from_secs(300);
/// Of each queue. What does not fit is not counted as sent, so a lasting cause is told by a later loop.
const CAPACITY: usize = 2000;
const SOURCE: &str = "cluster-autoscaler";

/// What an event is about.
#[derive(Clone, Debug)]
pub(crate) struct Subject {
    pub(crate) at: ObjectRef,
    pub(crate) uid: Option<String>,
}

impl Subject {
    pub(crate) fn pod(namespace: &str, name: &str, uid: Option<&str>) -> Self {
        Self { at: ObjectRef::new(Resource::Pod, namespace, name), uid: uid.map(str::to_owned) }
    }

    pub(crate) fn node(name: &str, uid: Option<&str>) -> Self {
        Self { at: ObjectRef::node(name), uid: uid.map(str::to_owned) }
    }
}

/// An event's reason, and whether it is a warning.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Reason {
    Normal(&'static str),
    Warning(&'static str),
}

struct Event {
    subject: Subject,
    reason: Reason,
    message: String,
}

pub(crate) struct Recorder {
    silent: bool,
    repeats: bool,
    queues: Mutex<Queues>,
    queued: Notify,
}

#[derive(Default)]
struct Queues {
    /// Events on nodes and ConfigMaps, which a surge of pods must not crowd out.
    first: VecDeque<Event>,
    pods: VecDeque<Event>,
    recent: HashMap<String, Instant>,
    serial: u32,
}

impl Recorder {
    pub(crate) fn new(config: &Config) -> Self {
        let (queues, queued) = Default::default();
        Self { silent: config.dry_run, repeats: config.record_duplicated_events, queues, queued }
    }

    /// Records an event, unless its subject had one of that reason in the last five minutes.
    pub(crate) fn once(&self, subject: Subject, reason: Reason, message: impl FnOnce() -> String) {
        let (Reason::Normal(word) | Reason::Warning(word)) = reason;
        let Subject { at, uid } = &subject;
        let key = [word, &at.namespace, &at.name, uid.as_deref().unwrap_or_default()].join("/");
        self.queue((!self.repeats).then_some(key), subject, reason, message);
    }

    /// Records an event, however like the last it is.
    pub(crate) fn always(&self, subject: Subject, reason: Reason, message: String) {
        self.queue(None, subject, reason, || message);
    }

    fn queue(&self, key: Option<String>, subject: Subject, reason: Reason, message: impl FnOnce() -> String) {
        let queues = &mut *self.queues.lock();
        let queue = if subject.at.resource == Resource::Pod { &mut queues.pods } else { &mut queues.first };
        let recent = key.as_ref().and_then(|key| queues.recent.get(key));
        if self.silent || queue.len() >= CAPACITY || recent.is_some_and(|sent| sent.elapsed() < REPEAT_AFTER) {
            return;
        }
        queues.recent.extend(key.map(|key| (key, Instant::now())));
        queue.push_back(Event { subject, reason, message: message() });
        self.queued.notify_one();
    }

    /// Forgets what may be repeated by now.
    pub(crate) fn expire(&self) {
        let now = Instant::now();
        self.queues.lock().recent.retain(|_, sent| now - *sent < REPEAT_AFTER);
    }

    fn next(&self) -> Option<(Event, u32)> {
        let mut queues = self.queues.lock();
        let event = queues.first.pop_front().or_else(|| queues.pods.pop_front())?;
        queues.serial = queues.serial.wrapping_add(1);
        Some((event, queues.serial))
    }
}

/// Sends events as they are recorded, for ever.
pub(crate) async fn run(context: &Context) {
    loop {
        context.events.queued.notified().await;
        flush(context).await;
    }
}

/// Sends what is queued, two at a time.
pub(crate) async fn flush(context: &Context) {
    let sender = || async {
        while let Some((event, serial)) = context.events.next() {
            send(context, event, serial).await;
        }
    };
    futures::join!(sender(), sender());
}

async fn send(context: &Context, event: Event, serial: u32) {
    let Subject { at, uid } = event.subject;
    let (kind, namespace) = match at.resource {
        Resource::Node => ("Node", "default"),
        Resource::Pod => ("Pod", at.namespace.as_str()),
        _ => ("ConfigMap", at.namespace.as_str()),
    };
    let (severity, reason) = match event.reason {
        Reason::Normal(reason) => ("Normal", reason),
        Reason::Warning(reason) => ("Warning", reason),
    };
    let now = timestamp(context.now());
    // A name has at most 253 characters, and each of its parts ends in a letter or a digit.
    let stem = at.name.get(..220).unwrap_or(&at.name).trim_end_matches(['.', '-']);
    let name = format!("{stem}.{:x}{serial:x}", now.as_nanosecond());
    let time = format!("{now:.0}");
    let object = json!({
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": { "name": name, "namespace": namespace },
        "involvedObject": { "apiVersion": "v1", "kind": kind, "namespace": at.namespace, "name": at.name, "uid": uid },
        "type": severity,
        "reason": reason,
        "message": printable(&event.message),
        "source": { "component": SOURCE },
        "reportingComponent": SOURCE,
        "firstTimestamp": time,
        "lastTimestamp": time,
        "count": 1,
    });
    if let Err(error) = context.api.create(&ObjectRef::new(Resource::Event, namespace, &name), &object).await {
        context.metrics.fault(Fault::Api);
        tracing::warn!("cannot record the event {reason} on {}: {}", printable(&at.name), printable(&error.message));
    }
}
