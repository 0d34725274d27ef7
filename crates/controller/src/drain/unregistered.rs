//! Ends instances that never became nodes.
//!
//! The watch may be behind, and an instance that has joined may be running pods. So the nodes are listed afresh, and an
//! instance is ended only if no node can be it. What is not ended here is left to the next plan.

use std::collections::BTreeMap;

use nodecast_core::{Kind, ProviderErrorKind, Termination};
use serde::Deserialize;
use tokio::time::Instant;

use super::reporter::RemovalReporter;
use super::terminate::LOOK_LIFETIME;
use crate::api::{Api, ApiError, Query};
use crate::orders::Orders;
use crate::status::StatusReader;
use crate::store::{Groups, Node, Store};

/// The provider id of each node that a plan knew of. The planner has ruled out that any of them is the instance.
pub(crate) struct RuledOutNodes(BTreeMap<String, String>);

impl RuledOutNodes {
    pub(super) fn new(nodes: Vec<Node>) -> Self {
        Self(nodes.into_iter().map(|node| (node.name, node.provider_id)).collect())
    }

    /// A node that has come or changed since the plan may be the instance, unless its id names another.
    fn may_be(&self, name: &str, provider_id: &str, instance: &str, groups: &Groups) -> bool {
        if self.0.get(name).is_some_and(|known| known == provider_id) {
            return false;
        }
        groups.instance(provider_id).is_none_or(|(_, named)| named.id == instance)
    }
}

#[derive(Deserialize)]
struct ListedNode {
    metadata: Metadata,
    #[serde(default)]
    spec: Spec,
}

#[derive(Deserialize)]
struct Metadata {
    name: String,
}

#[derive(Default, Deserialize)]
struct Spec {
    #[serde(default, rename = "providerID")]
    provider_id: String,
}

pub(crate) struct UnregisteredRemover<'a> {
    api: &'a Api,
    store: &'a Store,
    status: &'a StatusReader<'a>,
    orders: &'a Orders<'a>,
    reporter: &'a RemovalReporter<'a>,
}

impl<'a> UnregisteredRemover<'a> {
    pub(crate) fn new(
        api: &'a Api,
        store: &'a Store,
        status: &'a StatusReader<'a>,
        orders: &'a Orders<'a>,
        reporter: &'a RemovalReporter<'a>,
    ) -> Self {
        Self { api, store, status, orders, reporter }
    }

    pub(super) async fn terminate_all(&self, steps: &[Termination], ruled_out: &RuledOutNodes) {
        // The cloud's own reads may be slow, so they come before the list.
        let mut prepared = Vec::new();
        for step in steps {
            match self.orders.prepare_termination(step).await {
                Ok(()) => prepared.push(step),
                Err(error) => self.reporter.unregistered_not_removed(step, &error),
            }
        }
        let (listed, deadline) = match self.last_look().await {
            Ok(look) => look,
            Err(error) => {
                self.reporter.call_failed("tell which instances have joined", &error);
                return;
            }
        };
        for step in prepared {
            let guard = self.orders.lock(&step.group).await;
            if self.store.is_paused() || self.may_have_joined(&step.instance, &listed, ruled_out) {
                continue;
            }
            match self.orders.terminate(step, deadline, guard).await {
                Ok(()) => self.reporter.unregistered_removed(step),
                Err(error) if error.kind() == ProviderErrorKind::Late => return,
                Err(error) => self.reporter.unregistered_not_removed(step, &error),
            }
        }
    }

    /// Lists the nodes, and then reads the pause. Returns the nodes, and until when both may be relied on.
    async fn last_look(&self) -> Result<(Vec<ListedNode>, Instant), ApiError> {
        let list_began = Instant::now();
        let listed = self.api.list_as(&Query::all(Kind::Node)).await?;
        let pause_read = Instant::now();
        self.status.read().await?;
        // A large cluster takes seconds to list. The watch covers that time, as far as it has shown that it is alive.
        let nodes_known = self.store.watch_heard_at(Kind::Node).map_or(list_began, |heard| heard.max(list_began));
        Ok((listed, nodes_known.min(pause_read) + LOOK_LIFETIME))
    }

    fn may_have_joined(&self, instance: &str, listed: &[ListedNode], ruled_out: &RuledOutNodes) -> bool {
        let groups = self.store.groups();
        let may_be_it = |name: &str, provider_id: &str| ruled_out.may_be(name, provider_id, instance, &groups);
        listed.iter().any(|node| may_be_it(&node.metadata.name, &node.spec.provider_id))
            || self.store.nodes().iter().any(|node| may_be_it(&node.name, &node.provider_id))
    }
}

#[cfg(test)]
mod tests {
    use nodecast_core::InstanceState::Active;

    use super::*;
    use crate::testing::{group, groups};

    #[test]
    fn a_node_that_the_plan_did_not_see_may_be_the_instance_unless_it_names_another() {
        let groups = groups([group("web", &[("i-1", Active), ("i-2", Active)])]);
        let ruled_out = RuledOutNodes::new(vec![Node { name: "old".to_owned(), ..Node::default() }]);
        let may_be_i1 = |name, provider_id| ruled_out.may_be(name, provider_id, "i-1", &groups);
        assert!(!may_be_i1("old", ""));
        assert!(!may_be_i1("new", "test:///i-2"));
        assert!(may_be_i1("new", "test:///i-1"));
        assert!(may_be_i1("new", ""));
        assert!(may_be_i1("old", "k3s://old"), "its id has changed since the plan");
    }
}
