//! One read of the cloud's groups.

use std::borrow::Cow;
use std::sync::Arc;

use nodecast_core::{Finding, Group, Instance, InstanceState, Inventory};
use tokio::time::Instant;

use crate::metrics::Accelerator;

/// It never changes, and is cheap to clone. The default is empty, and stands for no read at all.
#[derive(Clone, Default)]
pub(crate) struct Groups {
    inventory: Arc<Inventory>,
    read_began: Option<Instant>,
}

impl Groups {
    pub(crate) fn new(inventory: Arc<Inventory>, read_began: Instant) -> Self {
        Self { inventory, read_began: Some(read_began) }
    }

    /// The read shows nothing that happened after this, for all we know.
    pub(crate) fn read_began(&self) -> Option<Instant> {
        self.read_began
    }

    pub(crate) fn all(&self) -> &[Group] {
        &self.inventory.groups
    }

    pub(crate) fn get(&self, name: &str) -> Option<&Group> {
        self.all().iter().find(|group| group.name == name)
    }

    /// The managed instance that a node's provider id names, and its group.
    pub(crate) fn instance(&self, provider_id: &str) -> Option<(&Group, &Instance)> {
        self.all().iter().find_map(|group| {
            let instance = group.instances.iter().find(|instance| instance.is_named_by(provider_id))?;
            Some((group, instance))
        })
    }

    pub(crate) fn manages(&self, provider_id: &str) -> bool {
        self.instance(provider_id).is_some()
    }

    /// Whether the instance is listed, and is not on its way out.
    pub(crate) fn is_running(&self, provider_id: &str) -> bool {
        self.instance(provider_id).is_some_and(|(_, instance)| instance.state != InstanceState::Leaving)
    }

    pub(crate) fn accelerator(&self, group: &str) -> Accelerator {
        self.get(group).map(Accelerator::of).unwrap_or_default()
    }

    pub(super) fn inventory(&self) -> &Inventory {
        &self.inventory
    }

    /// The inventory, with these findings after its own.
    pub(super) fn inventory_with(&self, findings: Vec<Finding>) -> Cow<'_, Inventory> {
        let mut inventory = Cow::Borrowed(self.inventory());
        if !findings.is_empty() {
            inventory.to_mut().findings.extend(findings);
        }
        inventory
    }
}
