//! Fixes, worded as commands of the AWS CLI.

use nodecast_core::{Change, Fix, Group, format_amount};
use serde_json::json;

use crate::labels::region_of;
use crate::tags::Kind;

/// Words a change that the planner recommends as an `aws` command. It is a [`FixWording`](nodecast_core::FixWording).
pub fn fix_wording(group: &Group, change: &Change) -> Option<Fix> {
    let region = group.zones.iter().find_map(|zone| region_of(&zone.name));
    let tag = |kind: Kind, name: &str, value: &str| Holder::Group(&group.name, region).set_tag(&kind.key(name), value);
    let resize = |limit: &str, size: &u32| match group.aliases.first() {
        // EKS owns these limits, and would put them back.
        Some(node_group) => Fix::advice(format!(
            "set {limit}Size to {size} on the EKS node group {node_group}, with aws eks update-nodegroup-config"
        )),
        None => Aws::on_group("update-auto-scaling-group", &group.name)
            .option(&format!("{limit}-size"), &size.to_string())
            .in_region(region),
    };
    Some(match change {
        Change::DeclareLabel(key, value) => tag(Kind::Label, key, value),
        Change::DeclareTaint(taint) => tag(Kind::Taint, &taint.key, &format!("{}:{}", taint.value, taint.effect)),
        Change::DeclareResource(name, amount) => tag(Kind::Resource, name, &format_amount(name, *amount)),
        Change::SetMaximum(size) => resize("max", size),
        Change::SetMinimum(size) => resize("min", size),
        // A managed node group too: EKS takes its desired size from the Auto Scaling group.
        Change::SetDesired(size) => Aws::on_group("set-desired-capacity", &group.name)
            .option("desired-capacity", &size.to_string())
            .in_region(region),
        _ => return None,
    })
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
}

impl Holder<'_> {
    pub(crate) fn set_tag(self, key: &str, value: &str) -> Fix {
        let command = match self {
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
