//! The output of the AWS CLI, gathered into an account.

mod copies;
mod kind;
#[cfg(feature = "files")]
mod reader;

use std::collections::{BTreeMap, BTreeSet};

use nodecast_core::{Finding, Fix, Inventory};

use serde_json::Value;

use self::copies::Copies;
use self::kind::Kind;
use crate::account::Account;
use crate::commands::Aws;
use crate::convert::{self, unreadable_group};
use crate::records::{
    DEFAULT, GroupRecord, LATEST, LaunchData, NodeGroup, TemplateRef, TemplateVersion, TypeRecord, parse, scalar,
};
use crate::selection::Selection;

/// What `aws … describe-…` printed. The order in which documents are added changes nothing.
#[derive(Clone, Debug, Default)]
pub struct Documents {
    groups: Copies<String, GroupRecord>,
    /// Why a group could not be read, by its name.
    unreadable: BTreeSet<(Option<String>, String)>,
    versions: Vec<TemplateVersion>,
    configurations: Copies<String, LaunchData>,
    node_groups: Copies<(String, String), NodeGroup>,
    types: Copies<String, TypeRecord>,
    zone_ids: Copies<String, String>,
    /// Whether each list has had a page without a `NextToken`. Each launch template has a list of its own.
    ended: BTreeMap<(Kind, String), bool>,
}

/// An AWS document that is not as the CLI prints it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{object}: {cause}")]
pub struct DocumentError {
    object: String,
    cause: String,
}

impl Documents {
    /// The top-level keys of the outputs that are read.
    pub const KEYS: &[&str] = &[
        Kind::Group.key(),
        Kind::Configuration.key(),
        Kind::Template.key(),
        Kind::Type.key(),
        Kind::Zone.key(),
        Kind::NodeGroup.key(),
    ];

    /// Takes a command's whole output, a bare `--query` array, or one element of such an array.
    ///
    /// Returns false, and keeps nothing, if it is none of those.
    ///
    /// # Errors
    /// If a field has the wrong type. In a group, that is a finding instead, so that the others are still planned.
    pub fn add(&mut self, document: &Value) -> Result<bool, DocumentError> {
        if let Some(kind) = Kind::of_record(document) {
            return self.add_record(kind, document).map(|()| true);
        }
        let mut recognised = false;
        for element in document.as_array().into_iter().flatten() {
            recognised |= self.add(element)?;
        }
        for kind in Kind::ALL {
            if let Some(content) = document.get(kind.key()).filter(|content| kind.may_be(content)) {
                self.add_page(kind, content, document["NextToken"].as_str().is_some_and(|token| !token.is_empty()))?;
                recognised = true;
            }
        }
        Ok(recognised)
    }

    /// The selected groups, and what is wrong with them or missing from the documents.
    pub fn inventory(&self, selection: &Selection) -> Inventory {
        let mut inventory = convert::inventory(&self.account(), selection);
        let findings = &mut inventory.findings;
        if selection.is_everything() {
            findings.extend(self.node_groups.newest().flat_map(|(_, node_group)| self.absent_groups(node_group)));
        }
        // An unreadable group is not also a missing one.
        let unreadable: BTreeSet<_> = self.unreadable.iter().map(|(name, _)| name).collect();
        findings.retain(|finding| finding.code != convert::GROUP_MISSING || !unreadable.contains(&finding.group));

        let may_be_selected = |name: &Option<String>| {
            selection.named.is_empty()
                || !selection.tags.is_empty()
                || name.as_ref().is_none_or(|name| selection.named.contains_key(name))
        };
        let unreadable_ones = self.unreadable.iter().filter(|(name, _)| may_be_selected(name));
        findings.extend(unreadable_ones.map(|(name, cause)| unreadable_group(name.as_deref(), cause)));
        findings.extend(inventory.groups.iter().filter(|group| self.groups.is_ambiguous(&group.name)).map(|group| {
            Finding::warning("group-repeated", "the input has copies of it that differ, and none is newer")
                .on_group(&group.name)
                .fixed_by(Fix::advice("keep only the latest output of describe-auto-scaling-groups"))
        }));
        findings.extend(self.cut_lists());
        findings.sort();
        inventory
    }

