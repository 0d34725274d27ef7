//! kube-scheduler's filters, over a scratch layer in which pods can be placed.

mod check;
mod claims;
mod class;
mod index;
mod neighbours;
mod room;
mod rules;
mod scope;
mod search;
mod site;
mod tally;
mod trial;
mod verdict;
mod volumes;
mod wording;

pub(crate) use self::check::Target;
pub(crate) use self::class::{Class, ClassId};
pub(crate) use self::room::{CapacityTree, FreeCapacity};
pub(crate) use self::search::Search;
pub(crate) use self::site::{Assume, EmptyNode, Forecast, NodeShape, Stopped};
pub(crate) use self::trial::{NodeId, Scheduler, ShapeId};
