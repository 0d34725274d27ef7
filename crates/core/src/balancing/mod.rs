//! Which groups are similar to which.

mod names;
mod profile;

use std::collections::BTreeMap;

use foldhash::HashMap;

use self::names::stem;
use self::profile::Profile;
pub use self::profile::{Difference, difference};
use crate::finding::{Finding, Fix};
use crate::node_spec::Field;
use crate::state::ClusterState;

pub(crate) struct SimilarGroups {
    /// For each group, the number of its profile. Groups with one number are interchangeable.
    pub(crate) profile: Vec<Option<usize>>,
    /// For each group, those that it is balanced with, and itself.
    pub(crate) similar: Vec<Vec<usize>>,
}

impl SimilarGroups {
    pub(crate) fn new(survey: &ClusterState<'_>, by_tier: bool) -> Self {
        let options = survey.input.options;
        let mut numbers = HashMap::default();
        let mut groups: Vec<Vec<usize>> = Vec::new();
        let mut profile = vec![None; survey.fleets.len()];
        for (id, fleet) in survey.fleets.iter().enumerate() {
            let Some(template) = fleet.templates.first() else { continue };
            let number = *numbers
                .entry((Profile::of(template, options), fleet.priority.filter(|_| by_tier)))
                .or_insert(groups.len());
            groups.resize_with(groups.len().max(number + 1), Vec::new);
            groups[number].push(id);
            profile[id] = Some(number);
        }
        let mut similar: Vec<Vec<usize>> = (0..profile.len()).map(|id| vec![id]).collect();
        if options.balance_similar_groups {
            let all: Vec<_> = numbers.iter().collect();
            for ((own, tier), number) in &all {
                let alike = all
                    .iter()
                    .filter(|((other, their_tier), _)| tier == their_tier && own.mismatch(other, options).is_none());
                let mut family: Vec<usize> = alike.flat_map(|(_, number)| &groups[**number]).copied().collect();
                family.sort_unstable();
                groups[**number].iter().for_each(|id| similar[*id].clone_from(&family));
            }
        }
        Self { profile, similar }
    }
}

/// Groups whose names differ only by zone, and that are not similar. The odd one out is the one named.
pub(crate) fn unbalanced_twins(survey: &ClusterState<'_>) -> Vec<Finding> {
    let options = survey.input.options;
    let mut twins = BTreeMap::<String, Vec<_>>::new();
    for fleet in &survey.fleets {
        if let [template] = &fleet.templates[..]
            && let Some(name) = template.provenance.names.first()
        {
            twins.entry(stem(name, template)).or_default().push(template);
        }
    }
    let mut findings = Vec::new();
    for family in
        twins.into_iter().filter(|(stem, family)| !stem.is_empty() && family.len() > 1).map(|(_, family)| family)
    {
        let profiles: Vec<_> = family.iter().map(|template| Profile::of(template, options)).collect();
        let unlike = |at: &usize| {
            profiles
                .iter()
                .filter(|other| **other != profiles[*at] && profiles[*at].mismatch(other, options).is_some())
                .count()
        };
        let Some(model) =
            (0..family.len()).min_by_key(unlike).filter(|model| unlike(model) > 0).map(|model| family[model])
        else {
            continue;
        };
        for template in family.iter().filter(|template| template.zone() != model.zone()) {
            let Some(difference) = difference(template, model, options) else { continue };
            let fix = match &difference.field {
                Field::Label(key) => format!("give both groups the same label, or pass --balancing-ignore-label={key}"),
                field => format!("give both groups the same {field}"),
            };
            let message = format!("it looks like a zonal twin of {}, but {difference}", model.group());
            findings
                .push(Finding::warning("not-balanced", message).on_group(template.group()).fixed_by(Fix::advice(fix)));
        }
    }
    findings
}
