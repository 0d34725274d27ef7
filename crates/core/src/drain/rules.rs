//! Whether a pod may be evicted: the Cluster Autoscaler's rules, in their order, and disruption budgets.

use foldhash::HashMap;

use crate::cluster::Kind;
use crate::cluster::intern::{Interned, Sym};
use crate::cluster::model::{Pod, SafeToEvict};
use crate::cluster::selector::{Identity, SelectorIndex};
use crate::cluster::store::Key;
use crate::nodes::PlanInput;
use crate::reason::Hindrance;
use crate::reason::Reason;
use crate::step::Eviction;

pub(crate) struct DrainRules<'s> {
    input: PlanInput<'s>,
    /// Each budget, and how many more evictions it allows.
    budgets: Vec<(&'s Key, i64)>,
    by_namespace: HashMap<&'s Sym, SelectorIndex<'s, usize>>,
    covering: HashMap<&'s Interned<Identity>, Vec<usize>>,
}

impl<'s> DrainRules<'s> {
    pub(crate) fn new(input: PlanInput<'s>) -> Self {
        let all = input.cluster.budgets.sorted();
        let mut selectors = HashMap::<_, Vec<_>>::default();
        for (id, ((namespace, _), budget)) in all.iter().copied().enumerate() {
            selectors.entry(namespace).or_default().extend(budget.selector.as_ref().map(|selector| (selector, id)));
        }
        Self {
            input,
            budgets: all.iter().map(|(key, budget)| (*key, budget.allowed.into())).collect(),
            by_namespace: selectors
                .into_iter()
                .map(|(namespace, selectors)| (namespace, SelectorIndex::new(selectors)))
                .collect(),
            covering: HashMap::default(),
        }
    }

    pub(crate) fn is_gone(&self, pod: &Pod) -> bool {
        pod.is_gone(self.input.now)
    }

    pub(crate) fn is_expendable(&self, pod: &Pod) -> bool {
        pod.priority() < self.input.options.expendable_priority_cutoff
    }

    /// Whether room must be found for it. A terminating pod's successor is already about, unless it needs the same name.
    pub(crate) fn must_move(&self, pod: &Pod) -> bool {
        let is_stateful = || pod.policy.owner.as_ref().is_some_and(|owner| owner.kind.as_str() == "StatefulSet");
        pod.is_workload()
            && !self.is_expendable(pod)
            && !self.is_gone(pod)
            && (pod.state().deleted.is_none() || is_stateful())
    }

    fn budgets_of(&mut self, pod: &'s Pod) -> &[usize] {
        let Some(index) = self.by_namespace.get(pod.namespace()) else { return &[] };
        self.covering.entry(&pod.identity).or_insert_with(|| {
            let selects = |id: &usize| {
                let (namespace, name) = self.budgets[*id].0;
                let budget = self.input.cluster.budgets.get(namespace, name);
                budget
                    .and_then(|budget| budget.selector.as_ref())
                    .is_some_and(|selector| selector.matches(&pod.identity.labels))
            };
            index.candidates(&pod.identity.labels).copied().filter(selects).collect()
        })
    }

    /// Counts a pod's eviction against its budget, or with a count of -1 takes that back. Names a budget that is overdrawn.
    pub(crate) fn charge(&mut self, pod: &'s Pod, count: i64) -> Option<Hindrance> {
        let is_evicted = pod.is_workload() && pod.state().deleted.is_none();
        let id = *self.budgets_of(pod).first().filter(|_| is_evicted)?;
        let ((namespace, name), left) = &mut self.budgets[id];
        *left -= count;
        (*left < 0).then(|| Hindrance::Budget(format!("{namespace}/{name}")))
    }

