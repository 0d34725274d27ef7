//! Kubernetes' label selector.

use serde::Deserialize;

use super::Labels;
use super::wire::nullable;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Selector {
    #[serde(deserialize_with = "nullable")]
    pub(crate) match_labels: Labels,
    #[serde(deserialize_with = "nullable")]
    match_expressions: Vec<Requirement>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
struct Requirement {
    key: String,
    operator: Operator,
    #[serde(default, deserialize_with = "nullable")]
    values: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

impl Selector {
    pub(crate) fn is_empty(&self) -> bool {
        self.match_labels.is_empty() && self.match_expressions.is_empty()
    }

    pub(crate) fn reads(&self, key: &str) -> bool {
        self.match_labels.contains_key(key) || self.match_expressions.iter().any(|requirement| requirement.key == key)
    }

    pub(crate) fn matches(&self, labels: &Labels) -> bool {
        self.match_labels.iter().all(|(key, value)| labels.get(key) == Some(value))
            && self.match_expressions.iter().all(|requirement| requirement.admits(labels.get(&requirement.key)))
    }
}

impl Requirement {
    fn admits(&self, value: Option<&String>) -> bool {
        let is_listed = value.is_some_and(|value| self.values.contains(value));
        match self.operator {
            Operator::In => is_listed,
            Operator::NotIn => !is_listed,
            Operator::Exists => value.is_some(),
            Operator::DoesNotExist => value.is_none(),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_operator_admits_what_kubernetes_does() {
        let admits = |operator: &str| {
            let expression = json!({"key": "pool", "operator": operator, "values": ["a"]});
            let selector: Selector = serde_json::from_value(json!({"matchExpressions": [expression]})).unwrap();
            [json!({"pool": "a"}), json!({"pool": "b"}), json!({})]
                .map(|labels| selector.matches(&serde_json::from_value(labels).unwrap()))
        };
        assert_eq!(admits("In"), [true, false, false]);
        assert_eq!(admits("NotIn"), [false, true, true]);
        assert_eq!(admits("Exists"), [true, true, false]);
        assert_eq!(admits("DoesNotExist"), [false, false, true]);
    }
}
