//! An EKS managed node group.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Deserializer};

use super::{Tags, TemplateRef, number, text, time};

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct NodeGroup {
    #[serde(deserialize_with = "text")]
    pub nodegroup_name: String,
    pub nodegroup_arn: Option<String>,
    #[serde(deserialize_with = "text")]
    pub cluster_name: String,
    /// Of Kubernetes, such as `1.34`.
    #[serde(deserialize_with = "text")]
    pub version: String,
    #[serde(deserialize_with = "time")]
    pub modified_at: Option<Timestamp>,
    pub status: String,
    pub capacity_type: Option<String>,
    pub ami_type: String,
    pub instance_types: Vec<String>,
    /// In GiB.
    #[serde(deserialize_with = "number")]
    pub disk_size: Option<u32>,
    #[serde(deserialize_with = "text_map")]
    pub labels: BTreeMap<String, String>,
    pub taints: Vec<EksTaint>,
    #[serde(deserialize_with = "text_map")]
    pub tags: Tags,
    /// The user's template, of which the Auto Scaling group has a copy with EKS's part merged in.
    pub launch_template: Option<TemplateRef>,
    pub resources: Resources,
    pub scaling_config: ScalingConfig,
    pub subnets: BTreeSet<String>,
    /// What it had before an edit, which the user data that EKS wrote then still has.
    #[serde(skip)]
    pub former: Former,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ScalingConfig {
    #[serde(deserialize_with = "number")]
    pub min_size: Option<u32>,
    #[serde(deserialize_with = "number")]
    pub max_size: Option<u32>,
}

/// The keys of a node group's earlier labels and taints.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Former {
    pub labels: BTreeSet<String>,
    pub taints: BTreeSet<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub(crate) struct EksTaint {
    pub key: String,
    #[serde(deserialize_with = "text")]
    pub value: String,
    /// Such as `NO_SCHEDULE`.
    pub effect: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Resources {
    pub auto_scaling_groups: Vec<Named>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub(crate) struct Named {
    #[serde(deserialize_with = "text")]
    pub name: String,
}

impl NodeGroup {
    pub(crate) fn owns(&self, group: &str) -> bool {
        self.resources.auto_scaling_groups.iter().any(|owned| owned.name == group)
    }

    /// Whether EKS chose the image, and so writes the kubelet's settings.
    pub(crate) fn has_eks_image(&self) -> bool {
        self.ami_type != "CUSTOM"
    }
}

pub(crate) fn text_map<'de, D: Deserializer<'de>>(deserializer: D) -> Result<BTreeMap<String, String>, D::Error> {
    #[derive(Deserialize)]
    struct Text(#[serde(deserialize_with = "text")] String);
    Ok(BTreeMap::<String, Text>::deserialize(deserializer)?.into_iter().map(|(key, text)| (key, text.0)).collect())
}
