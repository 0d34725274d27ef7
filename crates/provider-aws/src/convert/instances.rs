//! A group's instances, and whether each was launched under today's settings.

use nodecast_core::{Instance, InstanceState};

use super::launch::{Choice, Launch};
use crate::records::{GroupRecord, InstanceRecord, NodeGroup, TemplateRef};

pub(super) fn list(group: &GroupRecord, launches: &[Launch<'_>]) -> Vec<Instance> {
    let convert = |record: &InstanceRecord| {
        let mut instance = Instance::new(&record.instance_id);
        instance.zone.clone_from(&record.availability_zone);
        instance.instance_type.clone_from(&record.instance_type);
        instance.state = record.state();
        instance.starting = record.is_starting();
        instance.protected = record.protected_from_scale_in;
        instance.outdated = !launches.iter().any(|launch| may_have_made(group, launch, record));
        instance
    };
    let mut instances: Vec<Instance> = group.instances.iter().map(convert).collect();
    instances.sort_by(|a, b| a.id.cmp(&b.id));
    instances
}

/// Whether this launch may have made the instance: true unless its type or its settings show otherwise.
fn may_have_made(group: &GroupRecord, launch: &Launch<'_>, instance: &InstanceRecord) -> bool {
    let same_type = match (&launch.choice, &instance.instance_type) {
        (Choice::Named(names), Some(name)) => names.is_empty() || names.contains(&name.as_str()),
        _ => true,
    };
    let same_settings = match (launch.template, &instance.launch_template, &instance.launch_configuration_name) {
        (Some(current), Some(used), _) => is_same_version(launch, current, used),
        (Some(_), None, configuration) => configuration.is_none(),
        (None, _, Some(used)) => group.launch_configuration_name.as_ref().is_none_or(|current| current == used),
        (None, template, None) => template.is_none() || group.launch_configuration_name.is_none(),
    };
    same_type && same_settings
}

fn is_same_version(launch: &Launch<'_>, current: &TemplateRef, used: &TemplateRef) -> bool {
    let comparable = current.id.is_some() && used.id.is_some() || current.name.is_some() && used.name.is_some();
    let number = launch.version.map(|version| version.number()).or(current.number());
    (!comparable || current.names(&used.id, &used.name))
        && number.zip(used.number()).is_none_or(|(now, then)| now == then)
}

/// Whether a rolling update is under way.
///
/// EKS reports one in a node group's status. The usual IAM policy cannot ask about an instance refresh, but it shows:
/// instances of other settings remain while the group is over its size, or while one gives way to another.
///
/// A refresh that brings its own configuration changes the group only at its end. Until then the new instances are
/// the ones that differ from the group, and the planner tells the direction from the nodes' ages.
pub(super) fn are_being_replaced(
    group: &GroupRecord,
    launches: &[Launch<'_>],
    instances: &[Instance],
    node_group: Option<&NodeGroup>,
) -> bool {
    let has_other = |state| instances.iter().any(|instance| instance.outdated && instance.state == state);
    let is_launching = instances.iter().any(|instance| instance.starting);
    node_group.is_some_and(|node_group| node_group.status == "UPDATING")
        || has_other(InstanceState::Active) && group.active() > group.desired()
        || has_other(InstanceState::Leaving) && is_launching
        || group.instances.iter().any(|instance| launches.iter().any(|launch| is_ahead_of(instance, launch)))
}

/// Whether the instance has a later version of the launch template than the group names.
fn is_ahead_of(instance: &InstanceRecord, launch: &Launch<'_>) -> bool {
    let (Some(used), Some(current)) = (&instance.launch_template, launch.template) else { return false };
    let number = launch.version.map(|version| version.number()).or(current.number());
    instance.state() == InstanceState::Active
        && current.names(&used.id, &used.name)
        && number.is_some_and(|number| used.number() > Some(number))
}
