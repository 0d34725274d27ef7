//! Finds the known group that each declared group stands for.
//!
//! The surest rule goes first for all of them, so that a prefix never takes a group that another names in full.

use std::collections::{BTreeMap, BTreeSet};

use super::assembly::Entry;
use super::declared::Declared;
use crate::labels::EKSCTL_NODE_GROUP;
use crate::tags;

type Rule = fn(&Declared, &Entry) -> bool;

const RULES: [Rule; 5] = [has_its_name, is_its_node_group, is_its_eksctl_group, has_its_address, has_its_prefix];

/// For each declared group, the name of the entry that it stands for. No entry is taken twice.
pub(super) fn pair(declared: &[Declared], entries: &BTreeMap<String, Entry>) -> Vec<Option<String>> {
    let mut names = vec![None; declared.len()];
    let mut taken = BTreeSet::new();
    for rule in RULES {
        for (group, name) in declared.iter().zip(&mut names).filter(|(_, name)| name.is_none()) {
            // Generated names start with the time, so the last is the newest.
            let found = entries.iter().rfind(|(name, entry)| !taken.contains(name) && rule(group, entry));
            if let Some((found, _)) = found {
                taken.insert(found);
                *name = Some(found.clone());
            }
        }
    }
    names
}

fn has_its_name(declared: &Declared, entry: &Entry) -> bool {
    declared.record.name == entry.record.name
}

fn is_its_node_group(declared: &Declared, entry: &Entry) -> bool {
    let Some(node_group) = &declared.node_group else { return false };
    !node_group.nodegroup_name.is_empty() && managed_name(declared, entry) == Some(&node_group.nodegroup_name)
}

fn is_its_eksctl_group(declared: &Declared, entry: &Entry) -> bool {
    let Some(name) = declared.record.tags.get(EKSCTL_NODE_GROUP) else { return false };
    if declared.node_group.is_some() || entry.managed_by().is_some() || !declared.origin().is_eksctl() {
        return false;
    }
    let clusters = tags::clusters(&declared.record.tags);
    // CloudFormation names the group after its stack, which is all that a snapshot keeps.
    let is_of_stack = |cluster| entry.record.name.starts_with(&format!("eksctl-{cluster}-nodegroup-{name}-NodeGroup-"));
    let is_tagged = entry.record.tags.get(EKSCTL_NODE_GROUP) == Some(name)
        && !clusters.is_disjoint(&tags::clusters(&entry.record.tags));
    is_tagged || clusters.iter().any(is_of_stack)
}

/// A resource that is given another name is another group.
fn has_its_address(declared: &Declared, entry: &Entry) -> bool {
    let name = declared.node_group.as_ref().map_or(&declared.record.name, |node_group| &node_group.nodegroup_name);
    name.is_empty() && entry.record.origin() == Some(declared.origin())
}

fn has_its_prefix(declared: &Declared, entry: &Entry) -> bool {
    let name = match declared.node_group {
        Some(_) => managed_name(declared, entry),
        None => Some(entry.record.name.as_str()),
    };
    let suffix = name.zip(declared.name_prefix.as_deref()).and_then(|(name, prefix)| name.strip_prefix(prefix));
    suffix.is_some_and(is_generated)
}

/// The name of the entry's node group, if that is in the declared group's cluster.
fn managed_name<'e>(declared: &Declared, entry: &'e Entry) -> Option<&'e str> {
    let wanted = declared.node_group.as_ref()?.cluster_name.as_str();
    let (cluster, name) = entry.managed_by()?;
    (wanted.is_empty() || cluster.is_empty() || cluster == wanted).then_some(name)
}

/// Whether Terraform may have made this up: the time in digits, and a counter in hex. So `web-` is no prefix of
/// `web-gpu-2026…`.
fn is_generated(suffix: &str) -> bool {
    const DATE: usize = "20260102".len();
    suffix.bytes().take_while(u8::is_ascii_digit).count() >= DATE && suffix.bytes().all(|byte| byte.is_ascii_hexdigit())
}
