//! The zones that a group gets a template for.

use std::borrow::Cow;
use std::collections::BTreeSet;

use crate::inventory::Zone;

/// The zones by name, each spelt as nodes do. `shown` are the zones of the group's nodes, live or remembered.
pub(super) fn as_nodes_name_them<'z>(zones: &'z [Zone], shown: impl Iterator<Item = &'z str>) -> Vec<Cow<'z, Zone>> {
    let mut all: Vec<_> = zones.iter().map(Cow::Borrowed).collect();
    if zones.iter().any(|zone| zone.assumed) {
        let is_listed = |name: &str| zones.iter().any(|zone| zone.name == name);
        let shown: BTreeSet<&str> = shown.filter(|name| !name.is_empty()).collect();
        for zone in all.iter_mut().filter(|zone| zone.assumed && !shown.contains(zone.name.as_str())) {
            // On Azure, nodes call the failure domain `1` `westeurope-1`.
            let suffix = format!("-{}", zone.name);
            let is_it = |name: &&&str| !is_listed(name) && (zones.len() == 1 || name.ends_with(&suffix));
            if let Some(name) = shown.iter().find(is_it) {
                zone.to_mut().name = (*name).to_owned();
            }
        }
    }
    all.sort_by(|a, b| a.name.cmp(&b.name));
    all.dedup_by(|a, b| a.name == b.name);
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(listed: &[&str], assumed: bool, shown: &[&str]) -> Vec<String> {
        let zones: Vec<_> = listed.iter().map(|name| Zone { assumed, ..Zone::new(*name) }).collect();
        as_nodes_name_them(&zones, shown.iter().copied()).iter().map(|zone| zone.name.clone()).collect()
    }

    #[test]
    fn nodes_outrank_only_a_name_that_is_assumed() {
        assert_eq!(names(&["rack"], true, &["eu-a"]), ["eu-a"]);
        assert_eq!(names(&["1", "2"], true, &["west-2"]), ["1", "west-2"]);
        assert_eq!(names(&["rack"], false, &["eu-a"]), ["rack"]);
    }
}
