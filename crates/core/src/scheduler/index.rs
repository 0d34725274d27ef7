//! The inverted index from labels to nodes. A key is indexed when a pod first asks about it.

use foldhash::HashMap;
use index_vec::{IndexVec, define_index_type};

use super::capacity::{CapacityTree, FreeCapacity};
use super::shape::{NodeShape, ShapeId};
use super::snapshot::NodeId;
use crate::cluster::intern::Sym;
use crate::cluster::selector::UNKNOWN_VALUE;
use itertools::Itertools;

define_index_type! {
    /// A label key, or no key at all, for which every node has the same value.
    pub(super) struct KeyId = u32;
}

define_index_type! {
    /// One of a key's values.
    pub(crate) struct ValueId = u32;
}

const UNKNOWN: ValueId = ValueId::from_raw_unchecked(0);

/// The nodes that share one value of a label.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Domain {
    Shared(ValueId),
    /// A forecast node whose value is unknown is taken to be alone with it.
    Own(NodeId),
}

/// The nodes that have one label. Without a value, no node has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct ListId {
    key: KeyId,
    value: Option<ValueId>,
}

/// The nodes that have one label, in the order in which pods try them.
#[derive(Default)]
struct NodeList {
    nodes: Vec<NodeId>,
    /// Made when a pod first looks for room in the list.
    tree: Option<CapacityTree>,
}

struct Key {
    name: Option<Sym>,
    values: HashMap<Sym, ValueId>,
    value_of: IndexVec<ShapeId, Option<ValueId>>,
    /// For the shapes that have one of several values.
    possible_values: HashMap<ShapeId, Vec<ValueId>>,
    lists: IndexVec<ValueId, NodeList>,
    position_in_list: IndexVec<NodeId, u32>,
}

impl Key {
    fn add_shape(&mut self, shape: &NodeShape<'_>) {
        let value = match &self.name {
            Some(name) => shape.attributes.labels.get(name),
            None => Some(&*UNKNOWN_VALUE),
        };
        let id = value.map(|value| self.id_of(value));
        let shape_id = self.value_of.push(id);
        let key = self.name.clone();
        if let Some(values) = key.as_ref().and_then(|key| shape.possible_values(key)) {
            let ids = values.map(|value| self.id_of(value)).sorted().dedup().collect();
            self.possible_values.insert(shape_id, ids);
        }
    }

    fn id_of(&mut self, value: &Sym) -> ValueId {
        let unused = ValueId::new(self.values.len());
        match self.values.get(value) {
            Some(known) => *known,
            None => *self.values.entry(value.clone()).or_insert(unused),
        }
    }

    /// Returns the list that the node has joined, if it has the label.
    fn push_node(&mut self, node: NodeId, shape: ShapeId) -> Option<&mut NodeList> {
        let value = self.value_of[shape]?;
        if self.lists.len() <= value.index() {
            self.lists.raw.resize_with(value.index() + 1, NodeList::default);
        }
        if self.position_in_list.len() <= node.index() {
            self.position_in_list.resize(node.index() + 1, 0);
        }
        let list = &mut self.lists[value];
        self.position_in_list[node] = list.nodes.len() as u32;
        list.nodes.push(node);
        Some(list)
    }
}

#[derive(Default)]
pub(super) struct LabelIndex {
    keys: IndexVec<KeyId, Key>,
    by_name: HashMap<Option<Sym>, KeyId>,
    /// The keys whose lists have been made, and so must be kept up.
    listed: Vec<KeyId>,
}

impl LabelIndex {
    pub(super) fn key(&mut self, name: Option<&Sym>, shapes: &IndexVec<ShapeId, NodeShape<'_>>) -> KeyId {
        *self.by_name.entry(name.cloned()).or_insert_with(|| {
            let mut key = Key {
                name: name.cloned(),
                values: [(UNKNOWN_VALUE.clone(), UNKNOWN)].into_iter().collect(),
                value_of: IndexVec::with_capacity(shapes.len()),
                possible_values: HashMap::default(),
                lists: IndexVec::new(),
                position_in_list: IndexVec::new(),
            };
            shapes.iter().for_each(|shape| key.add_shape(shape));
            self.keys.push(key)
        })
    }

