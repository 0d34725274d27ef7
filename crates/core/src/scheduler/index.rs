//! The inverted index from labels to nodes. A key is indexed when a pod first asks about it.

use foldhash::HashMap;

use super::room::CapacityTree;
use super::site::NodeShape;
use super::trial::{NodeId, Scheduler, ShapeId};
use crate::cluster::intern::Sym;
use crate::cluster::selector::{Requirement, UNKNOWN_VALUE};

pub(super) type ColumnId = usize;

/// The nodes that share one value of a label.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Domain {
    Shared(u32),
    /// A forecast node whose value is unknown is taken to be alone with it.
    Own(u32),
}

/// One label's value on each site, as a number.
struct Column {
    /// `None` is the column in which all sites have one value.
    key: Option<Sym>,
    values: HashMap<Sym, u32>,
    of_site: Vec<Option<u32>>,
}

/// Value 0 is the unknown one, and the one value of the keyless column.
impl Column {
    fn push(&mut self, site: &NodeShape<'_>) {
        let unused = self.values.len() as u32;
        let value = self.key.as_ref().map_or(Some(&*UNKNOWN_VALUE), |key| site.attributes.labels.get(key));
        self.of_site.push(value.map(|value| match self.values.get(value) {
            Some(known) => *known,
            None => *self.values.entry(value.clone()).or_insert(unused),
        }));
    }
}

#[derive(Default)]
pub(super) struct Columns {
    all: Vec<Column>,
    by_key: HashMap<Option<Sym>, ColumnId>,
}

impl Columns {
    pub(super) fn of(&mut self, key: Option<&Sym>, sites: &[NodeShape<'_>]) -> ColumnId {
        *self.by_key.entry(key.cloned()).or_insert_with(|| {
            let values = [(UNKNOWN_VALUE.clone(), 0)].into_iter().collect();
            let mut column = Column { key: key.cloned(), values, of_site: Vec::with_capacity(sites.len()) };
            sites.iter().for_each(|site| column.push(site));
            self.all.push(column);
            self.all.len() - 1
        })
    }

    pub(super) fn add_site(&mut self, site: &NodeShape<'_>) {
        self.all.iter_mut().for_each(|column| column.push(site));
    }

    pub(super) fn domain(&self, column: ColumnId, site: ShapeId, slot: NodeId) -> Option<Domain> {
        self.all[column].of_site[site]
            .map(|value| if value == 0 { Domain::Own(slot as u32) } else { Domain::Shared(value) })
    }

    fn value(&self, column: ColumnId, site: ShapeId) -> Option<usize> {
        self.all[column].of_site[site].map(|value| value as usize)
    }
}

/// The nodes that have one label, in the order in which pods try them.
#[derive(Default)]
struct Lane {
    slots: Vec<NodeId>,
    rooms: Option<CapacityTree>,
}

/// A column and a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct LaneId(ColumnId, usize);

/// The lanes of one column, by value, and each slot's position in its lane.
#[derive(Default)]
pub(super) struct Lanes {
    by_value: Vec<Lane>,
    position: Vec<usize>,
}

impl Lanes {
    fn push(&mut self, slot: NodeId, value: usize) -> &mut Lane {
        self.by_value.resize_with(self.by_value.len().max(value + 1), Lane::default);
        self.position.resize(self.position.len().max(slot + 1), 0);
        let lane = &mut self.by_value[value];
        self.position[slot] = lane.slots.len();
        lane.slots.push(slot);
        lane
    }
}

impl Scheduler<'_> {
    fn lane_of(&mut self, label: Option<(&Sym, &Sym)>) -> LaneId {
        let column = self.columns.of(label.map(|(key, _)| key), &self.sites);
        if !self.lanes.iter().any(|(known, _)| *known == column) {
            let mut lanes = Lanes::default();
            for &slot in &self.order {
                self.columns.value(column, self.slots[slot].site).map(|value| lanes.push(slot, value));
            }
            self.lanes.push((column, lanes));
        }
        let value = label.map_or(Some(&0), |(_, value)| self.columns.all[column].values.get(value));
        LaneId(column, value.map_or(usize::MAX, |value| *value as usize))
    }

    /// The shortest lane that has every node which meets these requirements.
    pub(super) fn narrowest<'r>(&mut self, musts: impl Iterator<Item = &'r Requirement>) -> LaneId {
        let lanes: Vec<_> = musts.filter_map(Requirement::pair).map(|label| self.lane_of(Some(label))).collect();
        lanes.into_iter().min_by_key(|lane| self.members(*lane).len()).unwrap_or_else(|| self.lane_of(None))
    }

    /// Whether a site has the label of a lane.
    pub(super) fn is_in_lane(&self, LaneId(column, value): LaneId, site: ShapeId) -> bool {
        self.columns.value(column, site) == Some(value)
    }

    pub(super) fn members(&self, LaneId(column, value): LaneId) -> &[NodeId] {
        let lanes = self.lanes.iter().find(|(known, _)| *known == column);
        lanes.and_then(|(_, lanes)| lanes.by_value.get(value)).map_or(&[], |lane| &lane.slots)
    }

    pub(super) fn rooms(&mut self, LaneId(column, value): LaneId) -> Option<&CapacityTree> {
        let lane = self.lanes.iter_mut().find(|(known, _)| *known == column)?.1.by_value.get_mut(value)?;
        Some(
            lane.rooms.get_or_insert_with(|| CapacityTree::new(lane.slots.iter().map(|slot| self.slots[*slot].room()))),
        )
    }

    pub(super) fn index_new_slot(&mut self, slot: NodeId) {
        for (column, lanes) in &mut self.lanes {
            if let Some(value) = self.columns.value(*column, self.slots[slot].site)
                && let Some(rooms) = &mut lanes.push(slot, value).rooms
            {
                rooms.push(self.slots[slot].room());
            }
        }
    }

    pub(super) fn reindex_room(&mut self, slot: NodeId) {
        for (column, lanes) in &mut self.lanes {
            if let Some(value) = self.columns.value(*column, self.slots[slot].site)
                && let Some(rooms) = &mut lanes.by_value[value].rooms
            {
                rooms.set(lanes.position[slot], self.slots[slot].room());
            }
        }
    }
}
