//! What a controller should still do something about, once the world is calm.

use tokio::time::Instant;

use super::World;
use crate::sim::group::NodeGroup;
use crate::sim::objects::{Node, Pod, TO_BE_DELETED};
use crate::sim::time::seconds;

/// Whether the controller reports a finding of this code on this group.
pub(crate) type Reports<'a> = &'a dyn Fn(&str, &NodeGroup) -> bool;

impl World {
    /// When a group was last resized or a pod evicted. One whose instances never join is tried after each back-off.
    pub(crate) fn last_action(&self) -> Option<Instant> {
        let resize = self.ledger.resizes.iter().rfind(|resize| !self.groups[resize.group].is_foreign);
        let eviction = self.ledger.evictions.last();
        resize.map(|resize| resize.at).max(eviction.map(|eviction| eviction.at))
    }

    /// The pods that wait although a group could take them.
    pub(crate) fn neglected_pods(&self, reports: Reports<'_>) -> Vec<String> {
        let waiting = self.pods.iter().filter(|pod| pod.bound.is_none() && pod.is_live());
        let neglect = |pod: &Pod| {
            let group = (0..self.groups.len()).find(|group| self.should_grow_for(pod, *group, reports))?;
            Some(format!("{} waits, and {} could take it", pod.name, self.groups[group].name))
        };
        waiting.filter_map(neglect).collect()
    }

    fn should_grow_for(&self, pod: &Pod, index: usize, reports: Reports<'_>) -> bool {
        let group = &self.groups[index];
        let team = self.workloads[pod.workload].team;
        let is_able = group.desired < group.max
            && group.is_matchable()
            && group.launch.surprise.is_none()
            && !group.launches_die
            && (team.is_none() || team == group.tag)
            && self.fits_a_new(pod.workload, group);
        let has_given_up = group.launches >= 2 && reports("growth-stopped", group);
        is_able && !has_given_up && !self.lacks_proof(group, reports)
    }

    /// Whether the controller says that it cannot tell what a group's instances are, and has cause to.
    fn lacks_proof(&self, group: &NodeGroup, reports: Reports<'_>) -> bool {
        (self.has_odd_nodes() || self.nodes_of(group).is_empty()) && reports("instances-unmatched", group)
    }

    /// Whether some node's provider id may not tell which instance it is.
    pub(crate) fn has_odd_nodes(&self) -> bool {
        self.groups.iter().any(|group| !group.is_foreign && !group.is_matchable())
            || self.nodes.iter().any(|node| node.json["spec"]["providerID"] == "")
    }

    fn nodes_of(&self, group: &NodeGroup) -> Vec<&Node> {
        group.active().filter_map(|machine| self.node(&machine.id)).collect()
    }

    /// Whether it runs nothing but per-node pods, and pods that are stuck in their deletion.
    pub(crate) fn is_idle(&self, node: &Node) -> bool {
        let is_stuck = |pod: &Pod| pod.deadline.is_some_and(|deadline| deadline.elapsed() > seconds(30));
        self.pods_on(&node.name).all(|pod| self.workloads[pod.workload].is_per_node() || is_stuck(pod))
    }

    /// The nodes and instances that should have gone, or been given back.
    pub(crate) fn leftovers(&self, reports: Reports<'_>) -> Vec<String> {
        let mut leftovers = Vec::new();
        for group in &self.groups {
            let nodes = self.nodes_of(group);
            for node in &nodes {
                // Per-node pods count towards utilisation.
                let per_node = self.workloads.iter().filter(|workload| workload.is_per_node());
                let is_under_threshold =
                    2 * per_node.map(|workload| workload.cpu).sum::<i64>() <= node.launch.real_cpu();
                if group.is_matchable() && is_under_threshold && self.is_idle(node) && nodes.len() > group.min as usize
                {
                    leftovers.push(format!("{} stays, and is empty", node.name));
                }
                if node.has_taint(TO_BE_DELETED)
                    || !node.is_held_by_operator && (node.is_cordoned() || node.is_excluded())
                {
                    leftovers.push(format!("{} is still marked for removal", node.name));
                }
            }
            let has_surplus = group.desired as usize > nodes.len().max(group.min as usize);
            if has_surplus && group.is_matchable() && !self.lacks_proof(group, reports) {
                leftovers.push(format!("{} keeps an instance that is no node", group.name));
            }
        }
        leftovers
    }
}
