//! Steers the scheduler away from unneeded nodes, so that they stay unneeded.

use std::collections::BTreeSet;

use nodecast_core::{Plan, printable};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::Notify;

use crate::api::{ApiError, ObjectRef};
use crate::context::Context;
use crate::metrics::Fault;
use crate::node_marks::{self, CANDIDATE, TO_BE_DELETED};

/// How many taints are lifted after one plan when tainting is off.
const CLEAN_UP: usize = 10;

/// The changes that the latest plan calls for, last first: each node, and whether it should have the taint.
#[derive(Default)]
pub(crate) struct SoftTaints {
    changes: Mutex<Vec<(String, bool)>>,
    due: Notify,
}

impl SoftTaints {
    pub(crate) fn follow(&self, context: &Context, plan: &Plan) {
        let (state, limit) = (context.state.lock(), context.config.max_bulk_soft_taint as usize);
        let unneeded = if limit == 0 || state.is_paused() { &[] } else { plan.scale_downs() };
        let wanted: BTreeSet<&str> = unneeded.iter().map(|step| step.node.as_str()).collect();
        let mut changes = Vec::new();
        for node in state.cluster.nodes() {
            let taint = wanted.contains(node.name());
            // A node that is going is left to its drain, and one that is not managed to whoever tainted it.
            if taint != node.has_taint(CANDIDATE)
                && !node.has_taint(TO_BE_DELETED)
                && !state.busy_nodes.contains(node.name())
                && (taint || state.instance(node.provider_id()).is_some())
            {
                changes.push((node.name().to_owned(), taint));
            }
        }
        // Lifting goes first: those nodes are needed.
        changes.sort_by(|(a, taint_a), (b, taint_b)| (taint_a, a).cmp(&(taint_b, b)));
        changes.truncate(if limit == 0 { CLEAN_UP } else { limit });
        changes.reverse();
        if !changes.is_empty() {
            self.due.notify_one();
        }
        *self.changes.lock() = changes;
    }
}

/// Makes the changes, one at a time, for ever.
pub(crate) async fn run(context: &Context) {
    loop {
        let next = context.soft_taints.changes.lock().pop();
        let Some((name, taint)) = next else {
            context.soft_taints.due.notified().await;
            continue;
        };
        let change = |node: &mut Value| match taint {
            true => Ok::<_, ApiError>(node_marks::add_taint(node, CANDIDATE, "PreferNoSchedule", context.now())),
            false => Ok(node_marks::remove_taint(node, CANDIDATE)),
        };
        if let Err(error) = context.api.edit(&ObjectRef::node(&name), change).await {
            context.metrics.fault(Fault::Api);
            tracing::warn!("cannot change the soft taint of {}: {}", printable(&name), printable(&error.message));
        }
    }
}
