//! What changes, and goes wrong, in the world.

use nodecast_core::Kind;
use tokio::time::Instant;

use super::World;
use crate::Config;
use crate::metadata::{annotation, set_annotation};
use crate::sim::faults::LONGEST_STALL;
use crate::sim::group::{NodeGroup, Surprise, TEAMS};
use crate::sim::objects::{EXCLUDED, Node, Owner, TO_BE_DELETED, Workload};
use crate::sim::time::seconds;
use crate::status::config_map;

impl World {
    pub(crate) fn add_any_workload(&mut self) {
        let mut workload = Workload {
            owner: self.pick(&[
                Owner::ReplicaSet,
                Owner::ReplicaSet,
                Owner::ReplicaSet,
                Owner::StatefulSet,
                Owner::Nobody,
            ]),
            team: self.pick(&[None, None, None, Some("web"), Some("ml")]),
            one_per_node: self.one_in(5),
            tolerates_all: self.one_in(10),
            pinned: self.one_in(8),
            budget: self.one_in(4).then(|| self.rng.usize(1..3)),
            gpus: self.one_in(10).into(),
            volume: self.one_in(6).then(|| self.pick(&["a", "b"])),
            spreads: self.one_in(6),
            grace: self.pick(&[1, 3, 12, 100]),
            ..Workload::new(
                &format!("w{}", self.workloads.len()),
                self.rng.usize(0..4),
                self.pick(&[200, 400, 700, 1500, 3000]),
            )
        };
        if self.one_in(8) {
            workload.grace = 3600;
            workload.gets_stuck = true;
        }
        self.add_workload(workload);
    }

    pub(crate) fn any_surprise(&mut self) -> Option<Surprise> {
        use Surprise::*;
        self.one_in(4).then(|| self.pick(&[HalfTheCores, NoDevices, Tainted, AnotherZoneLabel, Squatter]))
    }

    /// One change or misfortune, at random.
    pub(crate) fn disturb(&mut self, config: &Config) {
        let workload = self.rng.usize(..self.workloads.len());
        let node = (!self.nodes.is_empty()).then(|| self.nodes[self.rng.usize(..self.nodes.len())].name.clone());
        match (self.rng.u32(..20), node) {
            (0..7, _) => {
                let replicas = self.pick(&[0, 0, 1, 2, 3, 4]);
                self.scale(workload, replicas);
            }
            (7..12, _) => self.disturb_group(),
            (12..14, _) => {
                let kind = self.pick(&[Kind::Pod, Kind::Pod, Kind::Node, Kind::PodDisruptionBudget]);
                let time = self.rng.u64(2..LONGEST_STALL);
                self.stall(kind, time);
            }
            (14, _) => {
                let time = self.pick(&[0, 3, 25]);
                self.restart_server(time);
            }
            (15, _) => {
                let paused = self.one_in(2);
                self.annotate_status(config, config_map::PAUSE, paused.then_some("true"));
            }
            (16, Some(node)) => self.hold(&node),
            (17, Some(node)) if self.one_in(2) && !self.ledger.had_a_death => {
                self.ledger.had_a_death = true;
                self.set_kubelet_running(&node, false);
            }
            _ => self.finish_a_pod(workload),
        }
    }

    fn disturb_group(&mut self) {
        let index = self.rng.usize(..self.groups.len());
        let team = self.pick(&TEAMS);
        let boot = self.pick(&[None, Some(35), Some(45), Some(60), Some(8)]);
        let cores = self.pick(&[2, 4]);
        let surprise = self.any_surprise();
        let change = self.rng.u32(..11);
        if self.groups[index].is_foreign {
            return self.grow_for_its_own_cluster(index);
        }
        let group = &mut self.groups[index];
        let before = group.launch;
        match change {
            0 | 1 => group.out_of_stock = !group.out_of_stock,
            2 | 3 => group.boot = boot,
            4 => group.tag = team,
            5 => {
                group.tag = team;
                group.launch.team = team;
            }
            6 => group.launch.cores = cores,
            7 => group.launch.surprise = surprise,
            8 | 9 => group.launches_die = !group.launches_die,
            _ => group.hidden_until = Some(Instant::now() + seconds(30)),
        }
        group.last_upset = Some(Instant::now());
        if group.launch != before {
            group.launch.version += 1;
            self.empty_warm_pool(index);
        }
        let group = &self.groups[index];
        let NodeGroup { name, launch, tag, .. } = group;
        tracing::info!(group.out_of_stock, group.launches_die, ?group.boot, ?tag, listed = group.is_listed(), "WORLD changes {name}: {launch:?}");
    }

