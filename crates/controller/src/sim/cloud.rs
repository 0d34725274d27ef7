//! The cloud at work: it launches, ends, stops and gives up instances.

use nodecast_core::Inventory;
use tokio::time::Instant;

use super::fleet::{Fleet, Ids, Machine};
use super::objects::Node;
use super::seconds;
use super::world::World;

/// How long a launch that dies is listed.
const DYING_SECONDS: u64 = 25;

impl World {
    /// Adds a group, whose first nodes are there at once.
    pub(super) fn add_fleet(&mut self, fleet: Fleet) {
        let index = self.fleets.len();
        let Fleet { boot, desired, .. } = fleet;
        self.fleets.push(Fleet { boot: Some(0), ..fleet });
        self.resize(index, desired);
        self.fleets[index].boot = boot;
        self.tick_cloud();
    }

    pub(super) fn fleet_index(&self, name: &str) -> usize {
        self.fleets.iter().position(|fleet| fleet.name == name).unwrap()
    }

    pub(super) fn describe(&self, fleets: &[Fleet]) -> Inventory {
        let listed = fleets.iter().filter(|fleet| fleet.is_listed());
        let mut inventory = Inventory::new(listed.map(|fleet| fleet.describe(self.time)));
        inventory.provider_id_pattern = Some("^sim://".to_owned());
        inventory
    }

    /// Sets the desired size. Lowering it ends the oldest instances, busy or not.
    pub(super) fn resize(&mut self, index: usize, desired: u32) {
        let now = Instant::now();
        let fleet = &mut self.fleets[index];
        let raised = desired > std::mem::replace(&mut fleet.desired, desired);
        let active = fleet.active().count() as u32;
        let surplus: Vec<_> =
            fleet.active().take(active.saturating_sub(desired) as usize).map(|it| it.id.clone()).collect();
        if active < desired && fleet.out_of_stock {
            fleet.failed = fleet.failed.filter(|_| !raised).or(Some(now));
            fleet.upset = Some(now);
        } else {
            fleet.failed = None;
            (active..desired).for_each(|_| self.launch(index));
        }
        for id in surplus {
            self.end_machine(index, &id, now);
        }
    }

    /// Starts one instance: a stopped one, or else a new one in the emptiest zone.
    fn launch(&mut self, index: usize) {
        self.serial += 1;
        let now = Instant::now();
        let fleet = &mut self.fleets[index];
        let can_join = !fleet.launches_die && !fleet.is_foreign;
        let joins = fleet.boot.filter(|_| can_join).map(|boot| now + seconds(boot));
        let dies = fleet.launches_die.then(|| now + seconds(DYING_SECONDS));
        let stopped = fleet.warm_pool.as_mut().filter(|_| joins.is_some()).and_then(Vec::pop);
        let machine = match stopped {
            Some(stopped) => Machine { launched: now, joins, joined: false, leaving: None, ..stopped },
            None => {
                let id = format!("i-{}", self.serial);
                let listed_id = if fleet.ids == Ids::Ordinal { fleet.launches.to_string() } else { id.clone() };
                let load = |zone: &&str| fleet.active().filter(|machine| machine.zone == *zone).count();
                let zone = fleet.zones.iter().copied().min_by_key(load).unwrap();
                let launch = fleet.launch;
                Machine { id, listed_id, zone, launch, launched: now, joins, joined: false, dies, leaving: None }
            }
        };
        tracing::info!("WORLD launches {} in {}, to join in {:?}", machine.id, fleet.name, joins.map(|at| at - now));
        fleet.launches += 1;
        fleet.machines.push(machine);
    }

    /// Stops an instance, as was asked at the given time. Its node lingers, and still looks ready.
    pub(super) fn end_machine(&mut self, index: usize, id: &str, asked: Instant) {
        tracing::info!("WORLD ends {id}");
        self.check_nothing_is_lost(id, asked);
        self.check_is_ours(index, id);
        let listed_until = Instant::now() + seconds(self.dice.u64(1..15));
        self.fleets[index].machines.iter_mut().find(|machine| machine.id == id).unwrap().leaving = Some(listed_until);
    }

    pub(super) fn tick_cloud(&mut self) {
        let now = Instant::now();
        let is_past = |time: Option<Instant>| time.is_some_and(|time| time <= now);
        for index in 0..self.fleets.len() {
            let is_gone = |machine: &mut Machine| is_past(machine.leaving) || is_past(machine.dies);
            for machine in self.fleets[index].machines.extract_if(.., is_gone).collect::<Vec<_>>() {
                self.put_away(index, machine);
            }
            self.resize(index, self.fleets[index].desired);
            for position in 0..self.fleets[index].machines.len() {
                let machine = &mut self.fleets[index].machines[position];
                if !machine.joined && machine.leaving.is_none() && is_past(machine.joins) {
                    machine.joined = true;
                    self.join(index, position);
                }
            }
        }
    }

    fn join(&mut self, index: usize, position: usize) {
        let fleet = &self.fleets[index];
        let machine = &fleet.machines[position];
        let node = Node::new(machine, &fleet.provider_id(machine), self.time);
        self.ledger.joined(index, machine);
        match self.node(&node.name) {
            Some(_) => self.set_kubelet_running(&node.name, true),
            None => self.add_node(node),
        }
    }

    fn put_away(&mut self, index: usize, machine: Machine) {
        let has_healthy_node = self.node(&machine.id).is_some_and(|node| node.died.is_none() && !node.held);
        let fleet = &mut self.fleets[index];
        let id = machine.id.clone();
        match fleet.warm_pool.as_mut().filter(|_| has_healthy_node && machine.launch == fleet.launch) {
            Some(pool) => {
                pool.push(machine);
                self.set_kubelet_running(&id, false);
                self.remove_pods(|pod| pod.node() == Some(&id));
            }
            None => self.remove_node(&id),
        }
    }

    /// Gives a group a new launch template, which its stopped instances do not have.
    pub(super) fn empty_warm_pool(&mut self, index: usize) {
        let stopped = self.fleets[index].warm_pool.as_mut().map(std::mem::take).unwrap_or_default();
        stopped.iter().for_each(|machine| self.remove_node(&machine.id));
    }

    pub(super) fn is_leaving(&self, id: &str) -> bool {
        self.fleets.iter().flat_map(|fleet| &fleet.machines).any(|it| it.id == id && it.leaving.is_some())
    }
}