    fn add_page(&mut self, kind: Kind, content: &Value, has_token: bool) -> Result<(), DocumentError> {
        let records = match content {
            Value::Null => &[],
            Value::Array(records) => &records[..],
            Value::Object(_) if kind == Kind::NodeGroup => std::slice::from_ref(content),
            _ => return Err(DocumentError { object: kind.key().to_owned(), cause: "expected a list".to_owned() }),
        };
        records.iter().try_for_each(|record| self.add_record(kind, record))?;
        let names: BTreeSet<_> = records.iter().filter_map(|record| kind.name(record)).collect();
        let list = names.first().filter(|_| kind == Kind::Template && names.len() == 1);
        *self.ended.entry((kind, list.cloned().unwrap_or_default())).or_default() |= !has_token;
        Ok(())
    }

    fn add_record(&mut self, kind: Kind, record: &Value) -> Result<(), DocumentError> {
        let name = kind.name(record);
        let object =
            name.as_ref().map_or_else(|| format!("an entry of {}", kind.key()), |name| format!("{kind} {name:?}"));
        if !record.is_object() {
            return Err(DocumentError { object, cause: "expected an object".to_owned() });
        }
        let outcome = match &name {
            Some(name) => self.store(kind, name.clone(), record),
            None => Err(format!("it has no {}", kind.name_field())),
        };
        match outcome {
            Err(cause) if kind == Kind::Group => {
                self.unreadable.insert((name, cause));
                Ok(())
            }
            outcome => outcome.map_err(|cause| DocumentError { object, cause }),
        }
    }

    fn store(&mut self, kind: Kind, name: String, record: &Value) -> Result<(), String> {
        match kind {
            Kind::Group => {
                let group: GroupRecord = parse(record)?;
                if let Some(flaw) = group.flaw() {
                    return Err(flaw);
                }
                self.groups.add(name, group.created_time, group);
            }
            Kind::Template => self.versions.push(parse(record)?),
            Kind::Configuration => {
                let created = record["CreatedTime"].as_str().and_then(|time| time.parse().ok());
                self.configurations.add(name, created, parse(record)?);
            }
            Kind::NodeGroup => {
                let node_group: NodeGroup = parse(record)?;
                self.node_groups.add((node_group.cluster_name.clone(), name), node_group.modified_at, node_group);
            }
            Kind::Type => self.types.add(name, None, parse(record)?),
            Kind::Zone => {
                if let Some(id) = scalar(&record["ZoneId"]) {
                    self.zone_ids.add(name, None, id);
                }
            }
        }
        Ok(())
    }

    fn account(&self) -> Account {
        let mut account = Account {
            groups: self.groups.to_map(),
            configurations: self.configurations.to_map(),
            zone_ids: self.zone_ids.to_map(),
            ..Account::default()
        };
        account.catalog.records = self.types.to_map();
        let node_groups: Vec<&NodeGroup> = self.node_groups.newest().map(|(_, node_group)| node_group).collect();
        for group in account.groups.values() {
            let tagged = |it: &&&NodeGroup| group.node_group() == Some((&it.cluster_name, &it.nodegroup_name));
            let owner = node_groups.iter().find(tagged).or_else(|| node_groups.iter().find(|it| it.owns(&group.name)));
            for reference in group.templates().chain(owner.and_then(|owner| owner.launch_template.as_ref())) {
                account.templates.extend(self.resolve(reference).map(|version| (reference.clone(), version.clone())));
            }
            account.node_groups.extend(owner.map(|&owner| (group.name.clone(), owner.clone())));
        }
        account
    }

    fn resolve(&self, reference: &TemplateRef) -> Option<&TemplateVersion> {
        let wanted = |version: &&TemplateVersion| match reference.version() {
            LATEST => true,
            // A version written by hand may not say.
            DEFAULT => version.default_version != Some(false),
            _ => reference.number() == Some(version.number()),
        };
        let is_default = reference.version() == DEFAULT;
        self.versions.iter().filter(|version| version.is_of(reference)).filter(wanted).max_by_key(|version| {
            let flagged = is_default && version.default_version == Some(true);
            (flagged, version.number(), version.create_time, format!("{version:?}"))
        })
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
        names.filter(|name| !self.groups.contains(name)).map(|name| {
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
