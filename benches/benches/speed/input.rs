//! Getting objects into the model: from a watch, and from a file.

use std::cell::LazyCell;
use std::time::Duration;

use criterion::{Criterion, SamplingMode};
use nodecast_benches::objects::Workload;
use nodecast_benches::{Format, Recipe, World, sizes};
use nodecast_core::{Applied, Kind};
use serde_json::Value;

/// For each kind of event, two states of one object to go back and forth between, and whether they plan differently.
fn events() -> [(&'static str, Kind, [Value; 2], bool); 4] {
    let mut node = Value::Null;
    Recipe { pending: 0, ..Recipe::of(1) }.objects(&mut |object| {
        if object["kind"] == "Node" {
            node = object;
        }
    });
    let pod = |node| Workload::new("pool0", "watched", "100m", "128Mi").pod(0, node);
    let (pending, running) = (pod(None), pod(node["metadata"]["name"].as_str()));
    let changed = |object: &Value, pointer: &str, value: &str| {
        let mut next = object.clone();
        *next.pointer_mut(pointer).expect("the field exists") = value.into();
        [object.clone(), next]
    };
    let later = "2026-01-02T00:00:00Z";
    [
        ("node-heartbeat", Kind::Node, changed(&node, "/status/conditions/0/lastHeartbeatTime", later), false),
        ("node-relabelled", Kind::Node, changed(&node, "/metadata/labels/pool", "another"), true),
        ("pod-status", Kind::Pod, changed(&running, "/status/conditions/1/lastTransitionTime", later), false),
        ("pod-bound", Kind::Pod, [pending, running], true),
    ]
}

/// One event, by the size of the cluster that it is applied to.
pub(crate) fn watch_events(criterion: &mut Criterion) {
    for nodes in sizes(&[100, 5000]) {
        let mut world = None;
        for (name, kind, states, matters) in events() {
            criterion.bench_function(&format!("watch/{name}/{nodes}"), |bencher| {
                let cluster = &mut world.get_or_insert_with(|| World::new(Recipe::of(nodes))).cluster;
                let (states, mut turn) = (states.each_ref().map(Value::to_string), 0);
                let mut apply_next = || {
                    turn ^= 1;
                    cluster.apply_json(&states[turn], Some(kind)).expect("the object is valid")
                };
                apply_next();
                assert_eq!(apply_next() != Applied::Unchanged, matters);
                bencher.iter(&mut apply_next);
            });
        }
    }
}

/// One list of the whole cluster, by the number of nodes.
pub(crate) fn loading(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("load");
    group.sample_size(10).sampling_mode(SamplingMode::Flat).warm_up_time(Duration::from_secs(1));
    for (format, name, all) in Format::SIZES {
        for nodes in sizes(all) {
            let file = LazyCell::new(|| format.save(Recipe::of(nodes)));
            group.bench_function(format!("{name}/{nodes}"), |bencher| {
                let paths = [file.to_path_buf()];
                bencher.iter_with_large_drop(|| {
                    let input = nodecast_files::load(&paths, &mut ()).expect("the file is valid");
                    assert_eq!(input.cluster.count(Kind::Pod), 31 * nodes);
                    input
                });
            });
        }
    }
}
