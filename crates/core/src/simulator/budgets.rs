//! Disruption budgets: which of them cover a pod, and how many more evictions each allows.

use foldhash::HashMap;
use index_vec::{IndexVec, define_index_type};

use crate::cluster::Cluster;
use crate::cluster::intern::{Interned, Sym};
use crate::cluster::model::{Budget, Pod};
use crate::cluster::selector::{Identity, SelectorIndex};
use crate::cluster::store::Key;
use crate::reason::Hindrance;
use crate::undo::UndoLog;

define_index_type! {
    struct BudgetId = u32;
}

struct Account<'s> {
    name: &'s Key,
    budget: &'s Budget,
    left: i64,
}

pub(crate) struct Budgets<'s> {
    accounts: IndexVec<BudgetId, Account<'s>>,
    by_namespace: HashMap<&'s Sym, SelectorIndex<BudgetId>>,
    /// Worked out once for all pods with the same labels.
    covering: HashMap<&'s Interned<Identity>, Vec<BudgetId>>,
    charges: UndoLog<BudgetId>,
}

impl<'s> Budgets<'s> {
    pub(super) fn new(cluster: &'s Cluster) -> Self {
        let account = |(name, budget): (&'s Key, &'s Budget)| Account { name, budget, left: budget.allowed.into() };
        let accounts: IndexVec<BudgetId, _> = cluster.budgets.sorted().into_iter().map(account).collect();
        let mut selectors = HashMap::<_, Vec<_>>::default();
        for (id, Account { name: (namespace, _), budget, .. }) in accounts.iter_enumerated() {
            if let Some(selector) = &budget.selector {
                selectors.entry(namespace).or_default().push((selector, id));
            }
        }
        let by_namespace = selectors.into_iter().map(|(namespace, all)| (namespace, SelectorIndex::new(all))).collect();
        Self { accounts, by_namespace, covering: HashMap::default(), charges: UndoLog::default() }
    }

    fn covering(&mut self, pod: &'s Pod) -> &[BudgetId] {
        let Some(index) = self.by_namespace.get(pod.namespace()) else { return &[] };
        let labels = &pod.identity.labels;
        let selects = |id: &BudgetId| self.accounts[*id].budget.selector.as_ref().is_some_and(|it| it.matches(labels));
        self.covering
            .entry(&pod.identity)
            .or_insert_with(|| index.candidates(labels).copied().filter(selects).collect())
    }

    /// How many budgets cover a pod.
    pub(crate) fn count_for(&mut self, pod: &'s Pod) -> usize {
        self.covering(pod).len()
    }

    /// Counts the evictions from one node against their budgets, and names the pods that a budget would not let go.
    ///
    /// A node's pods are evicted in turn, so a budget that allows one eviction lets them all go.
    pub(crate) fn charge(&mut self, pods: impl Iterator<Item = &'s Pod>) -> Vec<(&'s Pod, Hindrance)> {
        let mut has_turn = Vec::new();
        let mut refused = Vec::new();
        for pod in pods.filter(|pod| pod.is_workload() && !pod.is_terminating()) {
            let Some(&id) = self.covering(pod).first() else { continue };
            let Account { name: (namespace, name), budget, left } = &mut self.accounts[id];
            if pod.state().unready && budget.releases_unready {
                continue;
            }
            if *left > 0 {
                *left -= 1;
                self.charges.push(id);
                has_turn.push(id);
            } else if !has_turn.contains(&id) {
                refused.push((pod, Hindrance::Budget(format!("{namespace}/{name}"))));
            }
        }
        refused
    }

    #[cfg(test)]
    pub(super) fn left(&self) -> Vec<i64> {
        self.accounts.iter().map(|account| account.left).collect()
    }

    pub(super) fn fork(&mut self) {
        self.charges.fork();
    }

    pub(super) fn commit(&mut self) {
        self.charges.commit();
    }

    pub(super) fn revert(&mut self) {
        self.charges.revert().for_each(|id| self.accounts[id].left += 1);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{budget, cluster, pod};

    #[test]
    fn a_budget_is_charged_for_the_pods_that_it_selects_and_that_are_not_going_already() {
        let going = pod("c").metadata("deletionTimestamp", "2030-01-01T00:00:00Z");
        let cluster = cluster([budget("app", 1), pod("a"), pod("b").label("app", "other"), going, pod("d")]);
        let mut budgets = Budgets::new(&cluster);
        let charges = ["a", "b", "c", "d"].map(|name| refused(&mut budgets, &cluster, &[name]));
        assert_eq!(charges, [0, 0, 0, 1]);
    }

    /// How many of one node's pods may not go.
    fn refused<'s>(budgets: &mut Budgets<'s>, cluster: &'s Cluster, pods: &[&str]) -> usize {
        budgets.charge(pods.iter().map(|name| cluster.pod("default", name).unwrap().pod)).len()
    }

    #[test]
    fn one_eviction_lets_a_whole_node_go_in_turn_and_no_second_node() {
        let cluster = cluster([budget("app", 1), pod("a"), pod("b"), pod("c")]);
        let mut budgets = Budgets::new(&cluster);
        assert_eq!(refused(&mut budgets, &cluster, &["a", "b"]), 0);
        assert_eq!(refused(&mut budgets, &cluster, &["c"]), 1);
    }

    #[test]
    fn an_unready_pod_is_released_as_the_eviction_api_would() {
        let spent = |healthy: u32| budget("app", 0).status(json!({ "currentHealthy": healthy, "desiredHealthy": 2 }));
        let always = spent(0).spec(json!({ "unhealthyPodEvictionPolicy": "AlwaysAllow" }));
        for (budget, expected) in [(spent(2), 0), (spent(1), 1), (always, 0)] {
            let cluster = cluster([budget, pod("crashing").on("n").unready(), pod("ready").on("n")]);
            let mut budgets = Budgets::new(&cluster);
            assert_eq!(refused(&mut budgets, &cluster, &["crashing"]), expected);
            assert_eq!(refused(&mut budgets, &cluster, &["ready"]), 1);
        }
    }
}
