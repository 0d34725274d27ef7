//! Counters of pods by topology domain. Each is filled once from the cluster's indexes, then kept up as pods move.

use std::collections::BTreeMap;
use std::rc::Rc;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::index::{ColumnId, Domain};
use super::neighbours::Watch;
use super::scope::{Scope, ScopeId, ScopeKey};
use super::trial::{NodeId, Scheduler, ShapeId};
use crate::cluster::intern::{Interned, Sym};
use crate::cluster::model::Pod;
use crate::cluster::selector::{Identity, Term};

pub(super) type TallyId = usize;

/// Which pods a tally counts.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Who<'c> {
    /// Those that match all these terms.
    Matching(&'c [Term]),
    /// Those that have this anti-affinity term.
    Holding(&'c Term),
}

pub(super) struct TopologyCounts<'c> {
    who: Who<'c>,
    pub(super) column: ColumnId,
    /// A spread counts only on the nodes of its scope, and leaves out terminating pods.
    pub(super) scope: Option<ScopeId>,
    counts: HashMap<Domain, u32>,
    /// How many domains have each count above zero. Kept for spreads only.
    histogram: BTreeMap<u32, u32>,
}

impl TopologyCounts<'_> {
    pub(super) fn count(&self, domain: Domain) -> u32 {
        self.counts.get(&domain).copied().unwrap_or(0)
    }

    pub(super) fn occupied_domains(&self) -> usize {
        self.counts.len()
    }

    pub(super) fn lowest_count(&self) -> Option<u32> {
        self.histogram.keys().next().copied()
    }

    fn add(&mut self, domain: Domain, by: i32) {
        let before = self.count(domain);
        let after = before.saturating_add_signed(by);
        adjust(&mut self.counts, domain, by);
        if self.scope.is_some() {
            if let Some(domains) = self.histogram.remove(&before).filter(|domains| *domains > 1) {
                self.histogram.insert(before, domains - 1);
            }
            if after > 0 {
                *self.histogram.entry(after).or_default() += 1;
            }
        }
    }
}

/// Changes a count, and drops it at zero.
pub(super) fn adjust(counts: &mut HashMap<Domain, u32>, domain: Domain, by: i32) {
    let count = counts.entry(domain).or_default();
    *count = count.saturating_add_signed(by);
    if *count == 0 {
        counts.remove(&domain);
    }
}

#[derive(Default)]
pub(super) struct Tallies<'c> {
    pub(super) all: Vec<TopologyCounts<'c>>,
    known: HashMap<(Who<'c>, ColumnId, Option<ScopeId>), TallyId>,
    by_identity: HashMap<&'c Interned<Identity>, Vec<TallyId>>,
    by_term: HashMap<&'c Term, Vec<TallyId>>,
    /// The forecast DaemonSet pods, one for each identity.
    daemons: Option<Vec<&'c Pod>>,
    pub(super) scopes: Vec<Scope<'c>>,
    pub(super) known_scopes: HashMap<ScopeKey<'c>, ScopeId>,
    /// By class.
    pub(super) watches: Vec<Option<Rc<Watch<'c>>>>,
}

impl<'c> Scheduler<'c> {
    pub(super) fn tally(&mut self, who: Who<'c>, key: &Sym, scope: Option<ScopeId>) -> TallyId {
        let column = self.columns.of(Some(key), &self.sites);
        let id = self.tallies.all.len();
        let known = *self.tallies.known.entry((who, column, scope)).or_insert(id);
        if known == id {
            self.tallies.all.push(TopologyCounts {
                who,
                column,
                scope,
                counts: HashMap::default(),
                histogram: BTreeMap::new(),
            });
            self.fill(id);
        }
        known
    }

    fn fill(&mut self, id: TallyId) {
        let (cluster, who) = (self.cluster, self.tallies.all[id].who);
        let daemons: Vec<_> = self.forecast_daemons().into_iter().filter(|daemon| self.concerns(who, daemon)).collect();
        let mut pods = Vec::new();
        match who {
            Who::Holding(term) => {
                self.tallies.by_term.entry(term).or_default().push(id);
                pods.extend(cluster.pods.by_anti_affinity.get(term));
            }
            Who::Matching(terms) => {
                let mut identities = terms.first().map(|first| cluster.matching(first)).unwrap_or_default();
                identities.retain(|identity| terms[1..].iter().all(|term| cluster.term_matches(term, identity)));
                pods.extend(identities.iter().flat_map(|identity| cluster.pods.by_identity.get(identity)));
                for identity in identities.into_iter().chain(daemons.iter().map(|daemon| &daemon.identity)) {
                    let watchers = self.tallies.by_identity.entry(identity).or_default();
                    if watchers.last() != Some(&id) {
                        watchers.push(id);
                    }
                }
            }
        }
        for pod in pods {
            if let Some(slot) = self.slot_of(pod) {
                self.count_in(id, &cluster.pods[pod], slot, 1);
            }
        }
        for slot in 0..if daemons.is_empty() { 0 } else { self.slots.len() } {
            for daemon in self.sites[self.slots[slot].site].daemons().to_vec() {
                if self.concerns(who, daemon) {
                    self.count_in(id, daemon, slot, 1);
                }
            }
        }
    }

    fn forecast_daemons(&mut self) -> Vec<&'c Pod> {
        let collect = || {
            let all = self.sites.iter().flat_map(|site| site.daemons());
            all.map(|daemon| ((&daemon.identity, &daemon.spec), *daemon))
                .collect::<HashMap<_, _>>()
                .into_values()
                .collect()
        };
        self.tallies.daemons.get_or_insert_with(collect).clone()
    }

    fn concerns(&self, who: Who<'c>, pod: &Pod) -> bool {
        match who {
            Who::Matching(terms) => {
                !terms.is_empty() && terms.iter().all(|term| self.cluster.term_matches(term, &pod.identity))
            }
            Who::Holding(term) => pod.spec.anti_affinity.contains(term),
        }
    }

    /// How many DaemonSet pods a template would bring to a tally.
    pub(super) fn daemons_in(&self, id: TallyId, site: ShapeId) -> u32 {
        self.sites[site].daemons().iter().filter(|daemon| self.concerns(self.tallies.all[id].who, daemon)).count()
            as u32
    }

    fn count_in(&mut self, id: TallyId, pod: &Pod, slot: NodeId, by: i32) {
        let (site, TopologyCounts { column, scope, .. }) = (self.slots[slot].site, &self.tallies.all[id]);
        let in_scope = scope.is_none_or(|scope| pod.state().deleted.is_none() && self.slot_in_scope(scope, slot));
        if let Some(domain) = self.columns.domain(*column, site, slot).filter(|_| in_scope) {
            self.tallies.all[id].add(domain, by);
        }
    }

    pub(super) fn count_pod(&mut self, pod: &'c Pod, slot: NodeId, by: i32) {
        let terms = &pod.spec.anti_affinity;
        let distinct = terms.iter().enumerate().filter(|(at, term)| !terms[..*at].contains(term));
        let holding = distinct.filter_map(|(_, term)| self.tallies.by_term.get(term));
        let ids: SmallVec<[TallyId; 8]> =
            self.tallies.by_identity.get(&pod.identity).into_iter().chain(holding).flatten().copied().collect();
        ids.into_iter().for_each(|id| self.count_in(id, pod, slot, by));
    }

    pub(super) fn count_new_slot(&mut self, slot: NodeId) {
        for daemon in self.sites[self.slots[slot].site].daemons().to_vec() {
            self.count_pod(daemon, slot, 1);
        }
    }
}
