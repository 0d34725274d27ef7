//! Counters of pods by topology domain, which spread and affinity read.
//!
//! kube-scheduler scans all pods for each one that it places. Here a counter is filled once from the cluster's
//! indexes, when a class first needs it, and is then kept up as pods move.

use std::collections::BTreeMap;
use std::slice;
use std::sync::Arc;

use foldhash::HashMap;
use index_vec::{IndexVec, define_index_type};
use itertools::Itertools;

use super::class::{Class, ClassId};
use super::index::{Domain, KeyId};
use super::scope::{Scope, ScopeKey, add_to_count};
use super::snapshot::{NodeId, Snapshot, Target};
use crate::cluster::Cluster;
use crate::cluster::intern::{Interned, Sym};
use crate::cluster::model::{Pod, SchedulingSpec, Spread};
use crate::cluster::selector::{Identity, Term};

define_index_type! {
    pub(super) struct CountsId = u32;
}

define_index_type! {
    pub(super) struct ScopeId = u32;
}

/// Which pods a counter counts.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Counted<'c> {
    /// Those that match all these terms. With no term, none.
    Matching(&'c [Term]),
    /// Those that have this anti-affinity term.
    Having(&'c Term),
}

impl Counted<'_> {
    fn includes(self, pod: &Pod, cluster: &Cluster) -> bool {
        match self {
            Self::Matching(terms) => {
                !terms.is_empty() && terms.iter().all(|it| cluster.term_matches(it, &pod.identity))
            }
            Self::Having(term) => pod.spec.anti_affinity.contains(term),
        }
    }
}

pub(super) struct TopologyCounts<'c> {
    counted: Counted<'c>,
    key: KeyId,
    /// A spread counts only on the nodes of its scope, and leaves out terminating pods.
    scope: Option<ScopeId>,
    pods_by_domain: HashMap<Domain, u32>,
    /// How many domains have each count above zero. Only a spread needs it.
    domains_by_count: BTreeMap<u32, u32>,
}

impl TopologyCounts<'_> {
    pub(super) fn occupied_domains(&self) -> usize {
        self.pods_by_domain.len()
    }

    /// How many forecast nodes have a counted pod, and a domain that is yet to be seen.
    pub(super) fn unsettled_domains(&self) -> usize {
        self.pods_by_domain.keys().filter(|domain| matches!(domain, Domain::Own(_))).count()
    }

    /// The lowest count of an occupied domain.
    pub(super) fn lowest(&self) -> Option<u32> {
        self.domains_by_count.keys().next().copied()
    }

    fn count(&mut self, pod: &Pod, node: NodeId, change: i32, scopes: &Scopes<'_>, snapshot: &Snapshot<'_>) {
        if self.scope.is_some_and(|scope| pod.is_terminating() || !scopes[scope].takes_node(node, snapshot)) {
            return;
        }
        let Some(domain) = snapshot.domain(self.key, snapshot.target(node)) else { return };
        let after = add_to_count(&mut self.pods_by_domain, domain, change);
        if self.scope.is_none() {
            return;
        }
        let before = after.saturating_add_signed(-change);
        if let Some(domains) = self.domains_by_count.remove(&before).filter(|domains| *domains > 1) {
            self.domains_by_count.insert(before, domains - 1);
        }
        if after > 0 {
            *self.domains_by_count.entry(after).or_default() += 1;
        }
    }
}

/// The counters that one class reads.
pub(super) struct ClassCounts<'c> {
    pub(super) spread: Vec<SpreadCounts<'c>>,
    pub(super) near: Vec<TermCounts<'c>>,
    /// The pods that it avoids, and those that avoid it.
    pub(super) apart: Vec<TermCounts<'c>>,
}

pub(super) struct SpreadCounts<'c> {
    pub(super) spread: &'c Spread,
    pub(super) counts: CountsId,
    pub(super) scope: ScopeId,
}

pub(super) struct TermCounts<'c> {
    pub(super) key: &'c Sym,
    pub(super) counts: CountsId,
}

type Scopes<'c> = IndexVec<ScopeId, Scope<'c>>;

