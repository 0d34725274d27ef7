//! The clusters that a group's tags say it belongs to.

use std::collections::BTreeSet;

use super::AUTOSCALER;
use super::discovery::ENABLED;
use super::near_miss::edits;
use crate::records::Tags;

/// Followed by a cluster's name. The value is `owned` or `shared`.
const MEMBERSHIP: &str = "kubernetes.io/cluster/";
/// The keys under which EKS, kOps and eksctl put a cluster's name.
const NAME_KEYS: [&str; 5] = [
    "eks:cluster-name",
    "aws:eks:cluster-name",
    "KubernetesCluster",
    "alpha.eksctl.io/cluster-name",
    "eksctl.cluster.k8s.io/v1alpha1/cluster-name",
];

pub(crate) fn clusters(tags: &Tags) -> BTreeSet<String> {
    let mut names = owned_under(tags, MEMBERSHIP);
    if names.is_empty() {
        names.extend(tags.keys().filter_map(|key| name_under(key, MEMBERSHIP)));
    }
    let values = NAME_KEYS.iter().filter_map(|key| tags.get(*key));
    names.extend(values.map(|name| name.trim()).filter(|name| !name.is_empty()));
    // Discovery tags get copied from one cluster to the next, so they count only where nothing else tells.
    if names.is_empty() {
        names = owned_under(tags, AUTOSCALER);
        names.retain(|name| edits(name, ENABLED).is_none());
    }
    names.into_iter().map(str::to_owned).collect()
}

fn owned_under<'t>(tags: &'t Tags, prefix: &str) -> BTreeSet<&'t str> {
    let owned = tags.iter().filter(|(_, value)| *value == "owned");
    owned.filter_map(|(key, _)| name_under(key, prefix)).collect()
}

fn name_under<'k>(key: &'k str, prefix: &str) -> Option<&'k str> {
    key.strip_prefix(prefix).map(str::trim).filter(|name| !name.is_empty() && !name.contains('/'))
}
