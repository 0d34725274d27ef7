//! The nodes of a simulation, real or to come, and where each pod is. The cluster itself is only borrowed.

use foldhash::HashMap;
use index_vec::{IndexVec, define_index_type};

use super::capacity::FreeCapacity;
use super::index::{Domain, KeyId, LabelIndex, ListId};
use super::shape::{NodeShape, ShapeId};
use crate::cluster::Cluster;
use crate::cluster::intern::Sym;
use crate::cluster::model::Pod;
use crate::cluster::pods::{PodId, PodSet};
use crate::cluster::resources::Resources;
use crate::cluster::selector::Requirement;

define_index_type! {
    /// The registered nodes come first, and then those that a simulation has added.
    pub(crate) struct NodeId = u32;
}

/// One node, with what is on it.
pub(crate) struct NodeInfo<'c> {
    shape: ShapeId,
    free: Resources,
    /// The pods that the cluster has here, some of which may have been moved.
    bound: &'c [PodId],
    added: Vec<PodId>,
    is_open: bool,
    is_draining: bool,
}

impl<'c> NodeInfo<'c> {
    fn new(shape: ShapeId, free: Resources, bound: &'c [PodId]) -> Self {
        Self { shape, free, bound, added: Vec::new(), is_open: true, is_draining: false }
    }

    pub(crate) fn shape(&self) -> ShapeId {
        self.shape
    }

    pub(crate) fn free(&self) -> &Resources {
        &self.free
    }

    /// The pods that the simulation has put here, in that order.
    pub(crate) fn added(&self) -> &[PodId] {
        &self.added
    }

    pub(super) fn is_draining(&self) -> bool {
        self.is_draining
    }

    fn capacity(&self) -> FreeCapacity {
        if self.is_open { FreeCapacity::of(&self.free) } else { FreeCapacity::NONE }
    }
}

/// What a pod is checked against: a node or, with none, the node that a template would launch.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Target {
    pub(super) shape: ShapeId,
    pub(super) node: Option<NodeId>,
}

impl Target {
    pub(crate) fn template(shape: ShapeId) -> Self {
        Self { shape, node: None }
    }
}

/// A node, and a position among the pods that were added to it.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub(super) node: NodeId,
    position: Option<usize>,
}

impl Place {
    pub(super) fn last_on(node: NodeId) -> Self {
        Self { node, position: None }
    }
}

pub(crate) struct Snapshot<'c> {
    cluster: &'c Cluster,
    pods: PodSet<'c>,
    shapes: IndexVec<ShapeId, NodeShape<'c>>,
    nodes: IndexVec<NodeId, NodeInfo<'c>>,
    registered: HashMap<Sym, NodeId>,
    /// The pods that are not where the cluster has them.
    moved: HashMap<PodId, Option<NodeId>>,
    /// The order in which pods try the nodes.
    order: Vec<NodeId>,
    index: LabelIndex,
}

impl<'c> Snapshot<'c> {
    pub(super) fn new(cluster: &'c Cluster, pods: PodSet<'c>, registered: Vec<NodeShape<'c>>) -> Self {
        let shapes = IndexVec::from_vec(registered);
        let with_its_pods = |(id, shape): (ShapeId, &NodeShape<'c>)| match cluster.pods.usage(&shape.name) {
            Some(usage) => NodeInfo::new(id, shape.allocatable.less(&usage.requested), &usage.pods),
            None => NodeInfo::new(id, shape.allocatable.clone(), &[]),
        };
        let nodes: IndexVec<NodeId, _> = shapes.iter_enumerated().map(with_its_pods).collect();
        Self {
            cluster,
            pods,
            registered: shapes.iter().map(|shape| shape.name.clone()).zip(nodes.indices()).collect(),
            order: nodes.indices().collect(),
            shapes,
            nodes,
            moved: HashMap::default(),
            index: LabelIndex::default(),
        }
    }

