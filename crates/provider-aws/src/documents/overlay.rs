//! Makes one group from its declaration and from what was known of it before.
//!
//! The declaration gives the settings. The known group gives the name, the instances and what EKS adds. Where the
//! declaration leaves a value unknown, the known one stands in for it, and a finding says so.

use std::collections::BTreeSet;

use nodecast_core::{Finding, Fix};

use super::assembly::{Assembly, Entry};
use super::declared::{Declared, Unknown};
use super::edits;
use crate::commands::Aws;
use crate::gaps::{VALUE_ASSUMED, ZONES_UNKNOWN, value_unknown};
use crate::records::{Declaration, GroupRecord, NodeGroup, Tags};
use crate::tags::{AUTOSCALER, ENABLED_TAG, TEMPLATE};
use crate::{labels, user_data};

/// What EKS launches if nothing names a type.
const DEFAULT_TYPE: &str = "t3.medium";

/// `is_update` says that `base` is what a plan starts from, and not just a group that looks like the declared one.
pub(super) fn entry(declared: &Declared, base: Option<&Entry>, is_update: bool, assembly: &Assembly<'_>) -> Entry {
    let mut record = declared.record.clone();
    let mut node_group = declared.node_group.clone();
    let mut declaration = declared.declaration.clone();
    if let Some(base) = base {
        record.instances.clone_from(&base.record.instances);
        record.desired_capacity = Some(base.record.desired());
        record.tags = tags(declared, base);
        fill_unknown(declared, base, assembly, &mut record, &mut declaration);
        if let Some(node_group) = &mut node_group {
            inherit_node_group(declared, base, is_update, assembly, &mut record, node_group);
        }
    }
    if let Some(node_group) = &node_group {
        add_what_eks_does(&mut record, node_group, &declaration, assembly);
    }
    record.max_size = record.max_size.or(Some(record.min_size.max(1)));
    // AWS moves the desired size into new limits.
    record.desired_capacity = record.desired_capacity.map(|size| size.max(record.min_size)).min(record.max_size);
    declaration.findings.extend(set_zones(declared, base, assembly, &mut record));
    declaration.findings.extend(declared.unknown.iter().filter_map(|unknown| finding_on(*unknown)));
    record.declaration = Some(declaration);
    Entry { record, node_group, ..Entry::default() }
}

fn finding_on(unknown: Unknown) -> Option<Finding> {
    Some(value_unknown(match unknown {
        Unknown::Size => "size limits",
        Unknown::InstanceTypes => "instance types",
        Unknown::Template => "launch template",
        Unknown::Labels => "labels",
        Unknown::Taints => "taints",
        Unknown::Tags => "tags",
        Unknown::TagKey => {
            let message = "the key of one of its tags is unknown until apply, and is taken to change nothing";
            return Some(Finding::warning(VALUE_ASSUMED, message));
        }
        Unknown::Subnets => return None,
    }))
}

fn tags(declared: &Declared, base: &Entry) -> Tags {
    let mut tags = base.record.tags.clone();
    if declared.unknown.contains(&Unknown::Tags) {
        // They all stand in for the unknown ones.
    } else if declared.node_group.is_some() && !declared.origin().is_eksctl() {
        // A managed group's tags are EKS's and other tools', except for those that the file itself used to set.
        let former = base.source.as_ref().map(|(_, _, former)| &former.record.tags);
        tags.retain(|key, _| !former.is_some_and(|former| former.contains_key(key)));
    } else if declared.node_group.is_some() || declared.unknown.contains(&Unknown::TagKey) {
        tags.retain(|key, _| !key.starts_with(TEMPLATE));
    } else {
        tags.clear();
    }
    tags.extend(declared.record.tags.clone());
    tags
}

