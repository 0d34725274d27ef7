//! The nodes, and so the domains, over which a pod spreads.

use std::sync::LazyLock;

use foldhash::HashMap;

use super::index::{ColumnId, Domain, LaneId};
use super::tally::adjust;
use super::trial::{NodeId, Scheduler, ShapeId};
use crate::cluster::intern::{Interned, Sym};
use crate::cluster::model::{NodeRules, NodeTaint, SchedulingSpec, Spread};
use crate::node_spec::Effect;
use crate::well_known::TO_BE_DELETED;

pub(super) static DRAINING: LazyLock<NodeTaint> =
    LazyLock::new(|| NodeTaint { key: Sym::of(TO_BE_DELETED), value: Sym::of("0"), effect: Effect::NoSchedule });

pub(super) type ScopeId = usize;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct ScopeKey<'c> {
    column: ColumnId,
    /// A node counts only if it has the keys of all the pod's constraints.
    required: Vec<ColumnId>,
    selected_by: Option<&'c Interned<NodeRules>>,
    tolerated_by: Option<&'c Interned<NodeRules>>,
}

pub(super) struct Scope<'c> {
    key: ScopeKey<'c>,
    lane: LaneId,
    /// How much of the lane has been counted.
    seen: usize,
    /// How many nodes each domain has.
    nodes: HashMap<Domain, u32>,
}

impl<'c> Scheduler<'c> {
    pub(super) fn scope(&mut self, spec: &'c SchedulingSpec, spread: &Spread) -> ScopeId {
        let key = ScopeKey {
            column: self.columns.of(Some(&spread.term.key), &self.sites),
            required: spec.spread.iter().map(|each| self.columns.of(Some(&each.term.key), &self.sites)).collect(),
            selected_by: Some(&spec.rules)
                .filter(|rules| spread.honors_affinity && (rules.affinity.is_some() || !rules.selector.0.is_empty())),
            tolerated_by: Some(&spec.rules).filter(|_| spread.honors_taints),
        };
        if let Some(known) = self.tallies.known_scopes.get(&key) {
            return *known;
        }
        let lane = self.narrowest(key.selected_by.into_iter().flat_map(|rules| rules.musts()));
        self.tallies.known_scopes.insert(key.clone(), self.tallies.scopes.len());
        self.tallies.scopes.push(Scope { key, lane, seen: 0, nodes: HashMap::default() });
        self.tallies.scopes.len() - 1
    }

    pub(super) fn site_in_scope(&self, scope: ScopeId, id: ShapeId) -> bool {
        let (key, site) = (&self.tallies.scopes[scope].key, &self.sites[id]);
        key.required.iter().all(|column| self.columns.domain(*column, id, 0).is_some())
            && key.selected_by.is_none_or(|rules| rules.select(&site.name, &site.attributes.labels).is_ok())
            && key.tolerated_by.is_none_or(|rules| rules.untolerated(&site.attributes.taints).is_none())
    }

    pub(super) fn slot_in_scope(&self, scope: ScopeId, slot: NodeId) -> bool {
        let shuns_drains =
            || self.tallies.scopes[scope].key.tolerated_by.is_some_and(|rules| !rules.tolerates(&DRAINING));
        !(self.slots[slot].draining && shuns_drains()) && self.site_in_scope(scope, self.slots[slot].site)
    }

    /// The domains of a scope, with the nodes added since it was last asked.
    pub(super) fn domains(&mut self, scope: ScopeId) -> &HashMap<Domain, u32> {
        let Scope { lane, seen, .. } = self.tallies.scopes[scope];
        let end = self.members(lane).len();
        for position in seen..end {
            self.count_node(scope, self.members(lane)[position], 1);
        }
        self.tallies.scopes[scope].seen = end;
        &self.tallies.scopes[scope].nodes
    }

    fn count_node(&mut self, scope: ScopeId, slot: NodeId, by: i32) {
        let domain = self.columns.domain(self.tallies.scopes[scope].key.column, self.slots[slot].site, slot);
        if let Some(domain) = domain.filter(|_| self.slot_in_scope(scope, slot)) {
            adjust(&mut self.tallies.scopes[scope].nodes, domain, by);
        }
    }

    /// Gives a node the taint of one that is being removed, or takes it back. It stays a domain for most spreads,
    /// which is how the scheduler sees it during a drain.
    pub(crate) fn set_draining(&mut self, slot: NodeId, draining: bool) {
        let affected =
            (0..self.tallies.scopes.len()).filter(|scope| self.tallies.scopes[*scope].key.tolerated_by.is_some());
        let scopes: Vec<ScopeId> = affected.collect();
        let residents: Vec<_> =
            if scopes.is_empty() { Vec::new() } else { self.residents(self.target(slot)).collect() };
        for &scope in &scopes {
            self.domains(scope);
        }
        for by in [-1, 1] {
            residents.iter().for_each(|pod| self.count_pod(pod, slot, by));
            scopes.iter().for_each(|scope| self.count_node(*scope, slot, by));
            self.slots[slot].draining = draining;
        }
        self.set_open(slot, !draining);
    }
}
