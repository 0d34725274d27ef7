//! An `aws_eks_node_group`.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::Context;
use super::group::{note_unknown_tag, set_sizes};
use super::launch::Specification;
use super::resource::Resource;
use crate::documents::DocumentError;
use crate::documents::declared::{Declared, Unknown};
use crate::origin::Origin;
use crate::records::{EksTaint, LaunchData, Named, NodeGroup, number, text_map};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Values {
    scaling_config: Vec<Scaling>,
    instance_types: Vec<String>,
    #[serde(deserialize_with = "number")]
    disk_size: Option<u32>,
    #[serde(deserialize_with = "text_map")]
    labels: BTreeMap<String, String>,
    #[serde(deserialize_with = "text_map")]
    tags: BTreeMap<String, String>,
    taint: Vec<EksTaint>,
    subnet_ids: Vec<String>,
    launch_template: Vec<Specification>,
    resources: Vec<Resources>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Scaling {
    #[serde(deserialize_with = "number")]
    min_size: Option<u32>,
    #[serde(deserialize_with = "number")]
    max_size: Option<u32>,
    #[serde(deserialize_with = "number")]
    desired_size: Option<u32>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Resources {
    autoscaling_groups: Vec<Named>,
}

impl Context<'_> {
    /// An attribute that is left to EKS's default is unknown in a plan too. Here it gets that default.
    pub(super) fn node_group(&self, resource: &Resource) -> Result<Declared, DocumentError> {
        let values: Values = resource.parse()?;
        let mut declared = Declared::new(Origin(resource.address.clone()));
        let scaling = values.scaling_config.first().cloned().unwrap_or_default();
        set_sizes(
            &mut declared,
            resource,
            "/scaling_config/0",
            [scaling.min_size, scaling.max_size, scaling.desired_size],
        )?;
        self.check_desired_size(
            &mut declared,
            resource,
            "/scaling_config/0/desired_size",
            "scaling_config[0].desired_size",
        );
        self.set_subnets(&mut declared, resource, "/subnet_ids", values.subnet_ids);
        self.note_unknown_values(&mut declared, resource);

        let template = match values.launch_template.first() {
            Some(specification) => self.template(&mut declared, resource, "/launch_template/0", specification)?,
            None => {
                if resource.is_unknown("/launch_template") {
                    declared.unknown.insert(Unknown::Template);
                }
                declared.add_template(&resource.address, LaunchData::default())
            }
        };
        let data = declared.declaration.templates.get(&template).map(|version| &version.launch_template_data);
        let has_own_image = data.is_some_and(|data| data.image_id.is_some());
        let is_outside = data.is_none();
        let default_image = if has_own_image { "CUSTOM" } else { "" };
        let node_group = NodeGroup {
            nodegroup_name: resource.text("node_group_name").unwrap_or_default(),
            cluster_name: self.cluster_name(resource).unwrap_or_default(),
            version: resource.text("version").unwrap_or_default(),
            capacity_type: Some(resource.text("capacity_type").unwrap_or_else(|| "ON_DEMAND".to_owned())),
            ami_type: resource.text("ami_type").unwrap_or_else(|| default_image.to_owned()),
            instance_types: values.instance_types,
            disk_size: values.disk_size.filter(|size| *size > 0),
            labels: values.labels,
            taints: values.taint,
            tags: values.tags,
            launch_template: is_outside.then(|| template.clone()),
            ..NodeGroup::default()
        };
        if node_group.nodegroup_name.is_empty() {
            declared.name_prefix = resource.text("node_group_name_prefix");
        } else if let Some(group) = values.resources.iter().flat_map(|it| &it.autoscaling_groups).next() {
            declared.record.name.clone_from(&group.name);
        }
        declared.record.launch_template = Some(template);
        declared.node_group = Some(node_group);
        Ok(declared)
    }

    fn note_unknown_values(&self, declared: &mut Declared, resource: &Resource) {
        if resource.is_unknown("/labels") {
            declared.unknown.insert(Unknown::Labels);
        }
        declared.declaration.unknown_labels.extend(resource.unknown_keys("labels").cloned());
        for key in resource.unknown_keys("tags") {
            note_unknown_tag(declared, key);
        }
        if resource.has_unknown("/taint") {
            declared.unknown.insert(Unknown::Taints);
        }
        const TYPES: &str = "/instance_types";
        let trace = self.configuration.trace(resource, TYPES, self.resources);
        let is_left_to_eks = resource.is_unknown(TYPES)
            && !resource.is_hidden(TYPES)
            && trace.resources.is_empty()
            && !trace.has_dead_end;
        if resource.has_unknown(TYPES) && !is_left_to_eks {
            declared.unknown.insert(Unknown::InstanceTypes);
        }
    }

    /// It is often the `id` of a cluster that does not exist yet, which will be that cluster's name.
    fn cluster_name(&self, resource: &Resource) -> Option<String> {
        const CLUSTER: &str = "aws_eks_cluster";
        if let Some(name) = resource.text("cluster_name") {
            return Some(name);
        }
        let mut clusters = self.mentioned(resource, "/cluster_name", CLUSTER);
        if clusters.is_empty() {
            clusters = self.resources.managed(CLUSTER).collect();
        }
        match clusters[..] {
            [cluster] => cluster.text("name"),
            _ => None,
        }
    }
}