    /// All that stands against evicting it, but for what its budget has left.
    pub(crate) fn hindrances(&mut self, pod: &'s Pod) -> Vec<Hindrance> {
        if let Some(cause) = &pod.state().unreadable {
            return vec![Hindrance::Unjudged(Reason::Unreadable(cause.clone()))];
        }
        let mut found = Vec::new();
        if !pod.is_workload() || self.is_gone(pod) {
            return found;
        }
        let (PlanInput { options, now, cluster, .. }, policy) = (self.input, &pod.policy);
        let budgets = self.budgets_of(pod).len();
        found.extend((policy.safe_to_evict == Some(SafeToEvict::No)).then_some(Hindrance::NotSafeToEvict));
        found.extend((budgets > 1 && pod.state().deleted.is_none()).then_some(Hindrance::SeveralBudgets));
        let unreadable =
            cluster.unreadable.get(&Kind::PodDisruptionBudget).into_iter().flat_map(|errors| errors.iter());
        let unreadable =
            unreadable.filter(|((namespace, _), _)| namespace == pod.namespace()).map(|(_, cause)| cause).min();
        found.extend(unreadable.map(|cause| Hindrance::Unjudged(Reason::Unsupported(cause.clone()))));
        found.extend(
            pod.spec
                .resource_claims
                .then(|| Hindrance::Unjudged(Reason::Unsupported("it has a resource claim (DRA)".to_owned()))),
        );
        if self.is_expendable(pod) {
            return found;
        }
        found.extend(self.owner_trouble(pod));
        match policy.safe_to_evict {
            Some(SafeToEvict::Yes) => return found,
            Some(SafeToEvict::OnCompletion) => found.push(Hindrance::UntilCompletion),
            _ => {}
        }
        match &policy.owner {
            None => found.push(Hindrance::NoController),
            Some(owner) if options.skip_nodes_with_custom_controllers && owner.known.is_none() => {
                found.push(Hindrance::CustomController(owner.kind.to_string()))
            }
            Some(_) => {}
        }
        found.extend((self.must_move(pod) && pod.spec.rules.tolerates_drain()).then_some(Hindrance::ToleratesDrain));
        let is_young = pod.created.is_none_or(|created| now < created + options.system_pod_timeout);
        let is_system =
            options.skip_nodes_with_system_pods && pod.namespace().as_str() == "kube-system" && budgets == 0;
        found.extend((is_system && is_young).then_some(Hindrance::System));
        let volume = policy.local_volume.as_ref().filter(|_| options.skip_nodes_with_local_storage);
        found.extend(volume.map(|volume| Hindrance::LocalStorage(volume.to_string())));
        found
    }

    fn owner_trouble(&self, pod: &Pod) -> Option<Hindrance> {
        let PlanInput { options, cluster, .. } = self.input;
        let owner = pod.policy.owner.as_ref().filter(|_| options.skip_nodes_with_custom_controllers)?;
        let kind = owner.known.filter(|kind| cluster.knows(*kind))?;
        match cluster.workloads.get(&kind).and_then(|store| store.get(pod.namespace(), &owner.name)) {
            None => Some(Hindrance::MissingOwner(format!("{kind} {}", owner.name))),
            Some(workload) => {
                let is_replicated = matches!(kind, Kind::ReplicaSet | Kind::ReplicationController);
                (is_replicated && workload.replicas < options.min_replica_count)
                    .then_some(Hindrance::FewReplicas(workload.replicas))
            }
        }
    }

    /// `None` for a pod that is left to end with its node.
    pub(crate) fn eviction(&self, pod: &Pod, node_is_empty: bool, moves_to: Option<String>) -> Option<Eviction> {
        let (options, policy) = (self.input.options, &pod.policy);
        let by_default = if node_is_empty {
            options.evict_daemon_sets_from_empty_nodes
        } else {
            options.evict_daemon_sets_from_occupied_nodes
        };
        let spared = policy.daemon
            && (!policy.daemon_eviction.unwrap_or(by_default) || policy.safe_to_evict == Some(SafeToEvict::No));
        (!policy.mirror && !spared && !self.is_gone(pod)).then(|| Eviction {
            namespace: pod.namespace().to_string(),
            name: pod.name.to_string(),
            uid: pod.uid.as_deref().map(str::to_owned),
            priority: pod.priority(),
            grace_seconds: policy.grace_seconds,
            daemon: policy.daemon,
            terminating: pod.state().deleted.is_some(),
            moves_to,
        })
    }
}
