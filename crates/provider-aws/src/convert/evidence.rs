//! The labels and taints that a group's settings give to its nodes.

use std::collections::BTreeMap;

use nodecast_core::{Evidence, Source, Taint};

use super::machine::Setup;
use crate::labels;
use crate::records::NodeGroup;
use crate::tags::effect_in_any_spelling;
use crate::user_data::{Family, Kubelet};

const WINDOWS_BUILD: &str = "node.kubernetes.io/windows-build";
const WINDOWS_BUILDS: [(&str, &str); 3] = [("2019", "10.0.17763"), ("2022", "10.0.20348"), ("2025", "10.0.26100")];

/// The evidence from every source but tags. `managed_name` is the name of the node group that owns the group, read or not.
pub(super) fn of_settings(
    setups: &[Setup<'_>],
    managed_name: Option<&str>,
    node_group: Option<&NodeGroup>,
) -> Vec<Evidence> {
    let mut user_data = of_user_data(setups);
    if let Some(node_group) = node_group {
        // The node group's own evidence gives those that it still has.
        let is_stale = |key: &String, value: &String| {
            node_group.former.labels.contains(key) && node_group.labels.get(key) != Some(value)
        };
        user_data.labels.retain(|key, value| !is_stale(key, value));
        let current = of_node_group(node_group).taints;
        user_data.taints.retain(|taint| !node_group.former.taints.contains(&taint.key) || current.contains(taint));
    }
    let managed = node_group.map(of_node_group);
    // EKS can add labels and taints to a running node, so the user data is the whole story only if it has them all.
    user_data.complete &= match node_group.zip(managed.as_ref()) {
        Some((node_group, managed)) => {
            node_group.labels.iter().all(|(key, value)| user_data.labels.get(key) == Some(value))
                && managed.taints.iter().all(|taint| user_data.taints.contains(taint))
        }
        None => managed_name.is_none(),
    };
    [synthesized(setups, managed_name, node_group), user_data].into_iter().chain(managed).collect()
}

fn synthesized(setups: &[Setup<'_>], managed_name: Option<&str>, node_group: Option<&NodeGroup>) -> Evidence {
    let mut evidence = Evidence::new(Source::Synthesized);
    let is_windows = |setup: &Setup<'_>| setup.family == Family::Windows;
    if setups.iter().all(is_windows) {
        evidence.labels.extend(labels::both(labels::OS, "windows"));
        let image =
            node_group.map(|it| &it.ami_type).or(setups.iter().find_map(|it| Some(&it.launch.image.as_ref()?.name)));
        // An image's name ends in a date, which is not the release.
        let is_release = |year: &str| image.is_some_and(|name| name.split(['_', '-']).take(3).any(|word| word == year));
        match WINDOWS_BUILDS.into_iter().find(|(year, _)| is_release(year)) {
            Some((_, build)) => {
                evidence.labels.insert(WINDOWS_BUILD.to_owned(), build.to_owned());
            }
            None => {
                evidence.unknown_labels.insert(WINDOWS_BUILD.to_owned());
            }
        }
    } else if !setups.iter().any(is_windows) {
        evidence.labels.extend(labels::both(labels::OS, "linux"));
    }
    evidence.labels.extend(managed_name.map(|name| (labels::NODE_GROUP.to_owned(), name.to_owned())));
    if node_group.is_some_and(labels_its_gpus) {
        evidence.labels.insert("nvidia.com/gpu.present".to_owned(), "true".to_owned());
    }
    evidence
}

/// Whether nodeadm sets `nvidia.com/gpu.present`, as it does on NVIDIA images from Kubernetes 1.35.
fn labels_its_gpus(node_group: &NodeGroup) -> bool {
    let minor = node_group.version.strip_prefix("1.").and_then(|minor| minor.parse::<u32>().ok());
    node_group.ami_type.starts_with("AL2023") && node_group.ami_type.ends_with("NVIDIA") && minor >= Some(35)
}

/// The labels that every launch gives, and the taints that any does.
fn of_user_data(setups: &[Setup<'_>]) -> Evidence {
    let mut evidence = Evidence::new(Source::UserData);
    let shared = setups.iter().map(|setup| setup.boot.kubelet.clone()).reduce(Kubelet::shared_with).unwrap_or_default();
    let is_known = |setup: &Setup<'_>| setup.launch.is_read && !setup.launch.has_unknown_user_data();
    evidence.complete = !shared.partial && setups.iter().all(|setup| setup.boot.complete && is_known(setup));
    for (key, value) in shared.labels {
        // Each type has its own value of these.
        if value.is_none() && setups.iter().all(|setup| setup.boot.kubelet.labels.get(&key) != Some(&None)) {
            continue;
        }
        match value {
            Some(value) => evidence.labels.extend([(key, value)]),
            None => evidence.unknown_labels.extend([key]),
        }
    }
    evidence.taints = setups.iter().flat_map(|setup| setup.boot.kubelet.taints.iter().cloned()).collect();
    evidence.taints.sort();
    evidence.taints.dedup();
    evidence
}

/// The labels that this launch gives its nodes, and that some other launch of the group does not.
pub(super) fn own_labels(setup: &Setup<'_>, setups: &[Setup<'_>]) -> BTreeMap<String, String> {
    let mut own = BTreeMap::new();
    for (key, value) in &setup.boot.kubelet.labels {
        if setups.iter().any(|other| other.boot.kubelet.labels.get(key) != Some(value)) {
            own.extend(value.clone().map(|value| (key.clone(), value)));
        }
    }
    let is_windows = setup.family == Family::Windows;
    if setups.iter().any(|other| (other.family == Family::Windows) != is_windows) {
        own.extend(labels::both(labels::OS, if is_windows { "windows" } else { "linux" }));
    }
    own
}

/// The labels and taints that a script spells out, where we could not follow them to the kubelet.
pub(super) fn of_unread_settings(setups: &[Setup<'_>]) -> Option<Evidence> {
    let mut evidence = Evidence::new(Source::UserData);
    evidence.unsure = true;
    for perhaps in setups.iter().map(|setup| &setup.boot.unread.perhaps) {
        evidence.labels.extend(perhaps.labels.iter().filter_map(|(key, value)| Some((key.clone(), value.clone()?))));
        evidence.taints.extend_from_slice(&perhaps.taints);
    }
    evidence.taints.sort();
    evidence.taints.dedup();
    (!evidence.labels.is_empty() || !evidence.taints.is_empty()).then_some(evidence)
}

fn of_node_group(node_group: &NodeGroup) -> Evidence {
    let mut evidence = Evidence::new(Source::NodeGroup);
    evidence.labels.clone_from(&node_group.labels);
    evidence.labels.retain(|key, _| labels::kubelet_may_set(key));
    if node_group.nodegroup_name.is_empty() {
        // Terraform makes the name up when it creates the group.
        evidence.unknown_labels.insert(labels::NODE_GROUP.to_owned());
    } else {
        evidence.labels.insert(labels::NODE_GROUP.to_owned(), node_group.nodegroup_name.clone());
    }
    evidence.labels.extend(node_group.capacity_type.clone().map(|kind| (labels::CAPACITY_TYPE.to_owned(), kind)));
    let taints = node_group.taints.iter();
    evidence.taints =
        taints.filter_map(|it| Some(Taint::new(&it.key, &it.value, effect_in_any_spelling(&it.effect)?))).collect();
    evidence.taints.sort();
    evidence
}
