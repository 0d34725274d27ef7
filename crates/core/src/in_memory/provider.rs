//! A cloud in memory, for tests.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use async_trait::async_trait;
use serde_json::json;

use crate::cluster::{Cluster, Kind, ObjectError};
use crate::inventory::{Group, Instance, InstanceState, Inventory, LaunchFailure, Zone};
use crate::node_spec::{Amounts, NodeSpec};
use crate::provider::{CloudProvider, ProviderError, ProviderErrorKind};
use crate::quantity::format_amount;
use crate::step::{Cancel, ScaleUp, Termination};
use crate::time::Time;
use crate::well_known::{HOSTNAME, INSTANCE_TYPE, ZONE};

pub(super) const SCHEME: &str = "memory://";

/// A [`CloudProvider`] whose groups launch at once, into their emptiest zone.
///
/// Each group has a true node, given apart from what it declares, so that a forecast can be wrong. It has no clock.
#[derive(Debug, Default)]
pub struct InMemoryProvider(Mutex<Cloud>);

#[derive(Debug, Default)]
struct Cloud {
    groups: BTreeMap<String, LiveGroup>,
    now: Option<SystemTime>,
    launches: u64,
}

#[derive(Debug)]
struct LiveGroup {
    group: Group,
    truth: NodeSpec,
    supply: Option<u32>,
    /// The Node of each instance that was launched here, as JSON.
    nodes: BTreeMap<String, String>,
}

impl Cloud {
    /// Launches or ends instances until the group has its desired size. The oldest ends first, busy or not.
    fn settle(&mut self, name: &str) {
        let Some(LiveGroup { group, truth, supply, nodes }) = self.groups.get_mut(name) else { return };
        let active = |group: &Group| {
            group.instances.iter().filter(|instance| instance.state == InstanceState::Active).count() as u32
        };
        while active(group) > group.desired {
            group.instances.remove(0);
        }
        while active(group) < group.desired.min(supply.unwrap_or(u32::MAX)) {
            self.launches += 1;
            let load = |zone: &&Zone| {
                group.instances.iter().filter(|instance| instance.zone.as_ref() == Some(&zone.name)).count()
            };
            let mut instance = Instance::new(format!("i-{:08}", self.launches));
            instance.zone = group.zones.iter().min_by_key(load).map(|zone| zone.name.clone());
            instance.instance_type = truth
                .labels
                .get(INSTANCE_TYPE)
                .or(group.machines.first().map(|machine| &machine.instance_type))
                .cloned();
            nodes.insert(instance.id.clone(), node_json(group, truth, &instance, self.now));
            group.instances.push(instance);
        }
        nodes.retain(|id, _| group.instances.iter().any(|instance| instance.id == *id));
        let failure =
            || LaunchFailure::new(self.now.unwrap_or(SystemTime::UNIX_EPOCH), "OutOfResources", "there is no capacity");
        group.launch_failure = (active(group) < group.desired).then(failure);
    }
}

fn node_json(group: &Group, truth: &NodeSpec, instance: &Instance, now: Option<SystemTime>) -> String {
    let name = format!("{}-{}", group.name, instance.id);
    let zone = instance.zone.as_deref().unwrap_or_default();
    let mut labels: BTreeMap<&str, String> = truth
        .labels
        .iter()
        .map(|(key, value)| (&**key, value.replace("{zone}", zone).replace("{id}", &instance.id)))
        .collect();
    labels.insert(HOSTNAME, name.clone());
    labels.extend(instance.zone.clone().map(|zone| (ZONE, zone)));
    let quantities = |amounts: &Amounts| -> BTreeMap<_, _> {
        truth
            .capacity
            .iter()
            .chain(amounts)
            .map(|(name, amount)| (name.clone(), format_amount(name, *amount)))
            .collect()
    };
    json!({
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": { "name": name, "labels": labels, "creationTimestamp": now.map(Time::from) },
        "spec": { "providerID": format!("{SCHEME}{zone}/{}", instance.id), "taints": truth.taints },
        "status": {
            "capacity": quantities(&truth.capacity),
            "allocatable": quantities(&truth.allocatable),
            "conditions": [{ "type": "Ready", "status": "True" }],
        },
    })
    .to_string()
}

impl InMemoryProvider {
    /// A cloud without groups.
    pub fn new() -> Self {
        Self::default()
    }

    fn cloud(&self) -> MutexGuard<'_, Cloud> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Adds a group, which keeps the instances that it lists and launches up to its desired size.
    ///
    /// Its nodes are `true_node` with a hostname and a zone. In label values, `{zone}` and `{id}` are filled in.
    pub fn add_group(&self, group: Group, true_node: NodeSpec) {
        let mut cloud = self.cloud();
        let name = group.name.clone();
        cloud.groups.insert(name.clone(), LiveGroup { group, truth: true_node, supply: None, nodes: BTreeMap::new() });
        cloud.settle(&name);
    }

