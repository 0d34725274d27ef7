//! The scratch layer in which pods are placed and moved. The cluster itself is only borrowed.

use std::cell::OnceCell;

use foldhash::HashMap;

use super::check::{Target, Verdicts};
use super::class::{Class, Classes};
use super::index::{ColumnId, Columns, Lanes};
use super::room::FreeCapacity;
use super::site::NodeShape;
use super::tally::Tallies;
use super::volumes::Bindings;
use crate::cluster::Cluster;
use crate::cluster::intern::Sym;
use crate::cluster::model::{Attachment, Pod};
use crate::cluster::pods::PodId;
use crate::cluster::resources::Resources;

pub(crate) type ShapeId = usize;
pub(crate) type NodeId = usize;

/// One node, real or to come, with what is on it.
pub(crate) struct NodeInfo<'c> {
    pub(crate) site: ShapeId,
    pub(crate) free: Resources,
    bound: &'c [PodId],
    /// The pods that this trial has put here.
    pub(crate) added: Vec<PodId>,
    /// Whether pods are offered to it.
    pub(super) open: bool,
    /// Whether it has the taint of a node that is being removed.
    pub(super) draining: bool,
}

impl NodeInfo<'_> {
    pub(super) fn room(&self) -> FreeCapacity {
        if self.open { FreeCapacity::of(&self.free) } else { FreeCapacity::NONE }
    }
}

pub(crate) struct Scheduler<'c> {
    pub(crate) cluster: &'c Cluster,
    pub(crate) classes: Classes<'c>,
    pub(crate) sites: Vec<NodeShape<'c>>,
    pub(crate) slots: Vec<NodeInfo<'c>>,
    /// The order in which pods try the slots.
    pub(super) order: Vec<NodeId>,
    by_name: HashMap<Sym, NodeId>,
    moved: HashMap<PodId, Option<NodeId>>,
    pub(super) columns: Columns,
    pub(super) lanes: Vec<(ColumnId, Lanes)>,
    pub(super) verdicts: Vec<Verdicts>,
    pub(super) tallies: Tallies<'c>,
    pub(super) bindings: Bindings<'c>,
    pub(super) lingering: OnceCell<HashMap<&'c Sym, Vec<Attachment>>>,
}

impl<'c> Scheduler<'c> {
    /// Starts with these registered nodes, each with its bound pods. Their site and slot numbers are their positions.
    pub(crate) fn new(cluster: &'c Cluster, nodes: Vec<NodeShape<'c>>) -> Self {
        let slots = nodes.iter().enumerate().map(|(id, site)| {
            let load = cluster.pods.load(&site.name);
            let free = load.map_or_else(|| site.room.clone(), |load| site.room.less(&load.requested));
            NodeInfo {
                site: id,
                free,
                bound: load.map_or(&[], |load| &load.pods),
                added: Vec::new(),
                open: true,
                draining: false,
            }
        });
        Self {
            cluster,
            classes: Classes::new(cluster),
            slots: slots.collect(),
            order: (0..nodes.len()).collect(),
            by_name: nodes.iter().enumerate().map(|(id, site)| (site.name.clone(), id)).collect(),
            sites: nodes,
            moved: HashMap::default(),
            columns: Columns::default(),
            lanes: Vec::new(),
            verdicts: Vec::new(),
            tallies: Tallies::default(),
            bindings: Bindings::default(),
            lingering: OnceCell::new(),
        }
    }

    /// Adds a template. It is no node, and counts for nothing, until [`add_slot`](Self::add_slot) launches it.
    pub(crate) fn add_site(&mut self, site: NodeShape<'c>) -> ShapeId {
        self.columns.add_site(&site);
        self.sites.push(site);
        self.sites.len() - 1
    }

