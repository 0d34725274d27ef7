//! What a controller should still do something about, once the world is calm.

use tokio::time::Instant;

use super::fleet::Fleet;
use super::objects::{Node, Pod, TO_BE_DELETED};
use super::seconds;
use super::world::World;

/// Whether the controller reports a finding of this code on this group.
pub(super) type Reports<'a> = &'a dyn Fn(&str, &Fleet) -> bool;

impl World {
    /// When a group was last resized or a pod evicted. One whose instances never join is tried after each back-off.
    pub(super) fn last_action(&self) -> Option<Instant> {
        let resize = self.ledger.resizes.iter().rfind(|(_, fleet, ..)| !self.fleets[*fleet].is_foreign);
        resize.map(|(at, ..)| *at).max(self.ledger.evictions.last().map(|(at, ..)| *at))
    }

    /// The pods that wait although a group could take them.
    pub(super) fn neglected_pods(&self, reports: Reports<'_>) -> Vec<String> {
        let waiting = self.pods.iter().filter(|pod| pod.bound.is_none() && pod.is_live());
        let neglect = |pod: &Pod| {
            let fleet = (0..self.fleets.len()).find(|fleet| self.should_grow_for(pod, *fleet, reports))?;
            Some(format!("{} waits, and {} could take it", pod.name, self.fleets[fleet].name))
        };
        waiting.filter_map(neglect).collect()
    }

    fn should_grow_for(&self, pod: &Pod, index: usize, reports: Reports<'_>) -> bool {
        let fleet = &self.fleets[index];
        let team = self.workloads[pod.workload].team;
        let is_able = fleet.desired < fleet.max
            && fleet.is_matchable()
            && fleet.launch.surprise.is_none()
            && !fleet.launches_die
            && (team.is_none() || team == fleet.tag)
            && self.fits_a_new(pod.workload, fleet);
        let has_given_up = fleet.launches >= 2 && reports("growth-stopped", fleet);
        is_able && !has_given_up && !self.lacks_proof(fleet, reports)
    }

    /// Whether the controller says that it cannot tell what a group's instances are, and has cause to.
    fn lacks_proof(&self, fleet: &Fleet, reports: Reports<'_>) -> bool {
        (self.has_odd_nodes() || self.nodes_of(fleet).is_empty()) && reports("instances-unmatched", fleet)
    }

    /// Whether some node's provider id may not tell which instance it is.
    pub(super) fn has_odd_nodes(&self) -> bool {
        self.fleets.iter().any(|fleet| !fleet.is_foreign && !fleet.is_matchable())
            || self.nodes.iter().any(|node| node.json["spec"]["providerID"] == "")
    }

    fn nodes_of(&self, fleet: &Fleet) -> Vec<&Node> {
        fleet.active().filter_map(|machine| self.node(&machine.id)).collect()
    }

    /// Whether it runs nothing but per-node pods, and pods that are stuck in their deletion.
    pub(super) fn is_idle(&self, node: &Node) -> bool {
        let is_stuck = |pod: &Pod| pod.deadline.is_some_and(|deadline| deadline.elapsed() > seconds(30));
        self.pods_on(&node.name).all(|pod| self.workloads[pod.workload].is_per_node() || is_stuck(pod))
    }

    /// The nodes and instances that should have gone, or been given back.
    pub(super) fn leftovers(&self, reports: Reports<'_>) -> Vec<String> {
        let mut leftovers = Vec::new();
        for fleet in &self.fleets {
            let nodes = self.nodes_of(fleet);
            for node in &nodes {
                // Per-node pods count towards utilisation.
                let per_node = self.workloads.iter().filter(|workload| workload.is_per_node());
                let is_under_threshold =
                    2 * per_node.map(|workload| workload.cpu).sum::<i64>() <= node.launch.real_cpu();
                if fleet.is_matchable() && is_under_threshold && self.is_idle(node) && nodes.len() > fleet.min as usize
                {
                    leftovers.push(format!("{} stays, and is empty", node.name));
                }
                if node.has_taint(TO_BE_DELETED) || !node.held && (node.is_cordoned() || node.is_excluded()) {
                    leftovers.push(format!("{} is still marked for removal", node.name));
                }
            }
            let has_surplus = fleet.desired as usize > nodes.len().max(fleet.min as usize);
            if has_surplus && fleet.is_matchable() && !self.lacks_proof(fleet, reports) {
                leftovers.push(format!("{} keeps an instance that is no node", fleet.name));
            }
        }
        leftovers
    }
}
