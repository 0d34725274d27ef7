//! How the world answers a call, and what befalls the call on its way.

use std::time::Duration;

use nodecast_core::{Kind, Termination};
use serde_json::Value;
use tokio::time::Instant;

use super::World;
use crate::api::{ApiError, ObjectRef, Resource};
use crate::sim::faults::{Call, EVENTUALLY, Mishap};
use crate::sim::server::refusal;
use crate::sim::time::seconds;

impl World {
    /// What befalls a call, and how long its request is on the way.
    pub(crate) fn roll(&mut self, call: Call) -> (Option<Mishap>, Duration) {
        let mut mishap = self.faults.take_scripted(call);
        if self.rng.u32(..100 * call.rarity()) < self.faults.percent {
            let random = self.pick(call.possible_mishaps());
            mishap = mishap.or(Some(random));
        }
        if call.is_to_api_server() && self.faults.is_server_down() {
            mishap = Some(Mishap::Dropped);
        } else if let Some(mishap) = mishap {
            tracing::info!("WORLD {call:?}: {mishap:?}");
        }
        if !call.is_read() {
            self.ledger.writes += 1;
        }
        if mishap == Some(Mishap::SlowRequest) {
            return (mishap, seconds(4));
        }
        // Writes that matter take longer, so that they overlap with other things.
        let most_millis = if call.is_drastic() { 300 } else { 10 };
        (mishap, Duration::from_millis(self.rng.u64(1..most_millis)))
    }

    pub(crate) fn pick<T: Copy>(&mut self, from: &[T]) -> T {
        from[self.rng.usize(..from.len())]
    }

    pub(crate) fn one_in(&mut self, count: u32) -> bool {
        self.rng.u32(..count) == 0
    }

    /// How long a terminate call waits in its provider before it leaves.
    pub(crate) fn queueing_time(&mut self) -> Duration {
        if self.rng.u32(..400) < self.faults.percent { seconds(6) } else { Duration::ZERO }
    }

    pub(crate) fn get(&self, at: &ObjectRef) -> Result<Value, ApiError> {
        let found = match at.resource() {
            Resource::Node => self.node(at.name()).map(|node| node.json.clone()),
            Resource::Pod => self.server.text(Kind::Pod, at.name()).map(|text| serde_json::from_str(text).unwrap()),
            _ => self.server.documents.get(at).cloned(),
        };
        found.ok_or_else(|| refusal(404, "not found"))
    }

    pub(crate) fn evict(&mut self, name: &str, options: &Value) -> Result<(), ApiError> {
        let index = self.pods.iter().position(|pod| pod.name == name).ok_or_else(|| refusal(404, "not found"))?;
        let pod = &self.pods[index];
        if options["preconditions"]["uid"].as_str().is_some_and(|uid| uid != pod.uid.to_string()) {
            return Err(refusal(409, "the uid has changed"));
        }
        if !pod.is_live() {
            return Ok(());
        }
        if self.workloads[pod.workload].budget.is_some_and(|least| self.running(pod.workload) <= least) {
            return Err(refusal(429, "Cannot evict pod as it would violate the pod's disruption budget."));
        }
        let grace = options["gracePeriodSeconds"].as_u64().unwrap();
        self.check_eviction(index, grace);
        self.delete_pod(index, grace);
        Ok(())
    }

    pub(crate) fn terminate(&mut self, step: &Termination, sent: Instant) {
        let index = self.group_index(&step.group);
        let machine = self.groups[index].active().find(|machine| machine.listed_id == step.instance);
        let Some(id) = machine.map(|machine| machine.id.clone()) else { return };
        let size = self.groups[index].desired - 1;
        self.before_write(index, size);
        self.check_not_paused(&id, sent);
        self.check_still_tainted(&id, sent);
        self.end_machine(index, &id, sent);
        self.resize(index, size);
    }

    /// Checks the new size, and keeps the groups as they are now for a stale read to return.
    pub(crate) fn before_write(&mut self, index: usize, size: u32) {
        self.check_size(index, size);
        if self.groups_before.as_ref().is_none_or(|(_, at)| at.elapsed() >= EVENTUALLY) {
            self.groups_before = Some((self.groups.clone(), Instant::now()));
        }
    }
}
