//! Whose a group is. Discovery by one tag finds the groups of every cluster in an account.

use std::collections::BTreeSet;

use crate::finding::{Finding, Fix};
use crate::inventory::Group;

/// What the groups whose nodes are here say this cluster is called.
#[derive(Default)]
pub(super) struct ClusterNames<'c> {
    names: BTreeSet<&'c str>,
    /// The tags of the groups that have or had a node here.
    proven_tags: BTreeSet<&'c str>,
}

/// What a group's nodes show of it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Presence {
    Never,
    Formerly,
    /// It has nodes here, all launched under older settings.
    Outdated,
    Current,
}

impl<'c> ClusterNames<'c> {
    pub(super) fn learn(&mut self, group: &'c Group, presence: Presence) {
        let tags = group.cluster_tags.iter().map(String::as_str);
        if presence >= Presence::Formerly {
            self.proven_tags.extend(tags.clone());
        }
        if presence >= Presence::Outdated {
            self.names.extend(tags);
        }
        // Only a node that booted with today's user data shows that it leads here.
        if presence == Presence::Current {
            self.names.extend(group.joins_cluster.as_deref());
        }
    }

    /// Whether a group's instances are surely this cluster's.
    pub(super) fn owns(&self, group: &Group, presence: Presence) -> bool {
        presence >= Presence::Formerly || group.cluster_tags.iter().any(|tag| self.proven_tags.contains(tag.as_str()))
    }

    /// The finding on a group whose tags or user data name another cluster. With no name known, no group has one.
    pub(super) fn foreign(&self, group: &Group) -> Option<Finding> {
        let here = self.names.first()?;
        let is_ours = |name: &String| self.names.contains(name.as_str());
        let claim = match (group.cluster_tags.first(), &group.joins_cluster) {
            (Some(other), _) if !group.cluster_tags.iter().any(is_ours) => format!("its tags name the cluster {other}"),
            (_, Some(other)) if !is_ours(other) => format!("its user data joins the cluster {other}"),
            _ => return None,
        };
        let message = format!("{claim}, and the nodes here are of {here}, so it is neither grown nor cleaned up");
        let fix = Fix::advice("discover groups by this cluster's own tag too, or correct the name");
        Some(Finding::warning("group-foreign", message).on_group(&group.name).fixed_by(fix))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn group(tags: &[&str], joins: Option<&str>) -> Group {
        let cluster_tags = tags.iter().map(|tag| (*tag).to_owned()).collect();
        Group { cluster_tags, joins_cluster: joins.map(str::to_owned), ..Group::default() }
    }

    #[test]
    fn a_group_is_foreign_if_its_tags_or_its_user_data_say_so() {
        let ours = group(&["prod"], None);
        let mut names = ClusterNames::default();
        names.learn(&ours, Presence::Current);
        let is_foreign = |tags, joins| names.foreign(&group(tags, joins)).is_some();
        assert!(is_foreign(&["staging"], None) && is_foreign(&["prod"], Some("staging")));
        assert!(!is_foreign(&[], None) && !is_foreign(&["old", "prod"], Some("prod")));
    }

    #[test]
    fn a_group_that_only_had_nodes_makes_none_foreign_but_vouches_for_its_tag() {
        let emptied = group(&["prod"], None);
        let mut names = ClusterNames::default();
        names.learn(&emptied, Presence::Formerly);
        assert!(names.foreign(&group(&["staging"], None)).is_none());
        assert!(names.owns(&group(&["prod"], None), Presence::Never));
        assert!(!names.owns(&group(&["staging"], None), Presence::Never));
        assert!(!names.owns(&group(&[], None), Presence::Never));
    }

    #[test]
    fn user_data_that_no_node_has_booted_with_does_not_name_this_cluster() {
        let moved = group(&["prod"], Some("staging"));
        let mut names = ClusterNames::default();
        names.learn(&moved, Presence::Outdated);
        assert!(names.foreign(&moved).is_some());
    }
}
