//! The provider, on documents and against a management cluster in memory.

mod documents;
mod objects;
#[cfg(feature = "client")]
mod reading;
#[cfg(feature = "client")]
mod removal;
#[cfg(feature = "client")]
mod server;
