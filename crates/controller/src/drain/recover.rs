//! Undoes removals, and puts right those that nothing is running: after a kill, a lost Lease, or an undo that failed.
//!
//! The record on a node is all that this needs. If an undo fails, the record stays, and a later loop tries again.

use std::collections::BTreeSet;
use std::time::Duration;

use futures::{StreamExt, stream};
use nodecast_core::{InstanceState, Kind, Step, Termination, printable};
use parking_lot::Mutex;
use serde_json::Value;

use super::claims::Claims;
use super::confirm::is_ending;
use super::reporter::RemovalReporter;
use crate::api::{Api, ApiError, ObjectRef};
use crate::config::Config;
use crate::metadata;
use crate::node_marks::{self, RemovalRecord, Undo};
use crate::signals::Signals;
use crate::store::{RemovalOutcome, Store};

/// How long to wait for the watch to show an undo.
const WATCH_DELAY: Duration = Duration::from_secs(10);
const NODES_AT_ONCE: usize = 10;

pub(crate) struct Recovery<'a> {
    api: &'a Api,
    config: &'a Config,
    store: &'a Store,
    signals: &'a Signals,
    claims: &'a Claims,
    reporter: &'a RemovalReporter<'a>,
    /// Managed nodes that had the deletion taint when this term began, and have not been seen to yet. Only these lose
    /// a taint that has no record: one that appears later is somebody else's.
    inherited: Mutex<BTreeSet<String>>,
}

impl<'a> Recovery<'a> {
    pub(crate) fn new(
        api: &'a Api,
        config: &'a Config,
        store: &'a Store,
        signals: &'a Signals,
        claims: &'a Claims,
        reporter: &'a RemovalReporter<'a>,
    ) -> Self {
        Self { api, config, store, signals, claims, reporter, inherited: Mutex::default() }
    }

    /// Undoes what earlier leaders left. It runs before the first plan, or pods would get new nodes while old ones
    /// stood empty and marked.
    pub(super) async fn sweep(&self) {
        for node in self.store.removals() {
            self.store.end_removal(&node, RemovalOutcome::Abandoned);
        }
        let groups = self.store.groups();
        for node in self.store.nodes() {
            if node.has_deletion_taint && groups.is_running(&node.provider_id) {
                self.inherited.lock().insert(node.name);
            }
        }
        let see_to = |name: String| async move {
            let node = self.undo_if_safe(&name).await;
            let is_cleared = node.is_some_and(|node| RemovalRecord::of(&node).is_none());
            if !is_cleared {
                self.allow_for_termination(&name);
            }
        };
        stream::iter(self.marked_nodes()).for_each_concurrent(NODES_AT_ONCE, see_to).await;
    }

    /// The nodes that carry our record, or a taint from before this term.
    pub(super) fn marked_nodes(&self) -> BTreeSet<String> {
        let mut nodes = self.store.nodes_with_removal_record();
        nodes.extend(self.inherited.lock().iter().cloned());
        nodes
    }

    /// Settles a marked node that no drain is at work on: it is given back, or its instance is found to be ending.
    pub(super) async fn recover(&self, name: &str) {
        let Some(node) = self.undo_if_safe(name).await else { return };
        let Some(record) = RemovalRecord::of(&node) else { return };
        // The record is still there, so the terminate call may have been made just before a kill.
        if is_ending(self.store, self.signals, name, record.group()).await {
            self.claims.note_ended(name);
        } else {
            self.undo(name, Undo::Always).await;
        }
    }

    pub(super) async fn undo(&self, name: &str, which: Undo) {
        if let Ok(Some(node)) = self.edit(name, |node| node_marks::undo(node, which)).await {
            self.wait_for_watch(&node).await;
        }
    }

    /// Gives back a node whose instance has returned from a warm pool, whoever marked it.
    pub(super) async fn reopen(&self, name: &str) {
        let unmark = |node: &mut Value| {
            node_marks::undo(node, Undo::Always) || node_marks::clear_unrecorded(node, self.config.cordon)
        };
        if let Ok(Some(node)) = self.edit(name, unmark).await {
            self.wait_for_watch(&node).await;
            self.claims.note_returned(name);
        }
    }

    /// Gives back the nodes that were being drained. The watches have stopped by now, so it does not wait for them.
    pub(super) async fn undo_on_shutdown(&self) {
        let undo = |name: String| async move {
            // A failure has been logged, and the next leader will find the record.
            let _ = self.edit(&name, |node| node_marks::undo(node, Undo::UnlessTerminating)).await;
        };
        stream::iter(self.claims.claimed()).for_each_concurrent(NODES_AT_ONCE, undo).await;
    }

    /// Undoes what can be undone without asking the cloud. Returns the node as it then stands, if that is known.
    async fn undo_if_safe(&self, name: &str) -> Option<Value> {
        let is_inherited = self.inherited.lock().contains(name);
        let unmark = |node: &mut Value| {
            if node_marks::undo(node, Undo::UnlessTerminating) {
                return true;
            }
            is_inherited && node_marks::clear_unrecorded(node, self.config.cordon)
        };
        let found = self.edit(name, unmark).await.ok()?;
        self.inherited.lock().remove(name);
        let node = found?;
        self.wait_for_watch(&node).await;
        Some(node)
    }

    /// Notes in memory that the node's instance may be ending.
    ///
    /// A kill may have kept the call out of the stored memory, and the first read of the groups may miss it too. An
    /// order worked out from that size would then add one node too many.
    fn allow_for_termination(&self, name: &str) {
        let Some(node) = self.store.node(name) else { return };
        if let Some((group, instance)) = self.store.groups().instance(&node.provider_id)
            && instance.state == InstanceState::Active
        {
            self.store.begin(Step::Terminate(&Termination::new(&group.name, &instance.id)));
        }
    }

    /// Returns the node as it then stands, or `None` if it is gone.
    async fn edit(&self, name: &str, unmark: impl Fn(&mut Value) -> bool) -> Result<Option<Value>, ApiError> {
        let mut changed = false;
        let change = |node: &mut Value| {
            changed = unmark(node);
            Ok(changed)
        };
        let outcome = self.api.edit(&ObjectRef::node(name), change).await;
        match &outcome {
            Ok(_) if changed => tracing::info!("undid the removal of {}", printable(name)),
            Ok(_) => {}
            Err(error) => self.reporter.call_failed(&format!("undo the removal of {name}"), error),
        }
        outcome
    }

    /// A plan that still saw the taint would order a node for pods that now have room.
    async fn wait_for_watch(&self, node: &Value) {
        let version = metadata::resource_version(node);
        self.store.wait_until(WATCH_DELAY, || self.store.has_seen(Kind::Node, version)).await;
    }
}
