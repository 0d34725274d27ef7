//! The records that the AWS CLI printed.

use std::collections::{BTreeMap, BTreeSet};

use nodecast_core::{Finding, Fix, Inventory};
use serde_json::Value;

use super::DocumentError;
use super::copies::{Copies, Place};
use super::kind::Kind;
use crate::commands::Aws;
use crate::convert::{self, unreadable_group};
use crate::records::{GroupRecord, LaunchData, NodeGroup, TemplateVersion, TypeRecord, parse, scalar};
use crate::selection::Selection;

#[derive(Clone, Debug, Default)]
pub(super) struct Outputs {
    pub groups: Copies<String, GroupRecord>,
    /// By the template's id, or else its name, and the number.
    pub versions: Copies<(String, u64), TemplateVersion>,
    pub configurations: Copies<String, LaunchData>,
    /// By cluster and name.
    pub node_groups: Copies<(String, String), NodeGroup>,
    pub types: Copies<String, TypeRecord>,
    pub zone_ids: Copies<String, String>,
    /// Zones by subnet id.
    pub subnets: Copies<String, String>,
    /// The last layer that lists Auto Scaling groups, if only to say that there are none.
    pub listing_layer: Option<usize>,
    /// Why a group could not be read, by its name.
    unreadable: BTreeSet<(Option<String>, String)>,
    /// Whether each list has had a page without a `NextToken`. Each launch template has a list of its own.
    ended: BTreeMap<(Kind, String), bool>,
}

impl Outputs {
    /// Takes a command's whole output, or one of its records. Returns false if it is neither.
    pub(super) fn add(&mut self, document: &Value, place: &Place) -> Result<bool, DocumentError> {
        if let Some(kind) = Kind::of_record(document) {
            return self.add_record(kind, document, place).map(|()| true);
        }
        let mut recognised = false;
        for kind in Kind::ALL {
            if let Some(content) = document.get(kind.key()).filter(|content| kind.may_be(content)) {
                let has_token = document["NextToken"].as_str().is_some_and(|token| !token.is_empty());
                self.add_page(kind, content, has_token, place)?;
                recognised = true;
            }
        }
        Ok(recognised)
    }

    fn add_page(&mut self, kind: Kind, content: &Value, has_token: bool, place: &Place) -> Result<(), DocumentError> {
        let records = match content {
            Value::Null => &[],
            Value::Array(records) => &records[..],
            Value::Object(_) if kind == Kind::NodeGroup => std::slice::from_ref(content),
            _ => return Err(DocumentError::new(kind.key(), "expected a list")),
        };
        if kind == Kind::Group {
            self.listing_layer = Some(place.layer);
        }
        records.iter().try_for_each(|record| self.add_record(kind, record, place))?;
        let names: BTreeSet<_> = records.iter().filter_map(|record| kind.name(record)).collect();
        let list = names.first().filter(|_| kind == Kind::Template && names.len() == 1);
        *self.ended.entry((kind, list.cloned().unwrap_or_default())).or_default() |= !has_token;
        Ok(())
    }

    fn add_record(&mut self, kind: Kind, record: &Value, place: &Place) -> Result<(), DocumentError> {
        let name = kind.name(record);
        let object = match &name {
            Some(name) => format!("{kind} {name:?}"),
            None => format!("an entry of {}", kind.key()),
        };
        if !record.is_object() {
            return Err(DocumentError::new(object, "expected an object"));
        }
        let outcome = match &name {
            Some(name) => self.store(kind, name.clone(), record, place),
            None => Err(format!("it has no {}", kind.name_field())),
        };
        if kind != Kind::Group {
            return outcome.map_err(|cause| DocumentError::new(object, cause));
        }
        self.listing_layer = Some(place.layer);
        if let Err(cause) = outcome {
            self.unreadable.insert((name, cause));
        }
        Ok(())
    }

    fn store(&mut self, kind: Kind, name: String, record: &Value, place: &Place) -> Result<(), String> {
        match kind {
            Kind::Group => {
                let group: GroupRecord = parse(record)?;
                if let Some(flaw) = group.flaw() {
                    return Err(flaw);
                }
                self.groups.add(name, place, group.created_time, group);
            }
            Kind::Template => {
                let version: TemplateVersion = parse(record)?;
                let key = (version.launch_template_id.clone().unwrap_or(name), version.number());
                self.versions.add(key, place, version.create_time, version);
            }
            Kind::Configuration => {
                let created = record["CreatedTime"].as_str().and_then(|time| time.parse().ok());
                self.configurations.add(name, place, created, parse(record)?);
            }
            Kind::NodeGroup => {
                let node_group: NodeGroup = parse(record)?;
                let key = (node_group.cluster_name.clone(), name);
                self.node_groups.add(key, place, node_group.modified_at, node_group);
            }
            Kind::Type => self.types.add(name, place, None, parse(record)?),
            Kind::Zone => {
                if let Some(id) = scalar(&record["ZoneId"]) {
                    self.zone_ids.add(name, place, None, id);
                }
            }
            Kind::Subnet => {
                if let Some(zone) = scalar(&record["AvailabilityZone"]) {
                    self.subnets.add(name, place, None, zone);
                }
            }
        }
        Ok(())
    }

