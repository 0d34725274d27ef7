//! Short stories in a simulated world.

mod cleanup;
mod extensions;
mod forecasts;
mod futile_growth;
mod launches;
mod scheduler;
mod shrinking;
mod warm_pools;
mod world;
