//! Cluster API's objects, cut down to what decisions read. `v1beta1` and `v1beta2` give the same values.

mod selector;
mod wire;

use std::collections::BTreeMap;
use std::time::SystemTime;

use nodecast_core::{Amounts, LaunchFailure, Taint, parse_amount};
use serde::de::DeserializeOwned;
use serde_json::Value;

pub(crate) use self::selector::Selector;
use crate::names::{CLUSTER_NAME, DELETE_MACHINE, DEPLOYMENT_NAME, Id, Kind, SET_NAME};
use crate::options::Options;

pub(crate) type Labels = BTreeMap<String, String>;

/// How the value of a `delete-machine` annotation begins if nodecast wrote it.
pub(crate) const OWN_MARK: &str = "nodecast ";

/// An object of Cluster API that cannot be read. It names the object and the field.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{object}: {cause}")]
pub struct ObjectError {
    object: String,
    cause: String,
}

impl ObjectError {
    fn new(document: &Value, cause: String) -> Self {
        let kind = document["kind"].as_str().unwrap_or_default();
        let name = document["metadata"]["name"].as_str().unwrap_or("without a name");
        Self { object: format!("{kind} {name}"), cause }
    }
}

fn parse<T: DeserializeOwned>(document: &Value) -> Result<T, ObjectError> {
    serde_path_to_error::deserialize(document).map_err(|error| ObjectError::new(document, error.to_string()))
}

/// An object that another refers to. Versions are left out: they change without changing the object.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Reference {
    pub(crate) api_group: String,
    pub(crate) kind: String,
    pub(crate) name: String,
}

/// The parts of a Machine template whose change starts a rollout.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Launch {
    pub(crate) infrastructure: Reference,
    pub(crate) bootstrap: String,
    pub(crate) version: String,
    pub(crate) failure_domains: Vec<String>,
}

/// A MachineDeployment, MachineSet or MachinePool.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Scalable {
    pub(crate) id: Id,
    pub(crate) resource_version: String,
    pub(crate) labels: Labels,
    pub(crate) annotations: Labels,
    pub(crate) is_deleting: bool,
    /// The MachineDeployment that owns it.
    pub(crate) deployment: Option<String>,
    pub(crate) cluster: String,
    /// A manifest for an autoscaler leaves it out.
    pub(crate) replicas: Option<u32>,
    pub(crate) selector: Selector,
    pub(crate) launch: Launch,
    pub(crate) machine_labels: Labels,
    pub(crate) taints: Vec<Taint>,
    /// A pool's instances.
    pub(crate) provider_ids: Vec<String>,
}

impl Scalable {
    pub(crate) fn read(kind: Kind, document: &Value, options: &Options) -> Result<Self, ObjectError> {
        let wire::Scalable { metadata, spec } = parse(document)?;
        let machine = spec.template.spec;
        let mut selector = spec.selector;
        if selector.is_empty() && kind != Kind::Pool {
            // Cluster API's webhook fills this in. Left empty, it would take every Machine of the namespace.
            let key = options.key(if kind == Kind::Set { SET_NAME } else { DEPLOYMENT_NAME });
            selector.match_labels.insert(key, metadata.name.clone());
        }
        let mut failure_domains = spec.failure_domains;
        if failure_domains.is_empty() && !machine.failure_domain.is_empty() {
            failure_domains.push(machine.failure_domain);
        }
        let bootstrap = machine.bootstrap.config_ref.map_or(machine.bootstrap.data_secret_name, |config| config.name);
        // A taint that is set once is there for an agent to lift, and would keep the group from ever waking.
        let lasting = machine.taints.into_iter().filter(|taint| taint.propagation != "OnInitialization");
        let mut annotations = metadata.annotations.clone();
        annotations.remove("kubectl.kubernetes.io/last-applied-configuration");
        Ok(Self {
            id: metadata.id(kind),
            is_deleting: metadata.deletion_timestamp.is_some(),
            deployment: metadata.owner(Kind::Deployment).map(str::to_owned),
            cluster: cluster_of(spec.cluster_name, &metadata, options),
            resource_version: metadata.resource_version,
            labels: metadata.labels,
            annotations,
            replicas: spec.replicas,
            selector,
            launch: Launch {
                infrastructure: machine.infrastructure_ref.into(),
                bootstrap,
                version: machine.version,
                failure_domains,
            },
            machine_labels: spec.template.metadata.labels,
            taints: lasting.map(|taint| Taint::new(taint.key, taint.value, taint.effect)).collect(),
            provider_ids: spec.provider_ids,
        })
    }
}

fn cluster_of(named: String, metadata: &wire::Metadata, options: &Options) -> String {
    if named.is_empty() { metadata.labels.get(&options.key(CLUSTER_NAME)).cloned().unwrap_or_default() } else { named }
}

