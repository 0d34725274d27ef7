//! Groups from `kubectl get` output and from manifests.

use nodecast_core::{Finding, Group, Inventory};
use serde_json::Value;

use crate::convert::{self, SIZE_UNDECLARED};
use crate::names::{Id, Kind};
use crate::objects::{ObjectError, api_group_of};
use crate::options::Options;
use crate::store::{Object, Store, own_kind};

/// Cluster API's objects, gathered from documents.
#[derive(Clone, Debug, Default)]
pub struct Documents {
    options: Options,
    store: Store,
    saved: Option<Inventory>,
}

impl Documents {
    /// No documents yet.
    pub fn new(options: Options) -> Self {
        Self { options, ..Self::default() }
    }

    /// Replaces the settings. The API group has no effect on the documents that have been added.
    pub fn set_options(&mut self, options: Options) {
        self.options = options;
    }

    /// Takes one object, and returns whether it is one that is read.
    ///
    /// It replaces an earlier copy, unless both have a resource version and the earlier one's is higher.
    ///
    /// # Errors
    /// If it is one, and has a bad field.
    pub fn add(&mut self, document: &Value) -> Result<bool, ObjectError> {
        if own_kind(document, &self.options).is_none() && !is_infrastructure(document) {
            return Ok(false);
        }
        let mut object = Object::read(document, &self.options)?;
        let versions = match &mut object {
            Object::Scalable(new) => self.store.scalables.get(&new.id).map(|old| {
                // Applying a manifest leaves what the controllers have set.
                if new.resource_version.is_empty() {
                    new.replicas = new.replicas.or(old.replicas);
                    new.provider_ids.clone_from(&old.provider_ids);
                }
                (&old.resource_version, &new.resource_version)
            }),
            Object::Machine(new) => {
                self.store.machines.get(&new.id).map(|old| (&old.resource_version, &new.resource_version))
            }
            Object::Infrastructure(new) => {
                self.store.keep_status_in(new);
                None
            }
        };
        if !versions.is_some_and(|(old, new)| is_later(old, new)) {
            self.store.insert(object);
        }
        Ok(true)
    }

    /// Puts a snapshot's groups beneath those that the documents describe.
    pub fn set_saved(&mut self, inventory: Inventory) {
        self.saved = Some(inventory);
    }

    /// The groups that the options choose, and what is wrong with them.
    pub fn inventory(&self) -> Inventory {
        let mut inventory = convert::inventory(&self.store, &self.options);
        if let Some(saved) = &self.saved {
            return self.over(saved.clone(), inventory);
        }
        if inventory.groups.is_empty() && !self.store.scalables.is_empty() {
            inventory.findings.push(convert::discovery_empty());
        }
        let lacks_machines = |group: &Group| group.desired > 0 && group.instances.is_empty();
        if self.store.machines.is_empty() && inventory.groups.iter().any(lacks_machines) {
            inventory.findings.push(convert::machines_missing(&self.options));
        }
        inventory
    }

    /// A snapshot keeps groups, not objects. So a manifest gives a group's settings, and the snapshot its state.
    fn over(&self, mut saved: Inventory, mut described: Inventory) -> Inventory {
        let object_of = |name: &str| Id::of_group(name).and_then(|id| self.store.scalables.get(&id));
        for group in &mut described.groups {
            let Some(old) = saved.groups.iter().find(|old| old.name == group.name) else { continue };
            if object_of(&group.name).is_some_and(|object| object.replicas.is_none()) {
                group.desired = old.desired;
            }
            if group.machines.iter().all(|machine| machine.nominal.is_none()) && group.fingerprint == old.fingerprint {
                group.machines.clone_from(&old.machines);
                if old.machines.iter().any(|machine| machine.nominal.is_some()) {
                    let is_moot = |it: &Finding| it.code == SIZE_UNDECLARED && it.group.as_ref() == Some(&group.name);
                    described.findings.retain(|finding| !is_moot(finding));
                }
            }
            if group.instances.is_empty() {
                group.instances.clone_from(&old.instances);
                group.instances.iter_mut().for_each(|it| it.outdated |= group.fingerprint != old.fingerprint);
                group.cannot_shrink = group.cannot_shrink.take().or(old.cannot_shrink.clone());
            }
        }
        saved.groups.retain(|group| object_of(&group.name).is_none());
        saved.findings.retain(|finding| finding.group.as_deref().and_then(object_of).is_none());
        saved.groups.append(&mut described.groups);
        saved.findings.append(&mut described.findings);
        saved
    }
}

/// Whether it is of a kind that an `infrastructureRef` names, by Cluster API's convention.
fn is_infrastructure(document: &Value) -> bool {
    let kind = document["kind"].as_str().unwrap_or_default();
    let has_group = !api_group_of(document["apiVersion"].as_str().unwrap_or_default()).is_empty();
    has_group && Kind::from_name(kind).is_none() && (kind.ends_with("MachineTemplate") || kind.ends_with("MachinePool"))
}

fn is_later(version: &str, other: &str) -> bool {
    matches!((version.parse::<u64>(), other.parse::<u64>()), (Ok(version), Ok(other)) if version > other)
}

/// Takes Cluster API's objects among the files. It needs the feature `files`.
#[cfg(feature = "files")]
impl nodecast_files::Reader for Documents {
    fn keys(&self) -> &[&str] {
        &[]
    }

    fn read(&mut self, document: &Value) -> Result<bool, Box<dyn std::error::Error + Send + Sync>> {
        Ok(self.add(document)?)
    }

    fn advice(&self) -> Option<&str> {
        Some(
            "run \"kubectl get -o json\" on the workload cluster, and \"kubectl get \
             machinedeployments,machinesets,machinepools,machines -A -o json\" on the management cluster",
        )
    }
}
