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
            Call::PrepareTermination => (&[Dropped, Throttled, SlowReply, SlowReply], 1),
            Call::Cancel => (&[Dropped, Throttled, ReplyLost, Stale, Stale, KilledAfter], 1),
            Call::Write(Resource::Node | Resource::Eviction) => {
                (&[Dropped, ReplyLost, SlowRequest, KilledBefore, KilledAfter], 3)
            }
            Call::List(_) => (&[Dropped, SlowRequest, SlowReply], 10),
            Call::Get(_) | Call::Write(_) => (&[Dropped, ReplyLost, SlowRequest, Hangs], 10),
        };
        let faults = &mut self.faults;
        let is_down = matches!(call, Call::List(_) | Call::Get(_) | Call::Write(_))
            && faults.down_until.is_some_and(|until| Instant::now() < until);
        let scripted = faults.once.iter().position(|(at, _)| *at == call).map(|index| faults.once.remove(index));
        let scripted = scripted.or_else(|| faults.always.iter().copied().find(|(at, _)| *at == call));
        let random = (self.rng.u32(..100 * rarity) < faults.percent).then(|| self.pick(possible));
        let mishap = is_down.then_some(Dropped).or(scripted.map(|(_, mishap)| mishap)).or(random);
        if let Some(mishap) = mishap.filter(|_| !is_down) {
            tracing::info!("WORLD {call:?}: {mishap:?}");
        }
        self.ledger.calls +=
            u32::from(!matches!(call, Call::List(_) | Call::Get(_) | Call::Inventory | Call::PrepareTermination));
        let most = if call.is_drastic() { 300 } else { 10 };
        (mishap, if mishap == Some(SlowRequest) { seconds(4) } else { Duration::from_millis(self.rng.u64(1..most)) })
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

    pub(crate) fn before_write(&mut self, index: usize, size: u32) {
        self.check_size(index, size);
        if self.groups_before.as_ref().is_none_or(|(_, at)| at.elapsed() >= EVENTUALLY) {
            self.groups_before = Some((self.groups.clone(), Instant::now()));
        }
    }
}