fn fill_unknown(
    declared: &Declared,
    base: &Entry,
    assembly: &Assembly<'_>,
    record: &mut GroupRecord,
    declaration: &mut Declaration,
) {
    if declared.unknown.contains(&Unknown::Size) {
        record.max_size = record.max_size.or(base.record.max_size);
    }
    if declared.unknown.contains(&Unknown::InstanceTypes) {
        record.launch_types(&edits::listed_types(&base.record));
    }
    let Some(known) = assembly.launch_data(&base.record) else { return };
    for version in declaration.templates.values_mut() {
        let data = &mut version.launch_template_data;
        if declared.unknown.contains(&Unknown::Template) {
            data.clone_from(known);
        }
        if data.has_unknown_user_data {
            data.user_data.clone_from(&known.user_data);
        }
        if data.has_unknown_type {
            data.instance_type.clone_from(&known.instance_type);
        }
    }
}

fn inherit_node_group(
    declared: &Declared,
    base: &Entry,
    is_update: bool,
    assembly: &Assembly<'_>,
    record: &mut GroupRecord,
    node_group: &mut NodeGroup,
) {
    record.suspended_processes.clone_from(&base.record.suspended_processes);
    // In an update, a name that is not known yet is that of a replacement.
    let is_replaced = is_update && node_group.nodegroup_name.is_empty();
    if let Some((cluster, name)) = base.managed_by().filter(|_| !is_replaced) {
        cluster.clone_into(&mut node_group.cluster_name);
        name.clone_into(&mut node_group.nodegroup_name);
    }
    let Some(old) = &base.node_group else { return };
    if node_group.version.is_empty() {
        node_group.version.clone_from(&old.version);
    }
    if declared.unknown.contains(&Unknown::Labels) {
        node_group.labels.clone_from(&old.labels);
    }
    if declared.unknown.contains(&Unknown::Taints) {
        node_group.taints.clone_from(&old.taints);
    }
    edits::drop_stale_tags(record, node_group, old);

    // A dump holds EKS's copy of a template, which serves for as long as the node group keeps the original.
    let outside = record.base_template().filter(|template| !declared.declaration.templates.contains_key(template));
    let is_kept = |template: &&crate::records::TemplateRef| {
        old.launch_template.as_ref().is_some_and(|known| {
            known.names(&template.id, &template.name)
                && (template.version.is_none() || known.version == template.version)
        })
    };
    let copy = outside.filter(is_kept).and(base.record.base_template()).filter(|copy| assembly.resolve(copy).is_some());
    let has_old_user_data = copy.is_some()
        || declared.unknown.contains(&Unknown::Template)
        || declared.declaration.templates.values().any(|it| it.launch_template_data.has_unknown_user_data);
    if let Some(copy) = copy {
        record.launch_from(copy.clone());
    }
    if has_old_user_data {
        edits::note_former(node_group, old);
    } else if let Some(known) = assembly.launch_data(&base.record) {
        // EKS will write these again. Leaving them out would show as a change.
        for (key, value) in user_data::read(&known.user_data).kubelet.labels {
            if let Some(value) = value.filter(|_| key != labels::NODE_GROUP && labels::IDENTITY.contains(&key.as_str()))
            {
                node_group.labels.entry(key).or_insert(value);
            }
        }
    }
    let written = old.labels.iter().filter(|(key, _)| labels::IDENTITY.contains(&key.as_str()));
    for (key, value) in written.filter(|(key, _)| key.starts_with("eks.amazonaws.com/")) {
        node_group.labels.entry(key.clone()).or_insert_with(|| value.clone());
    }
}

fn add_what_eks_does(
    record: &mut GroupRecord,
    node_group: &NodeGroup,
    declaration: &Declaration,
    assembly: &Assembly<'_>,
) {
    let mut tag = |key: String, value: &str| record.tags.insert(key, value.to_owned());
    tag(ENABLED_TAG.to_owned(), "true");
    let cluster = &node_group.cluster_name;
    if !cluster.is_empty() {
        tag(format!("{AUTOSCALER}{cluster}"), "owned");
        tag(format!("kubernetes.io/cluster/{cluster}"), "owned");
        tag("eks:cluster-name".to_owned(), cluster);
    }
    if !node_group.nodegroup_name.is_empty() {
        tag("eks:nodegroup-name".to_owned(), &node_group.nodegroup_name);
    }
    if !node_group.instance_types.is_empty() {
        record.launch_types(&node_group.instance_types);
    }
    let template = record.base_template();
    let version = template.and_then(|it| declaration.templates.get(it).or_else(|| assembly.resolve(it)));
    let names_no_type = version.map(|version| &version.launch_template_data).is_some_and(|data| {
        data.instance_type.is_none() && data.instance_requirements.is_none() && !data.has_unknown_type
    });
    if record.overrides().is_empty() && names_no_type {
        record.launch_types(&[DEFAULT_TYPE.to_owned()]);
    }
}

