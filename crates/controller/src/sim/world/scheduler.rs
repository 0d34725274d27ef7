//! A plain scheduler, which scans.

use std::collections::BTreeMap;

use tokio::time::Instant;

use super::World;
use crate::sim::group::{NodeGroup, Surprise};
use crate::sim::objects::{Node, Owner, Pod, Workload};
use crate::sim::time::seconds;

impl World {
    pub(crate) fn schedule(&mut self) {
        let now = Instant::now();
        for index in 0..self.pods.len() {
            let pod = &self.pods[index];
            if pod.bound.is_some() || !pod.is_live() {
                continue;
            }
            // As kube-scheduler does by default, it spreads pods out.
            let fitting = self.nodes.iter().filter(|node| self.fits(pod, node));
            let best =
                fitting.max_by_key(|node| (!node.has_soft_taint, self.free(node) * 100 / node.launch.real_cpu()));
            match best.map(|node| node.name.clone()) {
                Some(node) => {
                    tracing::info!("WORLD binds {} to {node}", pod.name);
                    self.ledger.bound(pod, &node);
                    self.edit_pod(index, |pod| pod.bound = Some((node, now)));
                }
                None if !pod.marked => {
                    tracing::info!("WORLD has no room for {}", pod.name);
                    self.ledger.began_waiting(pod);
                    self.edit_pod(index, |pod| pod.marked = true);
                }
                None => {}
            }
        }
    }

    fn fits(&self, pod: &Pod, node: &Node) -> bool {
        let workload = &self.workloads[pod.workload];
        // It learns of a taint a little late.
        let is_open = node.closed.is_none_or(|since| since.elapsed() < seconds(1));
        let is_tainted = !is_open || node.launch.surprise == Some(Surprise::Tainted);
        let is_alone = || self.pods_on(&node.name).all(|other| other.workload != pod.workload);
        let gpus_taken = || self.pods_on(&node.name).map(|other| self.workloads[other.workload].gpus).sum::<i64>();
        node.died.is_none()
            && (workload.tolerates_all || !is_tainted)
            && workload.suits(node.launch.team, node.zone)
            && workload.cpu <= self.free(node)
            && (workload.gpus == 0 || workload.gpus + gpus_taken() <= node.launch.real_gpus())
            && (!workload.one_per_node || is_alone())
            && self.keeps_its_spread(pod.workload, node.zone)
    }

    /// Whether one more pod in this zone leaves it at most one ahead of the emptiest.
    fn keeps_its_spread(&self, index: usize, zone: &'static str) -> bool {
        let workload = &self.workloads[index];
        if !workload.spreads {
            return true;
        }
        let mut counts = BTreeMap::from([(zone, 0)]);
        for node in self.nodes.iter().filter(|node| workload.team.is_none() || workload.team == node.launch.team) {
            let own = self.pods_on(&node.name).filter(|pod| pod.workload == index && pod.is_live());
            *counts.entry(node.zone).or_default() += own.count();
        }
        Some(&counts[zone]) == counts.values().min()
    }

    /// Whether a pod of this workload would run on the group's next node, wherever that landed.
    pub(crate) fn fits_a_new(&self, index: usize, group: &NodeGroup) -> bool {
        let workload = &self.workloads[index];
        group.zones.iter().all(|zone| workload.suits(group.launch.team, zone) && self.keeps_its_spread(index, zone))
            && workload.gpus <= group.launch.gpus
            && self.has_the_cpu(workload, group)
    }

    /// Whether the group's next node has room for it beside the pods that every node gets.
    pub(crate) fn has_the_cpu(&self, workload: &Workload, group: &NodeGroup) -> bool {
        let per_node = self.workloads.iter().filter(|it| matches!(it.owner, Owner::DaemonSet | Owner::Node));
        workload.cpu + per_node.map(|it| it.cpu).sum::<i64>() <= group.launch.real_cpu()
    }

    /// Those that have not finished.
    pub(crate) fn pods_on(&self, node: &str) -> impl Iterator<Item = &Pod> {
        self.pods.iter().filter(move |pod| pod.node() == Some(node) && !pod.finished)
    }

    pub(crate) fn free(&self, node: &Node) -> i64 {
        node.launch.real_cpu() - self.pods_on(&node.name).map(|pod| self.workloads[pod.workload].cpu).sum::<i64>()
    }
}
