//! The zones in which a plan's launches are expected to land.

use index_vec::IndexVec;

use super::NodeCounts;
use crate::binpacking::MOST_LAUNCHES;
use crate::nodes::GroupId;
use crate::simulator::{ResourceLimiter, Simulator};
use crate::state::ZoneId;

#[derive(Clone, Copy)]
pub(crate) struct ZoneCounts {
    /// The nodes that a group has or expects here.
    pub(crate) before_plan: u32,
    pub(crate) added: u32,
}

/// Orders so many nodes of each group, and gives a zone to each launch that has no instance.
///
/// Of zones that are equally empty, a launch takes one that the simulator's packing has more nodes in.
pub(super) fn order(
    limiter: &mut ResourceLimiter<'_>,
    added: &NodeCounts,
    simulator: &Simulator<'_>,
) -> IndexVec<GroupId, IndexVec<ZoneId, ZoneCounts>> {
    let mut all = IndexVec::new();
    for (id, group) in simulator.state.groups.iter_enumerated() {
        limiter.order(id, added[id]);
        let packed = &simulator.limiter.counts(id).zones;
        let mut zones: IndexVec<ZoneId, _> =
            limiter.counts(id).zones.iter().map(|nodes| ZoneCounts { before_plan: *nodes, added: 0 }).collect();
        for launch in 0..group.awaited.saturating_add(added[id]).min(MOST_LAUNCHES) {
            let emptiest = limiter.emptiest_zones(id);
            let wanted = emptiest.iter().find(|zone| limiter.counts(id).zones[**zone] < packed[**zone]);
            let Some(&zone) = wanted.or(emptiest.first()) else { break };
            limiter.count_in_zone(id, zone);
            if launch < group.awaited {
                zones[zone].before_plan += 1;
            } else {
                zones[zone].added += 1;
            }
        }
        all.push(zones);
    }
    all
}
