//! Sets the planner's answers for two inputs side by side.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use nodecast_core::{
    Cluster, Finding, Inventory, Memory, Options, Outcome, Plan, Planner, Refusal, Template, format_amount,
};
use serde::Serialize;

use crate::flags::Settings;
use crate::loaded::Loaded;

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
pub(super) struct Stranded {
    pub(super) pod: String,
    pub(super) refusals: Arc<[Refusal]>,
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

/// For each pod that was judged, the refusals if no group could take it.
type Verdicts = BTreeMap<String, Option<Arc<[Refusal]>>>;

/// The planner's answers for one input.
pub(super) struct Side<'a> {
    inventory: &'a Inventory,
    plan: Plan,
    /// The rest are from settings alone: today's nodes would hide a change until they had been replaced.
    options: Options,
    templates: Vec<Template>,
    similar: BTreeSet<[String; 2]>,
    /// From settings alone, and then with all the evidence, which knows the labels that nothing declares.
    verdicts: [Verdicts; 2],
}

impl<'a> Side<'a> {
    pub(super) fn new(cluster: &Cluster, inventory: &'a Inventory, loaded: &Loaded, settings: &Settings) -> Self {
        let (memory, now) = (&loaded.memory, loaded.now);
        let planner = settings.planner(loaded.options.clone());
        let options = planner.options().clone().forecast_from_settings(true).balance_similar_groups(true);
        let afresh = planner.clone().with_options(options.clone());
        let balanced = afresh.plan(cluster, inventory, &Memory::default(), now);
        let pairs = balanced
            .groups()
            .iter()
            .flat_map(|group| group.similar.iter().map(|other| [group.name.clone(), other.clone()]));

        // A group that is full today can wake tomorrow. One whose maximum is zero never can.
        let mut wakeable = inventory.clone();
        wakeable.groups.retain(|group| group.max > 0);
        wakeable.groups.iter_mut().for_each(|group| group.max = group.max.max(group.desired.saturating_add(1)));
        let judge = |planner: &Planner, memory: &Memory| -> Verdicts {
            let pending = planner.explain(cluster, &wakeable, memory, now, &[]).unwrap_or_default();
            let pending = pending.into_iter().filter(|pod| pod.ignored.is_none());
            let running = planner.stranded_pods(cluster, &wakeable, memory, now);
            pending
                .map(|pod| (pod.pod, pod.fits_groups.is_empty().then_some(pod.refusals)))
                .chain(running.into_iter().map(|pod| (pod.pod, Some(pod.refusals))))
                .collect()
        };
        Self {
            inventory,
            plan: planner.plan(cluster, inventory, memory, now),
            options,
            templates: afresh.templates(cluster, inventory, &Memory::default(), now),
            similar: pairs.filter(|[one, other]| one < other).collect(),
            verdicts: [judge(&afresh, &Memory::default()), judge(&planner, memory)],
        }
    }

    fn groups(&self) -> BTreeSet<&String> {
        self.inventory.groups.iter().map(|group| &group.name).collect()
    }

    fn template(&self, group: &str) -> Option<&Template> {
        self.templates.iter().find(|template| template.group() == group)
    }

    /// A group's limits and template by field. A field that differs by zone lists its values.
    fn fields(&self, name: &str) -> BTreeMap<String, String> {
        let mut fields = BTreeMap::<String, BTreeSet<String>>::new();
        let mut set = |field: String, value: String| fields.entry(field).or_default().insert(value);
        for group in self.inventory.groups.iter().filter(|group| group.name == name) {
            set("minimum size".to_owned(), group.min.to_string());
            set("maximum size".to_owned(), group.max.to_string());
        }
        for template in self.templates.iter().filter(|template| template.group() == name) {
            let mut all = Vec::new();
            all.extend(template.instance_types().iter().map(|name| ("instance types".to_owned(), name.clone())));
            all.extend(template.labels().iter().map(|(key, label)| (format!("label {key}"), label.value.clone())));
            all.extend(
                template.unknown_labels().keys().map(|key| (format!("label {key}"), "(set at boot)".to_owned())),
            );
            all.extend(
                template.taints().iter().map(|taint| (format!("taint {}", taint.value.key), taint.value.to_string())),
            );
            all.extend(
                template
                    .allocatable()
                    .iter()
                    .map(|(name, amount)| (format!("allocatable {name}"), format_amount(name, amount.value))),
            );
            all.extend(
                template
                    .daemon_requests()
                    .iter()
                    .map(|(name, amount)| (format!("DaemonSets' {name}"), format_amount(name, *amount))),
            );
            all.extend(template.csi_drivers().iter().map(|(name, limit)| {
                (
                    format!("CSI driver {name}"),
                    limit.value.map_or("no limit".to_owned(), |limit| format!("{limit} volumes")),
                )
            }));
            all.extend(template.doubts().iter().map(|doubt| (format!("doubt on {}", doubt.field), doubt.to_string())));
            for (field, value) in all {
                set(field, value);
            }
        }
        fields.into_iter().map(|(field, values)| (field, Vec::from_iter(values).join(", "))).collect()
    }
}

pub(super) fn compare(before: &Side<'_>, after: &Side<'_>) -> Difference {
    let (old, new) = (before.groups(), after.groups());
    let templates = old.intersection(&new).map(|group| TemplateChange {
        group: (*group).clone(),
        fields: changes(before, after, |side| side.fields(group)),
    });
    let regrouped = before.similar.symmetric_difference(&after.similar);
    let balancing = regrouped.filter(|pair| pair.iter().all(|group| new.contains(group))).map(|pair| {
        let templates = after.template(&pair[0]).zip(after.template(&pair[1]));
        let difference = templates.and_then(|(one, other)| nodecast_core::difference(one, other, &after.options));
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
    for (old, new) in before.verdicts.iter().zip(&after.verdicts) {
        for (pod, refusals) in new.iter().filter_map(|(pod, verdict)| Some((pod, verdict.as_ref()?))) {
            // A running pod has a verdict only if it is stranded. A pending pod that is new has lost nothing.
            if old.get(pod).map_or(!is_pending.contains(pod), Option::is_none) {
                found.entry(pod).or_insert(refusals);
            }
        }
    }
    found.into_iter().map(|(pod, refusals)| Stranded { pod: pod.clone(), refusals: Arc::clone(refusals) }).collect()
}

fn changes<T: PartialEq>(
    before: &Side<'_>,
    after: &Side<'_>,
    read: impl Fn(&Side<'_>) -> BTreeMap<String, T>,
) -> Vec<Change<T>> {
    let (mut before, mut after) = (read(before), read(after));
    let names: BTreeSet<String> = before.keys().chain(after.keys()).cloned().collect();
    let pair = |name: String| Change { before: before.remove(&name), after: after.remove(&name), name };
    names.into_iter().map(pair).filter(|change| change.before != change.after).collect()
}
