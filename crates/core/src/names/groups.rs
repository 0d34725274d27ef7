//! A cloud makes up a long name for a managed group. People know it by its alias.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{NameError, find_name};
use crate::inventory::Group;

/// The name to show for each group: its first alias, unless another group goes by that too.
///
/// It serializes to an object from name to alias.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct GroupNames(BTreeMap<String, String>);

impl GroupNames {
    /// The names for these groups. A group may be given twice, as from before and after a change.
    pub fn new<'g>(groups: impl IntoIterator<Item = &'g Group>) -> Self {
        let mut bearers = BTreeMap::<&str, BTreeSet<&str>>::new();
        let mut aliases = BTreeMap::<&str, &str>::new();
        for group in groups {
            for name in group.aliases.iter().chain([&group.name]) {
                bearers.entry(name).or_default().insert(&group.name);
            }
            if let Some(alias) = group.aliases.first().filter(|alias| !alias.is_empty() && **alias != group.name) {
                aliases.insert(&group.name, alias);
            }
        }
        aliases.retain(|_, alias| bearers[alias].len() == 1);
        Self(aliases.into_iter().map(|(name, alias)| (name.to_owned(), alias.to_owned())).collect())
    }

    /// Whether every group goes by its own name.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// What to call the group of this name.
    pub fn of<'a>(&'a self, group: &'a str) -> &'a str {
        self.0.get(group).map_or(group, String::as_str)
    }

    /// The sentence, with each word that is a group's name replaced. Never use it on a command.
    pub fn in_text<'t>(&self, text: &'t str) -> Cow<'t, str> {
        if self.is_empty() {
            return Cow::Borrowed(text);
        }
        let mut shown = String::with_capacity(text.len());
        for word in text.split_inclusive(' ') {
            let name = word.trim_end_matches([' ', ',', '.', ':', ';', ')']);
            let name = name.strip_suffix("'s").unwrap_or(name);
            shown.push_str(self.of(name));
            shown.push_str(&word[name.len()..]);
        }
        Cow::Owned(shown)
    }
}

/// The group that is meant: by its name, an alias, or a unique part of either.
pub fn find_group<'g>(groups: &'g [Group], typed: &str) -> Result<&'g Group, NameError> {
    if let Some(group) = groups.iter().find(|group| group.name == typed) {
        return Ok(group);
    }
    let names = GroupNames::new(groups);
    // A generated name ends in random digits, which would match `db` or `1a` by chance. So it is tried last.
    let found = match find_name("group", groups.iter().map(|group| names.of(&group.name)), typed) {
        Err(NameError::Unknown { .. }) => find_name("group", groups.iter().map(|group| group.name.as_str()), typed),
        found => found,
    };
    let meant = |group: &&Group| match &found {
        Ok(name) => group.name == *name || names.of(&group.name) == *name,
        Err(_) => false,
    };
    groups.iter().find(meant).ok_or_else(|| {
        found.clone().err().unwrap_or_else(|| NameError::Unknown { kind: "group", typed: typed.to_owned() })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn managed(alias: &str, suffix: &str) -> Group {
        Group { aliases: vec![alias.to_owned()], ..Group::new(format!("eks-{alias}-{suffix}"), 0, 1) }
    }

    #[test]
    fn an_alias_is_shown_only_if_it_tells_the_group_from_the_rest() {
        let groups = [managed("db", "1"), managed("web", "2"), managed("web", "3"), managed("ci", "4")];
        let names = GroupNames::new(groups.iter().chain(&groups).chain([&Group::new("ci", 0, 1)]));
        assert_eq!(groups.each_ref().map(|group| names.of(&group.name)), ["db", "eks-web-2", "eks-web-3", "eks-ci-4"]);
    }

    #[test]
    fn only_whole_words_are_replaced() {
        let names = GroupNames::new(&[managed("db", "1")]);
        assert_eq!(
            names.in_text("eks-db-1: eks-db-1's node, --nodes=0:1:eks-db-1 and eks-db-12."),
            "db: db's node, --nodes=0:1:eks-db-1 and eks-db-12."
        );
    }

    #[test]
    fn a_part_of_an_alias_outranks_a_part_of_a_generated_name() {
        let groups = [managed("db-large", "77"), managed("web", "4db9")];
        let find = |typed| find_group(&groups, typed).map(|group| group.name.as_str());
        assert_eq!(find("db"), Ok("eks-db-large-77"));
        assert_eq!(find("4db9"), Ok("eks-web-4db9"));
        assert!(matches!(find("eks"), Err(NameError::Ambiguous { .. })));
        assert!(matches!(find("gpu"), Err(NameError::Unknown { .. })));
    }
}