#[derive(Default)]
pub(super) struct Topology<'c> {
    counts: IndexVec<CountsId, TopologyCounts<'c>>,
    known_counts: HashMap<(Counted<'c>, KeyId, Option<ScopeId>), CountsId>,
    /// The counters to update when a pod with these labels moves.
    by_identity: HashMap<&'c Interned<Identity>, Vec<CountsId>>,
    /// The counters to update when a pod with this anti-affinity term moves.
    by_term: HashMap<&'c Term, Vec<CountsId>>,
    scopes: Scopes<'c>,
    known_scopes: HashMap<ScopeKey<'c>, ScopeId>,
    by_class: HashMap<ClassId, Arc<ClassCounts<'c>>>,
    /// One of each DaemonSet pod that some shape forecasts. The cluster's indexes do not have them.
    forecast_daemons: Option<Vec<&'c Pod>>,
}

impl<'c> Topology<'c> {
    pub(super) fn counts(&self, id: CountsId) -> &TopologyCounts<'c> {
        &self.counts[id]
    }

    pub(super) fn scope(&self, id: ScopeId) -> &Scope<'c> {
        &self.scopes[id]
    }

    /// The target's domain and its count. A template is counted as if it had been launched.
    pub(super) fn count_at(&self, id: CountsId, target: Target, snapshot: &Snapshot<'c>) -> Option<(Domain, u32)> {
        let counts = &self.counts[id];
        let domain = snapshot.domain(counts.key, target)?;
        let mut count = counts.pods_by_domain.get(&domain).copied().unwrap_or(0);
        if target.node.is_none() {
            let daemons = snapshot.shape(target.shape).daemons().iter();
            count += daemons.filter(|daemon| counts.counted.includes(daemon, snapshot.cluster())).count() as u32;
        }
        Some((domain, count))
    }

    /// How many of the domains that the target may turn out to be in have no counted pod. `None` if it has no choice.
    pub(super) fn vacant_choices(&self, id: CountsId, target: Target, snapshot: &Snapshot<'c>) -> Option<usize> {
        let counts = &self.counts[id];
        let possible = snapshot.possible_domains(counts.key, target);
        (possible.len() > 0).then(|| possible.filter(|domain| !counts.pods_by_domain.contains_key(domain)).count())
    }

    pub(super) fn of_class(&mut self, class: &Class<'c>, snapshot: &mut Snapshot<'c>) -> Arc<ClassCounts<'c>> {
        if let Some(known) = self.by_class.get(&class.id) {
            return Arc::clone(known);
        }
        let spec = class.spec;
        let spread = spec.spread.iter().map(|spread| self.for_spread(spec, spread, snapshot)).collect();
        let mut for_term = |counted, term: &'c Term| TermCounts {
            key: &term.key,
            counts: self.find_or_fill(counted, &term.key, None, snapshot),
        };
        // A pod counts for an affinity term only if it matches all of them.
        let near = spec.affinity.iter().map(|term| for_term(Counted::Matching(&spec.affinity), term)).collect();
        let mut apart = Vec::new();
        for term in &spec.anti_affinity {
            apart.push(for_term(Counted::Matching(slice::from_ref(term)), term));
        }
        for term in &class.labels.repelled_by {
            apart.push(for_term(Counted::Having(term), term));
        }
        Arc::clone(self.by_class.entry(class.id).or_insert(Arc::new(ClassCounts { spread, near, apart })))
    }

    fn for_spread(
        &mut self,
        spec: &'c SchedulingSpec,
        spread: &'c Spread,
        snapshot: &mut Snapshot<'c>,
    ) -> SpreadCounts<'c> {
        let entry = self.known_scopes.entry(ScopeKey::new(spec, spread, snapshot));
        let scope = *entry.or_insert_with_key(|key| self.scopes.push(Scope::new(key.clone(), snapshot)));
        // To kube-scheduler an empty selector matches the pod itself, but counts no other.
        let terms = if spread.has_empty_selector() { &[] } else { slice::from_ref(&spread.term) };
        let counts = self.find_or_fill(Counted::Matching(terms), &spread.term.key, Some(scope), snapshot);
        SpreadCounts { spread, counts, scope }
    }

    fn find_or_fill(
        &mut self,
        counted: Counted<'c>,
        key: &Sym,
        scope: Option<ScopeId>,
        snapshot: &mut Snapshot<'c>,
    ) -> CountsId {
        let key = snapshot.index_key(key);
        let unused = self.counts.next_idx();
        let id = *self.known_counts.entry((counted, key, scope)).or_insert(unused);
        if id == unused {
            let pods_by_domain = HashMap::default();
            self.counts.push(TopologyCounts { counted, key, scope, pods_by_domain, domains_by_count: BTreeMap::new() });
            self.fill(id, snapshot);
        }
        id
    }

    /// Counts the pods that are placed, and signs the counter up for those that may move.
    fn fill(&mut self, id: CountsId, snapshot: &Snapshot<'c>) {
        let cluster = snapshot.cluster();
        let counts = &mut self.counts[id];
        let counted = counts.counted;
        let is_counted = |pod: &Pod| counted.includes(pod, cluster);
        let all_daemons = self.forecast_daemons.get_or_insert_with(|| {
            let all = snapshot.shapes().iter().flat_map(|shape| shape.daemons()).copied();
            all.unique_by(|daemon| std::ptr::from_ref(*daemon)).collect()
        });
        let daemons: Vec<_> = all_daemons.iter().copied().filter(|daemon| is_counted(daemon)).collect();
        let mut pods: Vec<_> = snapshot.pods().extra().filter(|(_, pod)| is_counted(pod)).map(|(id, _)| id).collect();
        match counted {
            Counted::Having(term) => {
                self.by_term.entry(term).or_default().push(id);
                pods.extend(cluster.pods.by_anti_affinity.get(term));
            }
            Counted::Matching(terms) => {
                let mut identities = terms.first().map(|first| cluster.matching(first)).unwrap_or_default();
                identities.retain(|identity| terms[1..].iter().all(|term| cluster.term_matches(term, identity)));
                let unindexed = pods.iter().map(|pod| snapshot.pod(*pod)).chain(daemons.iter().copied());
                for identity in identities.iter().copied().chain(unindexed.map(|pod| &pod.identity)) {
                    let counters = self.by_identity.entry(identity).or_default();
                    if counters.last() != Some(&id) {
                        counters.push(id);
                    }
                }
                pods.extend(identities.iter().flat_map(|identity| cluster.pods.by_identity.get(identity)));
            }
        }
        for pod in pods {
            if let Some(node) = snapshot.node_of(pod) {
                counts.count(snapshot.pod(pod), node, 1, &self.scopes, snapshot);
            }
        }
        if !daemons.is_empty() {
            for (node, info) in snapshot.nodes() {
                for daemon in snapshot.shape(info.shape()).daemons().iter().filter(|daemon| is_counted(daemon)) {
                    counts.count(daemon, node, 1, &self.scopes, snapshot);
                }
            }
        }
    }

    pub(super) fn count_pod(&mut self, pod: &'c Pod, node: NodeId, change: i32, snapshot: &Snapshot<'c>) {
        let terms = &pod.spec.anti_affinity;
        let distinct_terms = terms.iter().enumerate().filter(|(position, term)| !terms[..*position].contains(term));
        let for_its_terms = distinct_terms.filter_map(|(_, term)| self.by_term.get(term));
        for id in self.by_identity.get(&pod.identity).into_iter().chain(for_its_terms).flatten() {
            self.counts[*id].count(pod, node, change, &self.scopes, snapshot);
        }
    }

    /// Counts a node that has no pods yet but its forecast DaemonSets', or takes it out.
    pub(super) fn count_node(&mut self, node: NodeId, change: i32, snapshot: &Snapshot<'c>) {
        for scope in &mut self.scopes {
            scope.count_node(node, change, snapshot);
        }
        for daemon in snapshot.shape(snapshot.node(node).shape()).daemons() {
            self.count_pod(daemon, node, change, snapshot);
        }
    }

    /// Taints a node for removal or lifts the taint, and counts it afresh. Returns whether it was draining.
    pub(super) fn set_draining(&mut self, node: NodeId, is_draining: bool, snapshot: &mut Snapshot<'c>) -> bool {
        if !self.scopes.iter().any(Scope::shuns_drains) {
            return snapshot.set_draining(node, is_draining);
        }
        self.count_with_its_pods(node, -1, snapshot);
        let was_draining = snapshot.set_draining(node, is_draining);
        self.count_with_its_pods(node, 1, snapshot);
        was_draining
    }

    fn count_with_its_pods(&mut self, node: NodeId, change: i32, snapshot: &Snapshot<'c>) {
        for pod in snapshot.residents(snapshot.target(node)) {
            self.count_pod(pod, node, change, snapshot);
        }
        for scope in self.scopes.iter_mut().filter(|scope| scope.shuns_drains()) {
            scope.count_node(node, change, snapshot);
        }
    }
}
