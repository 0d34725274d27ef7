//! A cloud and a cluster in memory, for tests.

mod provider;
mod world;

pub use self::provider::InMemoryProvider;
pub use self::world::World;
