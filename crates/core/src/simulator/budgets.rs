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
    /// Negative once it is overdrawn.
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

    /// Counts a pod's eviction against its budget, and names the budget if that overdraws it.
    pub(crate) fn charge(&mut self, pod: &'s Pod) -> Option<Hindrance> {
        if !pod.is_workload() || pod.is_terminating() {
            return None;
        }
        let id = *self.covering(pod).first()?;
        self.charges.push(id);
        let Account { name: (namespace, name), left, .. } = &mut self.accounts[id];
        *left -= 1;
        (*left < 0).then(|| Hindrance::Budget(format!("{namespace}/{name}")))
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
    use super::*;
    use crate::testing::{budget, cluster, pod};

    #[test]
    fn a_budget_is_charged_for_the_pods_that_it_selects_and_that_are_not_going_already() {
        let going = pod("c").metadata("deletionTimestamp", "2030-01-01T00:00:00Z");
        let cluster = cluster([budget("app", 1), pod("a"), pod("b").label("app", "other"), going, pod("d")]);
        let mut budgets = Budgets::new(&cluster);
        let charges = ["a", "b", "c", "d"].map(|name| budgets.charge(cluster.pod("default", name).unwrap().pod));
        assert_eq!(charges, [None, None, None, Some(Hindrance::Budget("default/app".to_owned()))]);
    }
}