    fn grow_for_its_own_cluster(&mut self, index: usize) {
        let group = &self.groups[index];
        tracing::info!("WORLD grows {} for its own cluster", group.name);
        self.resize(index, group.max.min(group.desired + 1));
    }

    pub(crate) fn delete_status(&mut self, config: &Config) {
        tracing::info!("WORLD deletes the status ConfigMap");
        self.server.documents.remove(&config_map::object_ref(config));
    }

    /// A pod of this workload is bound straight to a node that is being removed, or is about to be.
    pub(crate) fn intrude(&mut self, workload: usize) {
        let is_target = |node: &&Node| {
            let is_unneeded = node.has_soft_taint || node.has_taint(TO_BE_DELETED);
            is_unneeded && node.died.is_none() && self.free(node) >= self.workloads[workload].cpu
        };
        let Some(node) = self.nodes.iter().find(is_target).map(|node| node.name.clone()) else { return };
        if self.is_leaving(&node) {
            return;
        }
        // With the watch stalled, only a read of the API server itself shows the pod.
        if self.one_in(2) {
            self.stall(Kind::Pod, LONGEST_STALL);
        }
        self.bind_to(workload, &node);
    }

    /// Adds a replica on this node.
    pub(crate) fn bind_to(&mut self, workload: usize, node: &str) {
        tracing::info!("WORLD binds a pod of {} straight to {node}", self.workloads[workload].name);
        self.scale(workload, self.workloads[workload].replicas + 1);
        self.add_pod(workload, None, Some(node));
    }

    pub(crate) fn stall(&mut self, kind: Kind, time: u64) {
        if self.server.stalls.get(&kind).is_none_or(|until| *until < Instant::now()) {
            tracing::info!("WORLD stalls the watch of {kind} for {time}s");
            self.server.stalls.insert(kind, Instant::now() + seconds(time));
        }
    }

    pub(crate) fn restart_server(&mut self, time: u64) {
        tracing::info!("WORLD restarts the API server, in {time}s");
        self.server.restart();
        self.faults.down_until = Some(Instant::now() + seconds(time));
    }

    pub(crate) fn annotate_status(&mut self, config: &Config, key: &str, value: Option<&str>) {
        let at = config_map::object_ref(config);
        let Some(mut map) = self.server.documents.get(&at).cloned() else { return };
        if annotation(&map, key) == value {
            return;
        }
        tracing::info!("WORLD sets {key} to {value:?}");
        set_annotation(&mut map, key, value);
        if key == config_map::PAUSE {
            self.ledger.paused_since = value.map(|_| self.ledger.paused_since.unwrap_or_else(Instant::now));
        }
        self.server.file(&at, map);
    }

    /// An operator cordons a node and takes it out of load balancers, unless that is so already.
    pub(crate) fn hold(&mut self, name: &str) {
        if self.node(name).is_some_and(|node| !node.is_cordoned() && !node.is_excluded()) {
            tracing::info!("WORLD cordons {name}");
            self.edit_node(name, |node| {
                node.is_held_by_operator = true;
                node.json["spec"]["unschedulable"] = true.into();
                node.json["metadata"]["labels"][EXCLUDED] = "".into();
            });
        }
    }

    fn finish_a_pod(&mut self, workload: usize) {
        let running = self.pods.iter().position(|pod| pod.workload == workload && pod.bound.is_some() && pod.is_live());
        if let Some(index) = running
            && self.workloads[workload].owner == Owner::Nobody
        {
            self.edit_pod(index, |pod| pod.finished = true);
            self.scale(workload, self.workloads[workload].replicas.saturating_sub(1));
        }
    }

    /// From here on nothing new goes wrong. Wrong forecasts, launches that die and dead nodes stay as they are.
    pub(crate) fn calm(&mut self) {
        tracing::info!("WORLD is calm");
        self.faults.percent = 0;
        for group in &mut self.groups {
            group.out_of_stock = false;
            group.boot = Some(8);
        }
    }
}