    /// Changes a group, or the node that it will launch. A new fingerprint makes its instances outdated.
    /// Says whether there is such a group.
    pub fn edit_group(&self, name: &str, edit: impl FnOnce(&mut Group, &mut NodeSpec)) -> bool {
        self.change(name, |LiveGroup { group, truth, .. }| {
            let fingerprint = group.fingerprint.clone();
            edit(group, truth);
            group.instances.iter_mut().for_each(|instance| instance.outdated |= group.fingerprint != fingerprint);
            Ok(())
        })
        .is_ok()
    }

    /// Makes a group's launches fail past so many instances. Says whether there is such a group.
    pub fn limit_supply(&self, name: &str, instances: Option<u32>) -> bool {
        self.change(name, |live| {
            live.supply = instances;
            Ok(())
        })
        .is_ok()
    }

    /// Sets the time of reads, and of the nodes and failures to come. Until then, nodes have no age and count as old.
    pub fn set_time(&self, now: SystemTime) {
        self.cloud().now = Some(now);
    }

    /// The inventory, without `async`.
    pub fn list(&self) -> Inventory {
        let cloud = self.cloud();
        let groups = cloud.groups.values().map(|live| live.group.clone());
        Inventory {
            read_at: cloud.now,
            provider_id_pattern: Some(format!("^{SCHEME}.*[^/]$")),
            ..Inventory::new(groups)
        }
    }

    /// The Ready Node, as JSON, of each instance that it has launched and not ended.
    pub fn node_json(&self) -> Vec<String> {
        self.cloud().groups.values().flat_map(|live| live.nodes.values().cloned()).collect()
    }

    /// Adds the nodes of new instances to a cluster, and deletes those of ended ones.
    pub fn join(&self, cluster: &mut Cluster) -> Result<(), ObjectError> {
        let cloud = self.cloud();
        let live: BTreeMap<&str, &String> =
            cloud.groups.values().flat_map(|live| &live.nodes).map(|(id, json)| (id.as_str(), json)).collect();
        let own = cluster.nodes().filter_map(|node| {
            Some((node.name().to_owned(), node.provider_id().strip_prefix(SCHEME)?.rsplit('/').next()?.to_owned()))
        });
        let mut joined = BTreeSet::new();
        for (name, id) in own.collect::<Vec<_>>() {
            if !live.contains_key(id.as_str()) {
                cluster.delete(Kind::Node, "", &name);
            }
            joined.insert(id);
        }
        live.into_iter()
            .filter(|(id, _)| !joined.contains(*id))
            .try_for_each(|(_, json)| cluster.apply_json(json, None).map(drop))
    }

    fn change(
        &self,
        name: &str,
        change: impl FnOnce(&mut LiveGroup) -> Result<(), &'static str>,
    ) -> Result<(), ProviderError> {
        let mut cloud = self.cloud();
        let outcome = cloud.groups.get_mut(name).ok_or("there is no such group").and_then(change);
        cloud.settle(name);
        outcome.map_err(|cause| ProviderError::new(ProviderErrorKind::Refused, format!("group {name}: {cause}")))
    }
}

#[async_trait]
impl CloudProvider for InMemoryProvider {
    async fn inventory(&self) -> Result<Inventory, ProviderError> {
        Ok(self.list())
    }

    async fn grow(&self, step: &ScaleUp) -> Result<(), ProviderError> {
        self.change(&step.group, |LiveGroup { group, .. }| {
            group.desired =
                Some(step.to).filter(|to| *to <= group.max).ok_or("that is above its maximum size")?.max(group.desired);
            Ok(())
        })
    }

    async fn terminate(&self, step: &Termination) -> Result<(), ProviderError> {
        self.change(&step.group, |LiveGroup { group, .. }| {
            if let Some(position) = group.instances.iter().position(|instance| instance.id == step.instance) {
                group.desired = group
                    .desired
                    .checked_sub(1)
                    .filter(|size| *size >= group.min)
                    .ok_or("it is at its minimum size")?;
                group.instances.remove(position);
            }
            Ok(())
        })
    }

    async fn cancel(&self, step: &Cancel) -> Result<(), ProviderError> {
        self.change(&step.group, |LiveGroup { group, .. }| {
            let is_safe = group.desired == step.from && group.instances.len() <= step.to as usize;
            group.desired = is_safe.then_some(step.to).ok_or("its size has changed")?;
            Ok(())
        })
    }
}