/// What controls a Machine.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Owner {
    Nobody,
    Set(String),
    Pool(String),
    /// Such as a control plane.
    Other,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Machine {
    pub(crate) id: Id,
    pub(crate) resource_version: String,
    pub(crate) labels: Labels,
    pub(crate) owner: Owner,
    pub(crate) cluster: String,
    pub(crate) is_deleting: bool,
    /// The value of its `delete-machine` annotation.
    pub(crate) mark: Option<String>,
    pub(crate) provider_id: Option<String>,
    pub(crate) failure_domain: String,
    pub(crate) has_node: bool,
    pub(crate) is_starting: bool,
    pub(crate) failure: Option<LaunchFailure>,
}

impl Machine {
    pub(crate) fn read(document: &Value, options: &Options) -> Result<Self, ObjectError> {
        let wire::Machine { metadata, spec, status } = parse(document)?;
        let owner = match (metadata.owner(Kind::Set), metadata.owner(Kind::Pool)) {
            (Some(set), _) => Owner::Set(set.to_owned()),
            (None, Some(pool)) => Owner::Pool(pool.to_owned()),
            (None, None) if metadata.owner_references.iter().any(|owner| owner.controller) => Owner::Other,
            (None, None) => Owner::Nobody,
        };
        let provider_id = Some(spec.provider_id).filter(|id| !id.is_empty());
        let has_node = status.node_ref.is_some();
        let is_provisioning = matches!(status.phase.as_str(), "Pending" | "Provisioning" | "Provisioned");
        let failed_at = status.last_updated.or(metadata.creation_timestamp).map_or(SystemTime::UNIX_EPOCH, Into::into);
        let failure = status.failure.or(status.deprecated.v1beta1).filter(|_| !has_node);
        Ok(Self {
            id: metadata.id(Kind::Machine),
            owner,
            cluster: cluster_of(spec.cluster_name, &metadata, options),
            is_deleting: metadata.deletion_timestamp.is_some(),
            mark: metadata.annotations.get(&options.key(DELETE_MACHINE)).cloned(),
            resource_version: metadata.resource_version,
            labels: metadata.labels,
            is_starting: !has_node && (provider_id.is_none() || is_provisioning),
            provider_id,
            failure_domain: spec.failure_domain,
            has_node,
            failure: failure.map(|(code, message)| LaunchFailure::new(failed_at, code, message)),
        })
    }

    /// Its whole provider id, since ids that end alike are different machines. Until it has one, its own name.
    pub(crate) fn instance_id(&self) -> String {
        self.provider_id.clone().unwrap_or_else(|| self.id.to_string())
    }

    /// Whether it failed for good before there was a server. Cluster API counts it, and never tries again.
    pub(crate) fn never_launched(&self) -> bool {
        self.failure.is_some() && self.provider_id.is_none()
    }

    pub(crate) fn has_own_mark(&self) -> bool {
        self.mark.as_ref().is_some_and(|mark| mark.starts_with(OWN_MARK))
    }
}

/// What an infrastructure provider's template, or pool, says of the next node.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Infrastructure {
    pub(crate) namespace: String,
    pub(crate) reference: Reference,
    pub(crate) capacity: Amounts,
    pub(crate) architecture: String,
    pub(crate) operating_system: String,
    pub(crate) instance_type: Option<String>,
}

impl Infrastructure {
    /// Where the AWS, GCP and Azure providers name the type that the node's label will have.
    const INSTANCE_TYPE_FIELDS: [&str; 2] = ["/spec/template/spec/instanceType", "/spec/template/spec/vmSize"];

    pub(crate) fn read(document: &Value) -> Result<Self, ObjectError> {
        let wire::Infrastructure { api_version, kind, metadata, status } = parse(document)?;
        let mut capacity = Amounts::new();
        for (resource, quantity) in status.capacity {
            let quantity = quantity.as_str().map_or_else(|| quantity.to_string(), str::to_owned);
            let amount = parse_amount(&resource, &quantity)
                .map_err(|error| ObjectError::new(document, format!("status.capacity.{resource}: {error}")))?;
            capacity.insert(resource, amount);
        }
        let instance_type = Self::INSTANCE_TYPE_FIELDS.iter().find_map(|field| document.pointer(field)?.as_str());
        Ok(Self {
            namespace: metadata.namespace().to_owned(),
            reference: Reference { api_group: api_group_of(&api_version).to_owned(), kind, name: metadata.name },
            capacity,
            architecture: status.node_info.architecture,
            operating_system: status.node_info.operating_system,
            instance_type: instance_type.filter(|name| !name.is_empty()).map(str::to_owned),
        })
    }
}

impl From<wire::Reference> for Reference {
    fn from(wire: wire::Reference) -> Self {
        let api_group =
            if wire.api_group.is_empty() { api_group_of(&wire.api_version).to_owned() } else { wire.api_group };
        Self { api_group, kind: wire.kind, name: wire.name }
    }
}

pub(crate) fn api_group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}
