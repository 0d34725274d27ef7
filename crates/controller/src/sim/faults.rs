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
}

impl Call {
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
