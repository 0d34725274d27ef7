//! Fixes, worded as commands of the AWS CLI.

use nodecast_core::{Change, Fix, Group, format_amount};
use serde_json::json;

use crate::labels::region_of;
use crate::origin::{Limit, Origin};
use crate::tags::Kind;

/// Words a change that the planner recommends as an `aws` command, or as lines for the Terraform or eksctl file that
/// declares the group. It is a [`FixWording`](nodecast_core::FixWording).
pub fn fix_wording(group: &Group, change: &Change) -> Option<Fix> {
    let region = group.zones.iter().find_map(|zone| region_of(&zone.name));
    let origin = group.declared_at.clone().map(Origin);
    let holder = origin.as_ref().map_or(Holder::Group(&group.name, region), Holder::DeclaredGroup);
    let tag = |kind: Kind, name: &str, value: &str| holder.set_tag(&kind.key(name), value);
    let resize = |limit: Limit, size: u32| {
        let word = limit.word();
        match (&origin, group.aliases.first()) {
            (Some(origin), _) => origin.set_limit(limit, size),
            // EKS owns these limits, and would put them back.
            (None, Some(node_group)) => match cluster_of(group) {
                Some(cluster) => Aws::new("eks", "update-nodegroup-config")
                    .option("cluster-name", cluster)
                    .option("nodegroup-name", node_group)
                    .option("scaling-config", &format!("{word}Size={size}"))
                    .in_region(region),
                None => Fix::advice(format!(
                    "set {word}Size to {size} on the EKS node group {node_group}, with aws eks update-nodegroup-config"
                )),
            },
            (None, None) => Aws::on_group("update-auto-scaling-group", &group.name)
                .option(&format!("{word}-size"), &size.to_string())
                .in_region(region),
        }
    };
    Some(match change {
        Change::DeclareLabel(key, value) => {
            let label = origin.as_ref().and_then(|origin| origin.set_label(key, value));
            label.unwrap_or_else(|| tag(Kind::Label, key, value))
        }
        Change::DeclareTaint(taint) => tag(Kind::Taint, &taint.key, &format!("{}:{}", taint.value, taint.effect)),
        Change::DeclareResource(name, amount) => tag(Kind::Resource, name, &format_amount(name, *amount)),
        Change::SetMaximum(size) => resize(Limit::Max, *size),
        Change::SetMinimum(size) => resize(Limit::Min, *size),
        // A managed node group too: EKS takes its desired size from the Auto Scaling group.
        Change::SetDesired(size) => Aws::on_group("set-desired-capacity", &group.name)
            .option("desired-capacity", &size.to_string())
            .in_region(region),
        _ => return None,
    })
}

/// The cluster that a group belongs to, unless its tags and user data leave that open.
fn cluster_of(group: &Group) -> Option<&str> {
    match group.cluster_tags.len() {
        1 => group.cluster_tags.first().map(String::as_str),
        _ => group.joins_cluster.as_deref(),
    }
}

/// A command, word by word.
pub(crate) struct Aws(Vec<String>);

impl Aws {
    pub(crate) fn new(service: &str, operation: &str) -> Self {
        Self(["aws", service, operation].map(str::to_owned).into())
    }

    pub(crate) fn on_group(operation: &str, group: &str) -> Self {
        Self::new("autoscaling", operation).option("auto-scaling-group-name", group)
    }

    pub(crate) fn option(mut self, name: &str, value: &str) -> Self {
        // As a word of its own, such a value would be taken for another option.
        if value.starts_with('-') {
            self.0.push(format!("--{name}={value}"));
        } else {
            self.0.extend([format!("--{name}"), value.to_owned()]);
        }
        self
    }

    pub(crate) fn in_region(mut self, region: Option<&str>) -> Fix {
        if let Some(region) = region {
            self = self.option("region", region);
        }
        Fix::command(self.0)
    }
}

/// What a tag is on, and in which region.
#[derive(Clone, Copy)]
pub(crate) enum Holder<'a> {
    /// An Auto Scaling group, by name.
    Group(&'a str, Option<&'a str>),
    /// A managed node group, by ARN.
    NodeGroup(&'a str, Option<&'a str>),
    /// The Auto Scaling group of something that a file declares.
    DeclaredGroup(&'a Origin),
    /// A managed node group that a file declares.
    DeclaredNodeGroup(&'a Origin),
}

impl Holder<'_> {
    pub(crate) fn set_tag(self, key: &str, value: &str) -> Fix {
        let command = match self {
            Self::DeclaredGroup(origin) => return origin.set_tags(&[(key, value)]),
            Self::DeclaredNodeGroup(origin) => return origin.set_node_group_tag(key, value),
            Self::Group(name, region) => {
                // Not propagated: instances that serve their tags as metadata fail to launch with a slash in a key.
                let kind = "auto-scaling-group";
                let tag = if [name, key, value].into_iter().all(suits_shorthand) {
                    format!("ResourceId={name},ResourceType={kind},Key={key},Value={value},PropagateAtLaunch=false")
                } else {
                    let tag = json!({
                        "ResourceId": name, "ResourceType": kind,
                        "Key": key, "Value": value, "PropagateAtLaunch": false,
                    });
                    format!("[{tag}]")
                };
                Aws::new("autoscaling", "create-or-update-tags").option("tags", &tag).in_region(region)
            }
            Self::NodeGroup(arn, region) => Aws::new("eks", "tag-resource")
                .option("resource-arn", arn)
                .option("tags", &json!({key: value}).to_string())
                .in_region(region),
        };
        command.setting_tag(key, value)
    }
}

/// Whether the CLI's `Key=Value,…` syntax takes this as it is. A comma, for one, would begin another field.
fn suits_shorthand(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:".contains(c))
}
