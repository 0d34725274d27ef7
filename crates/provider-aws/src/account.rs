//! All that has been read of an account, from files or from AWS: the converter's one input.

use std::collections::{BTreeMap, BTreeSet};

use nodecast_core::{Finding, Fix, LaunchFailure};

use crate::catalog::Catalog;
use crate::records::{GroupRecord, Image, LaunchData, NodeGroup, TemplateRef, TemplateVersion};

#[derive(Debug, Default)]
pub(crate) struct Account {
    /// Every group that was listed, managed or not.
    pub groups: BTreeMap<String, GroupRecord>,
    /// The version that each reference stands for now.
    pub templates: BTreeMap<TemplateRef, TemplateVersion>,
    pub configurations: BTreeMap<String, LaunchData>,
    /// By the name of the Auto Scaling group.
    pub node_groups: BTreeMap<String, NodeGroup>,
    pub catalog: Catalog,
    pub images: BTreeMap<String, Image>,
    /// The types that AWS named for a set of attributes.
    pub matches: BTreeMap<MatchKey, Vec<String>>,
    pub zone_ids: BTreeMap<String, String>,
    /// By group.
    pub failures: BTreeMap<String, LaunchFailure>,
    /// Calls that AWS refused.
    pub denied: BTreeSet<Call>,
    /// Calls that keep failing, and have left something unread.
    pub failing: BTreeSet<Call>,
    /// Whether this came from AWS, so that what is absent does not exist.
    pub live: bool,
}

/// Canonical attributes, and the architecture if it is known.
pub(crate) type MatchKey = (String, Option<String>);

/// A call that the provider can do without.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(not(feature = "sdk"), expect(dead_code, reason = "files cannot be denied"))]
pub(crate) enum Call {
    Templates,
    Configurations,
    NodeGroups,
    Types,
    Images,
    Matches,
    Activities,
}

impl Call {
    /// Its IAM action, and what is lost without it.
    fn action_and_loss(self) -> (&'static str, &'static str) {
        match self {
            Self::Templates => (
                "ec2:DescribeLaunchTemplateVersions",
                "an empty group's type, disk and user data are unknown, and a change to them goes unseen",
            ),
            Self::Configurations => (
                "autoscaling:DescribeLaunchConfigurations",
                "the type, disk and user data of an empty group with a launch configuration are unknown",
            ),
            Self::NodeGroups => {
                ("eks:DescribeNodegroup", "managed node groups' labels, taints and tags cannot be read")
            }
            Self::Types => ("ec2:DescribeInstanceTypes", "only the types of the built-in catalog are known"),
            Self::Images => ("ec2:DescribeImages", "an image's operating system and default disk are unknown"),
            Self::Matches => (
                "ec2:GetInstanceTypesFromInstanceRequirements",
                "an attribute-based group's types are estimated from the built-in catalog",
            ),
            Self::Activities => {
                ("autoscaling:DescribeScalingActivities", "a failed launch is noticed only when it times out")
            }
        }
    }
}

impl Account {
    /// Whether something may be absent only because this call gave no answer. The call then has its own finding.
    pub(crate) fn lacks(&self, call: Call) -> bool {
        self.denied.contains(&call) || self.failing.contains(&call)
    }

    pub(crate) fn lost_calls(&self) -> impl Iterator<Item = Finding> {
        let denied = self.denied.iter().map(|call| {
            let (action, loss) = call.action_and_loss();
            Finding::warning("permission-denied", format!("{action} is denied, so {loss}"))
                .fixed_by(Fix::advice(format!("allow {action} in the IAM policy")))
        });
        denied.chain(self.failing.iter().map(|call| {
            let (action, loss) = call.action_and_loss();
            Finding::warning("call-failing", format!("{action} keeps failing, so {loss}"))
                .fixed_by(Fix::advice("see the log for the cause, and check that the service can be reached"))
        }))
    }
}
