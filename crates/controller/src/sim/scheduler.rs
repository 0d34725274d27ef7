//! A plain scheduler, which scans.

use tokio::time::Instant;

use super::cloud::Launch;
use super::objects::{Node, Pod, Workload};
use super::seconds;
use super::world::World;

impl World {
    pub(super) fn schedule(&mut self) {
        let now = Instant::now();
        for index in 0..self.pods.len() {
            let pod = &self.pods[index];
            if pod.bound.is_some() || !pod.is_live() {
                continue;
            }
            // As kube-scheduler does by default, it spreads pods out.
            let fitting = self.nodes.iter().filter(|node| self.fits(pod, node));
            let best = fitting.max_by_key(|node| (!node.shunned, self.free(node) * 100 / node.launch.cores));
            match best.map(|node| node.name.clone()) {
                Some(node) => {
                    tracing::info!("WORLD binds {} to {node}", pod.name);
                    self.ledger.stopped_waiting(pod);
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
        let open = workload.tolerates_all || node.closed.is_none_or(|since| since.elapsed() < seconds(1));
        let alone = || self.pods_on(&node.name).all(|other| other.workload != pod.workload);
        open && node.died.is_none()
            && workload.team.is_none_or(|team| node.launch.team == Some(team))
            && workload.cpu <= self.free(node)
            && (!workload.one_per_node || alone())
    }

    pub(super) fn fits_a_new(&self, workload: &Workload, launch: Launch) -> bool {
        let overhead: i64 = self.workloads.iter().filter(|it| it.is_per_node()).map(|it| it.cpu).sum();
        workload.team.is_none_or(|team| launch.team == Some(team)) && workload.cpu + overhead <= launch.cores * 1000
    }

    /// Those that have not finished.
    pub(super) fn pods_on(&self, node: &str) -> impl Iterator<Item = &Pod> {
        self.pods.iter().filter(move |pod| pod.node() == Some(node) && !pod.finished)
    }

    pub(super) fn free(&self, node: &Node) -> i64 {
        node.launch.cores * 1000 - self.pods_on(&node.name).map(|pod| self.workloads[pod.workload].cpu).sum::<i64>()
    }
}
