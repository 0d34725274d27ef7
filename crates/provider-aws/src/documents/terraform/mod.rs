//! The output of `terraform show -json` and `tofu show -json`, for a plan or a state.
//!
//! Such a file holds secrets in clear text. Only the attributes that shape a node are read, and one that is marked
//! sensitive counts as unknown unless it is never shown.

mod group;
mod launch;
mod node_group;
mod references;
mod resource;

use std::collections::{BTreeMap, BTreeSet};

use nodecast_core::Finding;
use serde::Deserialize;
use serde_json::Value;

use self::group::Tag;
use self::references::Configuration;
use self::resource::{Resource, ResourceSet};
use super::DocumentError;
use super::declared::{Declared, Resources, Stack, Tool, Unknown};
use crate::gaps::VALUE_ASSUMED;
use crate::records::scalar;

/// The top-level key that marks such a file.
pub(super) const KEY: &str = "format_version";

const GROUP: &str = "aws_autoscaling_group";
const GROUP_TAG: &str = "aws_autoscaling_group_tag";
const NODE_GROUP: &str = "aws_eks_node_group";
const SUBNET: &str = "aws_subnet";

/// Whether it is a raw state file, or a line of `terraform plan -json`.
pub(super) fn is_other_output(document: &Value) -> bool {
    let is_raw_state = document.get("terraform_version").is_some() && document["resources"].is_array();
    is_raw_state || matches!(document["@module"].as_str(), Some("terraform.ui" | "tofu.ui"))
}

/// Whether a file's name says that it is Terraform source or a binary plan.
pub(super) fn is_other_file(name: &str) -> bool {
    [".tf", ".tf.json", ".tofu", "tfplan"].iter().any(|ending| name.ends_with(ending))
}

/// `None` if it is not such a file, or has nothing to do with groups.
pub(super) fn read(document: &Value) -> Result<Option<Stack>, DocumentError> {
    let is_plan = ["planned_values", "resource_changes"].iter().any(|key| document.get(key).is_some());
    let is_state = document["values"].get("root_module").is_some();
    let Some(version) = scalar(&document[KEY]).filter(|_| is_plan || is_state) else { return Ok(None) };
    let object = if is_plan { "the Terraform plan" } else { "the Terraform state" };
    if !matches!(version.split('.').next(), Some("0" | "1")) {
        return Err(DocumentError::new(object, "its format_version is not 0.x or 1.x; use a newer nodecast"));
    }
    if document["errored"] == true {
        return Err(DocumentError::new(object, "planning failed, so it is incomplete; mend the error and plan again"));
    }
    let (prior, planned) = if is_plan {
        ResourceSet::of_plan(document)?
    } else {
        (ResourceSet::default(), ResourceSet::of_state(&document["values"])?)
    };
    let nothing = ResourceSet::default();
    let configuration = Configuration::of(document);
    let stack = Stack {
        tool: if is_plan { Tool::TerraformPlan } else { Tool::TerraformState },
        cluster: None,
        prior: Context { resources: &prior, prior: &nothing, configuration }.read()?,
        planned: Context { resources: &planned, prior: &prior, configuration }.read()?,
    };
    let is_empty = |it: &Resources| it.groups.is_empty() && it.versions.is_empty() && it.tags.is_empty();
    Ok((!is_empty(&stack.prior) || !is_empty(&stack.planned)).then_some(stack))
}

/// The resources of one moment, with what helps to read them.
struct Context<'a> {
    resources: &'a ResourceSet,
    /// The same resources before the plan.
    prior: &'a ResourceSet,
    configuration: Configuration<'a>,
}

impl<'a> Context<'a> {
    fn read(&self) -> Result<Resources, DocumentError> {
        let mut read = Resources::default();
        for resource in self.resources.managed(GROUP) {
            read.groups.push(self.group(resource)?);
        }
        for resource in self.resources.managed(NODE_GROUP) {
            read.groups.push(self.node_group(resource)?);
        }
        for resource in self.resources.managed(GROUP_TAG) {
            self.add_tag(resource, &mut read)?;
        }
        read.versions = self.versions()?;
        read.subnets = self.subnet_zones();
        Ok(read)
    }

    fn subnet_zones(&self) -> BTreeMap<String, String> {
        let subnets = self.resources.iter().filter(|resource| resource.kind == SUBNET);
        subnets.filter_map(|subnet| Some((subnet.text("id")?, subnet.text("availability_zone")?))).collect()
    }

    /// The resources of a kind that an attribute's expression mentions.
    fn mentioned(&self, resource: &Resource, attribute: &str, kind: &str) -> Vec<&'a Resource> {
        let mut mentioned = self.configuration.trace(resource, attribute, self.resources).resources;
        mentioned.retain(|resource| resource.kind == kind);
        mentioned
    }

    /// Takes a group's subnets from `attribute`. Those that do not exist yet are found through the configuration.
    fn set_subnets(&self, declared: &mut Declared, resource: &Resource, attribute: &str, ids: Vec<String>) {
        if !resource.has_unknown(attribute) {
            declared.record.subnets = ids.into_iter().collect();
            return;
        }
        let known = self.subnet_zones();
        let trace = self.configuration.trace(resource, attribute, self.resources);
        let new: Vec<&Resource> = trace.resources.into_iter().filter(|it| it.kind == SUBNET).collect();
        let zones = new.iter().map(|subnet| subnet.text("availability_zone"));
        let zones: Option<BTreeSet<String>> = zones.chain(ids.iter().map(|id| known.get(id).cloned())).collect();
        let zones = zones.unwrap_or_default();

        // A plan shows what an expression mentions, but not which of several subnets it picks.
        let may_pick = zones.len() > 1 && (trace.has_plain_variable || trace.has_dead_end);
        if new.is_empty() || zones.is_empty() || may_pick {
            declared.unknown.insert(Unknown::Subnets);
            return;
        }
        if zones.len() > 1 && new.iter().any(|subnet| subnet.name.index.is_some()) {
            let message = "its subnets do not exist yet, so it is taken to use all those that its source mentions";
            declared.note(Finding::warning(VALUE_ASSUMED, message));
        }
        declared.record.availability_zones = zones.into_iter().collect();
    }

    fn add_tag(&self, resource: &Resource, read: &mut Resources) -> Result<(), DocumentError> {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct GroupTag {
            tag: Vec<Tag>,
        }

        let tags = resource.parse::<GroupTag>()?.tag;
        let name = resource.text("autoscaling_group_name");
        let is_whole = !resource.has_unknown("/tag");
        if let Some(name) = name.as_ref().filter(|_| is_whole) {
            read.tags.extend(tags.into_iter().map(|tag| ((name.clone(), tag.key), tag.value)));
            return Ok(());
        }
        let mentioned = self.configuration.trace(resource, "/autoscaling_group_name", self.resources).resources;
        let is_its_group = |group: &&mut Declared| match &name {
            Some(name) => group.record.name == *name,
            None => mentioned.iter().any(|resource| resource.address == group.origin().0),
        };
        match &mut read.groups.iter_mut().filter(is_its_group).collect::<Vec<_>>()[..] {
            [group] => group::add_tags(group, resource, tags),
            _ => {
                let message =
                    format!("{} is left out: its group or its value is unknown until apply", resource.address);
                read.findings.push(Finding::warning(VALUE_ASSUMED, message));
            }
        }
        Ok(())
    }
}
