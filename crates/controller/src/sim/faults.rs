//! What goes wrong with calls.

use std::time::Duration;

use nodecast_core::Kind;
use tokio::time::Instant;

use super::seconds;
use super::world::World;
use crate::api::Resource;

/// The longest that a watch stalls without a sign.
pub(super) const LONGEST_STALL: u64 = 25;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Call {
    /// A list or a watch.
    List(Kind),
    Get(Resource),
    Write(Resource),
    Inventory,
    Grow,
    PrepareTermination,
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
        let random = (self.dice.u32(..100 * rarity) < faults.percent).then(|| self.pick(possible));
        let mishap = is_down.then_some(Dropped).or(scripted.map(|(_, mishap)| mishap)).or(random);
        if let Some(mishap) = mishap.filter(|_| !is_down) {
            tracing::info!("WORLD {call:?}: {mishap:?}");
        }
        self.ledger.calls +=
            u32::from(!matches!(call, Call::List(_) | Call::Get(_) | Call::Inventory | Call::PrepareTermination));
        let most = if call.is_drastic() { 300 } else { 10 };
        (mishap, if mishap == Some(SlowRequest) { seconds(4) } else { Duration::from_millis(self.dice.u64(1..most)) })
    }

    pub(super) fn pick<T: Copy>(&mut self, from: &[T]) -> T {
        from[self.dice.usize(..from.len())]
    }

    pub(super) fn one_in(&mut self, count: u32) -> bool {
        self.dice.u32(..count) == 0
    }

    /// How long a terminate call waits in its provider before it leaves.
    pub(super) fn queueing_time(&mut self) -> Duration {
        if self.dice.u32(..400) < self.faults.percent { seconds(6) } else { Duration::ZERO }
    }
}
