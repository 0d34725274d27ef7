//! Groups that were surely meant to be balanced, since their names differ only by zone, and that are not.

use std::collections::BTreeMap;

use super::difference;
use super::names::stem;
use super::profile::Profile;
use crate::finding::{Finding, Fix};
use crate::node_spec::Field;
use crate::options::Options;
use crate::state::ClusterState;
use crate::template::Template;

pub(crate) fn unbalanced_twins(state: &ClusterState<'_>) -> Vec<Finding> {
    let mut by_stem = BTreeMap::<String, Vec<&Template>>::new();
    for group in &state.groups {
        if let [template] = &group.templates.raw[..]
            && let Some(name) = template.provenance.names.first()
        {
            by_stem.entry(stem(name, template)).or_default().push(template);
        }
    }
    by_stem.retain(|stem, twins| !stem.is_empty() && twins.len() > 1);
    by_stem.values().flat_map(|twins| odd_ones_out(twins, state.input.options)).collect()
}

/// The twin that differs from the fewest others is taken as right, and a finding is raised on those that differ from it.
fn odd_ones_out(twins: &[&Template], options: &Options) -> Vec<Finding> {
    let profiles: Vec<_> = twins.iter().map(|template| Profile::of(template, options)).collect();
    let unlike = |own: &Profile<'_>| {
        profiles.iter().filter(|other| *other != own && own.mismatch(other, options).is_some()).count()
    };
    let Some((1.., model)) = profiles.iter().map(unlike).zip(twins).min_by_key(|(unlike, _)| *unlike) else {
        return Vec::new();
    };
    let finding = |twin: &&Template| {
        let difference = difference(twin, model, options)?;
        let fix = match &difference.field {
            Field::Label(key) => format!("give both groups the same label, or pass --balancing-ignore-label={key}"),
            field => format!("give both groups the same {field}"),
        };
        let message = format!("it looks like a zonal twin of {}, but {difference}", model.group());
        Some(Finding::warning("not-balanced", message).on_group(twin.group()).fixed_by(Fix::advice(fix)))
    };
    twins.iter().filter(|twin| twin.zone() != model.zone()).filter_map(finding).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{Scene, group_of};

    #[test]
    fn the_twin_that_differs_from_the_rest_is_the_one_named() {
        let mut scene = Scene::new([]);
        for (zone, cpus) in [("eu-1a", 8), ("eu-1b", 4), ("eu-1c", 4)] {
            scene = scene.with(group_of(&format!("web-{zone}"), cpus).in_zone(zone), []);
        }
        let groups: Vec<_> = unbalanced_twins(&scene.state()).into_iter().filter_map(|finding| finding.group).collect();
        assert_eq!(groups, ["web-eu-1a"]);
    }
}
