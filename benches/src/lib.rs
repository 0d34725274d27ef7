//! Seeded clusters for the benchmarks.
//!
//! `cargo bench -p nodecast-benches -- FILTER` builds only the clusters that the chosen benchmarks need. With `--test`,
//! and under `cargo test --benches`, each benchmark runs once, at its smallest size.

mod groups;
pub mod objects;
mod recipe;
mod world;

pub use self::recipe::{Recipe, Waiting};
pub use self::world::{Format, World, now};

/// All of these sizes when measuring, and otherwise the first.
pub fn sizes(all: &[usize]) -> impl Iterator<Item = usize> {
    let has = |flag: &str| std::env::args().any(|argument| argument == flag);
    let measuring = has("--bench") && !has("--test");
    all.iter().copied().take(if measuring { all.len() } else { 1 })
}
