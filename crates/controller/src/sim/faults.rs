//! What goes wrong: with calls, and in the world.

use std::time::Duration;

use nodecast_core::Kind;
use tokio::time::Instant;

use super::objects::{EXCLUDED, Owner, TO_BE_DELETED, Workload};
use super::seconds;
use super::world::World;
use crate::api::{Resource, set_entry};
use crate::{Config, status};

/// The longest that a watch stalls without a sign.
pub(super) const LONGEST_STALL: u64 = 25;
pub(super) const TEAMS: [Option<&str>; 4] = [None, None, Some("web"), Some("ml")];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Call {
    /// A list or a watch.
    List(Kind),
    Get(Resource),
    Write(Resource),
    Inventory,
    Grow,
    Terminate,
    Cancel,
}

impl Call {
    /// Whether it changes a group, a node or a pod.
    pub(super) fn is_drastic(self) -> bool {
        matches!(self, Self::Grow | Self::Terminate | Self::Cancel | Self::Write(Resource::Node | Resource::Eviction))
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Mishap {
    /// The request never arrives, and the caller cannot tell.
    Dropped,
    Hangs,
    Throttled,
    Refused,
    /// It takes effect, and the caller gets an error.
    ReplyLost,
    SlowRequest,
    SlowReply,
    /// The caller gets an error, and it takes effect some seconds later.
    Late,
    /// It works on a view that misses the latest change.
    Stale,
    KilledBefore,
    KilledAfter,
}

#[derive(Default)]
pub(super) struct Faults {
    /// Of a hundred calls that matter, how many go wrong.
    pub(super) percent: u32,
    /// Each befalls the next such call.
    pub(super) once: Vec<(Call, Mishap)>,
    /// Each befalls every such call.
    pub(super) always: Vec<(Call, Mishap)>,
    /// The API server is down until then.
    pub(super) down_until: Option<Instant>,
}

impl World {
    /// What befalls a call, and how long its request is on the way.
    pub(super) fn roll(&mut self, call: Call) -> (Option<Mishap>, Duration) {
        use Mishap::*;
        let (possible, rarity): (&[Mishap], u32) = match call {
            Call::Inventory => (&[Dropped, Throttled, SlowReply, Stale, Stale, Stale], 1),
            Call::Grow => {
                (&[Dropped, Hangs, Throttled, Refused, ReplyLost, SlowRequest, SlowReply, KilledBefore, KilledAfter], 1)
            }
            Call::Terminate => (
                &[
                    Dropped,
                    Hangs,
                    Throttled,
                    Refused,
                    ReplyLost,
                    SlowRequest,
                    SlowReply,
                    Late,
                    KilledBefore,
                    KilledAfter,
                ],
                1,
            ),
            Call::Cancel => (&[Dropped, Throttled, ReplyLost, Stale, Stale, KilledAfter], 1),
            Call::Write(Resource::Node | Resource::Eviction) => {
                (&[Dropped, ReplyLost, SlowRequest, KilledBefore, KilledAfter], 3)
            }
            Call::List(_) => (&[Dropped, SlowRequest], 20),
            Call::Get(_) | Call::Write(_) => (&[Dropped, ReplyLost, SlowRequest, Hangs], 10),
        };
        let faults = &mut self.faults;
        let is_down = matches!(call, Call::List(_) | Call::Get(_) | Call::Write(_))
            && faults.down_until.is_some_and(|until| Instant::now() < until);
        let scripted = faults.once.iter().position(|(at, _)| *at == call).map(|index| faults.once.remove(index));
        let scripted = scripted.or_else(|| faults.always.iter().copied().find(|(at, _)| *at == call));
        let random = (self.dice.u32(..100 * rarity) < faults.percent).then(|| self.pick(possible));
        let mishap = is_down.then_some(Dropped).or(scripted.map(|(_, mishap)| mishap)).or(random);
        if let Some(mishap) = mishap.filter(|_| !is_down) {
            tracing::info!("WORLD {call:?}: {mishap:?}");
        }
        self.ledger.calls += u32::from(!matches!(call, Call::List(_) | Call::Get(_) | Call::Inventory));
        let most = if call.is_drastic() { 300 } else { 10 };
        (mishap, if mishap == Some(SlowRequest) { seconds(4) } else { Duration::from_millis(self.dice.u64(1..most)) })
    }

    pub(super) fn pick<T: Copy>(&mut self, from: &[T]) -> T {
        from[self.dice.usize(..from.len())]
    }

    pub(super) fn one_in(&mut self, count: u32) -> bool {
        self.dice.u32(..count) == 0
    }

    pub(super) fn add_any_workload(&mut self) {
        let workload = Workload {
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
            budget: self.one_in(4).then(|| self.dice.usize(1..3)),
            grace: self.pick(&[1, 3, 12]),
            ..Workload::new(
                &format!("w{}", self.workloads.len()),
                self.dice.usize(0..4),
                self.pick(&[200, 400, 700, 1500, 3000]),
            )
        };
        self.add_workload(workload);
    }

    /// One change or misfortune, at random.
    pub(super) fn disturb(&mut self, config: &Config) {
        let workload = self.dice.usize(..self.workloads.len());
        let node = (!self.nodes.is_empty()).then(|| self.nodes[self.dice.usize(..self.nodes.len())].name.clone());
        match (self.dice.u32(..20), node) {
            (0..7, _) => {
                let replicas = self.pick(&[0, 0, 1, 2, 3, 4]);
                self.scale(workload, replicas);
            }
            (7..12, _) => self.disturb_fleet(),
            (12..14, _) => {
                let (kind, time) = (
                    self.pick(&[Kind::Pod, Kind::Pod, Kind::Node, Kind::PodDisruptionBudget]),
                    self.dice.u64(2..LONGEST_STALL),
                );
                self.stall(kind, time);
            }
            (14, _) => {
                let time = self.pick(&[0, 3, 25]);
                self.restart_server(time);
            }
            (15, _) => {
                let paused = self.one_in(2);
                self.annotate_status(config, status::PAUSE, paused.then_some("true"));
            }
            (16, Some(node)) => self.hold(&node),
            (17, Some(node)) if self.one_in(2) && !std::mem::replace(&mut self.ledger.had_a_death, true) => {
                self.stop_kubelet(&node)
            }
            _ => self.finish_a_pod(workload),
        }
    }

    fn disturb_fleet(&mut self) {
        let (index, team) = (self.dice.usize(..self.fleets.len()), self.pick(&TEAMS));
        let (boot, cores) = (self.pick(&[None, Some(35), Some(45), Some(60), Some(8)]), self.pick(&[2, 4]));
        let fleet = &mut self.fleets[index];
        match self.dice.u32(..7) {
            0 | 1 => fleet.out_of_stock = !fleet.out_of_stock,
            2 | 3 => fleet.boot = boot,
            4 => fleet.tag = team,
            5 => (fleet.tag, fleet.launch.team, fleet.launch.version) = (team, team, fleet.launch.version + 1),
            _ => (fleet.launch.cores, fleet.launch.version) = (cores, fleet.launch.version + 1),
        }
        fleet.upset = Some(Instant::now());
        let (name, launch, tag) = (&fleet.name, fleet.launch, fleet.tag);
        tracing::info!(fleet.out_of_stock, ?fleet.boot, ?tag, "WORLD changes {name}: {launch:?}");
    }

    /// A pod of this workload is bound straight to a node that is being removed, or is about to be.
    pub(super) fn intrude(&mut self, workload: usize) {
        let is_target =
            |node: &&super::objects::Node| (node.shunned || node.has_taint(TO_BE_DELETED)) && node.died.is_none();
        let roomy = self.nodes.iter().filter(is_target).find(|node| self.free(node) >= self.workloads[workload].cpu);
        if let Some(node) = roomy.map(|node| node.name.clone()).filter(|node| !self.is_leaving(node)) {
            if self.one_in(2) {
                self.stall(Kind::Pod, LONGEST_STALL);
            }
            self.bind_to(workload, &node);
        }
    }

    /// Adds a replica on this node.
    pub(super) fn bind_to(&mut self, workload: usize, node: &str) {
        tracing::info!("WORLD binds a pod of {} straight to {node}", self.workloads[workload].name);
        self.scale(workload, self.workloads[workload].replicas + 1);
        self.add_pod(workload, None, Some(node));
    }

    pub(super) fn stall(&mut self, kind: Kind, time: u64) {
        if self.server.stalls.get(&kind).is_none_or(|until| *until < Instant::now()) {
            tracing::info!("WORLD stalls the watch of {kind} for {time}s");
            self.server.stalls.insert(kind, Instant::now() + seconds(time));
        }
    }

    pub(super) fn restart_server(&mut self, time: u64) {
        tracing::info!("WORLD restarts the API server, in {time}s");
        self.server.restart();
        self.faults.down_until = Some(Instant::now() + seconds(time));
    }

    pub(super) fn annotate_status(&mut self, config: &Config, key: &str, value: Option<&str>) {
        let at = status::address(config);
        if let Some(mut map) = self.server.documents.get(&at).cloned() {
            tracing::info!("WORLD sets {key} to {value:?}");
            set_entry(&mut map, "annotations", key, value);
            self.server.file(&at, map);
        }
    }

    /// An operator cordons a node and takes it out of load balancers, unless that is so already.
    pub(super) fn hold(&mut self, name: &str) {
        if self.node(name).is_some_and(|node| !node.is_cordoned() && !node.is_excluded()) {
            tracing::info!("WORLD cordons {name}");
            self.edit_node(name, |node| {
                node.held = true;
                node.json["spec"]["unschedulable"] = true.into();
                node.json["metadata"]["labels"][EXCLUDED] = "".into();
            });
        }
    }

    pub(super) fn stop_kubelet(&mut self, name: &str) {
        tracing::info!("WORLD stops the kubelet of {name}");
        let now = format!("{:.0}", crate::context::timestamp(self.time.now()));
        self.edit_node(name, |node| {
            node.died = Some(Instant::now());
            node.json["status"]["conditions"][0] =
                serde_json::json!({ "type": "Ready", "status": "Unknown", "lastTransitionTime": now });
        });
    }

    fn finish_a_pod(&mut self, workload: usize) {
        let running = self.pods.iter().position(|pod| pod.workload == workload && pod.bound.is_some() && pod.is_live());
        if let Some(index) = running.filter(|_| self.workloads[workload].owner == Owner::Nobody) {
            self.edit_pod(index, |pod| pod.finished = true);
            self.scale(workload, self.workloads[workload].replicas.saturating_sub(1));
        }
    }

    /// From here on nothing goes wrong. Tags that lie, instances that never join and dead nodes stay as they are.
    pub(super) fn calm(&mut self, config: &Config) {
        tracing::info!("WORLD is calm");
        self.faults.percent = 0;
        self.annotate_status(config, status::PAUSE, None);
        for fleet in &mut self.fleets {
            (fleet.out_of_stock, fleet.boot) = (false, Some(8));
        }
    }
}
