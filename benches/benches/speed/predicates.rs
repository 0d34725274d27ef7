//! Each predicate alone: one pod, which only that predicate can refuse, against a hundred nodes.

use std::cell::LazyCell;

use criterion::{BatchSize, Criterion, Throughput};
use nodecast_benches::objects::{HOSTNAME, Workload, ZONE};
use nodecast_benches::{Recipe, World};
use nodecast_core::Fit;
use serde_json::{Value, json};

const NODES: usize = 100;
const RESIDENT: &str = "resident";

/// A predicate, with what makes a pod subject to it.
type Probe = (&'static str, fn(Workload) -> Workload);

const PROBES: &[Probe] = &[
    ("resources", |mut pod| {
        pod.spec["containers"][0]["resources"] = json!({"requests": {"memory": "20Gi"}});
        pod
    }),
    ("node-selector", |pod| pod.with("nodeSelector", json!({"pool": "pool1"}))),
    ("node-affinity", |pod| {
        let term = json!({"matchExpressions": [
            {"key": "pool", "operator": "NotIn", "values": ["pool1", "pool2"]},
            {"key": ZONE, "operator": "In", "values": ["us-east-1a", "us-east-1b"]},
        ]});
        let required = json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}});
        pod.with("affinity", json!({"nodeAffinity": required}))
    }),
    ("taints", |pod| pod.with("tolerations", json!([{"key": "another", "operator": "Exists"}]))),
    ("host-ports", with_host_port),
    ("volume-topology", with_volume),
    ("attach-limits", with_volume),
    ("spread", |pod| pod.spreading(RESIDENT, &[HOSTNAME])),
    ("pod-affinity", |pod| pod.with_host_rule("podAffinity", RESIDENT)),
    ("pod-anti-affinity", |pod| pod.with_host_rule("podAntiAffinity", RESIDENT)),
];

fn small(name: &str) -> Workload {
    Workload::new("pool0", name, "1m", "1Mi").with("tolerations", json!([{"operator": "Exists"}]))
}

fn with_host_port(mut pod: Workload) -> Workload {
    pod.spec["containers"][0]["ports"][0]["hostPort"] = 8080.into();
    pod
}

fn with_volume(mut pod: Workload) -> Workload {
    pod.kind = "StatefulSet";
    pod
}

/// The large cluster, in which every other node has a taint and two residents. One holds a host port, and the other
/// the only volume that the node can attach. The rest of the nodes can attach any number.
fn world() -> (World, Vec<String>) {
    let recipe = Recipe { pending: 0, ..Recipe::of(NODES) };
    let (mut world, mut names) = (World::new(recipe), Vec::new());
    let (listener, writer) = (with_host_port(small(RESIDENT)), with_volume(small(RESIDENT)));
    recipe.objects(&mut |mut object| {
        let name = object["metadata"]["name"].as_str().unwrap_or_default().to_owned();
        if object["kind"] == "Node" {
            names.push(name.clone());
        }
        let (index, is_marked) = (2 * names.len(), names.len() % 2 == 0);
        match object["kind"].as_str() {
            Some("Node") if is_marked => {
                object["spec"]["taints"] = json!([{"key": "dedicated", "effect": "NoSchedule"}]);
                let volume = writer.volume(index, object["metadata"]["labels"][ZONE].as_str().unwrap_or_default());
                let pods = [writer.pod(index, Some(&name)), listener.pod(index + 1, Some(&name))];
                volume.iter().chain(&pods).for_each(|object| world.apply(object));
            }
            Some("CSINode") => {
                object["spec"]["drivers"][0]["allocatable"]["count"] = json!(if is_marked { 1 } else { 99 })
            }
            _ => return,
        }
        world.apply(&object);
    });
    for (name, subject) in PROBES {
        let probe = subject(small(name));
        let [mut volume, claim] = probe.volume(0, "us-east-1a");
        if *name == "attach-limits" {
            volume["spec"]["nodeAffinity"] = Value::Null;
        }
        if *name == "volume-topology" {
            volume["spec"]["csi"]["driver"] = "unlimited.example.com".into();
        }
        [volume, claim, probe.pod(0, None)].iter().for_each(|object| world.apply(object));
    }
    (world, names)
}

pub(crate) fn each_alone(criterion: &mut Criterion) {
    let fixture = LazyCell::new(world);
    let mut group = criterion.benchmark_group("predicate");
    group.throughput(Throughput::Elements(NODES as u64));
    for (name, _) in PROBES {
        group.bench_function(*name, |bencher| {
            let ((world, nodes), pod) = (&*fixture, format!("pool0/{name}-0"));
            let fitting = |fit: &mut Fit<'_>| {
                nodes.iter().filter(|node| fit.on_node(&pod, node).expect("both exist").is_none()).count()
            };
            assert!((1..NODES).contains(&fitting(&mut Fit::new(&world.cluster))), "{name} decides nothing");
            // A new `Fit` each time, so that the work that it caches is measured too.
            bencher.iter_batched_ref(|| Fit::new(&world.cluster), fitting, BatchSize::LargeInput);
        });
    }
}
