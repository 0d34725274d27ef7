//! Writes the status ConfigMap, beside the loop.
//!
//! Each write is a conditional update of what we last wrote. If anyone has touched the ConfigMap since, the update
//! conflicts, and we read what they wrote before trying again. So a pause or a request is seen within one loop, at no
//! cost in reads.

use std::sync::atomic::{AtomicBool, Ordering};

use backon::Retryable;
use nodecast_core::{Finding, Fix, Plan, printable};
use parking_lot::Mutex;
use serde_json::Value;

use super::config_map::{self, FORGET, PAUSE};
use super::document::StatusDocument;
use super::memory::{MemoryGuard, READ_RETRIES, WRITE_RETRIES, not_stored};
use super::reader::StatusReader;
use super::saver::MemorySaver;
use crate::api::{Api, ApiError};
use crate::clock::Clock;
use crate::config::Config;
use crate::events::{Recorder, Subject};
use crate::metadata::{self, set_annotation};
use crate::metrics::{ErrorType, Metrics};
use crate::signals::Signals;
use crate::store::{Pause, Store, Topic};

/// Where memory is kept.
enum MemoryHome<'a> {
    ConfigMap(MemoryGuard<'a>),
    /// The ConfigMap's key `memory` is then neither read nor written.
    Elsewhere(MemorySaver<'a>),
}

pub(crate) struct StatusWriter<'a> {
    api: &'a Api,
    config: &'a Config,
    clock: &'a Clock,
    store: &'a Store,
    signals: &'a Signals,
    events: &'a Recorder,
    metrics: &'a Metrics,
    reader: StatusReader<'a>,
    memory: MemoryHome<'a>,
    /// Nothing is written until the pause and the stored memory have been read.
    is_restored: AtomicBool,
    document: Mutex<StatusDocument>,
    /// The ConfigMap as our last write left it. `None` after a failure, when it has to be read again.
    written: Mutex<Option<Value>>,
}

impl<'a> StatusWriter<'a> {
    pub(crate) fn new(
        api: &'a Api,
        config: &'a Config,
        clock: &'a Clock,
        store: &'a Store,
        signals: &'a Signals,
        events: &'a Recorder,
        metrics: &'a Metrics,
    ) -> Self {
        Self {
            api,
            config,
            clock,
            store,
            signals,
            events,
            metrics,
            reader: StatusReader::new(api, config, store),
            memory: MemoryHome::ConfigMap(MemoryGuard::new(store, "remove the key `memory` from the status ConfigMap")),
            is_restored: AtomicBool::new(false),
            document: Mutex::default(),
            written: Mutex::new(None),
        }
    }

    pub(crate) fn keep_memory_with(&mut self, saver: MemorySaver<'a>) {
        self.memory = MemoryHome::Elsewhere(saver);
    }

    /// Takes up the pause and the stored memory. Without them orders could be repeated, so it waits for the API server.
    pub(crate) async fn restore(&self) {
        let read = (|| self.reader.read()).retry(READ_RETRIES).notify(|error, _| self.report("read", error));
        let map = read.await.unwrap_or_default();
        match &self.memory {
            MemoryHome::Elsewhere(saver) => saver.restore().await,
            MemoryHome::ConfigMap(_) if !self.config.write_status => {
                let finding = not_stored("--write-status-configmap is off", "remove --write-status-configmap=false");
                self.store.set_finding(Topic::WritingStatus, finding);
            }
            // A dry run starts from nothing, because the stored orders are another controller's.
            MemoryHome::ConfigMap(_) if self.config.dry_run => {}
            // The pause is still unknown only if the ConfigMap may not be read.
            MemoryHome::ConfigMap(guard) if self.store.pause() == Pause::Unknown => guard.start_without(),
            MemoryHome::ConfigMap(guard) => guard.restore(map.as_ref().and_then(config_map::memory_json)),
        }
        self.is_restored.store(true, Ordering::Relaxed);
        self.signals.save_now();
    }

    /// Has a plan's status written soon.
    pub(crate) fn publish(&self, plan: &Plan) {
        self.document.lock().update(plan, self.store.is_paused(), self.clock.timestamp());
        self.signals.save_soon();
    }

    /// Writes whenever asked, for ever. A memory store has a loop of its own, so that neither holds up the other.
    pub(crate) async fn run(&self) {
        match &self.memory {
            MemoryHome::ConfigMap(_) => self.keep_writing().await,
            MemoryHome::Elsewhere(saver) => {
                futures::join!(self.keep_writing(), saver.run());
            }
        }
    }

    /// Writes status and memory one last time.
    pub(crate) async fn flush(&self) {
        futures::join!(self.write(), self.save_elsewhere());
    }

