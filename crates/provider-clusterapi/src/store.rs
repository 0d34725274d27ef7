//! The objects that an inventory is made from, whether files or watches gave them.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::names::{Id, Kind};
use crate::objects::{Infrastructure, Machine, ObjectError, Reference, Scalable, api_group_of};
use crate::options::Options;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Object {
    Scalable(Scalable),
    Machine(Machine),
    Infrastructure(Infrastructure),
}

impl Object {
    /// Any kind that is not Cluster API's own is read as an infrastructure provider's.
    pub(crate) fn read(document: &Value, options: &Options) -> Result<Self, ObjectError> {
        match own_kind(document, options) {
            Some(Kind::Machine) => Machine::read(document, options).map(Self::Machine),
            Some(kind) => Scalable::read(kind, document, options).map(Self::Scalable),
            None => Infrastructure::read(document).map(Self::Infrastructure),
        }
    }
}

pub(crate) fn own_kind(document: &Value, options: &Options) -> Option<Kind> {
    let kind = Kind::from_name(document["kind"].as_str()?)?;
    (api_group_of(document["apiVersion"].as_str()?) == options.api_group).then_some(kind)
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Store {
    pub(crate) scalables: BTreeMap<Id, Scalable>,
    pub(crate) machines: BTreeMap<Id, Machine>,
    infrastructure: BTreeMap<(String, Reference), Infrastructure>,
}

impl Store {
    pub(crate) fn insert(&mut self, object: Object) {
        match object {
            Object::Scalable(scalable) => drop(self.scalables.insert(scalable.id.clone(), scalable)),
            Object::Machine(machine) => drop(self.machines.insert(machine.id.clone(), machine)),
            Object::Infrastructure(template) => {
                self.infrastructure.insert((template.namespace.clone(), template.reference.clone()), template);
            }
        }
    }

    /// A manifest has no status, and applying it leaves the one that is there.
    pub(crate) fn keep_status_in(&self, new: &mut Infrastructure) {
        let old = self.infrastructure.get(&(new.namespace.clone(), new.reference.clone()));
        if let Some(old) = old.filter(|old| new.capacity.is_empty() && new.instance_type == old.instance_type) {
            new.clone_from(old);
        }
    }

    pub(crate) fn sets_in(&self, namespace: &str) -> impl Iterator<Item = &Scalable> {
        in_namespace(&self.scalables, Kind::Set, namespace)
    }

    pub(crate) fn machines_in(&self, namespace: &str) -> impl Iterator<Item = &Machine> {
        in_namespace(&self.machines, Kind::Machine, namespace)
    }

    pub(crate) fn infrastructure_of(&self, group: &Scalable) -> Option<&Infrastructure> {
        self.infrastructure.get(&(group.id.namespace.clone(), group.launch.infrastructure.clone()))
    }

    /// The objects that discovery chooses. A MachineSet that has a MachineDeployment is only a part of that group.
    pub(crate) fn discovered<'s>(&'s self, options: &'s Options) -> impl Iterator<Item = &'s Scalable> {
        self.scalables.values().filter(|object| object.deployment.is_none() && options.discovers(object))
    }
}

fn in_namespace<'m, T>(objects: &'m BTreeMap<Id, T>, kind: Kind, namespace: &str) -> impl Iterator<Item = &'m T> {
    let from_first = objects.range(Id::new(kind, namespace, "")..);
    from_first.take_while(move |(id, _)| id.kind == kind && id.namespace == namespace).map(|(_, object)| object)
}
