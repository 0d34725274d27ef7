//! Short stories in a simulated world.

mod forecasts;
mod launches;
mod scheduler;
mod shrinking;
mod world;
