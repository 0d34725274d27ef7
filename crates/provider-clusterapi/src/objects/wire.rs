//! The fields that are read, as the API server spells them.

use std::collections::BTreeMap;

use jiff::Timestamp;
use nodecast_core::Effect;
use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::{Labels, Selector};
use crate::names::{Id, Kind};

/// Manifests write `null` for what is absent, as in `matchLabels: null`.
pub(super) fn nullable<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(from: D) -> Result<T, D::Error> {
    Option::deserialize(from).map(Option::unwrap_or_default)
}

/// Declares structs in which any field may be absent or `null`.
macro_rules! sparse {
    ($(struct $name:ident { $($(#[$rule:meta])* $field:ident: $kind:ty,)+ })+) => {$(
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        pub(super) struct $name {
            $($(#[$rule])* #[serde(deserialize_with = "nullable")] pub(super) $field: $kind,)+
        }
    )+};
}

sparse! {
    struct Metadata {
        name: String,
        namespace: String,
        resource_version: String,
        creation_timestamp: Option<Timestamp>,
        deletion_timestamp: Option<IgnoredAny>,
        labels: Labels,
        annotations: Labels,
        owner_references: Vec<OwnerReference>,
    }
    struct OwnerReference {
        kind: String,
        name: String,
        controller: bool,
    }
    struct Reference {
        api_group: String,
        api_version: String,
        kind: String,
        name: String,
    }

    struct Scalable {
        metadata: Metadata,
        spec: ScalableSpec,
    }
    struct ScalableSpec {
        cluster_name: String,
        replicas: Option<u32>,
        selector: Selector,
        template: MachineTemplate,
        failure_domains: Vec<String>,
        #[serde(rename = "providerIDList")]
        provider_ids: Vec<String>,
    }
    struct MachineTemplate {
        metadata: Metadata,
        spec: MachineSpec,
    }

    struct Machine {
        metadata: Metadata,
        spec: MachineSpec,
        status: MachineStatus,
    }
    struct MachineSpec {
        cluster_name: String,
        #[serde(rename = "providerID")]
        provider_id: String,
        failure_domain: String,
        version: String,
        bootstrap: Bootstrap,
        infrastructure_ref: Reference,
        taints: Vec<Taint>,
    }
    struct Bootstrap {
        config_ref: Option<Reference>,
        data_secret_name: String,
    }
    struct MachineStatus {
        phase: String,
        node_ref: Option<IgnoredAny>,
        last_updated: Option<Timestamp>,
        #[serde(flatten)]
        failure: Failure,
        deprecated: Deprecated,
    }
    struct Deprecated {
        v1beta1: Failure,
    }
    struct Failure {
        failure_reason: Option<String>,
        failure_message: Option<String>,
    }

    struct Infrastructure {
        api_version: String,
        kind: String,
        metadata: Metadata,
        status: InfrastructureStatus,
    }
    struct InfrastructureStatus {
        capacity: BTreeMap<String, Value>,
        node_info: NodeInfo,
    }
    struct NodeInfo {
        architecture: String,
        operating_system: String,
    }
}

#[derive(Deserialize)]
pub(super) struct Taint {
    pub(super) key: String,
    #[serde(default, deserialize_with = "nullable")]
    pub(super) value: String,
    pub(super) effect: Effect,
    #[serde(default, deserialize_with = "nullable")]
    pub(super) propagation: String,
}

impl Metadata {
    pub(super) fn namespace(&self) -> &str {
        if self.namespace.is_empty() { "default" } else { &self.namespace }
    }

    pub(super) fn id(&self, kind: Kind) -> Id {
        Id::new(kind, self.namespace(), &self.name)
    }

    pub(super) fn owner(&self, kind: Kind) -> Option<&str> {
        self.owner_references.iter().find(|owner| owner.kind == kind.name()).map(|owner| owner.name.as_str())
    }
}

impl Failure {
    /// Its code and message, or else those of `other`. `v1beta2` keeps them among its deprecated fields.
    pub(super) fn or(self, other: Self) -> Option<(String, String)> {
        let reason = self.failure_reason.or(other.failure_reason);
        let message = self.failure_message.or(other.failure_message).or(reason.clone())?;
        Some((reason.unwrap_or_else(|| "ProvisioningFailed".to_owned()), message))
    }
}
