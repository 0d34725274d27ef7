//! Near misses of the tags by which groups are discovered.

use nodecast_core::{Finding, Severity};

use super::near_miss::{around_autoscaler, edits};
use super::{AUTOSCALER, misspelt};

use crate::records::GroupRecord;
use crate::selection::Selection;

pub(super) const ENABLED: &str = "enabled";

pub(crate) fn misspelt_discovery_tags(group: &GroupRecord, selection: &Selection) -> Vec<Finding> {
    let holder = group.tag_holder();
    let finding = |key: &str, right: &str, value: &str| misspelt(&group.tags, holder, key, right, value);
    if !selection.includes(group) {
        // Only a group that would be discovered once mended: any other belongs to someone else.
        let mut findings = Vec::new();
        for (right, wanted) in &selection.tags {
            let suits = |value: &String| wanted.as_ref().is_none_or(|wanted| wanted == value);
            let near = |key: &str| !group.tags.contains_key(right) && is_near(group, key, right);
            match group.tags.iter().find(|(key, value)| (*key == right || near(key)) && suits(value)) {
                Some((key, value)) => findings.extend(finding(key, right, value)),
                None => return Vec::new(),
            }
        }
        return findings;
    }
    let unasked = group.tags.iter().filter(|(key, _)| !selection.tags.contains_key(*key));
    let findings = unasked.filter_map(|(key, value)| {
        let right = usual_key(group, key, value).filter(|right| !group.tags.contains_key(right))?;
        let mut finding = finding(key, &right, value)?;
        // The flags are known, and find the group all the same.
        if !selection.is_everything() {
            finding.severity = Severity::Warning;
        }
        Some(finding)
    });
    findings.collect()
}

/// Whether `key` is a near miss of `right`. The last segment may be a cluster's name, so it has to be exact.
fn is_near(group: &GroupRecord, key: &str, right: &str) -> bool {
    match right.strip_prefix(AUTOSCALER) {
        Some(ENABLED) => around_autoscaler(key).is_some_and(|(_, rest)| means_enabled(group, rest)),
        Some(cluster) => around_autoscaler(key).is_some_and(|(_, rest)| rest == cluster),
        None => match (key.rsplit_once('/'), right.rsplit_once('/')) {
            (Some((prefix, last)), Some((fixed, name))) => last == name && edits(prefix, fixed).is_some(),
            _ => false,
        },
    }
}

/// The usual discovery tag that this one is, or nearly is.
fn usual_key(group: &GroupRecord, key: &str, value: &str) -> Option<String> {
    let (domain, rest) = around_autoscaler(key)?;
    if means_enabled(group, rest) {
        return Some(format!("{AUTOSCALER}{ENABLED}"));
    }
    // Under a company's own domain, any word may follow.
    let is_ours = ["k8s.io", "kubernetes.io"].into_iter().any(|ours| edits(domain, ours).is_some());
    let may_be_cluster = !rest.is_empty() && !rest.contains('/') && super::near_miss::template_tag(key).is_none();
    (may_be_cluster && (is_ours || value == "owned" || is_cluster(group, rest))).then(|| format!("{AUTOSCALER}{rest}"))
}

fn means_enabled(group: &GroupRecord, word: &str) -> bool {
    edits(word, ENABLED).is_some() && !is_cluster(group, word)
}

/// Whether the group's other tags show this to be its cluster's name.
fn is_cluster(group: &GroupRecord, name: &str) -> bool {
    group.tags.contains_key(&format!("kubernetes.io/cluster/{name}"))
        || group.tags.get("eks:cluster-name").is_some_and(|cluster| cluster == name)
        || name != ENABLED && group.tags.get(&format!("{AUTOSCALER}{name}")).is_some_and(|value| value == "owned")
}
