//! A template's resources and attach limits: worked out for each instance type, then the least of each.

use std::collections::BTreeMap;

use super::draft::by_strength;
use super::machines;
use super::peers::Peers;
use super::sightings::View;
use super::{DoubtCause, Sourced, Template, sourced};
use crate::inventory::{Group, Machine};
use crate::node_spec::{Field, Size, Source};
use crate::well_known::{CPU, MEMORY, OS, PODS, is_accelerator, is_huge_pages, is_native};

/// The kubelet's own limit.
const DEFAULT_PODS: i64 = 110;
/// Nodes of one type differ in memory by up to a fiftieth. A node that is further off is set up differently.
const MEMORY_SPREAD: i64 = 50;

type Amounts = BTreeMap<String, Sourced<i64>>;

/// One type's share of a template.
#[derive(Default)]
struct Sizing {
    capacity: Amounts,
    allocatable: Amounts,
    /// Of allocatable memory.
    range: Option<(i64, i64)>,
    /// Resources that a tag declares, and that this type's nodes lack.
    unseen: Vec<String>,
}

impl Sizing {
    fn set(&mut self, name: &str, capacity: i64, allocatable: i64, source: Source) {
        self.capacity.insert(name.to_owned(), sourced(capacity.max(0), source));
        self.allocatable.insert(name.to_owned(), sourced(allocatable.max(0), source));
        self.range.take_if(|_| name == MEMORY);
    }

    fn huge_pages(&self) -> i64 {
        let pages = self.capacity.iter().filter(|(name, _)| is_huge_pages(name));
        pages.fold(0, |bytes, (_, amount)| bytes.saturating_add(amount.value))
    }

    /// Huge pages come out of allocatable memory.
    fn set_aside(&mut self, bytes: i64) {
        let less = |amount: i64| amount.saturating_sub(bytes.max(0)).max(0);
        if let Some(memory) = self.allocatable.get_mut(MEMORY) {
            memory.value = less(memory.value);
        }
        self.range = self.range.map(|(low, high)| (less(low), less(high)));
    }

    fn size(&self) -> Option<Size> {
        Some(Size::new(self.capacity.get(CPU)?.value, self.capacity.get(MEMORY)?.value))
    }

    fn from_settings(machine: &Machine, os: &str, peers: &Peers<'_>) -> Self {
        let mut sizing = Self::default();
        let reserved = |name: &str| machine.reserved.get(name).copied().unwrap_or(0);
        for (name, &capacity) in &machine.capacity {
            let inherent =
                if name == CPU || machine.accelerators.contains(name) { Source::Catalog } else { Source::Synthesized };
            let source = machine.sources.get(name).copied().unwrap_or(if reserved(name) == 0 {
                inherent
            } else {
                Source::Synthesized
            });
            sizing.set(name, capacity, capacity.saturating_sub(reserved(name)), source);
            if source <= Source::UserData && reserved(name) != 0 {
                sizing.capacity.insert(name.clone(), sourced(capacity, inherent));
            }
        }
        let less_reserved = |bytes: i64| bytes.saturating_sub(reserved(MEMORY)).max(0);
        sizing.range = machine.memory_range.map(|(low, high)| (less_reserved(low), less_reserved(high)));
        if let Some(((low, high), real)) = machine.memory_range.zip(peers.memory_of(&machine.instance_type, os))
            && (low - low / 10..=high.saturating_add(high / 10)).contains(&real)
        {
            sizing.set(MEMORY, real, less_reserved(real), Source::Peer);
        }
        if let Some(peer) =
            peers.smallest.get(&(machine.instance_type.as_str(), os)).filter(|_| sizing.size().is_none())
        {
            for (name, capacity) in peer.capacity.iter().filter(|(name, _)| !machine.capacity.contains_key(*name)) {
                sizing.set(name, capacity, peer.allocatable.get(name), Source::Peer);
            }
        }
        sizing
    }