    /// The managed node group that an Auto Scaling group belongs to.
    pub(super) fn owner_of(&self, group: &GroupRecord) -> Option<&NodeGroup> {
        let key = group.node_group().map(|(cluster, name)| (cluster.to_owned(), name.to_owned()));
        let tagged = key.and_then(|key| self.node_groups.get(&key));
        tagged.or_else(|| self.node_groups.newest().find(|node_group| node_group.owns(&group.name)))
    }

    /// Adds the findings about these records to an inventory that was made from them.
    pub(super) fn add_findings(&self, inventory: &mut Inventory, selection: &Selection) {
        let Inventory { groups, findings, .. } = inventory;
        if selection.is_everything() {
            for node_group in self.node_groups.newest() {
                let is_there = groups.iter().any(|group| group.aliases.contains(&node_group.nodegroup_name));
                if !is_there {
                    findings.extend(self.absent_groups(node_group));
                }
            }
        }
        // An unreadable group is not also a missing one.
        let unreadable: BTreeSet<_> = self.unreadable.iter().map(|(name, _)| name).collect();
        findings.retain(|finding| finding.code != convert::GROUP_MISSING || !unreadable.contains(&finding.group));
        for (name, cause) in &self.unreadable {
            // Its tags could not be read, so discovery might have chosen it.
            let is_ruled_out = selection.tags.is_empty()
                && !selection.named.is_empty()
                && name.as_ref().is_some_and(|name| !selection.named.contains_key(name));
            if !is_ruled_out {
                findings.push(unreadable_group(name.as_deref(), cause));
            }
        }
        for (name, files) in self.groups.ambiguous() {
            if groups.iter().any(|group| group.name == *name) {
                findings.push(group_repeated(files).on_group(name));
            }
        }
        let node_groups =
            self.node_groups.ambiguous().map(|((_, name), files)| (format!("the node group {name}"), files));
        let versions = (self.versions.ambiguous())
            .map(|((name, number), files)| (format!("version {number} of the launch template {name}"), files));
        let configurations =
            self.configurations.ambiguous().map(|(name, files)| (format!("the launch configuration {name}"), files));
        for (object, files) in node_groups.chain(versions).chain(configurations) {
            let message = format!("the copies of {object}{} differ, and nothing says which is newer", in_files(files));
            findings.push(Finding::warning("copies-differ", message).fixed_by(Fix::advice("keep one copy")));
        }
        findings.extend(self.cut_lists());
    }

    fn cut_lists(&self) -> impl Iterator<Item = Finding> {
        self.ended.iter().filter(|(_, ended)| !**ended).map(|((kind, name), _)| {
            let of = if name.is_empty() { String::new() } else { format!(" of {name}") };
            let message = format!("the last page of {}{of} has a NextToken, so the list is incomplete", kind.key());
            Finding::warning("list-incomplete", message)
                .fixed_by(Fix::advice("run the command again without --max-items or --no-paginate"))
        })
    }

    /// A node group alone gives neither zones nor instances, so nothing can be planned for it.
    fn absent_groups(&self, node_group: &NodeGroup) -> impl Iterator<Item = Finding> {
        let names = node_group.resources.auto_scaling_groups.iter().map(|group| &group.name);
        names.filter(|name| self.groups.get(name).is_none()).map(|name| {
            let NodeGroup { nodegroup_name, cluster_name, .. } = node_group;
            let message = format!(
                "the node group {nodegroup_name} of the cluster {cluster_name} is left out: \
                 its Auto Scaling group is not in the input"
            );
            let describe = Aws::new("autoscaling", "describe-auto-scaling-groups");
            Finding::warning(convert::GROUP_MISSING, message)
                .on_group(name)
                .fixed_by(describe.option("auto-scaling-group-names", name).in_region(None))
        })
    }
}

pub(super) fn group_repeated(files: &BTreeSet<String>) -> Finding {
    Finding::warning("group-repeated", format!("the copies of it{} differ, and none is newer", in_files(files)))
        .fixed_by(Fix::advice("keep only the latest copy"))
}

fn in_files(files: &BTreeSet<String>) -> String {
    let names: Vec<&str> = files.iter().map(String::as_str).filter(|name| !name.is_empty()).collect();
    if names.is_empty() { String::new() } else { format!(" in {}", names.join(" and ")) }
}
