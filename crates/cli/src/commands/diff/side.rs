//! The planner's answers for one side of a change.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use nodecast_core::{Cluster, Inventory, Memory, Plan, Planner, Refusal, Template, format_amount};

use crate::flags::Settings;
use crate::loaded::Loaded;

/// For each pod that was judged, the refusals if no group could take it.
type Verdicts = BTreeMap<String, Option<Arc<[Refusal]>>>;

pub(super) struct Side<'a> {
    cluster: &'a Cluster,
    inventory: &'a Inventory,
    /// A group that is full today can wake tomorrow, so here each has room. One whose maximum is zero is left out.
    wakeable: Inventory,
    loaded: &'a Loaded,
    planner: Planner,
    pub(super) plan: Plan,
    /// Forecasts from settings alone: today's nodes would hide a change until they had been replaced.
    pub(super) afresh: Planner,
    templates: Vec<Template>,
    pub(super) similar: BTreeSet<[String; 2]>,
}

impl<'a> Side<'a> {
    pub(super) fn new(cluster: &'a Cluster, inventory: &'a Inventory, loaded: &'a Loaded, settings: &Settings) -> Self {
        let planner = settings.planner(loaded.options.clone());
        let options = planner.options().clone().forecast_from_settings(true).balance_similar_groups(true);
        let afresh = planner.clone().with_options(options);
        let balanced = afresh.plan(cluster, inventory, &Memory::default(), loaded.now);
        let pairs = balanced
            .groups()
            .iter()
            .flat_map(|group| group.similar.iter().map(|other| [group.name.clone(), other.clone()]));
        let mut wakeable = inventory.clone();
        wakeable.groups.retain(|group| group.max > 0);
        wakeable.groups.iter_mut().for_each(|group| group.max = group.max.max(group.desired.saturating_add(1)));
        Self {
            plan: planner.plan(cluster, inventory, &loaded.memory, loaded.now),
            templates: afresh.templates(cluster, inventory, &Memory::default(), loaded.now),
            similar: pairs.filter(|[one, other]| one < other).collect(),
            cluster,
            inventory,
            wakeable,
            loaded,
            planner,
            afresh,
        }
    }

    /// From settings alone, and then with all the evidence, which knows the labels that nothing declares.
    pub(super) fn verdicts(&self) -> [Verdicts; 2] {
        [(&self.afresh, &Memory::default()), (&self.planner, &self.loaded.memory)].map(|(planner, memory)| {
            let pending =
                planner.explain(self.cluster, &self.wakeable, memory, self.loaded.now, &[]).unwrap_or_default();
            let pending = pending.into_iter().filter(|pod| pod.ignored.is_none());
            let running = planner.stranded_pods(self.cluster, &self.wakeable, memory, self.loaded.now);
            pending
                .map(|pod| (pod.pod, pod.fits_groups.is_empty().then_some(pod.refusals)))
                .chain(running.into_iter().map(|pod| (pod.pod, Some(pod.refusals))))
                .collect()
        })
    }

    /// The groups that each of these pods could wake. Empty unless they are all on this side.
    pub(super) fn groups_for(&self, pods: &[String]) -> BTreeMap<String, Vec<String>> {
        let explained = self.planner.explain(self.cluster, &self.wakeable, &self.loaded.memory, self.loaded.now, pods);
        explained.unwrap_or_default().into_iter().map(|pod| (pod.pod, pod.fits_groups.to_vec())).collect()
    }

    pub(super) fn groups(&self) -> BTreeSet<&String> {
        self.inventory.groups.iter().map(|group| &group.name).collect()
    }

    pub(super) fn template(&self, group: &str) -> Option<&Template> {
        self.templates.iter().find(|template| template.group() == group)
    }

    /// A group's limits and template by field. A field that differs by zone lists its values.
    pub(super) fn fields(&self, name: &str) -> BTreeMap<String, String> {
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