    pub(super) fn add_shape(&mut self, shape: &NodeShape<'_>) {
        self.keys.iter_mut().for_each(|key| key.add_shape(shape));
    }

    pub(super) fn has_key(&self, key: KeyId, shape: ShapeId) -> bool {
        self.keys[key].value_of[shape].is_some()
    }

    pub(super) fn domain(&self, key: KeyId, shape: ShapeId, node: NodeId) -> Option<Domain> {
        let value = self.keys[key].value_of[shape]?;
        let is_known = value != UNKNOWN && self.possible_values(key, shape).is_empty();
        Some(if is_known { Domain::Shared(value) } else { Domain::Own(node) })
    }

    /// Empty unless the shape has one of several values.
    pub(super) fn possible_values(&self, key: KeyId, shape: ShapeId) -> &[ValueId] {
        self.keys[key].possible_values.get(&shape).map_or(&[], Vec::as_slice)
    }

    /// Sorts the nodes into a key's lists, unless that has been done.
    pub(super) fn make_lists(&mut self, key: KeyId, nodes: impl Iterator<Item = (NodeId, ShapeId)>) {
        if !self.listed.contains(&key) {
            self.listed.push(key);
            for (node, shape) in nodes {
                self.keys[key].push_node(node, shape);
            }
        }
    }

    pub(super) fn forget_lists(&mut self) {
        for key in self.listed.drain(..) {
            self.keys[key].lists.clear();
        }
    }

    pub(super) fn forget_trees(&mut self) {
        for key in &self.listed {
            self.keys[*key].lists.iter_mut().for_each(|list| list.tree = None);
        }
    }

    pub(super) fn list(&self, key: KeyId, value: Option<&Sym>) -> ListId {
        ListId { key, value: value.map_or(Some(UNKNOWN), |value| self.keys[key].values.get(value).copied()) }
    }

    /// Whether a node of this shape would be in the list.
    pub(super) fn belongs_in(&self, list: ListId, shape: ShapeId) -> bool {
        list.value.is_some() && self.keys[list.key].value_of[shape] == list.value
    }

    pub(super) fn nodes(&self, ListId { key, value }: ListId) -> &[NodeId] {
        value.and_then(|value| self.keys[key].lists.get(value)).map_or(&[], |list| &list.nodes)
    }

    pub(super) fn tree(&mut self, list: ListId, capacity: impl Fn(NodeId) -> FreeCapacity) -> Option<&CapacityTree> {
        let NodeList { nodes, tree } = self.keys[list.key].lists.get_mut(list.value?)?;
        Some(tree.get_or_insert_with(|| CapacityTree::new(nodes.iter().map(|node| capacity(*node)))))
    }

    pub(super) fn push_node(&mut self, node: NodeId, shape: ShapeId, capacity: FreeCapacity) {
        for key in &self.listed {
            if let Some(NodeList { tree: Some(tree), .. }) = self.keys[*key].push_node(node, shape) {
                tree.push(capacity);
            }
        }
    }

    /// Takes the newest node, which has this shape, out of its lists.
    pub(super) fn pop_node(&mut self, shape: ShapeId) {
        for key in &self.listed {
            let key = &mut self.keys[*key];
            let Some(value) = key.value_of[shape] else { continue };
            let list = &mut key.lists[value];
            list.nodes.pop();
            if let Some(tree) = &mut list.tree {
                tree.pop();
            }
        }
    }

    pub(super) fn set_capacity(&mut self, node: NodeId, shape: ShapeId, capacity: FreeCapacity) {
        for key in &self.listed {
            let key = &mut self.keys[*key];
            if let Some(value) = key.value_of[shape]
                && let Some(tree) = &mut key.lists[value].tree
            {
                tree.set(key.position_in_list[node] as usize, capacity);
            }
        }
    }
}
