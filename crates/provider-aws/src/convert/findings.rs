//! What is wrong with a group's settings, tags aside.

use nodecast_core::{Field, Finding, Fix, Group, InstanceState, Machine, Severity, describe_amount};

use super::machine::Setup;
use crate::account::{Account, Call};
use crate::commands::Aws;
use crate::gaps::value_unknown;
use crate::labels::{self, CPU, MEMORY};
use crate::records::{GroupRecord, NodeGroup};
use crate::selection::Selection;
use crate::tags::{self, AUTOSCALER, ENABLED_TAG};
use crate::user_data::Boot;

pub(crate) const GROUP_MISSING: &str = "group-missing";

pub(crate) fn unreadable_group(name: Option<&str>, cause: &str) -> Finding {
    let subject = if name.is_some() { "the group" } else { "a group" };
    let mut finding = Finding::error("unreadable", format!("{subject} cannot be read, and is left out: {cause}"));
    finding.group = name.map(str::to_owned);
    finding.fixed_by(Fix::advice("write it as aws autoscaling describe-auto-scaling-groups prints it"))
}

pub(super) fn of_group(record: &GroupRecord, node_group: Option<&NodeGroup>, group: &Group) -> Vec<Finding> {
    let mut findings = Vec::from_iter(mixed_sizes(&group.machines));
    findings.extend(group.machines.iter().filter(|it| it.nominal.is_none()).map(|it| unknown_type(record, group, it)));
    for (process, verb) in [("Launch", "grow"), ("Terminate", "shrink")] {
        if record.suspends(process) {
            let message = format!("its {process} process is suspended, so it cannot {verb}");
            findings.push(Finding::warning("process-suspended", message).fixed_by(set_process(record, process, false)));
        }
    }
    // EKS drains a managed node before a rebalance, and its updates rely on rebalancing.
    let is_self_managed = record.node_group().is_none() && node_group.is_none();
    let rebalances = !["AZRebalance", "Launch", "Terminate"].into_iter().any(|it| record.suspends(it));
    if group.zones.len() > 1 && rebalances && is_self_managed {
        let message =
            format!("it spans {} zones, and AWS may end a node without a drain to even them out", group.zones.len());
        findings.push(Finding::warning("zone-rebalance", message).fixed_by(set_process(record, "AZRebalance", true)));
    }
    let min = record.min_size;
    let max = record.max_size.unwrap_or_default();
    if group.min < min || group.max > max {
        let message =
            format!("--nodes allows {} to {} nodes, and AWS refuses all but {min} to {max}", group.min, group.max);
        findings.push(Finding::warning("limits-differ", message).fixed_by(Fix::advice("give both the same limits")));
    }
    findings
}

fn set_process(record: &GroupRecord, process: &str, is_suspended: bool) -> Fix {
    let mut suspended: Vec<&str> = record.suspended_processes.iter().map(|it| it.process_name.as_str()).collect();
    suspended.retain(|name| *name != process);
    if is_suspended {
        suspended.push(process);
    }
    if let Some(fix) = record.origin().and_then(|origin| origin.set_suspended(&suspended)) {
        return fix;
    }
    let operation = if is_suspended { "suspend-processes" } else { "resume-processes" };
    Aws::on_group(operation, &record.name).option("scaling-processes", process).in_region(record.region())
}

/// Neither eksctl nor the usual Terraform module gives a self-managed group the discovery tags unasked.
pub(super) fn undiscovered(record: &GroupRecord, selection: &Selection) -> Option<Finding> {
    let origin = record.origin()?;
    let cluster = tags::clusters(&record.tags).pop_first()?;
    let is_meant_to_scale = record.max_size > Some(record.min_size);
    let is_found_otherwise = !selection.is_everything() && (selection.includes(record) || selection.tags.is_empty());
    if record.tags.contains_key(ENABLED_TAG) || !is_meant_to_scale || is_found_otherwise {
        return None;
    }
    let fix = if origin.is_eksctl() {
        origin.set(["iam:", "  withAddonPolicies:", "    autoScaler: true"])
    } else {
        origin.set_tags(&[(ENABLED_TAG, "true"), (&format!("{AUTOSCALER}{cluster}"), "owned")])
    };
    let message = format!("it has room to grow, but lacks the tag {ENABLED_TAG} by which autoscalers find groups");
    Some(Finding::warning("discovery-tags-missing", message).fixed_by(fix))
}

pub(super) fn discovery_empty(selection: &Selection) -> Finding {
    let describe = |(key, value): (&String, &Option<String>)| match value {
        Some(value) => format!("{key}={value}"),
        None => key.clone(),
    };
    let tags = Vec::from_iter(selection.tags.iter().map(describe)).join(", ");
    Finding::error(
        "discovery-empty",
        format!("--node-group-auto-discovery finds no group: none has all of the tags {tags}"),
    )
    .fixed_by(Fix::advice("correct the flag, or put those tags on the groups"))
}

fn mixed_sizes(machines: &[Machine]) -> Option<Finding> {
    let size = |machine: &&Machine| {
        let accelerators: i64 = machine.accelerators.iter().filter_map(|name| machine.capacity.get(name)).sum();
        (machine.nominal, accelerators)
    };
    let known = || machines.iter().filter(|machine| machine.nominal.is_some());
    let least = known().min_by_key(size)?;
    let most = known().max_by_key(size)?;
    let describe = |machine: &Machine| {
        let nominal = machine.nominal.unwrap_or_default();
        let cpu = describe_amount(CPU, nominal.cpu_millis);
        let memory = describe_amount(MEMORY, nominal.memory_bytes);
        let devices =
            machine.accelerators.iter().filter_map(|name| Some(format!(", {} {name}", machine.capacity.get(name)?)));
        format!("{} ({cpu} CPU, {memory}{})", machine.instance_type, devices.collect::<String>())
    };
    if size(&least) == size(&most) {
        return None;
    }
    let message = format!(
        "its types differ in size, as {} and {} do, so only the least of each resource counts",
        describe(least),
        describe(most)
    );
    Some(Finding::warning("mixed-sizes", message).fixed_by(Fix::advice("put each size in a group of its own")))
}

