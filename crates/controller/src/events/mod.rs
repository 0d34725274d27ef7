//! Kubernetes events, which are queued by any task and sent beside the loop.
//!
//! `kube` has a recorder, but it writes to `events.k8s.io`, which is not among the Cluster Autoscaler's rights. So
//! these are `core/v1` events, built here.

mod event;
mod queue;

use nodecast_core::printable;
use parking_lot::Mutex;
use tokio::sync::Notify;

use self::event::Event;
pub(crate) use self::event::{Reason, Subject};
use self::queue::{EventQueue, Repeat};
use crate::api::{Api, ObjectRef, Resource};
use crate::clock::Clock;
use crate::config::Config;
use crate::metrics::{ErrorType, Metrics};

pub(crate) struct Recorder {
    api: Api,
    clock: Clock,
    metrics: Metrics,
    is_dry_run: bool,
    records_duplicates: bool,
    status_map: Mutex<Subject>,
    queue: Mutex<EventQueue>,
    queued: Notify,
}

impl Recorder {
    pub(crate) fn new(api: Api, config: &Config, clock: Clock, metrics: Metrics) -> Self {
        let status_map = ObjectRef::new(Resource::ConfigMap, &config.namespace, &config.status_name);
        Self {
            api,
            clock,
            metrics,
            is_dry_run: config.dry_run,
            records_duplicates: config.record_duplicated_events,
            status_map: Mutex::new(Subject::new(status_map, None)),
            queue: Mutex::default(),
            queued: Notify::new(),
        }
    }

    /// The status ConfigMap, which is the subject of events about groups and the whole cluster.
    pub(crate) fn status_map(&self) -> Subject {
        self.status_map.lock().clone()
    }

    /// `kubectl describe` shows an object's events only if they name its uid, which is known once it has been written.
    pub(crate) fn set_status_map(&self, subject: Subject) {
        *self.status_map.lock() = subject;
    }

    /// Records an event about a lasting condition, unless its subject had one of that reason in the last five minutes.
    pub(crate) fn record_once(&self, subject: Subject, reason: Reason, message: impl FnOnce() -> String) {
        let repeat = if self.records_duplicates { Repeat::Always } else { Repeat::AfterAWhile };
        self.push(subject, reason, repeat, message);
    }

    /// Records something that was done to a group, on the status ConfigMap, however like the last it is.
    pub(crate) fn record_action(&self, reason: Reason, message: String) {
        self.push(self.status_map(), reason, Repeat::Always, || message);
    }

    /// Forgets the events that may be repeated by now. Otherwise each pod that ever waited would stay in memory.
    pub(crate) fn expire(&self) {
        self.queue.lock().expire();
    }

    /// Sends events as they are recorded, for ever.
    pub(crate) async fn run(&self) {
        loop {
            self.queued.notified().await;
            self.flush().await;
        }
    }

    /// Sends what is queued, two at a time.
    pub(crate) async fn flush(&self) {
        futures::join!(self.send_until_empty(), self.send_until_empty());
    }

    fn push(&self, subject: Subject, reason: Reason, repeat: Repeat, message: impl FnOnce() -> String) {
        if self.is_dry_run {
            return;
        }
        if self.queue.lock().push(subject, reason, repeat, message) {
            self.queued.notify_one();
        }
    }

    async fn send_until_empty(&self) {
        loop {
            let Some(event) = self.queue.lock().pop() else { return };
            self.send(&event).await;
        }
    }

    async fn send(&self, event: &Event) {
        let (at, object) = event.to_object(self.clock.timestamp());
        if let Err(error) = self.api.create(&at, &object).await {
            self.metrics.count_error(ErrorType::Api);
            tracing::warn!("cannot record the event {}: {}", printable(&event.to_string()), printable(error.message()));
        }
    }
}
