//! Writes the status ConfigMap, beside the loop.
//!
//! Each write is a conditional update of what we last wrote. If anyone has touched the ConfigMap since, the update
//! conflicts, and we read what they wrote before trying again. So a pause or a request is seen within one loop, at no
//! cost in reads.

use std::time::Duration;

use backon::{ConstantBuilder, Retryable};
use nodecast_core::{Finding, Plan, printable};
use parking_lot::Mutex;
use serde_json::Value;

use super::config_map::{self, FORGET, PAUSE};
use super::document::StatusDocument;
use super::memory::{MemoryGuard, not_stored};
use super::reader::StatusReader;
use crate::api::{Api, ApiError};
use crate::clock::Clock;
use crate::config::Config;
use crate::events::{Recorder, Subject};
use crate::metadata::{self, set_annotation};
use crate::metrics::{ErrorType, Metrics};
use crate::signals::Signals;
use crate::store::{Pause, Store, Topic};

const READ_RETRIES: ConstantBuilder = ConstantBuilder::new().with_delay(Duration::from_secs(2)).without_max_times();
/// After a conflict there is nothing to wait for.
const WRITE_RETRIES: ConstantBuilder = ConstantBuilder::new().with_delay(Duration::ZERO).with_max_times(3);

pub(crate) struct StatusWriter<'a> {
    api: &'a Api,
    config: &'a Config,
    clock: &'a Clock,
    store: &'a Store,
    signals: &'a Signals,
    events: &'a Recorder,
    metrics: &'a Metrics,
    reader: StatusReader<'a>,
    memory: MemoryGuard<'a>,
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
            memory: MemoryGuard::new(store),
            document: Mutex::default(),
            written: Mutex::new(None),
        }
    }

    /// Takes up the pause and the stored memory. Without them orders could be repeated, so it waits for the API server.
    pub(crate) async fn restore(&self) {
        let read = (|| self.reader.read()).retry(READ_RETRIES).notify(|error, _| self.report("read", error));
        let map = read.await.unwrap_or_default();
        if !self.config.write_status {
            let finding = not_stored("--write-status-configmap is off", "remove --write-status-configmap=false");
            self.store.set_finding(Topic::WritingStatus, finding);
        }
        if self.config.writes_status() {
            // The pause is still unknown only if the ConfigMap may not be read.
            if self.store.pause() == Pause::Unknown {
                self.memory.start_without();
            } else {
                self.memory.restore(map.as_ref().and_then(config_map::memory_json));
            }
        }
        self.signals.save_now();
    }

    /// Has a plan's status written soon.
    pub(crate) fn publish(&self, plan: &Plan) {
        self.document.lock().update(plan, self.store.is_paused(), self.clock.timestamp());
        self.signals.save_soon();
    }

    /// Writes whenever asked, for ever. If nothing may be written it reads instead, so that a pause still works.
    pub(crate) async fn run(&self) {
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

    /// Writes status and memory now. A failure is reported, and stops nothing.
    pub(crate) async fn write(&self) {
        if !self.config.writes_status() || !self.memory.has_started() {
            return;
        }
        match (|| self.try_write()).retry(WRITE_RETRIES).when(was_touched_by_another).await {
            Ok(()) => self.store.clear_finding(Topic::WritingStatus),
            Err(error) => {
                self.report("write", &error);
                self.store.set_finding(Topic::WritingStatus, self.unwritable(&error));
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
                self.memory.review_nothing();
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
        self.forget(&config_map::groups_to_forget(&map));
        self.memory.review(config_map::memory_json(&map));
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
        if let Some(json) = self.memory.json_to_write() {
            config_map::set_memory_json(map, json);
        }
    }

    fn unwritable(&self, error: &ApiError) -> Finding {
        let at = config_map::object_ref(self.config);
        let cause = format!("the ConfigMap {at} cannot be written");
        if !error.is_forbidden() {
            return not_stored(&cause, "see the controller's log for the API server's answer");
        }
        let fix = format!("grant create on configmaps in {}, and get and update on {}", at.namespace(), at.name());
        let mut finding = not_stored(&cause, &fix);
        "permission-denied".clone_into(&mut finding.code);
        finding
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
