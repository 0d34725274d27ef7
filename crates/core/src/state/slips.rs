//! A provider's slips: an inventory that contradicts itself.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::Groups;
use crate::finding::{Finding, Fix};
use crate::inventory::Group;

const CODE: &str = "group-invalid";

/// One group of each name, sorted.
pub(super) fn by_name(listed: &[Group]) -> Vec<&Group> {
    let groups: BTreeMap<_, _> = listed.iter().map(|group| (&group.name, group)).collect();
    groups.into_values().collect()
}

/// Reports each slip. A group whose name repeats is left alone, since a step names a group and could reach either.
pub(super) fn check(listed: &[Group], groups: &mut Groups<'_>) -> Vec<Finding> {
    let uses = listed.iter().map(|group| &group.name).counts();
    let mut findings = Vec::new();
    for group in groups {
        let Group { name, min, max, .. } = group.spec;
        if uses[name] > 1 {
            group.is_name_repeated = true;
            let message = format!("{} groups have this name, so none of them is scaled", uses[name]);
            findings.push(Finding::error(CODE, message).on_group(name).fixed_by(Fix::advice("give each its own name")));
        } else if min > max {
            let message = format!("its minimum size of {min} is over its maximum of {max}");
            let fix = Fix::advice("lower the minimum, or raise the maximum");
            findings.push(Finding::error(CODE, message).on_group(name).fixed_by(fix));
        }
    }
    findings
}

#[cfg(test)]
mod tests {
    use crate::Group;
    use crate::testing::{Scene, group, node, pod};

    #[test]
    fn groups_of_one_name_neither_grow_nor_shrink() {
        let scene = Scene::new([pod("p").selecting("kubernetes.io/hostname", "none"), pod("q").cpu("3")]);
        let plan = scene.with(group("web"), []).with(group("web"), [node("idle")]).plan();
        assert_eq!((plan.scale_ups().len(), plan.scale_downs().len()), (0, 0));
        assert_eq!(plan.findings()[0].message, "2 groups have this name, so none of them is scaled");
    }

    #[test]
    fn a_minimum_over_the_maximum_is_a_finding() {
        let plan = Scene::new([]).with(Group { min: 3, max: 2, ..group("web") }, []).plan();
        assert_eq!(plan.findings()[0].message, "its minimum size of 3 is over its maximum of 2");
    }
}
