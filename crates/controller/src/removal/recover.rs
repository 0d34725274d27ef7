//! Puts right the removals that nothing is running: after a kill, a lost Lease, or an undo that failed.

use std::time::Duration;

use futures::StreamExt;
use nodecast_core::{InstanceState, Kind, Termination, printable};
use serde_json::Value;
use tokio::time::Instant;

use super::Job;
use super::marks::{self, TO_BE_DELETED, Undo};
use crate::api::{Address, ApiError};
use crate::context::{Context, State};
use crate::metrics::Fault;

/// How long a terminate call may take to show in the cloud's lists, if it arrived at all.
const SETTLE: Duration = Duration::from_secs(60);
/// How long to wait for the watch to show an undo.
const ECHO: Duration = Duration::from_secs(10);
const AT_ONCE: usize = 10;

/// Before the first plan, so that no pod gets a new node while an old one is only marked.
pub(crate) async fn sweep(context: &Context) {
    let nodes = {
        let state = &mut *context.state.lock();
        for node in state.memory.removals().map(str::to_owned).collect::<Vec<_>>() {
            state.memory.abandon_removal(&node);
        }
        let tainted = state.cluster.nodes().filter(|node| node.has_taint(TO_BE_DELETED));
        let running = tainted.filter(|node| is_running(state, node.provider_id()));
        state.leftover_nodes = running.map(|node| node.name().to_owned()).collect();
        &state.leftover_nodes | &state.feeds.recorded_nodes
    };
    let see_to = |name: String| async move {
        if clear(context, &name).await.is_none_or(|node| marks::record(&node).is_some()) {
            allow_for_termination(context, &name);
        }
    };
    futures::stream::iter(nodes).for_each_concurrent(AT_ONCE, see_to).await;
}

/// A kill may have kept the call out of the stored memory. An order from a read that misses it would add a node too many.
fn allow_for_termination(context: &Context, name: &str) {
    let state = &mut *context.state.lock();
    let found = state.cluster.node(name).and_then(|node| state.instance(node.provider_id()));
    if let Some((group, instance)) = found.filter(|(_, instance)| instance.state == InstanceState::Active) {
        let step = Termination::new(&group.name, &instance.id);
        state.memory.begin(&step, context.now());
    }
}

/// Claims each marked node that no task is at work on.
pub(crate) fn unfinished(context: &Context) -> Vec<Job> {
    let State { cluster, feeds, busy_nodes, ended_nodes, leftover_nodes, .. } = &mut *context.state.lock();
    ended_nodes.retain(|node| cluster.node(node).is_some_and(|node| node.has_taint(TO_BE_DELETED)));
    let marked = feeds.recorded_nodes.union(leftover_nodes).filter(|node| !ended_nodes.contains(*node));
    marked.filter(|node| busy_nodes.insert((*node).clone())).cloned().map(Job::Recover).collect()
}

pub(super) async fn run(context: &Context, name: &str) {
    let Some(node) = clear(context, name).await.filter(|node| marks::record(node).is_some()) else { return };
    // The call may have been made just before a kill. A pod that landed here now would be lost with the instance.
    if is_ending(context, node["spec"]["providerID"].as_str().unwrap_or_default()).await {
        context.state.lock().ended_nodes.insert(name.to_owned());
    } else {
        undo(context, name, Undo::Always).await;
    }
}

/// On the way out: gives back the nodes that were being drained.
pub(crate) async fn undo_drains(context: &Context) {
    let nodes = context.state.lock().busy_nodes.clone();
    let give_back = |node: String| async move {
        restore(context, &node, |node| marks::undo(node, Undo::UnlessTerminating)).await;
    };
    futures::stream::iter(nodes).for_each_concurrent(AT_ONCE, give_back).await;
}

/// Whether a terminate call that got no clear answer took effect. Waits until the cloud's lists can tell.
pub(super) async fn is_ending(context: &Context, instance: &str) -> bool {
    let settled = Some(Instant::now() + SETTLE);
    loop {
        let read = {
            let state = context.state.lock();
            if !is_running(&state, instance) {
                return true;
            }
            state.read_began
        };
        if read >= settled {
            return false;
        }
        context.schedule.soon();
        context.until(SETTLE, |state| state.read_began > read).await;
    }
}

fn is_running(state: &State, instance: &str) -> bool {
    state.instance(instance).is_some_and(|(_, instance)| instance.state != InstanceState::Leaving)
}

/// Undoes a removal. If that fails, the record stays on the node and a later loop tries again.
pub(super) async fn undo(context: &Context, name: &str, which: Undo) {
    if let Some(node) = restore(context, name, |node| marks::undo(node, which)).await.flatten() {
        await_echo(context, &node).await;
    }
}

/// Undoes what can be undone without asking the cloud. Returns the node as it then stands.
async fn clear(context: &Context, name: &str) -> Option<Value> {
    let leftover = context.state.lock().leftover_nodes.contains(name);
    let change = |node: &mut Value| {
        marks::undo(node, Undo::UnlessTerminating) || leftover && marks::clear_leftover(node, context.config.cordon)
    };
    let node = restore(context, name, change).await?;
    context.state.lock().leftover_nodes.remove(name);
    await_echo(context, node.as_ref()?).await;
    node
}

/// `None` if the edit failed, and `Some(None)` if the node is gone.
async fn restore(context: &Context, name: &str, change: impl Fn(&mut Value) -> bool) -> Option<Option<Value>> {
    let mut changed = false;
    let edit = |node: &mut Value| {
        changed = change(node);
        Ok::<_, ApiError>(changed)
    };
    let outcome = context.api.edit(&Address::node(name), edit).await;
    match &outcome {
        Ok(_) if changed => tracing::info!("undid the removal of {}", printable(name)),
        Ok(_) => {}
        Err(error) => {
            context.metrics.fault(Fault::Api);
            tracing::warn!("cannot undo the removal of {}: {}", printable(name), printable(&error.message));
        }
    }
    outcome.ok()
}

async fn await_echo(context: &Context, node: &Value) {
    context.until(ECHO, |state| state.feeds.has_seen(Kind::Node, marks::version(node))).await;
}
