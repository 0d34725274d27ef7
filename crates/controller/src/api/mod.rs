//! All requests to Kubernetes.
//!
//! Objects pass as JSON, so that an update keeps the fields that this release has never heard of. No call can hang
//! for ever, and only a conflict is retried here: each caller knows whether its own request is safe to repeat.

mod calls;
mod client;
mod error;
mod fenced;
mod names;
mod proxy;
mod requests;
mod transport;

pub(crate) use self::calls::Api;
pub(crate) use self::client::Client;
pub(crate) use self::error::ApiError;
pub(crate) use self::names::{ObjectRef, Query, Resource};
#[cfg(test)]
pub(crate) use self::transport::Kubernetes;
pub(crate) use self::transport::Lines;
