//! What is wrong with a group beyond the spelling of its annotations, and with the input as a whole.

use std::collections::BTreeSet;

use nodecast_core::diff::Gap;
use nodecast_core::{Field, Finding, Fix, Group, Source};

use super::forecast::reaches_node;
use crate::annotations::Setting;
use crate::commands::annotate;
use crate::members::Members;
use crate::names::{CPU, DELETE_MACHINE, Kind, MEMORY};
use crate::options::Options;

const DISCOVERY_EMPTY: &str = "discovery-empty";
pub(crate) const SIZE_UNDECLARED: &str = "size-undeclared";

/// What one of this crate's findings says is not known. It is a [`GapReader`](nodecast_core::diff::GapReader).
pub fn gap_of(finding: &Finding) -> Option<Gap> {
    (finding.code == DISCOVERY_EMPTY).then_some(Gap::Input)
}

pub(super) fn of_group(group: &Group, members: &Members<'_>, options: &Options) -> Vec<Finding> {
    let mut found = Vec::new();
    found.extend(size_undeclared(group, members, options));
    found.extend(labels_not_copied(group, members, options));
    found.extend(stale_marks(members, options));
    if let Some(cause) = members.why_marks_fail().filter(|_| members.group.id.kind == Kind::Pool) {
        let fix = Fix::advice("use a MachineDeployment, or shrink the pool by other means");
        found.push(Finding::warning("pool-cannot-shrink", format!("no node is removed: {cause}")).fixed_by(fix));
    }
    found
}

fn size_undeclared(group: &Group, members: &Members<'_>, options: &Options) -> Option<Finding> {
    let is_declared = |name: &str| group.machines.iter().all(|machine| machine.capacity.contains_key(name));
    if group.min > 0 || (is_declared(CPU) && is_declared(MEMORY)) {
        return None;
    }
    let template = &members.group.launch.infrastructure;
    let message = format!(
        "neither its annotations nor the status of {} {} give its CPU and memory, so it wakes from zero only while \
         a node like its own is remembered",
        template.kind, template.name
    );
    let missing = [(CPU, Setting::Cpu, "CORES"), (MEMORY, Setting::Memory, "BYTES")];
    let missing = missing.into_iter().filter(|(name, ..)| !is_declared(name));
    let settings = missing.map(|(_, setting, value)| format!("{}={value}", setting.key(&options.api_group)));
    // It has blanks to fill in, so it is not one to paste.
    let command = annotate(&members.group.id, &options.api_group, settings);
    Some(Finding::warning(SIZE_UNDECLARED, message).fixed_by(Fix::snippet("fill in the size, and run", [command.text])))
}

/// Labels on the Machine template that look meant for nodes.
fn labels_not_copied(group: &Group, members: &Members<'_>, options: &Options) -> Vec<Finding> {
    let object = members.group;
    let is_annotated =
        |key: &str| group.evidence.iter().any(|it| it.source == Source::Tag && it.labels.contains_key(key));
    let is_for_machines = |key: &str| {
        let domain = key.split('/').next().unwrap_or(key);
        object.selector.reads(key) || domain.ends_with(&options.api_group) || domain == "app.kubernetes.io"
    };
    let lost = object.machine_labels.keys().filter(|key| !reaches_node(key) && !is_for_machines(key));
    let finding = |key: &String| {
        let name = key.rsplit('/').next().unwrap_or(key);
        let message = format!("the label {key} is on its Machines, and Cluster API does not copy it to their nodes");
        let fix = format!("name it node.cluster.x-k8s.io/{name}, or give it to the kubelet (--node-labels)");
        Finding::warning("label-not-copied", message).fixed_by(Fix::advice(fix)).withholding(Field::Label(key.clone()))
    };
    lost.filter(|key| !is_annotated(key)).map(finding).collect()
}

fn stale_marks(members: &Members<'_>, options: &Options) -> Vec<Finding> {
    // A rollout uses up any mark.
    if members.marks_are_due() || members.is_rolling_out() {
        return Vec::new();
    }
    let key = options.key(DELETE_MACHINE);
    let mut found = Vec::new();
    for machine in members.marked() {
        let origin = if machine.has_own_mark() { " from a removal that did not finish" } else { "" };
        let message = format!(
            "the Machine {} has the annotation {key}{origin}. It would be deleted in place of any other, so the group \
             does not shrink",
            machine.id.name
        );
        let fix = annotate(&machine.id, &options.api_group, [format!("{key}-")]);
        found.push(Finding::warning("machine-marked", message).fixed_by(fix));
    }
    found
}

pub(super) fn clusters_mixed(groups: &[Group]) -> Option<Finding> {
    let clusters: BTreeSet<&str> = groups.iter().flat_map(|group| &group.cluster_tags).map(String::as_str).collect();
    if clusters.len() < 2 {
        return None;
    }
    let message = format!("the groups are of several clusters: {}", Vec::from_iter(clusters).join(", "));
    let fix = Fix::advice("name this one, with --node-group-auto-discovery=clusterapi:namespace=NAME,clusterName=NAME");
    Some(Finding::warning("clusters-mixed", message).fixed_by(fix))
}

pub(crate) fn discovery_empty() -> Finding {
    let fix =
        Fix::advice("check --node-group-auto-discovery, and that each group has its maximum size as an annotation");
    Finding::warning(DISCOVERY_EMPTY, "no MachineDeployment, MachineSet or MachinePool is a group").fixed_by(fix)
}

pub(crate) fn machines_missing(options: &Options) -> Finding {
    let message = "the input has groups with replicas and no Machine, so no node is known to be theirs";
    let resources = Kind::ALL.map(|kind| kind.resource(&options.api_group)).join(",");
    let fix = Fix::command(["kubectl", "get", &resources, "--all-namespaces", "--output=json"]);
    Finding::warning("machines-missing", message).fixed_by(fix)
}
