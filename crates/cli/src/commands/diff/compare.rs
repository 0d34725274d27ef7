//! Sets the planner's answers for two inputs side by side.

use std::collections::{BTreeMap, BTreeSet};

use nodecast_core::{Finding, Outcome, Refusal};
use serde::Serialize;

use super::side::Side;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Difference {
    pub(super) stranded: Vec<Stranded>,
    pub(super) groups_added: Vec<String>,
    pub(super) groups_removed: Vec<String>,
    pub(super) templates: Vec<TemplateChange>,
    pub(super) balancing: Vec<BalanceChange>,
    /// The nodes added, by group.
    pub(super) scale_up: Vec<Change<u32>>,
    /// Whether it would go, by node.
    pub(super) scale_down: Vec<Change<bool>>,
    pub(super) pods: Vec<Change<Outcome>>,
    pub(super) findings_added: Vec<Finding>,
    pub(super) findings_removed: Vec<Finding>,
}

/// A pod that could wake a group before, and cannot after.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Stranded {
    pub(super) pod: String,
    pub(super) could_wake: Vec<String>,
    /// Those of the groups that it could wake come first.
    pub(super) refusals: Vec<Refusal>,
}

#[derive(Serialize)]
pub(super) struct Change<T> {
    pub(super) name: String,
    pub(super) before: Option<T>,
    pub(super) after: Option<T>,
}

#[derive(Serialize)]
pub(super) struct TemplateChange {
    pub(super) group: String,
    pub(super) fields: Vec<Change<String>>,
}

#[derive(Serialize)]
pub(super) struct BalanceChange {
    pub(super) groups: [String; 2],
    /// Whether they are similar afterwards.
    pub(super) similar: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) difference: Option<String>,
}

pub(super) fn compare(before: &Side<'_>, after: &Side<'_>) -> Difference {
    let old = before.groups();
    let new = after.groups();
    let templates = old.intersection(&new).map(|group| TemplateChange {
        group: (*group).clone(),
        fields: changes(before, after, |side| side.fields(group)),
    });
    let regrouped = before.similar.symmetric_difference(&after.similar);
    let balancing = regrouped.filter(|pair| pair.iter().all(|group| new.contains(group))).map(|pair| {
        let templates = after.template(&pair[0]).zip(after.template(&pair[1]));
        let difference =
            templates.and_then(|(one, other)| nodecast_core::difference(one, other, after.afresh.options()));
        BalanceChange {
            groups: pair.clone(),
            similar: after.similar.contains(pair),
            difference: difference.map(|it| it.to_string()),
        }
    });
    let only_in = |one: &Side<'_>, other: &Side<'_>| {
        let known: BTreeSet<&Finding> = other.plan.findings().iter().collect();
        one.plan.findings().iter().filter(|finding| !known.contains(finding)).cloned().collect()
    };
    Difference {
        stranded: stranded(before, after),
        groups_added: new.difference(&old).map(|name| (*name).clone()).collect(),
        groups_removed: old.difference(&new).map(|name| (*name).clone()).collect(),
        templates: templates.filter(|change| !change.fields.is_empty()).collect(),
        balancing: balancing.collect(),
        scale_up: changes(before, after, |side| {
            side.plan.scale_ups().iter().map(|step| (step.group.clone(), step.add)).collect()
        }),
        scale_down: changes(before, after, |side| {
            side.plan.scale_downs().iter().map(|step| (step.node.clone(), true)).collect()
        }),
        pods: changes(before, after, |side| {
            side.plan.pods().iter().map(|pod| (pod.pod.clone(), pod.outcome)).collect()
        }),
        findings_added: only_in(after, before),
        findings_removed: only_in(before, after),
    }
}

fn stranded(before: &Side<'_>, after: &Side<'_>) -> Vec<Stranded> {
    let is_pending: BTreeSet<&String> = after.plan.pods().iter().map(|pod| &pod.pod).collect();
    let mut found = BTreeMap::new();
    let verdicts = [before.verdicts(), after.verdicts()];
    for (old, new) in verdicts[0].iter().zip(&verdicts[1]) {
        for (pod, refusals) in new.iter().filter_map(|(pod, verdict)| Some((pod, verdict.as_deref()?))) {
            // A running pod has a verdict only if it is stranded. A pending pod that is new has lost nothing.
            if old.get(pod).map_or(!is_pending.contains(pod), Option::is_none) {
                found.entry(pod).or_insert(refusals);
            }
        }
    }
    let mut former = before.groups_for(&Vec::from_iter(found.keys().map(|pod| (*pod).clone())));
    let describe = |(pod, refusals): (&String, &[Refusal])| {
        let could_wake = former.remove(pod).unwrap_or_default();
        let mut refusals = refusals.to_vec();
        refusals.sort_by_key(|refusal| !refusal.group.as_ref().is_some_and(|group| could_wake.contains(group)));
        Stranded { pod: pod.clone(), could_wake, refusals }
    };
    found.into_iter().map(describe).collect()
}

fn changes<T: PartialEq>(
    before: &Side<'_>,
    after: &Side<'_>,
    read: impl Fn(&Side<'_>) -> BTreeMap<String, T>,
) -> Vec<Change<T>> {
    let mut before = read(before);
    let mut after = read(after);
    let names: BTreeSet<String> = before.keys().chain(after.keys()).cloned().collect();
    let pair = |name: String| Change { before: before.remove(&name), after: after.remove(&name), name };
    names.into_iter().map(pair).filter(|change| change.before != change.after).collect()
}
