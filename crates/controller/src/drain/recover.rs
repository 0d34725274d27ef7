//! Puts right the removals that nothing is running: after a kill, a lost Lease, or an undo that failed.

use std::time::Duration;

use futures::StreamExt;
use nodecast_core::{InstanceState, Kind, Plan, Termination, printable};
use serde_json::Value;
use tokio::time::Instant;

use super::Job;
use crate::api::{ApiError, ObjectRef};
use crate::context::{Context, State};
use crate::metrics::Fault;
use crate::node_marks::{self, TO_BE_DELETED, Undo};

/// How long a terminate call may take to show in the cloud's lists, if it arrived at all.
const SETTLE: Duration = Duration::from_secs(60);
/// The same for a group that is no longer listed, where only the node's going can tell.
const SETTLE_UNLISTED: Duration = Duration::from_secs(10 * 60);
/// An instance that still runs so long after it was ended has come back unseen.
const ENDED_LIFETIME: Duration = Duration::from_secs(15 * 60);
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
        if clear(context, &name).await.is_none_or(|node| node_marks::record(&node).is_some()) {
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
pub(crate) fn unfinished(context: &Context, plan: &Plan) -> Vec<Job> {
    let state = &mut *context.state.lock();
    let mut ended_nodes = std::mem::take(&mut state.ended_nodes);
    ended_nodes.retain(|name, ended| {
        let marked = state.cluster.node(name).filter(|node| node.has_taint(TO_BE_DELETED));
        marked.is_some_and(|node| ended.elapsed() < ENDED_LIFETIME || !is_running(state, node.provider_id()))
    });
    let mut jobs = Vec::new();
    for node in plan.returned_nodes() {
        if state.busy_nodes.insert(node.clone()) {
            jobs.push(Job::Reopen(node.clone()));
        }
    }
    for node in state.feeds.recorded_nodes.union(&state.leftover_nodes) {
        if !ended_nodes.contains_key(node) && state.busy_nodes.insert(node.clone()) {
            jobs.push(Job::Recover(node.clone()));
        }
    }
    state.ended_nodes = ended_nodes;
    jobs
}

pub(super) async fn run(context: &Context, name: &str) {
    let Some(record) = clear(context, name).await.as_ref().and_then(node_marks::record) else { return };
    // The call may have been made just before a kill. A pod that landed here now would be lost with the instance.
    if is_ending(context, name, record.group.as_deref()).await {
        context.state.lock().ended_nodes.insert(name.to_owned(), Instant::now());
    } else {
        undo(context, name, Undo::Always).await;
    }
}

/// Gives a node back whose instance has returned from a warm pool, whoever marked it.
pub(super) async fn reopen(context: &Context, name: &str) {
    let lift = |node: &mut Value| {
        node_marks::undo(node, Undo::Always) || node_marks::clear_leftover(node, context.config.cordon)
    };
    if let Some(node) = restore(context, name, lift).await.flatten() {
        await_echo(context, &node).await;
        context.state.lock().ended_nodes.remove(name);
    }
}

/// On the way out: gives back the nodes that were being drained.
pub(crate) async fn undo_drains(context: &Context) {
    let nodes = context.state.lock().busy_nodes.clone();
    let give_back = |node: String| async move {
        restore(context, &node, |node| node_marks::undo(node, Undo::UnlessTerminating)).await;
    };
    futures::stream::iter(nodes).for_each_concurrent(AT_ONCE, give_back).await;
}

/// Whether a terminate call that got no clear answer took effect. Waits until the cloud's lists can tell.
pub(super) async fn is_ending(context: &Context, node: &str, group: Option<&str>) -> bool {
    let began = Instant::now();
    loop {
        let (read, patience) = {
            let state = context.state.lock();
            let Some(node) = state.cluster.node(node) else { return true };
            let group = group.and_then(|name| state.group(name));
            let instance = match group {
                Some(group) => group.instances.iter().find(|instance| instance.is_named_by(node.provider_id())),
                None => state.instance(node.provider_id()).map(|(_, instance)| instance),
            };
            let patience = match instance {
                Some(instance) if instance.state == InstanceState::Leaving => return true,
                Some(_) => SETTLE,
                None if group.is_some() => return true,
                // A group that has lost its discovery tag takes its running instances out of the list with it.
                None => SETTLE_UNLISTED,
            };
            (state.read_began, patience)
        };
        if read >= Some(began + patience) {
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
    if let Some(node) = restore(context, name, |node| node_marks::undo(node, which)).await.flatten() {
        await_echo(context, &node).await;
    }
}

/// Undoes what can be undone without asking the cloud. Returns the node as it then stands.
async fn clear(context: &Context, name: &str) -> Option<Value> {
    let leftover = context.state.lock().leftover_nodes.contains(name);
    let change = |node: &mut Value| {
        node_marks::undo(node, Undo::UnlessTerminating)
            || leftover && node_marks::clear_leftover(node, context.config.cordon)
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
    let outcome = context.api.edit(&ObjectRef::node(name), edit).await;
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
    context.until(ECHO, |state| state.feeds.has_seen(Kind::Node, node_marks::version(node))).await;
}
