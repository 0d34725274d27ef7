//! A group's Machines, and which of them Cluster API will delete.
//!
//! Cluster API deletes as many Machines as a set has above its replicas. It takes those that are already being deleted
//! first, then those with the `delete-machine` annotation (the *mark*), then any. So a mark deletes nothing, and a lower
//! count deletes a chosen Machine only if the marks are exactly as many as the Machines that are then too many.

use crate::names::{Id, Kind, PAUSED, POOL_NAME, REPLICAS_MANAGED_BY, REVISION};
use crate::objects::{Machine, Owner, Scalable};
use crate::options::Options;
use crate::store::Store;

/// Pools whose Machines only mirror an Auto Scaling group, which picks its own victim whatever is marked.
const POOLS_THAT_IGNORE_MARKS: [&str; 2] = ["AWSMachinePool", "AWSManagedMachinePool"];

pub(crate) struct Members<'s> {
    pub(crate) group: &'s Scalable,
    pub(crate) replicas: u32,
    pub(crate) machines: Vec<&'s Machine>,
    /// A MachineDeployment's sets.
    sets: Vec<&'s Scalable>,
    options: &'s Options,
}

impl<'s> Members<'s> {
    /// `min` stands in for replicas that are not set, as it does in Cluster API's webhook.
    pub(crate) fn of(group: &'s Scalable, min: u32, store: &'s Store, options: &'s Options) -> Self {
        let Id { kind, namespace, name } = &group.id;
        let is_own_set = |set: &Scalable| *kind == Kind::Deployment && set.deployment.as_ref() == Some(name);
        let pool_label = options.key(POOL_NAME);
        let is_member = |machine: &&Machine| match (&machine.owner, kind) {
            (Owner::Other, _) => false,
            (Owner::Pool(pool), _) => *kind == Kind::Pool && pool == name,
            (Owner::Set(_), Kind::Pool) => false,
            (Owner::Nobody, Kind::Pool) => machine.labels.get(&pool_label) == Some(name),
            (Owner::Set(set), Kind::Set) => set == name,
            (Owner::Set(set), _) => {
                // Files may leave the sets out.
                let set = store.scalables.get(&Id::new(Kind::Set, namespace, set));
                group.selector.matches(&machine.labels) && set.is_none_or(is_own_set)
            }
            (Owner::Nobody, _) => group.selector.matches(&machine.labels),
        };
        let is_in_cluster = |machine: &&Machine| machine.cluster.is_empty() || machine.cluster == group.cluster;
        Self {
            group,
            replicas: group.replicas.unwrap_or(min),
            machines: store.machines_in(namespace).filter(is_member).filter(is_in_cluster).collect(),
            sets: store.sets_in(namespace).filter(|set| is_own_set(set)).collect(),
            options,
        }
    }

    /// The Machines that are not being deleted.
    pub(crate) fn active(&self) -> impl Iterator<Item = &'s Machine> {
        self.machines.iter().copied().filter(|machine| !machine.is_deleting)
    }

    pub(crate) fn marked(&self) -> impl Iterator<Item = &'s Machine> {
        self.active().filter(|machine| machine.mark.is_some())
    }

    /// How many Machines Cluster API is about to delete.
    pub(crate) fn surplus(&self) -> usize {
        self.active().count().saturating_sub(self.replicas as usize)
    }

    /// Whether Cluster API has Machines yet to create. A lower count would cancel one of those, and delete none.
    pub(crate) fn is_short(&self) -> bool {
        self.active().count() < self.replicas as usize
    }

    /// Whether the count has been lowered for every mark. A rollout's extra Machines are no sign of that.
    pub(crate) fn marks_are_due(&self) -> bool {
        self.marked().count() <= self.surplus() && !self.is_rolling_out()
    }

    /// The set that a MachineDeployment makes new Machines in. `None` until it has one for its present template.
    fn current_set(&self) -> Option<&'s Scalable> {
        let revision = |set: &&Scalable| set.annotations.get(REVISION).and_then(|number| number.parse::<u64>().ok());
        let alike = self.sets.iter().copied().filter(|set| set.launch == self.group.launch);
        alike.max_by_key(|set| (revision(set), set.replicas))
    }

    /// Whether a Machine is of another set than the current one.
    pub(crate) fn is_outdated(&self, machine: &Machine) -> bool {
        let Owner::Set(owner) = &machine.owner else { return false };
        !self.sets.is_empty() && self.current_set().is_none_or(|set| set.id.name != *owner)
    }

    /// During a rollout, a lower count is shared out among the sets, whichever of them has the mark.
    pub(crate) fn is_rolling_out(&self) -> bool {
        let current = self.current_set().map(|set| &set.id);
        let mut owners = self.active().map(|machine| &machine.owner).filter(|owner| **owner != Owner::Nobody);
        let first_owner = owners.next();
        self.sets.iter().any(|set| Some(&set.id) != current && set.replicas.unwrap_or(0) > 0)
            || self.active().any(|machine| self.is_outdated(machine))
            || owners.any(|owner| Some(owner) != first_owner)
    }

    /// A pool's instances that no Machine stands for.
    pub(crate) fn bare_instances(&self) -> impl Iterator<Item = &'s String> {
        let has_machine = |id: &str| {
            self.machines
                .iter()
                .any(|machine| machine.provider_id.as_ref().is_some_and(|own| own.eq_ignore_ascii_case(id)))
        };
        self.group.provider_ids.iter().filter(move |id| !has_machine(id))
    }

    /// Why its replicas must not be written at all.
    pub(crate) fn why_held(&self) -> Option<String> {
        let annotation = |name| self.group.annotations.get(&self.options.key(name));
        if self.group.is_deleting {
            Some("it is being deleted".to_owned())
        } else if annotation(PAUSED).is_some() {
            Some(format!("it has the annotation {}", self.options.key(PAUSED)))
        } else if annotation(REPLICAS_MANAGED_BY).is_some_and(|manager| manager != "false") {
            Some(format!("its annotation {} gives its size to another", self.options.key(REPLICAS_MANAGED_BY)))
        } else {
            None
        }
    }

    /// Why a mark would not decide which Machine goes.
    pub(crate) fn why_marks_fail(&self) -> Option<String> {
        let infrastructure = self.group.launch.infrastructure.kind.as_str();
        if self.is_rolling_out() {
            Some("it is rolling out, and a lower count could delete a Machine of another MachineSet".to_owned())
        } else if self.bare_instances().next().is_some() {
            Some("it has instances without Machines, and a lower count could end any of them".to_owned())
        } else if POOLS_THAT_IGNORE_MARKS.contains(&infrastructure) && self.active().next().is_some() {
            Some(format!("an {infrastructure} chooses for itself which instance to end"))
        } else {
            None
        }
    }
}
