//! What the stock Cluster Autoscaler has to be told, to forecast as nodecast does.

use nodecast_core::{Change, Finding, Group, Inventory, Source, Template};

use crate::commands::fix_for_all;
use crate::names::{ARCH, CPU, MEMORY, OS};

/// The annotations that the stock Cluster Autoscaler lacks to wake each group from zero, as one `ca-needs-annotation`
/// finding for each group.
pub fn annotations_for_cluster_autoscaler(inventory: &Inventory, templates: &[Template]) -> Vec<Finding> {
    let finding = |group: &Group| {
        let own: Vec<&Template> = templates.iter().filter(|template| template.group() == group.name).collect();
        let (names, changes): (Vec<String>, Vec<Change>) = needs(group, &own).into_iter().unzip();
        let message = format!("while the group is empty, the Cluster Autoscaler does not know {}", names.join(", "));
        let fix = fix_for_all(group, &changes)?;
        Some(Finding::warning("ca-needs-annotation", message).on_group(&group.name).fixed_by(fix))
    };
    inventory.groups.iter().filter(|group| group.min == 0).filter_map(finding).collect()
}

/// What all of a group's templates have, and the Cluster Autoscaler is not told.
fn needs(group: &Group, templates: &[&Template]) -> Vec<(String, Change)> {
    let Some(first) = templates.first() else { return Vec::new() };
    let mut needs = Vec::new();
    for name in [CPU, MEMORY] {
        let is_told = group.machines.iter().any(|machine| machine.capacity.contains_key(name));
        if let Some(amount) = first.allocatable().get(name).filter(|_| !is_told) {
            needs.push((format!("its {name}"), Change::DeclareResource(name.to_owned(), amount.value)));
        }
    }
    // It reads labels from the annotation alone, and the platform's from the infrastructure template.
    let annotated = group.evidence.iter().filter(|evidence| evidence.source == Source::Tag);
    let platform = group.machines.iter().flat_map(|machine| &machine.labels);
    let platform = platform.filter(|(key, _)| [ARCH, OS].contains(&key.as_str()));
    let told: Vec<_> = annotated.flat_map(|evidence| &evidence.labels).chain(platform).collect();
    for (key, label) in first.labels() {
        let is_shared = templates.iter().all(|other| other.labels().get(key).is_some_and(|it| it.value == label.value));
        let is_deprecated = key.contains("beta.kubernetes.io/");
        if is_shared && !is_deprecated && !told.contains(&(key, &label.value)) {
            needs.push((format!("the label {key}"), Change::DeclareLabel(key.clone(), label.value.clone())));
        }
    }
    for taint in first.taints().iter().map(|taint| &taint.value) {
        if !group.evidence.iter().any(|evidence| evidence.taints.contains(taint)) {
            needs.push((format!("the taint {}", taint.key), Change::DeclareTaint(taint.clone())));
        }
    }
    needs
}
