//! Groups and their instances: what is true, and what they declare.

use nodecast_core::{Evidence, Group, Instance, InstanceState, Inventory, LaunchFailure, NodeSpec, Source};
use tokio::time::Instant;

use super::objects::{Node, Time};
use super::seconds;
use super::world::World;

/// A launch template.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Launch {
    pub(super) version: u32,
    pub(super) cores: i64,
    /// The label that its nodes really get.
    pub(super) team: Option<&'static str>,
}

impl Launch {
    pub(super) fn instance_type(&self) -> String {
        format!("c{}", self.cores)
    }
}

#[derive(Clone, Debug)]
pub(super) struct Machine {
    pub(super) id: String,
    pub(super) launch: Launch,
    pub(super) launched: Instant,
    /// When it registers as a node, if ever.
    pub(super) joins: Option<Instant>,
    pub(super) joined: bool,
    /// Once it has been ended, until when it is still listed.
    pub(super) leaving: Option<Instant>,
}

#[derive(Clone, Debug)]
pub(super) struct Fleet {
    pub(super) name: String,
    pub(super) zone: &'static str,
    pub(super) min: u32,
    pub(super) max: u32,
    pub(super) desired: u32,
    pub(super) launch: Launch,
    /// The label that its tag promises.
    pub(super) tag: Option<&'static str>,
    pub(super) out_of_stock: bool,
    /// Seconds from launch to node, or `None` while new instances never join.
    pub(super) boot: Option<u64>,
    pub(super) machines: Vec<Machine>,
    /// When a launch last failed, while the group is still short.
    pub(super) failed: Option<Instant>,
    /// When it last had a failure or a change of settings, after which ordering anew is right.
    pub(super) upset: Option<Instant>,
}

impl Fleet {
    /// Of machines with two cores.
    pub(super) fn new(name: &str, size: u32) -> Self {
        Self {
            name: name.to_owned(),
            zone: "a",
            min: 0,
            max: 10,
            desired: size,
            launch: Launch { version: 1, cores: 2, team: None },
            tag: None,
            out_of_stock: false,
            boot: Some(8),
            machines: Vec::new(),
            failed: None,
            upset: None,
        }
    }

    pub(super) fn active(&self) -> impl Iterator<Item = &Machine> {
        self.machines.iter().filter(|machine| machine.leaving.is_none())
    }

    fn describe(&self, time: Time) -> Group {
        let mut node = NodeSpec::default();
        node.labels.insert("node.kubernetes.io/instance-type".into(), self.launch.instance_type());
        node.labels.insert("topology.kubernetes.io/zone".into(), self.zone.into());
        let cores = self.launch.cores;
        node.capacity.extend([("cpu".into(), cores * 1000), ("memory".into(), cores << 32), ("pods".into(), 30)]);
        let mut group = Group::new(&self.name, self.min, self.max).launching(node);
        let mut tags = Evidence::new(Source::Tag);
        tags.labels.extend(self.tag.map(|team| ("team".into(), team.into())));
        group.evidence.push(tags);
        (group.desired, group.fingerprint) = (self.desired, self.launch.version.to_string());
        group.launch_failure = self.failed.map(|at| LaunchFailure::new(time.at(at), "capacity", "none is left"));
        for machine in &self.machines {
            let mut instance = Instance::new(&machine.id);
            (instance.zone, instance.instance_type) = (Some(self.zone.into()), Some(machine.launch.instance_type()));
            instance.outdated = machine.launch != self.launch;
            instance.state = if machine.leaving.is_some() { InstanceState::Leaving } else { InstanceState::Active };
            group.instances.push(instance);
        }
        group
    }
}

impl World {
    /// Adds a group, whose first nodes are there at once.
    pub(super) fn add_fleet(&mut self, fleet: Fleet) {
        let (index, boot) = (self.fleets.len(), fleet.boot);
        self.fleets.push(Fleet { boot: Some(0), ..fleet });
        self.resize(index, self.fleets[index].desired);
        self.fleets[index].boot = boot;
        self.tick_cloud();
    }

    pub(super) fn fleet_index(&self, name: &str) -> usize {
        self.fleets.iter().position(|fleet| fleet.name == name).unwrap()
    }

    pub(super) fn describe(&self, fleets: &[Fleet]) -> Inventory {
        Inventory::new(fleets.iter().map(|fleet| fleet.describe(self.time)))
    }

    /// Sets the desired size. Lowering it ends the oldest instances, busy or not.
    pub(super) fn resize(&mut self, index: usize, desired: u32) {
        let (fleet, now) = (&mut self.fleets[index], Instant::now());
        let raised = desired > std::mem::replace(&mut fleet.desired, desired);
        let active = fleet.active().count() as u32;
        let surplus: Vec<_> =
            fleet.active().take(active.saturating_sub(desired) as usize).map(|it| it.id.clone()).collect();
        if active < desired && fleet.out_of_stock {
            fleet.failed = fleet.failed.filter(|_| !raised).or(Some(now));
            fleet.upset = Some(now);
        } else {
            fleet.failed = None;
            for _ in active..desired {
                self.serial += 1;
                let (id, joins) = (format!("i-{}", self.serial), fleet.boot.map(|boot| now + seconds(boot)));
                tracing::info!("WORLD launches {id} in {}, to join in {:?}", fleet.name, fleet.boot);
                fleet.machines.push(Machine {
                    id,
                    launch: fleet.launch,
                    launched: now,
                    joins,
                    joined: false,
                    leaving: None,
                });
            }
        }
        for id in surplus {
            self.end_machine(index, &id, now);
        }
    }

    /// Stops an instance, as was asked at the given time. Its node lingers, and still looks ready.
    pub(super) fn end_machine(&mut self, index: usize, id: &str, asked: Instant) {
        tracing::info!("WORLD ends {id}");
        self.check_nothing_is_lost(id, asked);
        let listed_until = Instant::now() + seconds(self.dice.u64(1..15));
        self.fleets[index].machines.iter_mut().find(|machine| machine.id == id).unwrap().leaving = Some(listed_until);
    }

    pub(super) fn tick_cloud(&mut self) {
        let now = Instant::now();
        for index in 0..self.fleets.len() {
            self.resize(index, self.fleets[index].desired);
            let fleet = &mut self.fleets[index];
            let gone: Vec<_> =
                fleet.machines.extract_if(.., |it| it.leaving.is_some_and(|until| until <= now)).collect();
            let mut joining = Vec::new();
            for machine in &mut fleet.machines {
                if !machine.joined && machine.leaving.is_none() && machine.joins.is_some_and(|at| at <= now) {
                    machine.joined = true;
                    joining.push(Node::new(machine, fleet.zone, self.time));
                }
            }
            gone.iter().for_each(|machine| self.remove_node(&machine.id));
            joining.into_iter().for_each(|node| self.add_node(node));
        }
    }

    pub(super) fn is_leaving(&self, id: &str) -> bool {
        self.fleets.iter().flat_map(|fleet| &fleet.machines).any(|it| it.id == id && it.leaving.is_some())
    }
}
