//! The priority expander's ConfigMap.

use std::collections::BTreeMap;

use serde_saphyr::DuplicateKeyPolicy;

use super::{Groups, go_regex};
use crate::cluster::intern::Sym;
use crate::cluster::model::ConfigMap;
use crate::finding::{Finding, Fix};
use crate::nodes::PlanInput;
use crate::well_known::PRIORITY_CONFIG_MAP;

const CODE: &str = "priority-unmatched";

/// The Cluster Autoscaler's priority expander starts its search at -1, so it never picks a lower tier.
const LOWEST_PRIORITY: i64 = -1;

/// Gives each group the highest priority whose patterns match one of its names. Says whether there are priorities.
pub(super) fn rank(input: &PlanInput<'_>, groups: &mut Groups<'_>, findings: &mut Vec<Finding>) -> bool {
    let PlanInput { cluster, options, uses_priorities: in_use, .. } = *input;
    let edit =
        || Fix::command(["kubectl", "--namespace", &options.namespace, "edit", "configmap", PRIORITY_CONFIG_MAP]);
    let problem = |message| if in_use { Finding::error(CODE, message) } else { Finding::warning(CODE, message) };
    let config_map = cluster.config_maps.get(&Sym::of(&options.namespace), &Sym::of(PRIORITY_CONFIG_MAP));
    let Some(ConfigMap::Priorities(text)) = config_map else {
        let message =
            format!("there is no ConfigMap {}/{PRIORITY_CONFIG_MAP}, so all groups rank alike", options.namespace);
        let fix = Fix::advice("create it, or take priority out of --expander");
        if in_use {
            findings.push(Finding::warning(CODE, message).fixed_by(fix));
        }
        return false;
    };
    let tiers = match parse(text) {
        Ok(tiers) => tiers,
        Err(cause) => {
            let message = format!("the priority ConfigMap does not parse, so all groups rank alike: {cause}");
            findings.push(problem(message).fixed_by(edit()));
            return false;
        }
    };
    for (priority, written) in tiers {
        let Some(pattern) = go_regex::compile(&written) else {
            let message =
                format!("the pattern {written:?} of priority {priority} is not a regular expression, and is left out");
            findings.push(problem(message).fixed_by(edit()));
            continue;
        };
        let mut matched = groups.is_empty();
        for group in groups.iter_mut() {
            if group.spec.aliases.iter().chain([&group.spec.name]).any(|name| pattern.is_match(name)) {
                matched = true;
                if priority >= LOWEST_PRIORITY {
                    group.priority = group.priority.max(Some(priority));
                    group.tier = group.priority.filter(|_| in_use);
                }
            }
        }
        if !matched {
            let message = format!("the pattern {written:?} of priority {priority} matches no group");
            findings.push(Finding::warning(CODE, message).fixed_by(edit()));
        }
    }
    true
}

/// As in the Cluster Autoscaler, a priority may be quoted, and the last of a repeated one counts.
fn parse(text: &str) -> Result<Vec<(i64, String)>, String> {
    if text.trim().is_empty() {
        return Err("the key priorities is missing or empty".to_owned());
    }
    let first_line = |error: &dyn std::error::Error| error.to_string().lines().next().unwrap_or_default().to_owned();
    let options = serde_saphyr::options! { duplicate_keys: DuplicateKeyPolicy::LastWins };
    let tiers: BTreeMap<String, Option<Vec<String>>> =
        serde_saphyr::from_str_with_options(text, options).map_err(|error| first_line(&error))?;
    let mut all = Vec::new();
    for (key, patterns) in tiers {
        let priority = key.parse().map_err(|_| format!("the priority {key:?} is not a whole number"))?;
        all.extend(patterns.into_iter().flatten().map(|pattern| (priority, pattern)));
    }
    all.sort_by_key(|(priority, _)| *priority);
    Ok(all)
}

#[cfg(test)]
mod tests {
    use crate::testing::{Scene, group, priorities};

    #[test]
    fn a_group_gets_the_highest_tier_that_names_it_and_none_under_minus_one() {
        let scene = Scene::new([priorities("10: ['.*spot', 'large.*']\n50: [large-spot]\n-2: [plain]")]);
        let scene =
            ["large-spot", "plain", "small-spot"].into_iter().fold(scene, |scene, name| scene.with(group(name), []));
        assert_eq!(Vec::from_iter(scene.state().groups.iter().map(|group| group.priority)), [Some(50), None, Some(10)]);
    }
}
