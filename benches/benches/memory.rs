//! How much memory the model takes, as the resident size that Linux reports.
//!
//! The allocator keeps what it has freed, so each figure is taken in a process of its own.

use std::process::Command;
use std::{env, fs};

use nodecast_benches::objects::{Workload, ZONE};
use nodecast_benches::{Format, Recipe, World, sizes};
use nodecast_core::Kind;

/// Tells a child process what to measure: `churn PODS` or `load PATH`.
const TASK: &str = "NODECAST_BENCH_TASK";
/// So many of the churning pods exist at once.
const ALIVE: usize = 200;
const READINGS: usize = 10;

/// A field of `/proc/self/status`, in MiB. `None` on other systems.
fn status(field: &str) -> Option<f64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix(field))?;
    Some(line.split_whitespace().next()?.parse::<f64>().ok()? / 1024.0)
}

/// Pods come and go, each with a name, labels, an owner, selectors and requests that were never seen before.
fn churn(pods: usize) {
    let mut world = World::new(Recipe::of(100));
    let nodes: Vec<String> = world.cluster.nodes().map(|node| node.name().to_owned()).collect();
    let (before, mut readings) = (world.cluster.count(Kind::Pod), Vec::new());
    for index in 0..pods {
        let name = format!("job{index}");
        let workload = Workload::new("pool0", &name, "1m", &format!("{}Ki", index + 1));
        let workload = workload.spreading(&name, &[ZONE]).with_host_rule("podAntiAffinity", &name);
        for node in [None, Some(nodes[index % nodes.len()].as_str())] {
            let mut pod = workload.pod(0, node);
            pod["metadata"]["labels"][format!("run-{index}")] = format!("value-{index}").into();
            world.apply(&pod);
        }
        if let Some(oldest) = index.checked_sub(ALIVE) {
            world.cluster.delete(Kind::Pod, "pool0", &format!("job{oldest}-0"));
        }
        if (index + 1) % (pods / READINGS) == 0 {
            assert!(!world.plan().scale_ups().is_empty());
            readings.extend(status("VmRSS:"));
        }
    }
    assert_eq!(world.cluster.count(Kind::Pod), before + ALIVE);
    println!("resident MiB after each {} of {pods} pods: {readings:.1?}", pods / READINGS);
    if let [halfway, .., last] = readings[readings.len() / 2..] {
        assert!(last < halfway + 1.0, "memory does not level off");
    }
}

fn load(path: &str) {
    let input = nodecast_files::load(&[path.into()], &mut ()).expect("the file is valid");
    let size = fs::metadata(path).expect("the file exists").len() as f64 / f64::from(1 << 20);
    if let Some(peak) = status("VmHWM:") {
        println!("peak {peak:.1} MiB for {} pods in a file of {size:.0} MiB", input.cluster.count(Kind::Pod));
    }
}

/// Whether the command line asks for this measurement. If so, its name is printed.
fn begin(name: &str) -> bool {
    let (flags, filters): (Vec<_>, Vec<_>) = env::args().skip(1).partition(|argument| argument.starts_with('-'));
    let chosen = filters.is_empty() || filters.iter().any(|filter| name.contains(filter));
    if chosen {
        println!("{name}: benchmark");
    }
    chosen && !flags.iter().any(|flag| flag == "--list")
}

fn in_own_process(task: &str) {
    let ended = env::current_exe().and_then(|program| Command::new(program).env(TASK, task).status());
    assert!(ended.expect("this program can be run").success(), "{task} failed");
}

fn main() {
    match env::var(TASK).unwrap_or_default().split_once(' ') {
        Some(("churn", pods)) => return churn(pods.parse().expect("a number of pods")),
        Some((_, path)) => return load(path),
        None => {}
    }
    for pods in sizes(&[2000, 100_000]).filter(|pods| begin(&format!("memory/churn/{pods}"))) {
        in_own_process(&format!("churn {pods}"));
    }
    for (format, name, all) in Format::SIZES {
        for nodes in sizes(all).filter(|nodes| begin(&format!("memory/{name}/{nodes}"))) {
            let file = format.save(Recipe::of(nodes));
            in_own_process(&format!("load {}", file.display()));
        }
    }
}
