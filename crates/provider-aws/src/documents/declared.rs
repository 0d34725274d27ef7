//! Groups as Terraform and eksctl declare them, before they are matched to live ones.

use std::collections::{BTreeMap, BTreeSet};

use nodecast_core::Finding;

use crate::origin::Origin;
use crate::records::{Declaration, GroupRecord, LaunchData, NodeGroup, TemplateRef, TemplateVersion};

/// The kinds of file, in the order in which they are applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Tool {
    TerraformState,
    TerraformPlan,
    Eksctl,
}

/// All that one file declares.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Stack {
    pub tool: Tool,
    /// The cluster that an eksctl file is about.
    pub cluster: Option<String>,
    /// What a plan starts from. Empty for other files.
    pub prior: Resources,
    pub planned: Resources,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Resources {
    pub groups: Vec<Declared>,
    /// The launch templates that have an id or a name, by which a group outside the file may use them.
    pub versions: Vec<TemplateVersion>,
    /// The tags that are resources of their own, by the Auto Scaling group's name and the key.
    pub tags: BTreeMap<(String, String), String>,
    /// Zones by subnet id.
    pub subnets: BTreeMap<String, String>,
    /// Those that are about no one group.
    pub findings: Vec<Finding>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Declared {
    /// Its name is empty if that is not known yet, and so is the node group's.
    pub record: GroupRecord,
    pub node_group: Option<NodeGroup>,
    pub declaration: Declaration,
    /// What a name that is not known yet will start with.
    pub name_prefix: Option<String>,
    pub unknown: BTreeSet<Unknown>,
}

/// A part of a group that the file does not give.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Unknown {
    Size,
    InstanceTypes,
    Template,
    Labels,
    Taints,
    Tags,
    /// The key of some tag.
    TagKey,
    Subnets,
}

impl Stack {
    pub(super) fn addresses(&self) -> Vec<Origin> {
        self.planned.groups.iter().map(|group| group.declaration.origin.clone()).collect()
    }
}

impl Declared {
    pub(super) fn new(origin: Origin) -> Self {
        Self { declaration: Declaration { origin, ..Declaration::default() }, ..Self::default() }
    }

    pub(super) fn origin(&self) -> &Origin {
        &self.declaration.origin
    }

    pub(super) fn note(&mut self, finding: Finding) {
        self.declaration.findings.push(finding);
    }

    /// Keeps a launch template with the group, and gives the reference by which its record can use it.
    pub(super) fn add_template(&mut self, name: &str, data: LaunchData) -> TemplateRef {
        let name = Some(name.to_owned());
        let reference = TemplateRef { name: name.clone(), ..TemplateRef::default() };
        let version = TemplateVersion { launch_template_name: name, launch_template_data: data, ..Default::default() };
        self.declaration.templates.insert(reference.clone(), version);
        reference
    }

    /// Whether both describe the same group in the same way.
    pub(super) fn is_same_as(&self, other: &Self) -> bool {
        self.record == other.record
            && self.node_group == other.node_group
            && self.unknown == other.unknown
            && self.declaration.templates == other.declaration.templates
            && self.declaration.unknown_labels == other.declaration.unknown_labels
    }
}
