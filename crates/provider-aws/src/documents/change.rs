//! The groups on both sides of a change.
//!
//! The side after a change may say little: one plan, one eksctl file or one edited node group. Whatever it does not
//! speak of is as it was before.

use std::collections::BTreeSet;

use nodecast_core::{Inventory, Severity};

use super::Documents;
use super::assembly::{Assembly, Entry};
use super::declared::{Stack, Tool};
use crate::convert::GROUP_MISSING;
use crate::labels::EKSCTL_NODE_GROUP;
use crate::selection::Selection;
use crate::tags;

impl Documents {
    /// The inventories before and after a change. The last [layer](Self::start_layer) of `after` is the change.
    ///
    /// A Terraform plan in `after` gives the side before its prior state, so both may be the same documents.
    ///
    /// ```
    /// use nodecast_aws::{Documents, Selection};
    /// use serde_json::json;
    ///
    /// let config = |max: u32| {
    ///     let mut documents = Documents::default();
    ///     let group = json!({"name": "db", "minSize": 0, "maxSize": max});
    ///     let config = json!({
    ///         "apiVersion": "eksctl.io/v1alpha5", "kind": "ClusterConfig",
    ///         "metadata": {"name": "prod"}, "managedNodeGroups": [group],
    ///     });
    ///     documents.add(&config).map(|_| documents)
    /// };
    /// let (before, after) = Documents::compare(&config(3)?, &config(6)?, &Selection::default());
    /// assert_eq!(before.groups[0].max, 3);
    /// assert_eq!(after.groups[0].max, 6);
    /// # Ok::<(), nodecast_aws::DocumentError>(())
    /// ```
    pub fn compare(before: &Self, after: &Self, selection: &Selection) -> (Inventory, Inventory) {
        let live = Assembly::new(before, None);
        let mut old = live.clone();
        for (place, stack) in &before.stacks {
            if stack.tool != Tool::TerraformPlan || !after.holds(stack) {
                old.apply(place, stack);
            }
        }
        for (place, stack) in &after.stacks {
            old.add_prior(place, stack);
        }

        let merged = after.over(before);
        let mut new = Assembly::new(&merged, Some(&live));
        // `own` is the change itself. `shared` came with it, but from an earlier layer.
        let (own, shared): (Vec<_>, Vec<_>) =
            after.stacks.iter().partition(|(place, _)| place.layer == after.place.layer);
        let inherited = if after.lists_groups() { shared } else { before.stacks.iter().collect() };
        // The groups that are gone, unless the change declares them again.
        let mut unclaimed = BTreeSet::new();
        for (place, stack) in inherited.into_iter().filter(|(_, stack)| own.iter().all(|(_, own)| own != stack)) {
            // These come before the change, although their layer may have the same number.
            let mut earlier = place.clone();
            earlier.layer = usize::MAX - place.layer;
            let names = new.apply(&earlier, stack);
            let is_shared = after.holds(stack) && before.place.layer == after.place.layer;
            if !is_shared && own.iter().any(|(_, own)| takes_the_place_of(own, stack)) {
                unclaimed.extend(names);
            }
        }
        for (_, stack) in &own {
            if let Some(cluster) = stack.cluster.as_ref().filter(|_| !before.has_eksctl_file_like(stack)) {
                let of_cluster = new.entries.iter().filter(|(_, entry)| is_eksctls_to_delete(entry, cluster));
                unclaimed.extend(of_cluster.map(|(name, _)| name.clone()));
            }
        }
        for (place, stack) in own {
            let names = new.apply(place, stack);
            unclaimed.retain(|name| !names.contains(name));
        }
        new.entries.retain(|name, _| !unclaimed.contains(name));
        // Before a first apply there is nothing for the flags to find.
        let old_selection = if old.entries.is_empty() { &Selection::default() } else { selection };
        let old = before.finish(old, old_selection);
        let mut new = merged.finish(new, selection);
        // A node group's record may outlive a group that the change removes.
        let was_there = |name: &String| old.groups.iter().any(|group| group.name == *name);
        new.findings.retain(|finding| {
            let is_leftover = finding.code == GROUP_MISSING && finding.severity == Severity::Warning;
            !(is_leftover && finding.group.as_ref().is_some_and(was_there))
        });
        (old, new)
    }

    fn holds(&self, stack: &Stack) -> bool {
        self.stacks.iter().any(|(_, own)| own == stack)
    }

    fn has_eksctl_file_like(&self, stack: &Stack) -> bool {
        self.stacks.iter().any(|(_, own)| own.cluster == stack.cluster)
    }

    /// Whether the last layer lists Auto Scaling groups. A group that such a list lacks is gone.
    fn lists_groups(&self) -> bool {
        self.outputs.listing_layer == Some(self.place.layer)
    }

    /// These documents, with the records of `before` that the last layer does not speak of.
    fn over(&self, before: &Self) -> Self {
        let mut merged = self.clone();
        let layer = self.place.layer;
        let outputs = &mut merged.outputs;
        if !self.lists_groups() {
            outputs.groups.inherit(&before.outputs.groups, layer, |_| true);
            merged.saved = merged.saved.or_else(|| before.saved.clone());
        } else if before.place.layer < layer {
            outputs.groups.keep_only_layer(layer);
        }
        let groups = outputs.groups.clone();
        let has_group =
            |node_group: &_| groups.newest().any(|group| before.outputs.owner_of(group) == Some(node_group));
        outputs.node_groups.inherit(&before.outputs.node_groups, layer, has_group);
        if !self.lists_groups() && !outputs.versions.has_layer(layer) {
            outputs.versions.inherit(&before.outputs.versions, layer, |_| true);
        }
        outputs.configurations.inherit(&before.outputs.configurations, layer, |_| true);
        outputs.types.inherit(&before.outputs.types, layer, |_| true);
        outputs.zone_ids.inherit(&before.outputs.zone_ids, layer, |_| true);
        outputs.subnets.inherit(&before.outputs.subnets, layer, |_| true);
        merged
    }
}

/// Whether a group that `old` declares and `new` does not is gone. A plan with a prior state names what it deletes.
fn takes_the_place_of(new: &Stack, old: &Stack) -> bool {
    (new.tool == Tool::Eksctl) == (old.tool == Tool::Eksctl) && new.prior.groups.is_empty()
}

/// Whether `eksctl delete nodegroup --only-missing` would delete the group, were the file not to name it.
fn is_eksctls_to_delete(entry: &Entry, cluster: &str) -> bool {
    let is_terraforms = entry.record.origin().is_some_and(|origin| !origin.is_eksctl());
    let is_eksctls = entry.record.tags.contains_key(EKSCTL_NODE_GROUP)
        && tags::clusters(&entry.record.tags).contains(cluster)
        || entry.record.name.starts_with(&format!("eksctl-{cluster}-nodegroup-"));
    !is_terraforms && (is_eksctls || entry.managed_by().is_some_and(|(owner, _)| owner == cluster))
}
