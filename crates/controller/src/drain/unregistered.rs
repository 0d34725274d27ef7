//! Ends instances that never became nodes.

use std::collections::BTreeMap;

use nodecast_core::{Cluster, Kind, ProviderError, ProviderErrorKind, Termination, printable};
use serde::Deserialize;
use tokio::time::Instant;

use super::LOOK_LIFETIME;
use crate::api::Query;
use crate::context::{Context, State};
use crate::events::Reason;
use crate::metrics::Fault;
use crate::orders;

/// The provider id of each node that the plan knew of, and ruled out.
pub(crate) struct KnownNodes(BTreeMap<String, String>);

impl KnownNodes {
    pub(super) fn of(cluster: &Cluster) -> Self {
        Self(cluster.nodes().map(|node| (node.name().to_owned(), node.provider_id().to_owned())).collect())
    }

    /// A node that has come or changed since the plan may be the instance, unless its id names another.
    fn may_be(&self, name: &str, provider_id: &str, instance: &str, state: &State) -> bool {
        let is_known = self.0.get(name).is_some_and(|known| known == provider_id);
        !is_known && state.instance(provider_id).is_none_or(|(_, other)| other.id == instance)
    }
}

#[derive(Deserialize)]
struct Metadata {
    name: String,
}

#[derive(Deserialize)]
struct Node {
    metadata: Metadata,
    #[serde(default)]
    spec: Spec,
}

#[derive(Default, Deserialize)]
struct Spec {
    #[serde(default, rename = "providerID")]
    provider_id: String,
}

/// What is not ended here is left to the next plan.
pub(super) async fn end(context: &Context, steps: &[Termination], known: &KnownNodes) {
    let mut ready = Vec::new();
    for step in steps {
        match orders::prepare_termination(context, step).await {
            Ok(()) => ready.push(step),
            Err(error) => tell_of_failure(context, step, &error),
        }
    }
    // The watch may be behind, and an instance that has joined may be running pods.
    let all_nodes = Query::all(Kind::Node);
    let (nodes, _) = match futures::try_join!(context.api.list_as::<Node>(&all_nodes), context.read_status()) {
        Ok(answers) => answers,
        Err(error) => {
            context.metrics.fault(Fault::Api);
            return tracing::warn!("cannot tell which instances have joined: {}", printable(&error.message));
        }
    };
    // A large cluster takes seconds to list. The watch covers that time, and a node takes longer still to get a pod.
    let deadline = Instant::now() + LOOK_LIFETIME;
    for step @ Termination { group, instance, .. } in ready {
        let pass = context.gate.enter(group).await;
        {
            let state = context.state.lock();
            let listed = nodes.iter().map(|node| (node.metadata.name.as_str(), node.spec.provider_id.as_str()));
            let watched = state.cluster.nodes().map(|node| (node.name(), node.provider_id()));
            if state.is_paused() || listed.chain(watched).any(|(name, id)| known.may_be(name, id, instance, &state)) {
                continue;
            }
        }
        match orders::terminate(context, step, deadline, pass).await {
            Ok(()) => {
                let message = format!("Removed unregistered node {instance} of group {group}");
                tracing::info!("{}", printable(&message));
                context.metrics.removed_unregistered();
                context.events.always(context.status_subject(), Reason::Normal("DeleteUnregistered"), message);
            }
            Err(error) if error.kind() == ProviderErrorKind::Late => return,
            Err(error) => tell_of_failure(context, step, &error),
        }
    }
}

fn tell_of_failure(context: &Context, Termination { group, instance, .. }: &Termination, error: &ProviderError) {
    let message = || format!("Failed to remove node {instance} of group {group}: {error}");
    context.events.once(context.status_subject(), Reason::Warning("DeleteUnregisteredFailed"), message);
}
