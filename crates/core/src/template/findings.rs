//! What forecasting finds wrong with a group.

use super::forecaster::{Forecaster, Outcome};
use super::{DoubtCause, Template};
use crate::change::Change;
use crate::cluster::intern::Sym;
use crate::cluster::model::NodeTaint;
use crate::finding::{Finding, Fix};
use crate::inventory::Group;
use crate::memory::records::Disproof;
use crate::node_spec::{Field, Source};

impl Template {
    /// A field with its value, as in `the label app=web`.
    fn spell(&self, field: &Field) -> String {
        match field {
            Field::Label(key) => self.label(key).map(|value| format!("the label {key}={value}")),
            Field::Taint(key) => self
                .taints
                .iter()
                .find(|taint| taint.value.key == *key)
                .map(|taint| format!("the taint {}", taint.value)),
            _ => None,
        }
        .unwrap_or_else(|| format!("the {field}"))
    }
}

fn put_on_nodes(field: &Field) -> Fix {
    Fix::advice(match field {
        Field::Label(_) => "a tag only declares a label: give it to the kubelet too (--node-labels), or remove the tag",
        _ => "a tag only declares a taint: give it to the kubelet too (--register-with-taints), or remove the tag",
    })
}

impl Forecaster<'_> {
    pub(super) fn report(&self, group: &Group, outcome: &Outcome, findings: &mut Vec<Finding>) {
        let (Some(declared), Some(template)) = (outcome.declared.first(), outcome.templates.first()) else { return };
        let mut found = Vec::new();
        for doubt in
            declared.doubts.iter().filter(|doubt| template.doubt_on(&doubt.field) == Some(DoubtCause::Contradicted))
        {
            let message = format!(
                "a tag promises {}, which the user data does not give the kubelet",
                declared.spell(&doubt.field)
            );
            found.push(
                Finding::warning("tag-not-on-node", message)
                    .fixed_by(put_on_nodes(&doubt.field))
                    .withholding(doubt.field.clone()),
            );
        }
        let holding = outcome.disproofs.all.iter().filter(|disproof| outcome.disproofs.holds(disproof));
        found.extend(holding.filter_map(|disproof| {
            Some(self.disproved(declared, template, disproof)?.withholding(disproof.field.clone()))
        }));
        found.extend(self.undeclared(group, template));
        findings.extend(found.into_iter().map(|finding| finding.on_group(&group.name)));
    }

    fn disproved(
        &self,
        declared: &Template,
        template: &Template,
        Disproof { field, node, absent, .. }: &Disproof,
    ) -> Option<Finding> {
        let what = declared.spell(field);
        let source = declared.provenance.declared.get(field).copied();
        let fault = if *absent { "does not have it" } else { "has another value" };
        let fix = match (field, source) {
            (Field::Label(_) | Field::Taint(_), Some(Source::Tag)) => {
                let code = "tag-not-on-node";
                let message = format!("a tag promises {what}, and the node {node} {fault}");
                let finding = if matches!(field, Field::Label(_)) {
                    Finding::error(code, message)
                } else {
                    Finding::warning(code, message)
                };
                return Some(finding.fixed_by(put_on_nodes(field)));
            }
            // Nobody needs to hear of a label that nobody declared or selects, or of a driver that was only a guess.
            (Field::Label(key), _) if source < Some(Source::UserData) && !self.selectors.contains_key(key.as_str()) => {
                return None;
            }
            (Field::CsiDriver(name), _) if !template.lacks_drivers.contains(name) => return None,
            (Field::Zone(zone), _) => {
                let message = format!("the node {node} was to land in {zone}, the emptiest zone, and did not");
                return Some(
                    Finding::warning("forecast-disproved", message)
                        .fixed_by(Fix::advice(format!("add a group for {zone} alone"))),
                );
            }
            (Field::Resource(_), _) => "check that the device plugin runs on the group's nodes",
            (Field::CsiDriver(_), _) => "check that the driver's pod is healthy on the group's nodes",
            _ => "check what the group's nodes boot with",
        };
        Some(
            Finding::warning("forecast-disproved", format!("{what} was forecast, and the node {node} {fault}"))
                .fixed_by(Fix::advice(fix)),
        )
    }

    /// Labels and taints that pods depend on, and that are known only from nodes.
    fn undeclared(&self, group: &Group, template: &Template) -> Vec<Finding> {
        let is_undeclared = |field: Field| !template.provenance.declared.contains_key(&field);
        let mut changes = Vec::new();
        for (key, label) in template.labels.iter().filter(|(_, label)| label.source >= Source::Remembered) {
            let Some(requirements) = self.selectors.get(key.as_str()) else { continue };
            let value = Sym::of(&label.value);
            if is_undeclared(Field::Label(key.clone()))
                && requirements.iter().any(|each| each.admits(Some(&value)) != each.admits(None))
            {
                changes.push((Field::Label(key.clone()), Change::DeclareLabel(key.clone(), label.value.clone())));
            }
        }
        for taint in template
            .taints
            .iter()
            .map(|taint| &taint.value)
            .filter(|taint| is_undeclared(Field::Taint(taint.key.clone())))
        {
            let held = NodeTaint::of(taint);
            let mut tolerations = self.input.cluster.pods.rules.keys().flat_map(|rules| &rules.tolerations);
            if tolerations.any(|toleration| toleration.key.is_some() && toleration.tolerates(&held)) {
                changes.push((Field::Taint(taint.key.clone()), Change::DeclareTaint(taint.clone())));
            }
        }
        let finding = |(field, change): (Field, Change)| {
            let message = format!(
                "pods depend on {} of its nodes, and nothing declares it for when the group is empty",
                template.spell(&field)
            );
            Finding::warning("label-not-tagged", message).fixed_by(change.worded(group, self.input.wording))
        };
        changes.into_iter().map(finding).collect()
    }
}
