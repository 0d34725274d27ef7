//! What goes wrong with calls.

use std::time::Duration;

use nodecast_core::Kind;
use tokio::time::Instant;

use crate::api::Resource;
use crate::sim::time::seconds;

/// The longest that a watch stalls without a sign.
pub(crate) const LONGEST_STALL: u64 = 25;

/// For so long after a write, a stale read may miss it.
pub(crate) const EVENTUALLY: Duration = seconds(5);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Call {
    /// A list or a watch.
    List(Kind),
    Get(Resource),
    Write(Resource),
    Inventory,
    Grow,
    PrepareTermination,
    Terminate,
    Cancel,
    LoadMemory,
    SaveMemory,
}

impl Call {
    /// What can befall it at random.
    pub(crate) fn possible_mishaps(self) -> &'static [Mishap] {
        use Mishap::*;
        match self {
            Self::Inventory => &[Dropped, Throttled, SlowReply, Stale, Stale, Stale],
            Self::Grow => {
                &[Dropped, Hangs, Throttled, Refused, ReplyLost, SlowRequest, SlowReply, KilledBefore, KilledAfter]
            }
            Self::Terminate => &[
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
            Self::PrepareTermination => &[Dropped, Throttled, SlowReply, SlowReply],
            Self::Cancel => &[Dropped, Throttled, ReplyLost, Stale, Stale, KilledAfter],
            Self::Write(Resource::Node | Resource::Eviction) => {
                &[Dropped, ReplyLost, SlowRequest, KilledBefore, KilledAfter]
            }
            Self::List(_) => &[Dropped, SlowRequest, SlowReply],
            Self::Get(_) | Self::Write(_) | Self::LoadMemory | Self::SaveMemory => {
                &[Dropped, ReplyLost, SlowRequest, Hangs]
            }
        }
    }

    /// How many times less often it goes wrong than a call to the cloud. Frequent calls would otherwise stop all progress.
    pub(crate) fn rarity(self) -> u32 {
        match self {
            Self::Write(Resource::Node | Resource::Eviction) => 3,
            Self::List(_) | Self::Get(_) | Self::Write(_) | Self::LoadMemory | Self::SaveMemory => 10,
            _ => 1,
        }
    }

    pub(crate) fn is_to_api_server(self) -> bool {
        matches!(self, Self::List(_) | Self::Get(_) | Self::Write(_))
    }

    pub(crate) fn is_read(self) -> bool {
        matches!(self, Self::List(_) | Self::Get(_) | Self::Inventory | Self::PrepareTermination | Self::LoadMemory)
    }

    /// Whether it changes a group, a node or a pod.
    pub(crate) fn is_drastic(self) -> bool {
        matches!(self, Self::Grow | Self::Terminate | Self::Cancel | Self::Write(Resource::Node | Resource::Eviction))
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Mishap {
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
pub(crate) struct Faults {
    /// Of a hundred calls that matter, how many go wrong.
    pub(crate) percent: u32,
    /// Each befalls the next such call.
    pub(crate) once: Vec<(Call, Mishap)>,
    /// Each befalls every such call.
    pub(crate) always: Vec<(Call, Mishap)>,
    /// The API server is down until then.
    pub(crate) down_until: Option<Instant>,
}

impl Faults {
    pub(crate) fn is_server_down(&self) -> bool {
        self.down_until.is_some_and(|until| Instant::now() < until)
    }

    /// The mishap that a story has asked for, if any.
    pub(crate) fn take_scripted(&mut self, call: Call) -> Option<Mishap> {
        if let Some(index) = self.once.iter().position(|(at, _)| *at == call) {
            let (_, mishap) = self.once.remove(index);
            return Some(mishap);
        }
        self.always.iter().find(|(at, _)| *at == call).map(|(_, mishap)| *mishap)
    }
}
