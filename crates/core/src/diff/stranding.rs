//! Finds the pods that a new node of some group could take before a change, and of none after it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::SystemTime;

use serde::Serialize;

use super::Side;
use crate::{Inventory, Memory, Refusal};

/// A pod that no group could take after the change.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Stranded {
    /// `namespace/name`.
    pub pod: String,
    /// The groups that could take it before.
    pub could_wake: Vec<String>,
    /// Why each group refuses it now. Those that could take it before come first.
    pub refusals: Vec<Refusal>,
}

/// The pods that no group could take, with the groups' refusals.
type Refused = BTreeMap<String, Arc<[Refusal]>>;

pub(super) fn stranded(before: &Side<'_>, after: &Side<'_>, now: SystemTime) -> Vec<Stranded> {
    let was_pending: BTreeSet<String> = before.cluster.unbound_pods().map(|pod| pod.name()).collect();
    let is_pending: BTreeSet<String> = after.cluster.unbound_pods().map(|pod| pod.name()).collect();
    let mut found = Refused::new();
    for (old, new) in refused(before, now).into_iter().zip(refused(after, now)) {
        for (pod, refusals) in new {
            // A pending pod that is new has lost nothing.
            let is_new = is_pending.contains(&pod) && !was_pending.contains(&pod);
            if !old.contains_key(&pod) && !is_new {
                found.entry(pod).or_insert(refusals);
            }
        }
    }
    let pods: Vec<String> = found.keys().cloned().collect();
    let explained = before.planner.explain(before.cluster, &wakeable(before.inventory), before.memory, now, &pods);
    let mut former: BTreeMap<_, _> =
        explained.unwrap_or_default().into_iter().map(|pod| (pod.pod, pod.fits_groups.to_vec())).collect();
    let mut stranded = Vec::new();
    for (pod, refusals) in found {
        let could_wake = former.remove(&pod).unwrap_or_default();
        let mut refusals = refusals.to_vec();
        refusals.sort_by_key(|refusal| !refusal.group.as_ref().is_some_and(|group| could_wake.contains(group)));
        stranded.push(Stranded { pod, could_wake, refusals });
    }
    stranded
}

/// Judges twice: from settings alone, and then with all the evidence, which knows the labels that nothing declares.
fn refused(side: &Side<'_>, now: SystemTime) -> [Refused; 2] {
    let inventory = wakeable(side.inventory);
    let from_settings = side.planner.clone().with_options(side.planner.options().clone().forecast_from_settings(true));
    [(&from_settings, &Memory::default()), (side.planner, side.memory)].map(|(planner, memory)| {
        let mut refused = Refused::new();
        for pod in planner.explain(side.cluster, &inventory, memory, now, &[]).unwrap_or_default() {
            if pod.ignored.is_none() && pod.fits_groups.is_empty() {
                refused.insert(pod.pod, pod.refusals);
            }
        }
        for pod in planner.stranded_pods(side.cluster, &inventory, memory, now) {
            refused.insert(pod.pod, pod.refusals);
        }
        refused
    })
}

/// A group that is full today can wake tomorrow, so here each has room. One whose maximum is zero is left out.
fn wakeable(inventory: &Inventory) -> Inventory {
    let mut wakeable = inventory.clone();
    wakeable.groups.retain(|group| group.max > 0);
    for group in &mut wakeable.groups {
        group.max = group.max.max(group.desired.saturating_add(1));
    }
    wakeable
}
