//! Selectors, affinities and tolerations.

use super::{Converted, Converter};
use crate::cluster::intern::Sym;
use crate::cluster::model::{Spread, Toleration};
use crate::cluster::selector::{Identity, NodeAffinity, NodeTerm, Operator, PodTerm, Requirement, Selector, Term};
use crate::cluster::wire::{self, Map, Text, entries, given, items};

impl Converter {
    fn requirements(&mut self, expressions: &Option<Vec<wire::Expression<'_>>>) -> Converted<Vec<Requirement>> {
        let convert = |expression: &wire::Expression<'_>| {
            let key = self.text(&expression.key);
            let operator = match expression.operator.as_deref().unwrap_or_default() {
                "In" => Operator::In,
                "NotIn" => Operator::NotIn,
                "Exists" => Operator::Exists,
                "DoesNotExist" => Operator::DoesNotExist,
                "Gt" => Operator::Gt,
                "Lt" => Operator::Lt,
                other => return Err(format!("the selector on {key} has the unknown operator {other:?}")),
            };
            Ok(Requirement { key, operator, values: self.syms(&expression.values) })
        };
        items(expressions).iter().map(convert).collect()
    }

    pub(super) fn equalities(&mut self, map: &Option<Map<'_>>) -> Selector {
        let mut all: Vec<_> =
            entries(map).map(|(key, value)| Requirement::equal(self.sym(key), self.sym(value))).collect();
        all.sort();
        Selector(all)
    }

    pub(super) fn selector(&mut self, selector: &Option<wire::LabelSelector<'_>>) -> Converted<Option<Selector>> {
        let Some(selector) = selector else { return Ok(None) };
        let mut all = self.equalities(&selector.match_labels);
        all.0.extend(self.requirements(&selector.match_expressions)?);
        Ok(Some(all))
    }

    /// A term that is empty, or that the scheduler cannot parse, matches no node and is left out.
    pub(super) fn node_affinity(&mut self, selector: &wire::NodeSelector<'_>) -> Converted<NodeAffinity> {
        let mut terms = Vec::new();
        for term in items(&selector.node_selector_terms) {
            let labels = self.requirements(&term.match_expressions)?;
            let name = self.requirements(&term.match_fields)?;
            let parses = |requirement: &Requirement| match requirement.operator {
                Operator::In | Operator::NotIn => !requirement.values.is_empty(),
                Operator::Exists | Operator::DoesNotExist => requirement.values.is_empty(),
                Operator::Gt | Operator::Lt => requirement.values.len() == 1,
            };
            if labels.len() + name.len() > 0 && labels.iter().chain(&name).all(parses) {
                terms.push(NodeTerm { labels: Selector(labels), name });
            }
        }
        Ok(NodeAffinity(terms))
    }

    pub(super) fn tolerations(&mut self, all: &Option<Vec<wire::Taint<'_>>>) -> Converted<Vec<Toleration>> {
        let mut tolerations = Vec::new();
        for toleration in items(all) {
            let value = match given(&toleration.operator) {
                Some("Exists") => None,
                Some("Equal") | None => Some(self.text(&toleration.value)),
                // The scheduler reads these only behind a feature gate.
                Some("Gt" | "Lt") => continue,
                Some(other) => return Err(format!("tolerations: unknown operator {other:?}")),
            };
            let effect = given(&toleration.effect).map(str::parse).transpose();
            let effect = effect.map_err(|error| format!("tolerations: {error}"))?;
            tolerations.push(Toleration { key: self.optional(&toleration.key), value, effect });
        }
        Ok(tolerations)
    }

    /// `stored` says that the API server has already merged the label keys into the selectors.
    pub(super) fn pod_terms(
        &mut self,
        affinity: Option<&wire::PodAffinity<'_>>,
        own: &Identity,
        stored: bool,
    ) -> Converted<Vec<Term>> {
        let mut terms = Vec::new();
        for term in affinity.map_or(&[][..], |affinity| items(&affinity.required)) {
            let mut selector = self.selector(&term.label_selector)?;
            if !stored {
                self.narrow(&mut selector, &term.match_label_keys, Operator::In, own);
                self.narrow(&mut selector, &term.mismatch_label_keys, Operator::NotIn, own);
            }
            let namespace_selector = self.selector(&term.namespace_selector)?;
            let mut namespaces: Vec<Sym> = self.syms(&term.namespaces);
            if namespaces.is_empty() && namespace_selector.is_none() {
                namespaces.push(own.namespace.clone());
            }
            let key = self.text(&term.topology_key);
            terms.push(self.terms.intern(PodTerm { key, namespaces, namespace_selector, selector }));
        }
        Ok(terms)
    }

    pub(super) fn spread(&mut self, all: &Option<Vec<wire::Spread<'_>>>, own: &Identity) -> Converted<Vec<Spread>> {
        let mut spreads = Vec::new();
        for spread in items(all).iter().filter(|spread| given(&spread.when_unsatisfiable) != Some("ScheduleAnyway")) {
            let mut selector = self.selector(&spread.label_selector)?;
            self.narrow(&mut selector, &spread.match_label_keys, Operator::In, own);
            let key = self.text(&spread.topology_key);
            let namespaces = vec![own.namespace.clone()];
            spreads.push(Spread {
                term: self.terms.intern(PodTerm { key, namespaces, namespace_selector: None, selector }),
                max_skew: spread.max_skew.unwrap_or(1),
                min_domains: spread.min_domains.unwrap_or(1),
                honors_affinity: given(&spread.node_affinity_policy) != Some("Ignore"),
                honors_taints: given(&spread.node_taints_policy) == Some("Honor"),
            });
        }
        Ok(spreads)
    }

    /// Adds a requirement on the pod's own value of each key that it has.
    fn narrow(
        &mut self,
        selector: &mut Option<Selector>,
        keys: &Option<Vec<Text<'_>>>,
        operator: Operator,
        own: &Identity,
    ) {
        let Some(selector) = selector else { return };
        for key in self.syms(keys) {
            if let Some(value) = own.labels.get(&key) {
                selector.0.push(Requirement { key, operator, values: vec![value.clone()] });
            }
        }
    }
}
