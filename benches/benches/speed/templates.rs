//! Building templates, and choosing between them.

use std::cell::LazyCell;
use std::hint::black_box;

use criterion::Criterion;
use nodecast_benches::{Recipe, World, sizes};
use nodecast_core::{Options, Size, difference, waste};

/// The templates of all sixty groups, by the number of nodes that they are learnt from.
pub(crate) fn building(criterion: &mut Criterion) {
    for nodes in sizes(&[100, 1000, 5000]) {
        let world = LazyCell::new(|| World::new(Recipe::of(nodes)));
        criterion.bench_function(&format!("templates/{nodes}"), |bencher| {
            assert_eq!(world.templates().len(), 60);
            bencher.iter(|| world.templates());
        });
    }
}

pub(crate) fn comparing(criterion: &mut Criterion) {
    let (requested, machine) = (Size::new(21_500, 40 << 30), Size::new(8000, 32 << 30));
    criterion.bench_function("waste", |bencher| {
        bencher.iter(|| waste(black_box(requested), black_box(machine), black_box(3)));
    });

    let (templates, options) = (LazyCell::new(|| World::new(Recipe::of(100)).templates()), Options::default());
    for (name, other, similar) in [("twins", "pool0-us-east-1b", true), ("other-pool", "pool4-us-east-1b", false)] {
        criterion.bench_function(&format!("similarity/{name}"), |bencher| {
            let of = |group| templates.iter().find(|template| template.group() == group).expect("the group exists");
            let (first, second) = (of("pool0-us-east-1a"), of(other));
            assert_eq!(difference(first, second, &options).is_none(), similar);
            bencher.iter(|| difference(black_box(first), black_box(second), &options));
        });
    }
}
