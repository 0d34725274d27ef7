//! What one plan hands to the next.

mod format;
mod outcomes;
pub(crate) mod records;
mod summary;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use self::format::MemoryError;
pub use self::outcomes::Step;
use self::records::GroupMemory;
pub use self::summary::{Disproved, GroupSummary, RememberedNode};
use crate::time::Time;

/// What the planner has seen and ordered: nodes of groups that have emptied, disproofs, back-offs, orders in flight
/// and scale-down timers. It holds no user data.
///
/// Take it from each [`Plan`](crate::Plan), record the outcome of each step in it, and store it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Memory {
    version: format::Version,
    #[serde(default)]
    pub(crate) planned_at: Option<Time>,
    #[serde(default)]
    pub(crate) groups: BTreeMap<String, GroupMemory>,
}

impl Memory {
    pub(crate) fn new(planned_at: Time, groups: BTreeMap<String, GroupMemory>) -> Self {
        Self { version: format::Version, planned_at: Some(planned_at), groups }
    }

    /// Forgets a group's remembered nodes, disproofs and back-off. What is in flight is kept, so that nothing is
    /// ordered twice. Says whether the group was known.
    pub fn forget(&mut self, group: &str) -> bool {
        let Some(group) = self.groups.get_mut(group) else { return false };
        (group.seen, group.newest, group.disproofs, group.backoff, group.refusal) = Default::default();
        true
    }

    fn group(&mut self, name: &str) -> &mut GroupMemory {
        self.groups.entry(name.to_owned()).or_default()
    }
}