    async fn save_elsewhere(&self) {
        if let MemoryHome::Elsewhere(saver) = &self.memory {
            saver.save().await;
        }
    }

    /// If nothing may be written it reads instead, so that a pause still works.
    async fn keep_writing(&self) {
        loop {
            self.signals.status().requested().await;
            if self.config.writes_status() {
                self.write().await;
            } else if let Err(error) = self.reader.read().await {
                self.report("read", &error);
            }
            self.signals.status().rest().await;
        }
    }

    /// A failure is reported, and stops nothing.
    async fn write(&self) {
        if !self.config.writes_status() || !self.is_restored.load(Ordering::Relaxed) {
            return;
        }
        match (|| self.try_write()).retry(WRITE_RETRIES).when(was_touched_by_another).await {
            Ok(()) => self.store.clear_finding(Topic::WritingStatus),
            Err(error) => {
                self.report("write", &error);
                if let Some(finding) = self.unwritable(&error) {
                    self.store.set_finding(Topic::WritingStatus, finding);
                }
            }
        }
    }

    async fn try_write(&self) -> Result<(), ApiError> {
        let at = config_map::object_ref(self.config);
        let written = match self.current().await? {
            Some(mut map) => {
                self.fill(&mut map);
                self.api.update(&at, &map).await?
            }
            None => {
                let mut map = config_map::empty(&at);
                if let MemoryHome::ConfigMap(guard) = &self.memory {
                    guard.review_nothing();
                }
                self.fill(&mut map);
                // Deleting the ConfigMap does not lift a pause.
                if self.store.pause() == Pause::On {
                    set_annotation(&mut map, PAUSE, Some("true"));
                }
                self.api.create(&at, &map).await?
            }
        };
        self.events.set_status_map(Subject::new(at, metadata::uid(&written)));
        *self.written.lock() = Some(written);
        Ok(())
    }

    /// The ConfigMap to update: as we left it, or else as it is now, once we have acted on what others wrote in it.
    async fn current(&self) -> Result<Option<Value>, ApiError> {
        if let Some(map) = self.written.lock().take() {
            return Ok(Some(map));
        }
        let Some(map) = self.reader.read().await? else { return Ok(None) };
        // The review may take up stored memory, so it comes first. Otherwise a forgotten group could come back with it.
        if let MemoryHome::ConfigMap(guard) = &self.memory {
            guard.review(config_map::memory_json(&map));
        }
        let groups = config_map::groups_to_forget(&map);
        if !groups.is_empty() {
            self.forget(&groups);
            // Our write removes the request, so a crash after it must find the groups forgotten.
            self.save_elsewhere().await;
        }
        Ok(Some(map))
    }

    fn forget(&self, groups: &[String]) {
        for group in groups {
            if self.store.forget_group(group) {
                tracing::info!("forgot all about {}, as asked", printable(group));
            } else {
                tracing::info!("had nothing to forget about {}, as asked", printable(group));
            }
            self.signals.plan_soon();
        }
    }

    fn fill(&self, map: &mut Value) {
        // This is how Go prints a time, and so how the Cluster Autoscaler does.
        let time = self.clock.timestamp().strftime("%Y-%m-%d %H:%M:%S%.f +0000 UTC").to_string();
        config_map::set_status(map, &time, self.document.lock().to_yaml(&time));
        set_annotation(map, FORGET, None);
        if let MemoryHome::ConfigMap(guard) = &self.memory
            && let Some(json) = guard.json_to_write()
        {
            config_map::set_memory_json(map, json);
        }
    }

    /// `None` if all that is lost is the status, and no right would mend that.
    fn unwritable(&self, error: &ApiError) -> Option<Finding> {
        let at = config_map::object_ref(self.config);
        let cause = format!("the ConfigMap {at} cannot be written");
        let holds_memory = matches!(self.memory, MemoryHome::ConfigMap(_));
        if error.is_forbidden() {
            let loss =
                if holds_memory { "memory lasts only as long as this process" } else { "its status is out of date" };
            let fix = format!("grant create on configmaps in {}, and get and update on {}", at.namespace(), at.name());
            Some(Finding::warning("permission-denied", format!("{cause}, so {loss}")).fixed_by(Fix::advice(fix)))
        } else if holds_memory {
            Some(not_stored(&cause, "see the controller's log for the API server's answer"))
        } else {
            None
        }
    }

    fn report(&self, verb: &str, error: &ApiError) {
        self.metrics.count_error(ErrorType::Api);
        tracing::warn!("cannot {verb} the status ConfigMap: {}", printable(error.message()));
    }
}

/// Whether someone has changed, made or deleted the ConfigMap since we last saw it.
fn was_touched_by_another(error: &ApiError) -> bool {
    error.is_conflict() || error.is_not_found()
}
