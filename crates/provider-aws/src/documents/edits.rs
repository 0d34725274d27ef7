//! Carries an edit to a managed node group over to its Auto Scaling group, as EKS will.
//!
//! Where the two disagree in a file, the node group is taken to be right. The exception is a comparison in which just
//! the Auto Scaling group was edited.

use super::assembly::{Assembly, Entry};
use crate::records::{GroupRecord, NodeGroup};
use crate::tags::Kind;
use crate::user_data;

/// `earlier` is the same group before the change, with the assembly that holds its templates.
pub(super) fn follow_node_group(entry: &mut Entry, assembly: &Assembly<'_>, earlier: Option<(&Entry, &Assembly<'_>)>) {
    let Entry { record, node_group: Some(node_group), .. } = entry else { return };
    let old = earlier.and_then(|(entry, _)| entry.node_group.as_ref());
    // What the node group has kept, an edit to the Auto Scaling group overrides.
    if old.is_none_or(|old| old.scaling_config != node_group.scaling_config) {
        follow_limits(record, node_group);
    } else if let Some((entry, _)) = earlier.filter(|(entry, _)| entry.listed_limits == limits(record)) {
        record.min_size = entry.record.min_size;
        record.max_size = entry.record.max_size;
    }
    let types = listed_types(record);
    let has_own_edit = old.is_some_and(|old| old.instance_types == node_group.instance_types)
        && earlier.is_some_and(|(entry, _)| entry.listed_types != types);
    let is_edited = old.is_some_and(|old| old.instance_types != node_group.instance_types);
    let is_same_set = types.len() == node_group.instance_types.len()
        && types.iter().all(|name| node_group.instance_types.contains(name));
    if !node_group.instance_types.is_empty() && !is_same_set && !has_own_edit && (is_edited || !types.is_empty()) {
        record.launch_types(&node_group.instance_types);
    }

    if node_group.has_eks_image()
        && let Some(data) = assembly.launch_data(record)
    {
        node_group.former.labels = user_data::read(&data.user_data).kubelet.written_by_eks;
    }
    let Some((old, (old_entry, old_assembly))) = old.zip(earlier) else { return };
    note_former(node_group, old);
    drop_stale_tags(record, node_group, old);
    // EKS makes a new copy of the user's template. Until then, the user's own is the nearest thing to it.
    let users_template = |node_group: &NodeGroup, assembly: &Assembly<'_>| {
        let version = node_group.launch_template.as_ref().and_then(|template| assembly.resolve(template));
        (node_group.launch_template.clone(), version.map(|version| version.launch_template_data.clone()))
    };
    let has_old_copy = assembly.launch_data(record) == old_assembly.launch_data(&old_entry.record);
    if let Some(template) = node_group.launch_template.clone()
        && has_old_copy
        && users_template(node_group, assembly) != users_template(old, old_assembly)
    {
        record.launch_from(template);
        node_group.former = Default::default();
    }
    entry.resized_disk = node_group.disk_size.filter(|_| has_old_copy && node_group.disk_size != old.disk_size);
}

pub(super) fn limits(record: &GroupRecord) -> (u32, Option<u32>) {
    (record.min_size, record.max_size)
}

pub(super) fn listed_types(record: &GroupRecord) -> Vec<String> {
    record.overrides().iter().filter_map(|entry| entry.instance_type.clone()).collect()
}

fn follow_limits(record: &mut GroupRecord, node_group: &NodeGroup) {
    record.min_size = node_group.scaling_config.min_size.unwrap_or(record.min_size);
    record.max_size = node_group.scaling_config.max_size.or(record.max_size);
}

/// Marks the labels and taints that EKS wrote into the user data for the node group as it was.
pub(super) fn note_former(node_group: &mut NodeGroup, old: &NodeGroup) {
    node_group.former.labels.extend(old.labels.keys().chain(&old.former.labels).cloned());
    node_group.former.taints.extend(old.taints.iter().map(|taint| taint.key.clone()));
}

/// A tag does not put a label on a node. Once the node group has dropped the label, the tag would only hide that.
pub(super) fn drop_stale_tags(record: &mut GroupRecord, node_group: &mut NodeGroup, old: &NodeGroup) {
    for key in old.labels.keys().filter(|key| !node_group.labels.contains_key(*key)) {
        record.tags.remove(&Kind::Label.key(key));
        node_group.tags.remove(&Kind::Label.key(key));
    }
}