    pub(crate) fn add_slot(&mut self, site: ShapeId) -> NodeId {
        let slot = self.slots.len();
        let free = self.sites[site].room.clone();
        self.slots.push(NodeInfo { site, free, bound: &[], added: Vec::new(), open: true, draining: false });
        self.order.push(slot);
        self.index_new_slot(slot);
        self.count_new_slot(slot);
        slot
    }

    /// Takes back every added slot and every placement. What is known of classes and sites is kept.
    pub(crate) fn reset(&mut self) {
        self.reorder((0..self.by_name.len()).collect());
        for id in self.moved.keys().copied().collect::<Vec<_>>() {
            self.shift(id, self.home_of(id));
        }
        self.slots.truncate(self.by_name.len());
        self.bindings = Bindings::default();
    }

    /// Sets the order in which pods try the slots, all of which it must list.
    pub(crate) fn reorder(&mut self, order: Vec<NodeId>) {
        self.order = order;
        self.lanes.clear();
        self.tallies = Tallies::default();
    }

    pub(crate) fn slot_named(&self, name: &Sym) -> Option<NodeId> {
        self.by_name.get(name).copied()
    }

    fn home_of(&self, id: PodId) -> Option<NodeId> {
        self.slot_named(self.cluster.pods[id].node.as_ref()?)
    }

    pub(crate) fn slot_of(&self, id: PodId) -> Option<NodeId> {
        self.moved.get(&id).copied().unwrap_or_else(|| self.home_of(id))
    }

    pub(crate) fn target(&self, slot: NodeId) -> Target {
        Target { site: self.slots[slot].site, slot: Some(slot) }
    }

    /// The pods on a node now, and the DaemonSet pods that it will get.
    pub(super) fn residents(&self, target: Target) -> impl Iterator<Item = &'c Pod> {
        let slot = target.slot.map(|slot| &self.slots[slot]);
        let stayed = slot.into_iter().flat_map(|slot| slot.bound).filter(|id| !self.moved.contains_key(id));
        let ids = stayed.chain(slot.into_iter().flat_map(|slot| &slot.added));
        let cluster = self.cluster;
        ids.map(move |id| &cluster.pods[*id]).chain(self.sites[target.site].daemons().iter().copied())
    }

    pub(crate) fn is_open(&self, slot: NodeId) -> bool {
        self.slots[slot].open
    }

    /// Offers pods to a slot, or stops doing so. It counts for spread and affinity either way.
    pub(crate) fn set_open(&mut self, slot: NodeId, open: bool) {
        self.slots[slot].open = open;
        self.reindex_room(slot);
    }

    /// Puts a pod where it has been found to fit, and binds its claims.
    pub(crate) fn place(&mut self, class: &Class<'c>, id: PodId, slot: NodeId) {
        if !class.storage.unbound.is_empty() {
            self.bind_volumes(class, id, slot);
        }
        self.shift(id, Some(slot));
    }

    /// Moves a pod, unchecked, to a slot or off all nodes.
    pub(crate) fn shift(&mut self, id: PodId, to: Option<NodeId>) {
        let (pod, home) = (&self.cluster.pods[id], self.home_of(id));
        let earlier = if to == home { self.moved.remove(&id) } else { self.moved.insert(id, to) };
        if let Some(from) = earlier.unwrap_or(home) {
            if let Some(at) = self.slots[from].added.iter().rposition(|other| *other == id) {
                self.slots[from].added.remove(at);
            }
            self.unbind_volumes(id);
            self.account(pod, from, -1);
        }
        if let Some(slot) = to {
            self.slots[slot].added.extend((to != home).then_some(id));
            self.account(pod, slot, 1);
        }
    }

    fn account(&mut self, pod: &'c Pod, slot: NodeId, sign: i32) {
        self.slots[slot].free.add(&pod.spec.requests, (-sign).into());
        self.reindex_room(slot);
        self.count_pod(pod, slot, sign);
        if !pod.mounts.is_empty() {
            self.bindings.attached.remove(&slot);
        }
    }
}
