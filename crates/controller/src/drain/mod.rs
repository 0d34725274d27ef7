//! Carries out removals, beside the loop.
//!
//! A node is tainted, looked at again, drained, looked at once more, and only then is its instance ended. If anything
//! goes wrong on the way, the node is kept and its marks are taken back. The one exception is a terminate call that may
//! have taken effect: that node takes no pods until the cloud can tell.
//!
//! | Module | Job |
//! |---|---|
//! | `removals` | Turns a plan's steps into jobs, at most one for each node, and records how each ends |
//! | `drainer` | The taint, the second look and the rounds of evictions |
//! | `evict` | The order of evictions, and their time limits |
//! | `terminate` | The last look and the terminate call |
//! | `recover` | Removals that nothing is running any more |
//! | `unregistered` | Instances that never became nodes |

mod claims;
mod confirm;
mod drainer;
mod error;
mod evict;
mod live;
mod recover;
mod removals;
mod reporter;
mod target;
mod terminate;
mod unregistered;

pub(crate) use self::claims::Claims;
pub(crate) use self::drainer::Drainer;
pub(crate) use self::evict::Evictor;
pub(crate) use self::live::LiveCluster;
pub(crate) use self::recover::Recovery;
pub(crate) use self::removals::{Job, Removals};
pub(crate) use self::reporter::RemovalReporter;
pub(crate) use self::terminate::Terminator;
pub(crate) use self::unregistered::UnregisteredRemover;
