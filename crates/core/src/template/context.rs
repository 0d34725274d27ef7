//! The digest of what a disproof rests on: a group's settings and the cluster's DaemonSets.
//!
//! It is stored, and a different digest ends every disproof. So each part is spelt out here, and none comes from
//! `Debug`, `Display` or `Hash`, which may change with any release.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::daemons::Daemons;
use crate::cluster::intern::Sym;
use crate::cluster::model::{Pod, Toleration};
use crate::cluster::selector::{NodeTerm, Operator, Requirement};
use crate::node_spec::Field;

/// Tells these digests from the first release's, which hashed `Debug` text and cannot be worked out again.
const PREFIX: &str = "2:";

/// The digest of one group's settings, under DaemonSets with this digest.
pub(super) fn of_group(fingerprint: &str, daemon_digest: &str, declared: &BTreeMap<Field, String>) -> String {
    let declared: Vec<_> = declared.iter().collect();
    format!("{PREFIX}{}", fnv1a(&json!([fingerprint, daemon_digest, declared])))
}

/// The digest of what decides where each DaemonSet runs and what it brings.
pub(super) fn of_daemons(daemons: &Daemons<'_>) -> String {
    fnv1a(&daemons.all.iter().map(|(name, daemon)| json!([name, encode_pod(daemon.pod)])).collect())
}

/// Whether the first release stored this digest.
pub(super) fn is_unversioned(context: &str) -> bool {
    !context.starts_with(PREFIX)
}

fn encode_pod(pod: &Pod) -> Value {
    let rules = &pod.spec.rules;
    let encode_term = |term: &NodeTerm| json!([encode_requirements(&term.labels.0), encode_requirements(&term.name)]);
    let affinity = rules.affinity.as_ref().map(|affinity| Vec::from_iter(affinity.0.iter().map(encode_term)));
    let tolerations: Vec<_> = rules.tolerations.iter().map(encode_toleration).collect();
    let drivers: Vec<_> = pod.policy.csi_drivers.iter().map(|(name, limit)| json!([name.as_str(), limit])).collect();
    json!([pod.spec.requests.amounts(), encode_requirements(&rules.selector.0), affinity, tolerations, drivers])
}

fn encode_toleration(Toleration { key, value, effect }: &Toleration) -> Value {
    json!([key.as_ref().map(Sym::as_str), value.as_ref().map(Sym::as_str), effect])
}

fn encode_requirements(requirements: &[Requirement]) -> Value {
    let encode = |requirement: &Requirement| {
        let operator = match requirement.operator {
            Operator::In => "In",
            Operator::NotIn => "NotIn",
            Operator::Exists => "Exists",
            Operator::DoesNotExist => "DoesNotExist",
            Operator::Gt => "Gt",
            Operator::Lt => "Lt",
        };
        json!([requirement.key.as_str(), operator, Vec::from_iter(requirement.values.iter().map(Sym::as_str))])
    };
    requirements.iter().map(encode).collect()
}

fn fnv1a(value: &Value) -> String {
    format!("{:016x}", crate::text::stable_hash(&value.to_string()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Cluster;

    /// If this fails, an upgrade would end every stored disproof.
    #[test]
    fn the_digest_never_changes() {
        let spec = json!({
            "nodeSelector": { "tier": "web" },
            "tolerations": [{ "key": "gpu", "operator": "Exists", "effect": "NoSchedule" }],
            "containers": [{ "resources": { "requests": { "cpu": "100m" } } }],
        });
        let daemon_set =
            json!({ "kind": "DaemonSet", "metadata": { "name": "agent" }, "spec": { "template": { "spec": spec } } });
        let mut cluster = Cluster::new();
        cluster.apply_json(&daemon_set.to_string(), None).unwrap();
        let declared = [(Field::Label("app".to_owned()), "web".to_owned())].into();
        assert_eq!(of_group("lt-1", &of_daemons(&Daemons::of(&cluster)), &declared), "2:e503bddab37651a6");
    }
}
