//! Pods that the scheduler cannot tell apart share a class, whoever owns them.

use std::rc::Rc;

use foldhash::HashMap;

use super::claims::{Claims, Storage};
use super::rules::NodeFilter;
use crate::cluster::Cluster;
use crate::cluster::intern::Interned;
use crate::cluster::model::{Pod, SchedulingSpec};
use crate::cluster::selector::{Identity, SelectorIndex, Term};
use crate::reason::Reason;

pub(crate) type ClassId = usize;

/// What selectors make of a pod's labels. Labels that none reads, such as a StatefulSet's index, leave no trace.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Standing<'c> {
    /// Other pods' anti-affinity terms that match it.
    pub(super) repelled_by: Vec<&'c Term>,
    /// Whether it matches all of its own affinity terms.
    pub(super) attracts_itself: bool,
    /// Whether it matches each of its own spread constraints.
    pub(super) counts_itself: Vec<bool>,
}

pub(crate) struct Class<'c> {
    pub(crate) id: ClassId,
    pub(crate) spec: &'c SchedulingSpec,
    pub(crate) filter: NodeFilter,
    pub(super) filter_id: usize,
    pub(super) standing: Rc<Standing<'c>>,
    pub(crate) storage: Storage<'c>,
    /// Why it fits nowhere.
    pub(crate) blocked: Option<Reason>,
}

impl Class<'_> {
    /// Whether placing other pods can make room for it.
    pub(crate) fn depends_on_others(&self) -> bool {
        !self.spec.spread.is_empty() || !self.spec.affinity.is_empty()
    }

    /// Whether its own anti-affinity keeps two of it out of one domain of this key.
    pub(crate) fn avoids_itself(&self, key: &str) -> bool {
        self.spec.anti_affinity.iter().any(|term| term.key.as_str() == key && self.standing.repelled_by.contains(&term))
    }
}

type ClassKey<'c> = (&'c Interned<SchedulingSpec>, Rc<Standing<'c>>, Storage<'c>);

/// The classes of one planning run, made as their pods are met.
pub(crate) struct Classes<'c> {
    cluster: &'c Cluster,
    pub(super) claims: Claims<'c>,
    repellers: SelectorIndex<'c, &'c Term>,
    all: Vec<Rc<Class<'c>>>,
    known: HashMap<ClassKey<'c>, ClassId>,
    without_volumes: HashMap<(&'c Interned<SchedulingSpec>, &'c Interned<Identity>), ClassId>,
    filters: HashMap<NodeFilter, usize>,
}

impl<'c> Classes<'c> {
    pub(super) fn new(cluster: &'c Cluster) -> Self {
        let terms = cluster.pods.by_anti_affinity.keys();
        Self {
            cluster,
            claims: Claims::new(cluster),
            repellers: SelectorIndex::new(terms.filter_map(|term| Some((term.selector.as_ref()?, term)))),
            all: Vec::new(),
            known: HashMap::default(),
            without_volumes: HashMap::default(),
            filters: HashMap::default(),
        }
    }

    pub(crate) fn of(&mut self, pod: &'c Pod) -> Rc<Class<'c>> {
        let is_plain = pod.mounts.is_empty() && pod.state().unreadable.is_none();
        if let Some(id) = self.without_volumes.get(&(&pod.spec, &pod.identity)).filter(|_| is_plain) {
            return Rc::clone(&self.all[*id]);
        }
        let (standing, storage) = (Rc::new(self.standing(pod)), self.claims.storage_of(pod));
        let key = (&pod.spec, standing, storage);
        let id = match (self.known.get(&key), &pod.state().unreadable) {
            (_, Some(cause)) => self.add(key, Some(Reason::Unreadable(cause.clone()))),
            (Some(id), None) => *id,
            (None, None) => {
                let claims = "the pod has a resource claim (DRA), which is not modelled";
                let unsupported = pod.spec.resource_claims.then(|| Reason::Unsupported(claims.to_owned()));
                let id = self.add(key.clone(), unsupported.or_else(|| key.2.blocked()));
                self.known.insert(key, id);
                id
            }
        };
        if is_plain {
            self.without_volumes.insert((&pod.spec, &pod.identity), id);
        }
        Rc::clone(&self.all[id])
    }

    fn add(&mut self, (spec, standing, storage): ClassKey<'c>, blocked: Option<Reason>) -> ClassId {
        let filter = NodeFilter {
            rules: spec.rules.clone(),
            topologies: storage.topologies.clone(),
            drivers: storage.drivers.clone(),
        };
        let unused = self.filters.len();
        let filter_id = *self.filters.entry(filter.clone()).or_insert(unused);
        let id = self.all.len();
        self.all.push(Rc::new(Class { id, spec, filter, filter_id, standing, storage, blocked }));
        id
    }

    fn standing(&self, pod: &'c Pod) -> Standing<'c> {
        let matches = |term: &Term| self.cluster.term_matches(term, &pod.identity);
        let mut repelled_by: Vec<_> =
            self.repellers.candidates(&pod.identity.labels).copied().filter(|term| matches(term)).collect();
        repelled_by.sort();
        Standing {
            repelled_by,
            attracts_itself: pod.spec.affinity.iter().all(matches),
            counts_itself: pod.spec.spread.iter().map(|spread| matches(&spread.term)).collect(),
        }
    }
}