    pub(crate) fn cluster(&self) -> &'c Cluster {
        self.cluster
    }

    pub(crate) fn pods(&self) -> PodSet<'c> {
        self.pods
    }

    pub(crate) fn pod(&self, id: PodId) -> &'c Pod {
        self.pods.get(id)
    }

    pub(crate) fn shape(&self, id: ShapeId) -> &NodeShape<'c> {
        &self.shapes[id]
    }

    pub(crate) fn shape_of(&self, node: NodeId) -> &NodeShape<'c> {
        &self.shapes[self.nodes[node].shape]
    }

    pub(super) fn shapes(&self) -> &IndexVec<ShapeId, NodeShape<'c>> {
        &self.shapes
    }

    pub(crate) fn node(&self, id: NodeId) -> &NodeInfo<'c> {
        &self.nodes[id]
    }

    pub(crate) fn nodes(&self) -> impl ExactSizeIterator<Item = (NodeId, &NodeInfo<'c>)> {
        self.nodes.iter_enumerated()
    }

    pub(super) fn last_node(&self) -> NodeId {
        self.nodes.last_idx()
    }

    /// All nodes, in the order in which pods try them.
    pub(crate) fn order(&self) -> &[NodeId] {
        &self.order
    }

    pub(crate) fn node_named(&self, name: &Sym) -> Option<NodeId> {
        self.registered.get(name).copied()
    }

    pub(crate) fn node_of(&self, pod: PodId) -> Option<NodeId> {
        self.moved.get(&pod).copied().unwrap_or_else(|| self.home_of(pod))
    }

    fn home_of(&self, pod: PodId) -> Option<NodeId> {
        // A finished pod takes no room on its node.
        let pod = self.pod(pod);
        self.node_named(pod.node.as_ref().filter(|_| !pod.finished)?)
    }

    pub(crate) fn target(&self, node: NodeId) -> Target {
        Target { shape: self.nodes[node].shape, node: Some(node) }
    }

    /// The pods on a node now, and the DaemonSet pods that it will get.
    pub(super) fn residents(&self, target: Target) -> impl Iterator<Item = &'c Pod> {
        let node = target.node.map(|node| &self.nodes[node]);
        let stayed = node.into_iter().flat_map(|node| node.bound).filter(|pod| !self.moved.contains_key(pod));
        let added = node.into_iter().flat_map(|node| &node.added);
        stayed.chain(added).map(|pod| self.pod(*pod)).chain(self.shapes[target.shape].daemons().iter().copied())
    }

    pub(super) fn add_shape(&mut self, shape: NodeShape<'c>) -> ShapeId {
        self.index.add_shape(&shape);
        self.shapes.push(shape)
    }

    pub(super) fn add_node(&mut self, shape: ShapeId) -> NodeId {
        let node = self.nodes.push(NodeInfo::new(shape, self.shapes[shape].allocatable.clone(), &[]));
        self.order.push(node);
        self.index.push_node(node, shape, self.nodes[node].capacity());
        node
    }

    pub(super) fn remove_last_node(&mut self) {
        if let Some(node) = self.nodes.pop() {
            self.order.pop();
            self.index.pop_node(node.shape);
        }
    }

    /// Returns where the pod was.
    pub(super) fn move_pod(&mut self, pod: PodId, to: Option<Place>) -> Option<Place> {
        let home = self.home_of(pod);
        let destination = to.map(|place| place.node);
        let earlier = if destination == home { self.moved.remove(&pod) } else { self.moved.insert(pod, destination) };
        let from = earlier.unwrap_or(home).map(|node| {
            let added = &mut self.nodes[node].added;
            let position = added.iter().rposition(|other| *other == pod);
            if let Some(position) = position {
                added.remove(position);
            }
            self.add_to_free(node, pod, 1);
            Place { node, position }
        });
        if let Some(Place { node, position }) = to {
            if destination != home {
                let added = &mut self.nodes[node].added;
                added.insert(position.unwrap_or(added.len()), pod);
            }
            self.add_to_free(node, pod, -1);
        }
        from
    }

    fn add_to_free(&mut self, id: NodeId, pod: PodId, times: i64) {
        let node = &mut self.nodes[id];
        node.free.add(&self.pods.get(pod).spec.requests, times);
        self.index.set_capacity(id, node.shape, node.capacity());
    }

    /// Returns whether it was open.
    pub(super) fn set_open(&mut self, id: NodeId, is_open: bool) -> bool {
        let node = &mut self.nodes[id];
        let was_open = std::mem::replace(&mut node.is_open, is_open);
        self.index.set_capacity(id, node.shape, node.capacity());
        was_open
    }

    /// Returns whether it was draining.
    pub(super) fn set_draining(&mut self, id: NodeId, is_draining: bool) -> bool {
        std::mem::replace(&mut self.nodes[id].is_draining, is_draining)
    }

    /// Returns the earlier order.
    pub(super) fn reorder(&mut self, order: Vec<NodeId>) -> Vec<NodeId> {
        self.index.forget_lists();
        std::mem::replace(&mut self.order, order)
    }

    pub(super) fn forget_capacity_trees(&mut self) {
        self.index.forget_trees();
    }

    pub(super) fn index(&self) -> &LabelIndex {
        &self.index
    }

    pub(super) fn index_key(&mut self, key: &Sym) -> KeyId {
        self.index.key(Some(key), &self.shapes)
    }

    /// The domain of a label that a target is in. A template is taken as the next node to be added.
    pub(super) fn domain(&self, key: KeyId, target: Target) -> Option<Domain> {
        self.index.domain(key, target.shape, target.node.unwrap_or(self.nodes.next_idx()))
    }

    /// The domains that the target may turn out to be in, if there are several.
    pub(super) fn possible_domains(&self, key: KeyId, target: Target) -> impl ExactSizeIterator<Item = Domain> {
        self.index.possible_values(key, target.shape).iter().copied().map(Domain::Shared)
    }

    /// The shortest list that has every node which meets these requirements.
    pub(super) fn shortest_list<'r>(&mut self, requirements: impl Iterator<Item = &'r Requirement>) -> ListId {
        let labels = requirements.filter_map(Requirement::pair);
        let lists: Vec<_> = labels.map(|label| self.list_of(Some(label))).collect();
        let shortest = lists.into_iter().min_by_key(|list| self.index.nodes(*list).len());
        shortest.unwrap_or_else(|| self.list_of(None))
    }

    fn list_of(&mut self, label: Option<(&Sym, &Sym)>) -> ListId {
        let key = self.index.key(label.map(|(key, _)| key), &self.shapes);
        self.index.make_lists(key, self.order.iter().map(|node| (*node, self.nodes[*node].shape)));
        self.index.list(key, label.map(|(_, value)| value))
    }

    /// The first position in a list, from `start` on, whose node is open and may have room for these requests.
    pub(super) fn first_with_room(&mut self, list: ListId, start: usize, requests: &Resources) -> Option<usize> {
        self.index.tree(list, |node| self.nodes[node].capacity())?.first(start, requests)
    }
}
