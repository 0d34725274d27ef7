//! The nodes, and so the domains, over which a pod spreads.

use foldhash::HashMap;

use super::index::{Domain, KeyId, ListId};
use super::shape::ShapeId;
use super::snapshot::{NodeId, Snapshot};
use crate::cluster::intern::Interned;
use crate::cluster::model::{NodeRules, SchedulingSpec, Spread};
use crate::cluster::rules::REMOVAL_TAINT;

/// What decides which nodes count. Most spread constraints of a cluster share one.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct ScopeKey<'c> {
    key: KeyId,
    /// A node counts only if it has the keys of all the pod's constraints.
    required_keys: Vec<KeyId>,
    /// With `nodeAffinityPolicy: Honor`.
    selected_by: Option<&'c Interned<NodeRules>>,
    /// With `nodeTaintsPolicy: Honor`.
    tolerated_by: Option<&'c Interned<NodeRules>>,
}

impl<'c> ScopeKey<'c> {
    pub(super) fn new(spec: &'c SchedulingSpec, spread: &Spread, snapshot: &mut Snapshot<'c>) -> Self {
        let selects = spec.rules.affinity.is_some() || !spec.rules.selector.0.is_empty();
        Self {
            key: snapshot.index_key(&spread.term.key),
            required_keys: spec.spread.iter().map(|each| snapshot.index_key(&each.term.key)).collect(),
            selected_by: (spread.honors_affinity && selects).then_some(&spec.rules),
            tolerated_by: spread.honors_taints.then_some(&spec.rules),
        }
    }
}

pub(super) struct Scope<'c> {
    key: ScopeKey<'c>,
    /// A list that has all of its nodes, and perhaps others.
    list: ListId,
    nodes_by_domain: HashMap<Domain, u32>,
}

impl<'c> Scope<'c> {
    pub(super) fn new(key: ScopeKey<'c>, snapshot: &mut Snapshot<'c>) -> Self {
        let list = snapshot.shortest_list(key.selected_by.into_iter().flat_map(|rules| rules.musts()));
        let mut scope = Self { key, list, nodes_by_domain: HashMap::default() };
        for node in snapshot.index().nodes(list) {
            scope.count_node(*node, 1, snapshot);
        }
        scope
    }

    pub(super) fn domains(&self) -> usize {
        self.nodes_by_domain.len()
    }

    pub(super) fn has(&self, domain: Domain) -> bool {
        self.nodes_by_domain.contains_key(&domain)
    }

    /// Whether a node leaves the scope when it is tainted for removal.
    pub(super) fn shuns_drains(&self) -> bool {
        self.key.tolerated_by.is_some_and(|rules| !rules.tolerates(&REMOVAL_TAINT))
    }

    pub(super) fn takes_shape(&self, id: ShapeId, snapshot: &Snapshot<'_>) -> bool {
        let shape = snapshot.shape(id);
        self.key.required_keys.iter().all(|key| snapshot.index().has_key(*key, id))
            && self.key.selected_by.is_none_or(|rules| rules.selects(&shape.name, &shape.attributes.labels))
            && self.key.tolerated_by.is_none_or(|rules| rules.untolerated(&shape.attributes.taints).is_none())
    }

    pub(super) fn takes_node(&self, node: NodeId, snapshot: &Snapshot<'_>) -> bool {
        let node = snapshot.node(node);
        !(node.is_draining() && self.shuns_drains()) && self.takes_shape(node.shape(), snapshot)
    }

    pub(super) fn count_node(&mut self, node: NodeId, change: i32, snapshot: &Snapshot<'_>) {
        if snapshot.index().belongs_in(self.list, snapshot.node(node).shape())
            && self.takes_node(node, snapshot)
            && let Some(domain) = snapshot.domain(self.key.key, snapshot.target(node))
        {
            add_to_count(&mut self.nodes_by_domain, domain, change);
        }
    }
}

/// Changes a count, and drops it at zero. Returns the new count.
pub(super) fn add_to_count(counts: &mut HashMap<Domain, u32>, domain: Domain, change: i32) -> u32 {
    let entry = counts.entry(domain).or_default();
    let count = entry.saturating_add_signed(change);
    *entry = count;
    if count == 0 {
        counts.remove(&domain);
    }
    count
}