    /// `views` are of this type, and all current or all not. Old nodes give only what the settings do not.
    fn observe(&mut self, views: &[&View<'_>], machine: &Machine, least_memory: Option<i64>) {
        let Some(first) = views.first() else { return };
        for name in first.seen.capacity.keys() {
            // A node that offers fewer of a device than its twins has lost some. Other amounts just vary a little.
            let pick = |amounts: Vec<Option<&i64>>| {
                let picked = if is_native(name) { amounts.into_iter().min() } else { amounts.into_iter().max() };
                picked.flatten().copied().unwrap_or(0)
            };
            let capacity = pick(views.iter().map(|view| view.seen.capacity.get(name)).collect());
            let allocatable = pick(views.iter().map(|view| view.seen.allocatable.get(name)).collect());
            let is_shown = allocatable > 0 || is_native(name);
            if is_shown
                && !is_one_short_node(name, views, machine)
                && (first.current || !self.capacity.contains_key(name))
            {
                self.set(name, capacity, allocatable, first.source);
            }
            // Twins are packed alike, on the least that their type has shown. The rest is a doubt.
            let excess = least_memory
                .filter(|_| name == MEMORY && first.current)
                .map_or(0, |least| capacity.saturating_sub(least));
            if excess > 0 && excess <= capacity / MEMORY_SPREAD {
                self.set(name, capacity - excess, allocatable - excess, first.source);
                self.range = Some((allocatable - excess, allocatable));
            }
        }
    }
}

/// Whether one node alone offers fewer accelerators than its type has, and none under another name.
fn is_one_short_node(name: &str, views: &[&View<'_>], machine: &Machine) -> bool {
    let [View { seen, .. }] = views else { return false };
    !seen.on_one_node.is_empty()
        && machine.accelerators.contains(name)
        && seen.allocatable.get(name) < machine.capacity.get(name)
        && !seen.allocatable.keys().any(|other| other != name && is_accelerator(other))
}

impl Template {
    /// Sizes the template. False if no type's size is known. `is_newer` tells a tag that postdates the nodes.
    pub(super) fn size(
        &mut self,
        group: &Group,
        machines: &[Machine],
        views: &[View<'_>],
        peers: &Peers<'_>,
        is_newer: impl Fn(&Field) -> bool,
    ) -> bool {
        let os = self.label(OS).unwrap_or_default().to_owned();
        let declared = by_strength(group);
        for machine in &machines::to_size_by(group, machines, views) {
            let is_own = |view: &&View<'_>| {
                view.seen.instance_type == machine.instance_type || view.seen.instance_type.is_empty()
            };
            let mut own: Vec<_> = views.iter().filter(is_own).collect();
            let current = own.iter().any(|view| view.current);
            own.retain(|view| view.current == current);
            let mut sizing = Sizing::from_settings(machine, &os, peers);
            sizing.observe(&own, machine, peers.memory_of(&machine.instance_type, &os));
            let huge_pages_before = sizing.huge_pages();
            for (source, (name, &amount)) in
                declared.iter().flat_map(|each| each.resources.iter().map(|resource| (each.source, resource)))
            {
                let defers = current && !is_newer(&Field::Resource(name.clone()));
                if !(defers && sizing.allocatable.get(name).is_some_and(|known| known.source >= Source::Remembered)) {
                    sizing.unseen.extend((defers && amount > 0).then(|| name.clone()));
                    sizing.set(name, amount, amount, source);
                }
            }
            sizing.set_aside(sizing.huge_pages().saturating_sub(huge_pages_before));
            if !sizing.capacity.contains_key(PODS) {
                sizing.set(PODS, DEFAULT_PODS, DEFAULT_PODS, Source::Synthesized);
            }
            if let Some(size) = sizing.size() {
                self.limit_attachments(machine, &own, peers);
                self.include(machine, sizing, size);
            }
        }
        self.accelerators.extend(self.allocatable.keys().filter(|name| is_accelerator(name)).cloned());
        !self.instance_types.is_empty()
    }

    fn include(&mut self, machine: &Machine, sizing: Sizing, size: Size) {
        let estimate = |amounts: &Amounts| amounts.get(MEMORY).map_or((0, 0), |memory| (memory.value, memory.value));
        let nominal = machine.nominal.unwrap_or(size);
        sizing.unseen.into_iter().for_each(|name| self.doubt(Field::Resource(name), DoubtCause::NotOnNodes));
        self.accelerators.extend(machine.accelerators.iter().cloned());
        self.largest =
            Size::new(self.largest.cpu_millis.max(size.cpu_millis), self.largest.memory_bytes.max(size.memory_bytes));
        self.instance_types.push(machine.instance_type.clone());
        if self.instance_types.len() == 1 {
            self.capacity = sizing.capacity;
            self.allocatable = sizing.allocatable;
            self.memory_range = sizing.range;
            self.nominal = nominal;
            return;
        }
        let (low, high) = self.memory_range.unwrap_or(estimate(&self.allocatable));
        let (its_low, its_high) = sizing.range.unwrap_or(estimate(&sizing.allocatable));
        self.memory_range = Some((low.min(its_low), high.min(its_high))).filter(|(low, high)| low < high);
        self.nominal = Size::new(
            self.nominal.cpu_millis.min(nominal.cpu_millis),
            self.nominal.memory_bytes.min(nominal.memory_bytes),
        );
        for (own, other) in [(&mut self.capacity, sizing.capacity), (&mut self.allocatable, sizing.allocatable)] {
            own.retain(|name, _| other.contains_key(name));
            for (name, amount) in other {
                if let Some(own) = own.get_mut(&name).filter(|own| amount.value < own.value) {
                    *own = amount;
                }
            }
        }
    }

    /// A limit in the driver's own flags holds for every type.
    fn limit_attachments(&mut self, machine: &Machine, views: &[&View<'_>], peers: &Peers<'_>) {
        for (name, driver) in self
            .csi_drivers
            .iter_mut()
            .filter(|(name, _)| !self.provenance.declared.contains_key(&Field::CsiDriver((*name).clone())))
        {
            let seen = views
                .iter()
                .filter(|view| view.current)
                .filter_map(|view| Some(((*view.seen.drivers.get(name)?)?, view.source)))
                .min();
            let of_peers = peers.drivers.get(name.as_str()).map(|driver| &driver.limits);
            let limit = seen
                .or_else(|| Some((*of_peers?.get(machine.instance_type.as_str())?, Source::Peer)))
                .or_else(|| Some((*machine.attach_limits.get(name)?, driver.source)))
                .or_else(|| Some((*of_peers?.values().min()?, Source::Peer)));
            if let Some((limit, source)) = limit.filter(|(limit, _)| driver.value.is_none_or(|least| *limit < least)) {
                *driver = sourced(Some(limit), source);
            }
        }
    }
}