/// Files mostly name subnets, whose zones they may not hold. Returns a finding unless the zones are sure.
fn set_zones(
    declared: &Declared,
    base: Option<&Entry>,
    assembly: &Assembly<'_>,
    record: &mut GroupRecord,
) -> Option<Finding> {
    if !record.availability_zones.is_empty() {
        return None;
    }
    if let Some(zones) = zones_of(&record.subnets, assembly) {
        record.availability_zones = zones;
        return None;
    }
    let is_unknown_until_apply = declared.unknown.contains(&Unknown::Subnets);
    let base_zones = base.filter(|base| has_sure_zones(base)).map(|base| base.record.availability_zones.clone());
    record.availability_zones = base_zones.clone().unwrap_or_default();
    let old_subnets = base.map(subnets_of).unwrap_or_default();
    let has_moved = !old_subnets.is_empty() && !record.subnets.is_empty() && old_subnets != record.subnets;
    let describe = Aws::new("ec2", "describe-subnets").in_region(record.region());

    let (code, message, fix) = if is_unknown_until_apply {
        let fix = Fix::advice("apply the subnets first, with -target, and plan again");
        (ZONES_UNKNOWN, "its zones could not be checked: its subnets are unknown until apply", fix)
    } else if has_moved {
        (ZONES_UNKNOWN, "its zones could not be checked: it moves to subnets that are not in the input", describe)
    } else if base_zones.is_some() && record.subnets.is_empty() {
        // eksctl chose the zones when it made the cluster.
        return None;
    } else if base_zones.is_some() {
        (VALUE_ASSUMED, "its subnets are not in the input, so it is taken to keep its zones", describe)
    } else if record.subnets.is_empty() {
        let fix = Fix::advice("name the zones in the file, or add the live groups to the input");
        (ZONES_UNKNOWN, "its zones could not be checked: the file names none", fix)
    } else {
        (ZONES_UNKNOWN, "its zones could not be checked: its subnets are not in the input", describe)
    };
    Some(Finding::warning(code, message).fixed_by(fix))
}

fn has_sure_zones(entry: &Entry) -> bool {
    let mut findings = entry.record.declaration.iter().flat_map(|declaration| &declaration.findings);
    !entry.record.availability_zones.is_empty() && findings.all(|finding| finding.code != ZONES_UNKNOWN)
}

fn subnets_of(entry: &Entry) -> BTreeSet<String> {
    match &entry.node_group {
        Some(node_group) if entry.record.subnets.is_empty() => node_group.subnets.clone(),
        _ => entry.record.subnets.clone(),
    }
}

/// From the subnets' own records, or from other groups that use them.
fn zones_of(subnets: &BTreeSet<String>, assembly: &Assembly<'_>) -> Option<Vec<String>> {
    if subnets.is_empty() {
        return None;
    }
    let is_assumed = |entry: &Entry| {
        entry.record.declaration.iter().flat_map(|it| &it.findings).any(|finding| finding.code == VALUE_ASSUMED)
    };
    let others = || assembly.entries.values().filter(|entry| has_sure_zones(entry) && !is_assumed(entry));
    if let Some(twin) = others().find(|entry| subnets_of(entry) == *subnets) {
        return Some(twin.record.availability_zones.clone());
    }
    let zone_of = |subnet: &String| {
        let user = || others().find(|it| it.record.availability_zones.len() == 1 && subnets_of(it).contains(subnet));
        assembly.subnets.get(subnet).or_else(|| user()?.record.availability_zones.first()).cloned()
    };
    subnets.iter().map(zone_of).collect()
}
