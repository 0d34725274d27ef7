//! Where a Terraform or eksctl file declares a group, and fixes worded for that file.
//!
//! An `aws` command would be undone by the next apply.

use std::fmt;

use nodecast_core::Fix;
use serde_json::Value;

use crate::labels;

/// A Terraform address, or an eksctl entry such as `managedNodeGroups[db]`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Origin(pub String);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    TerraformAsg,
    TerraformNodeGroup,
    EksctlUnmanaged,
    EksctlManaged,
}

/// One of a group's size limits.
#[derive(Clone, Copy)]
pub(crate) enum Limit {
    Min,
    Max,
}

impl Limit {
    pub(crate) fn word(self) -> &'static str {
        match self {
            Self::Min => "min",
            Self::Max => "max",
        }
    }
}

const NODE_GROUP_TYPE: &str = "aws_eks_node_group.";

impl Origin {
    fn form(&self) -> Form {
        if self.0.starts_with("nodeGroups[") {
            Form::EksctlUnmanaged
        } else if self.0.starts_with("managedNodeGroups[") {
            Form::EksctlManaged
        } else if self.0.contains(NODE_GROUP_TYPE) {
            Form::TerraformNodeGroup
        } else {
            Form::TerraformAsg
        }
    }

    pub(crate) fn is_eksctl(&self) -> bool {
        matches!(self.form(), Form::EksctlUnmanaged | Form::EksctlManaged)
    }

    /// Lines to put in the group's resource or entry.
    pub(crate) fn set(&self, lines: impl IntoIterator<Item = impl AsRef<str>>) -> Fix {
        let place = if self.is_eksctl() {
            format!("in the ClusterConfig's {self}")
        } else if self.0.starts_with("module.") {
            format!("in {self}, or through its module's inputs")
        } else {
            format!("in {self}")
        };
        Fix::snippet(&format!("{place}, set:"), lines)
    }

    /// Sets tags on the Auto Scaling group.
    pub(crate) fn set_tags(&self, tags: &[(&str, &str)]) -> Fix {
        let fix = match self.form() {
            Form::TerraformAsg => self.set(tags.iter().flat_map(|(key, value)| tag_block(key, value))),
            Form::TerraformNodeGroup => {
                let lines = tags.iter().flat_map(|(key, value)| self.tag_resource(key, value));
                Fix::snippet(&format!("beside {self}, add:"), lines)
            }
            Form::EksctlUnmanaged => self.set(yaml_map("tags", tags)),
            Form::EksctlManaged => {
                self.set(["propagateASGTags: true".to_owned()].into_iter().chain(yaml_map("tags", tags)))
            }
        };
        match tags {
            [(key, value)] => fix.setting_tag(*key, *value),
            _ => fix,
        }
    }

    /// EKS makes the Auto Scaling group, so its tags need a resource of their own.
    fn tag_resource(&self, key: &str, value: &str) -> Vec<String> {
        let node_group = &self.0[self.0.find(NODE_GROUP_TYPE).unwrap_or_default()..];
        let words = format!("{}_{}", &node_group[NODE_GROUP_TYPE.len()..], key.rsplit('/').next().unwrap_or_default());
        let name: Vec<&str> =
            words.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
        let mut lines = vec![
            format!("resource \"aws_autoscaling_group_tag\" \"{}\" {{", name.join("_")),
            format!("  autoscaling_group_name = {node_group}.resources[0].autoscaling_groups[0].name"),
        ];
        lines.extend(tag_block(key, value).map(|line| format!("  {line}")));
        lines.push("}".to_owned());
        lines
    }

    /// Sets a tag on a managed node group itself.
    pub(crate) fn set_node_group_tag(&self, key: &str, value: &str) -> Fix {
        self.set_entry("tags", key, value).setting_tag(key, value)
    }

    /// Has EKS or eksctl put a label on the nodes. `None` where only user data can, or for a label that they refuse.
    pub(crate) fn set_label(&self, key: &str, value: &str) -> Option<Fix> {
        let is_reserved =
            ["kubernetes.io/", "k8s.io/", "eks.amazonaws.com/", "eksctl.io/"].iter().any(|domain| key.contains(domain));
        if self.form() == Form::TerraformAsg || is_reserved || !labels::is_value(value) {
            return None;
        }
        Some(self.set_entry("labels", key, value))
    }

    fn set_entry(&self, map: &str, key: &str, value: &str) -> Fix {
        if self.is_eksctl() {
            return self.set(yaml_map(map, &[(key, value)]));
        }
        self.set([format!("{map} = {{"), format!("  {} = {}", hcl(key), hcl(value)), "}".to_owned()])
    }

    pub(crate) fn set_limit(&self, limit: Limit, size: u32) -> Fix {
        let limit = limit.word();
        match self.form() {
            Form::TerraformAsg => self.set([format!("{limit}_size = {size}")]),
            Form::TerraformNodeGroup => self.set(["scaling_config {", &format!("  {limit}_size = {size}"), "}"]),
            Form::EksctlUnmanaged | Form::EksctlManaged => self.set([format!("{limit}Size: {size}")]),
        }
    }

    /// Makes these the only suspended processes. `None` for a managed node group, which has no such setting.
    pub(crate) fn set_suspended(&self, processes: &[&str]) -> Option<Fix> {
        let list = Vec::from_iter(processes.iter().map(|process| quoted(process))).join(", ");
        match self.form() {
            Form::TerraformAsg => Some(self.set([format!("suspended_processes = [{list}]")])),
            Form::EksctlUnmanaged => Some(self.set([format!("asgSuspendProcesses: [{list}]")])),
            Form::TerraformNodeGroup | Form::EksctlManaged => None,
        }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Not propagated: instances that serve their tags as metadata fail to launch with a slash in a key.
fn tag_block(key: &str, value: &str) -> [String; 5] {
    [
        "tag {".to_owned(),
        format!("  key                 = {}", hcl(key)),
        format!("  value               = {}", hcl(value)),
        "  propagate_at_launch = false".to_owned(),
        "}".to_owned(),
    ]
}

pub(crate) fn yaml_map(name: &str, entries: &[(&str, &str)]) -> Vec<String> {
    let entries = entries.iter().map(|(key, value)| format!("  {}: {}", quoted(key), quoted(value)));
    [format!("{name}:")].into_iter().chain(entries).collect()
}

/// A JSON string, which YAML takes too.
fn quoted(text: &str) -> String {
    Value::from(text).to_string()
}

/// An HCL string, in which nothing is interpolated.
fn hcl(text: &str) -> String {
    quoted(text).replace("${", "$${").replace("%{", "%%{")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_cannot_break_out_of_its_hcl_string() {
        assert_eq!(hcl("a\"\n${file(\"x\")}%{if}"), r#""a\"\n$${file(\"x\")}%%{if}""#);
    }

    #[test]
    fn a_managed_groups_tag_is_a_resource_in_the_same_module() {
        let origin = Origin(r#"module.ng["db"].aws_eks_node_group.this[0]"#.to_owned());
        let fix = origin.set_tags(&[("a/label/team", "ml")]).text;
        let lines: Vec<&str> = fix.lines().collect();
        assert_eq!(lines[1], r#"resource "aws_autoscaling_group_tag" "this_0_team" {"#);
        assert_eq!(
            lines[2],
            "  autoscaling_group_name = aws_eks_node_group.this[0].resources[0].autoscaling_groups[0].name"
        );
    }
}