fn unknown_type(record: &GroupRecord, group: &Group, machine: &Machine) -> Finding {
    let name = &machine.instance_type;
    let message = format!(
        "the instance type {name} is in neither the catalog nor the input, so only nodes and tags give its size"
    );
    let describe = Aws::new("ec2", "describe-instance-types").option("instance-types", name).in_region(record.region());
    let mut finding = Finding::error("unknown-instance-type", message).fixed_by(describe);
    let is_tagged = |resource| group.evidence.iter().any(|evidence| evidence.resources.contains_key(resource));
    if is_tagged(CPU) && is_tagged(MEMORY)
        || group.instances.iter().any(|instance| instance.state == InstanceState::Active && !instance.outdated)
        || group.machines.iter().any(|machine| machine.nominal.is_some())
    {
        finding.severity = Severity::Warning;
    }
    finding
}

pub(super) fn of_launches(record: &GroupRecord, setups: &[Setup<'_>], account: &Account) -> Vec<Finding> {
    let mut findings = Vec::from_iter(missing_node_group(record, account));
    for setup in setups {
        if !setup.launch.is_read {
            findings.extend(missing_settings(record, setup, account));
        }
        if setup.launch.has_unknown_user_data() {
            findings.push(value_unknown("user data"));
        }
        if setup.launch.data.is_some_and(|data| data.has_unknown_type) {
            findings.push(value_unknown("instance type"));
        }
        findings.extend(unread_user_data(&setup.boot));
        findings.extend(setup.boot.kubelet.refused_labels.iter().map(|key| label_not_allowed("user data", key)));
    }
    let managed_labels = account.node_groups.get(&record.name).into_iter().flat_map(|it| it.labels.keys());
    for key in managed_labels.filter(|key| !labels::kubelet_may_set(key)) {
        // EKS writes the node group's labels into the user data, where they have just been found.
        findings.retain(|finding| *finding != label_not_allowed("user data", key));
        findings.push(label_not_allowed("node group", key));
    }
    findings
}

fn label_not_allowed(origin: &str, key: &str) -> Finding {
    Finding::warning(
        "label-not-allowed",
        format!("its {origin} sets the label {key}, with which a kubelet does not start"),
    )
    .fixed_by(Fix::advice("use a key under node.kubernetes.io, or outside kubernetes.io and k8s.io"))
    .withholding(Field::Label(key.to_owned()))
}

fn unread_user_data(boot: &Boot) -> Option<Finding> {
    const DECLARE: &str = "declare its labels and taints with template tags";
    let (cause, fix) = match &boot.problem {
        Some(problem) if problem.is_fault_of_user_data() => {
            (problem.to_string(), format!("correct the user data, or {DECLARE}"))
        }
        Some(problem) => (problem.to_string(), DECLARE.to_owned()),
        None if boot.unread.settings.is_empty() => return None,
        None => {
            let settings = Vec::from_iter(boot.unread.settings.iter().copied()).join(", ");
            (format!("nodecast cannot follow how it gives the kubelet {settings}"), DECLARE.to_owned())
        }
    };
    let message = format!("some of what its user data sets is unknown: {cause}");
    Some(Finding::warning("user-data-unreadable", message).fixed_by(Fix::advice(fix)))
}

fn missing_settings(record: &GroupRecord, setup: &Setup<'_>, account: &Account) -> Option<Finding> {
    const CODE: &str = "launch-template-missing";
    let (call, what, describe) = match (setup.launch.template, &record.launch_configuration_name) {
        (Some(template), _) => {
            let describe = Aws::new("ec2", "describe-launch-template-versions");
            let describe = match &template.id {
                Some(id) => describe.option("launch-template-id", id),
                None => describe.option("launch-template-name", template.name.as_deref().unwrap_or_default()),
            };
            (Call::Templates, template.to_string(), describe.option("versions", template.version()))
        }
        (None, Some(name)) => {
            let describe =
                Aws::new("autoscaling", "describe-launch-configurations").option("launch-configuration-names", name);
            (Call::Configurations, format!("the launch configuration {name}"), describe)
        }
        (None, None) => {
            let finding = Finding::warning(CODE, "it names no launch template or launch configuration");
            return Some(finding.fixed_by(Fix::advice("give it a LaunchTemplate, and add that template to the input")));
        }
    };
    if account.lacks(call) {
        return None;
    }
    if account.live {
        let finding = Finding::error(CODE, format!("{what} does not exist, so its launches fail"));
        return Some(finding.fixed_by(Fix::advice("point the group at settings that exist")));
    }
    let message = format!("{what} is not in the input, so its type, disk and user data are unknown");
    Some(Finding::warning(CODE, message).fixed_by(describe.in_region(record.region())))
}

fn missing_node_group(record: &GroupRecord, account: &Account) -> Option<Finding> {
    let (cluster, name) = record.node_group()?;
    if account.node_groups.contains_key(&record.name) || account.lacks(Call::NodeGroups) {
        return None;
    }
    let state = if account.live { "does not exist" } else { "is not in the input" };
    let message = format!("its node group {name} {state}, so that group's labels and taints are unknown");
    let describe = Aws::new("eks", "describe-nodegroup").option("cluster-name", cluster).option("nodegroup-name", name);
    Some(Finding::warning("node-group-missing", message).fixed_by(describe.in_region(record.region())))
}
