//! Tells the CLI's outputs, and their records, by their content.

use std::fmt;

use serde_json::Value;

use crate::records::scalar;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    Group,
    Template,
    Configuration,
    NodeGroup,
    Type,
    Zone,
    Subnet,
}

impl Kind {
    pub(super) const ALL: [Self; 7] =
        [Self::Group, Self::Template, Self::Configuration, Self::NodeGroup, Self::Type, Self::Zone, Self::Subnet];

    /// The key under which its command prints it.
    pub(super) const fn key(self) -> &'static str {
        match self {
            Self::Group => "AutoScalingGroups",
            Self::Template => "LaunchTemplateVersions",
            Self::Configuration => "LaunchConfigurations",
            Self::NodeGroup => "nodegroup",
            Self::Type => "InstanceTypes",
            Self::Zone => "AvailabilityZones",
            Self::Subnet => "Subnets",
        }
    }

    pub(super) fn name_field(self) -> &'static str {
        match self {
            Self::Group => "AutoScalingGroupName",
            Self::Template => "LaunchTemplateName",
            Self::Configuration => "LaunchConfigurationName",
            Self::NodeGroup => "nodegroupName",
            Self::Type => "InstanceType",
            Self::Zone => "ZoneName",
            Self::Subnet => "SubnetId",
        }
    }

    pub(super) fn name(self, record: &Value) -> Option<String> {
        let id = || scalar(&record["LaunchTemplateId"]).filter(|_| self == Self::Template);
        scalar(&record[self.name_field()]).or_else(id).filter(|name| !name.is_empty())
    }

    /// The kind of a bare record. Instances, activities and policies name a group too, and are none of ours.
    pub(super) fn of_record(record: &Value) -> Option<Self> {
        let has = |fields: &[&str]| fields.iter().any(|field| record.get(field).is_some());
        Self::ALL.into_iter().find(|kind| {
            kind.name(record).is_some()
                && match kind {
                    Self::Group => has(&["MinSize", "MaxSize", "Instances"]) && !has(&["ScheduledActionName"]),
                    Self::Template => has(&["LaunchTemplateData"]),
                    Self::Configuration => !has(&["InstanceId", "AutoScalingGroupName"]),
                    Self::NodeGroup => has(&["clusterName"]),
                    Self::Type => has(&["VCpuInfo", "MemoryInfo"]),
                    Self::Zone => has(&["ZoneId"]),
                    Self::Subnet => has(&["AvailabilityZone"]),
                }
        })
    }

    /// Whether this, found under its key, is the command's output. Other files use the plainer keys for names.
    pub(super) fn may_be(self, content: &Value) -> bool {
        match self {
            Self::Group | Self::Template | Self::Configuration => true,
            Self::NodeGroup => self.name(content).is_some(),
            Self::Subnet => content.as_array().is_some_and(|records| records.iter().any(|it| self.name(it).is_some())),
            Self::Type | Self::Zone => {
                content.is_null() || content.as_array().is_some_and(|records| records.iter().all(Value::is_object))
            }
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Group => "group",
            Self::Template => "launch template",
            Self::Configuration => "launch configuration",
            Self::NodeGroup => "node group",
            Self::Type => "instance type",
            Self::Zone => "zone",
            Self::Subnet => "subnet",
        })
    }
}
