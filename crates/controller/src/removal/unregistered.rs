//! Ends instances that never became nodes.

use std::time::Duration;

use nodecast_core::{Kind, Termination, printable};
use serde::Deserialize;
use tokio::time::Instant;

use crate::api::Query;
use crate::context::{Context, names_instance};
use crate::events::Reason;
use crate::metrics::Fault;
use crate::orders;

/// How long a list of nodes is trusted. The instances that are left by then wait for the next plan.
const FRESH: Duration = Duration::from_secs(2);

#[derive(Deserialize)]
struct Node {
    #[serde(default)]
    spec: Spec,
}

#[derive(Default, Deserialize)]
struct Spec {
    #[serde(default, rename = "providerID")]
    provider_id: String,
}

pub(super) async fn end(context: &Context, steps: &[Termination]) {
    // The watch may be behind, and an instance that has joined may be running pods.
    let nodes: Vec<Node> = match context.api.list_as(&Query::all(Kind::Node)).await {
        Ok(nodes) => nodes,
        Err(error) => {
            context.metrics.fault(Fault::Api);
            return tracing::warn!("cannot tell which instances have joined: {}", printable(&error.message));
        }
    };
    let listed = Instant::now();
    for step @ Termination { group, instance, .. } in steps {
        let pass = context.gate.enter(group).await;
        if listed.elapsed() > FRESH {
            return;
        }
        let is_its = |provider_id: &str| names_instance(provider_id, instance);
        if nodes.iter().any(|node| is_its(&node.spec.provider_id))
            || context.state.lock().cluster.nodes().any(|node| is_its(node.provider_id()))
        {
            continue;
        }
        match orders::terminate(context, step, pass).await {
            Ok(()) => {
                let message = format!("Removed unregistered node {instance} of group {group}");
                tracing::info!("{}", printable(&message));
                context.metrics.removed_unregistered();
                context.events.always(context.status_subject(), Reason::Normal("DeleteUnregistered"), message);
            }
            Err(error) => {
                let message = || format!("Failed to remove node {instance} of group {group}: {error}");
                context.events.once(context.status_subject(), Reason::Warning("DeleteUnregisteredFailed"), message);
            }
        }
    }
}
