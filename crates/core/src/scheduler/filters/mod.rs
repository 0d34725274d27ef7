//! kube-scheduler's filter plugins, one to a file, and one filter of our own.

pub(super) mod affinity;
pub(super) mod experience;
pub(super) mod node;
pub(super) mod ports;
pub(super) mod resources;
pub(super) mod spread;
pub(super) mod volume_binding;
pub(super) mod volume_limits;
pub(super) mod volume_restrictions;
