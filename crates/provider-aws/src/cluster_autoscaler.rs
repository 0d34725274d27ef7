//! What the stock Cluster Autoscaler needs in order to see the nodes that nodecast forecasts.

use std::collections::{BTreeMap, BTreeSet};

use nodecast_core::{Change, Evidence, Finding, Fix, Group, Inventory, Options, Source, Template, difference};

use crate::commands::fix_wording;
use crate::labels::{self, ARCH, CPU, DISK, HOSTNAME, INSTANCE_TYPE, MEMORY, NVIDIA_GPU, OS, PODS, REGION, ZONE};

const EBS_ZONE: &str = "topology.ebs.csi.aws.com/zone";
/// The labels that it puts on a template unasked. Its operating system is always Linux.
const BUILT_IN: &[&str] = &[HOSTNAME, ARCH[0], INSTANCE_TYPE[0], REGION[0], ZONE[0], EBS_ZONE];
/// The labels that its balancing leaves out.
const IGNORED: &[&str] = &[
    HOSTNAME,
    ZONE[0],
    ZONE[1],
    REGION[0],
    REGION[1],
    EBS_ZONE,
    labels::NODE_GROUP,
    labels::EKSCTL_INSTANCE_ID,
    labels::EKSCTL_NODE_GROUP,
    labels::KOPS_GROUP,
    labels::ENI_CONFIG,
    "lifecycle",
];

/// The tags and flags that the stock Cluster Autoscaler lacks, to wake each group from zero and to balance it.
///
/// Each `ca-needs-tag` finding has its command and its tag. Each `ca-needs-flag` finding names a label that would keep
/// similar groups apart.
pub fn tags_for_cluster_autoscaler(inventory: &Inventory, templates: &[Template]) -> Vec<Finding> {
    let mut by_group: BTreeMap<&str, Vec<&Template>> = BTreeMap::new();
    templates.iter().for_each(|template| by_group.entry(template.group()).or_default().push(template));
    let mut findings = Vec::new();
    for group in &inventory.groups {
        let needs = by_group.get(group.name.as_str()).map(|templates| needs(group, templates)).unwrap_or_default();
        findings.extend(needs.into_iter().filter_map(|(what, change)| {
            let message = format!("the Cluster Autoscaler does not know of {what} while the group is empty");
            Some(Finding::warning("ca-needs-tag", message).on_group(&group.name).fixed_by(fix_wording(group, &change)?))
        }));
    }
    let firsts: Vec<&Template> = by_group.values().filter_map(|templates| templates.first().copied()).collect();
    findings.extend(separating_labels(&firsts).into_iter().map(|(key, (one, other))| {
        let message = format!("the label {key} keeps the Cluster Autoscaler from balancing {one} with {other}");
        let flag = Fix::command([format!("--balancing-ignore-label={key}")]);
        Finding::warning("ca-needs-flag", message).fixed_by(Fix::advice(format!("start it with {flag}")))
    }));
    findings.sort();
    findings
}

/// Whether a label is the platform's doing, is seldom selected on, and is better ignored than tagged.
fn is_incidental(key: &str) -> bool {
    let beta = [OS, ARCH, INSTANCE_TYPE, REGION, ZONE].map(|[_, beta]| beta);
    let names_group = [labels::NODE_GROUP, labels::EKSCTL_NODE_GROUP, labels::KOPS_GROUP].contains(&key);
    beta.contains(&key) || key == labels::ZONE_ID || labels::IDENTITY.contains(&key) && !names_group
}

/// What all of a group's templates have, and the Cluster Autoscaler is not told.
fn needs(group: &Group, templates: &[&Template]) -> Vec<(String, Change)> {
    let Some((first, others)) = templates.split_first() else { return Vec::new() };
    // It reads labels and taints from the group's tags and from a node group's settings, but not from that one's tags.
    let of_source = |source| group.evidence.iter().filter(move |evidence| evidence.source == source);
    let told: Vec<&Evidence> = of_source(Source::NodeGroup).chain(of_source(Source::Tag).take(1)).collect();
    let mut needs = Vec::new();
    for (key, label) in first.labels() {
        let value = &label.value;
        let is_known = BUILT_IN.contains(&key.as_str())
            || key == OS[0] && value == "linux"
            || key == labels::NODE_GROUP && !group.aliases.is_empty()
            || told.iter().find_map(|evidence| evidence.labels.get(key)) == Some(value);
        let is_shared = others.iter().all(|other| other.labels().get(key).is_some_and(|it| it.value == *value));
        if is_shared && !is_known && !is_incidental(key) {
            needs.push((format!("the label {key}={value}"), Change::DeclareLabel(key.clone(), value.clone())));
        }
    }
    for taint in first.taints().iter().map(|taint| &taint.value) {
        if !told.iter().any(|evidence| evidence.taints.contains(taint)) {
            needs.push((format!("the taint {taint}"), Change::DeclareTaint(taint.clone())));
        }
    }
    for name in first.allocatable().keys() {
        let amounts =
            templates.iter().map(|template| template.allocatable().get(name).map_or(0, |amount| amount.value));
        let least = amounts.min().unwrap_or_default();
        let is_known = [CPU, MEMORY, PODS, NVIDIA_GPU].contains(&name.as_str())
            || name.starts_with("attachable-volumes-")
            || of_source(Source::Tag).any(|evidence| evidence.resources.contains_key(name));
        if least > 0 && !is_known {
            // Whole MiB read better than the odd number of bytes that the kubelet arrives at.
            let amount = if name == DISK { least >> 20 << 20 } else { least };
            needs.push((format!("the resource {name}"), Change::DeclareResource(name.clone(), amount)));
        }
    }
    needs
}

/// The labels that differ between groups that are similar, or between one's nodes and the template of another that
/// is empty. Each comes with the first such pair.
fn separating_labels<'t>(templates: &[&'t Template]) -> BTreeMap<&'t str, (&'t str, &'t str)> {
    let options = Options::default();
    let mut separating = BTreeMap::new();
    for (index, &one) in templates.iter().enumerate() {
        for &other in templates[index + 1..].iter().filter(|other| difference(one, other, &options).is_none()) {
            let keys = [one, other].into_iter().flat_map(|it| it.labels().keys().chain(it.unknown_labels().keys()));
            for key in keys.map(String::as_str).collect::<BTreeSet<_>>() {
                let [ours, theirs] = [one, other].map(|it| it.labels().get(key).map(|label| &label.value));
                if !IGNORED.contains(&key) && (ours != theirs || ours.is_none() || is_incidental(key)) {
                    separating.entry(key).or_insert((one.group(), other.group()));
                }
            }
        }
    }
    separating
}
