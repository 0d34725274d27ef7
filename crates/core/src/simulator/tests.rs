//! A revert leaves the simulator as if the changes had never been made.

use fastrand::Rng;
use serde_json::json;

use super::*;
use crate::Options;
use crate::scheduler::{Assume, Search};
use crate::testing::{Scene, budget, group, local_class, local_volume, node, pod, waiting_claim};

const PODS: usize = 14;

/// Two zones, with pods that use every filter which has state of its own.
fn any_scene(dice: &mut Rng) -> Scene {
    let mut objects = vec![local_class(), budget("app", 2)];
    for number in 0..PODS {
        let name = number.to_string();
        let plain = pod(&name).cpu(["100m", "500m", "1"][dice.usize(..3)]);
        let special = match dice.u8(..6) {
            0 => plain.spreading("topology.kubernetes.io/zone", json!({})),
            1 => plain.avoiding("app", "app", "kubernetes.io/hostname"),
            2 => plain.near("app", "app", "topology.kubernetes.io/zone"),
            3 => plain.claiming(&name),
            _ => plain,
        };
        objects.push(if dice.bool() { special.on(&format!("n{}", dice.u8(..4))) } else { special });
        objects.push(waiting_claim(&name));
    }
    objects.extend(["n0", "n1"].map(|host| local_volume(host, host)));
    let in_zone = |name, zone| node(name).label("topology.kubernetes.io/zone", zone);
    let mut scene = Scene::new(objects)
        .with(group("a").in_zone("a"), [in_zone("n0", "a"), in_zone("n1", "a")])
        .with(group("b").in_zone("b").in_zone("c"), [in_zone("n2", "b"), in_zone("n3", "c")]);
    scene.options = Options::default().max_nodes_total(9).cores_total((5, 100));
    scene
}

fn pod_ids(simulator: &Simulator<'_>) -> Vec<PodId> {
    (0..PODS).map(|number| simulator.state.input.cluster.pods.find("default", &number.to_string()).unwrap()).collect()
}

fn change(simulator: &mut Simulator<'_>, seed: u64) {
    let mut dice = Rng::with_seed(seed);
    let id = pod_ids(simulator)[dice.usize(..PODS)];
    let registered = NodeId::new(dice.usize(..4));
    match dice.u8(..7) {
        0 => {
            let group = GroupId::new(dice.usize(..2));
            let zone = simulator.limiter.emptiest_zones(group)[0];
            simulator.limiter.order(group, 1);
            simulator.limiter.count_in_zone(group, zone);
            simulator.add_launch(Launch { group, zone, is_new: true });
        }
        1 => simulator.scheduler.start_draining(registered),
        2 => simulator.limiter.remove(&simulator.state.nodes[registered]),
        3 => drop(simulator.budgets.charge([simulator.pod(id)].into_iter())),
        4 => {
            let mut order = simulator.scheduler.snapshot().order().to_vec();
            dice.shuffle(&mut order);
            simulator.scheduler.reorder(order);
        }
        _ => {
            let scheduler = &mut simulator.scheduler;
            scheduler.move_pod(id, None);
            let class = scheduler.class_of(id);
            if let Some(node) = Search::new(scheduler, &class).next(scheduler, &class, id) {
                scheduler.place(&class, id, node);
            }
        }
    }
}

/// Every answer that the simulator can give.
fn answers(simulator: &mut Simulator<'_>) -> Vec<String> {
    let mut all = vec![format!("{:?}", Vec::from_iter(simulator.launches()))];
    for id in pod_ids(simulator) {
        let scheduler = &mut simulator.scheduler;
        let class = scheduler.class_of(id);
        let first_fit = Search::new(scheduler, &class).next(scheduler, &class, id);
        all.push(format!("{:?} {first_fit:?}", scheduler.snapshot().node_of(id)));
        for node in scheduler.snapshot().order().to_vec() {
            let refusal = scheduler.refusal(&class, id, scheduler.snapshot().target(node), Assume::Worst);
            all.push(format!("{node:?} {:?} {refusal:?}", scheduler.snapshot().node(node).added()));
        }
    }
    for group in simulator.state.groups.indices() {
        all.push(format!("{} {:?}", simulator.limiter.headroom(group), simulator.limiter.counts(group)));
    }
    all.extend(simulator.state.nodes.iter().map(|node| format!("{:?}", simulator.limiter.floors(node))));
    all.push(format!("{:?}", simulator.budgets.left()));
    all
}

#[test]
fn after_any_forks_it_answers_as_a_fresh_one_that_made_only_the_kept_changes() {
    let mut reverts_that_mattered = 0;
    for seed in 0..100 {
        let mut dice = Rng::with_seed(seed);
        let scene = any_scene(&mut dice);
        let state = scene.state();
        let mut simulator = Simulator::new(&state);
        let mut kept = Vec::new();
        let mut forks = Vec::new();
        for _ in 0..40 {
            match dice.u8(..8) {
                0 | 1 => {
                    simulator.fork();
                    forks.push(kept.len());
                }
                2 if forks.pop().is_some() => simulator.commit(),
                3 if !forks.is_empty() => {
                    let before = answers(&mut simulator);
                    simulator.revert();
                    kept.truncate(forks.pop().unwrap());
                    reverts_that_mattered += usize::from(answers(&mut simulator) != before);
                }
                _ => {
                    kept.push(dice.u64(..));
                    change(&mut simulator, kept[kept.len() - 1]);
                }
            }
        }
        let mut fresh = Simulator::new(&state);
        kept.iter().for_each(|seed| change(&mut fresh, *seed));
        assert_eq!(answers(&mut simulator), answers(&mut fresh), "seed {seed}");
    }
    assert!(reverts_that_mattered > 100);
}

#[test]
fn pods_try_busy_nodes_then_vacant_ones_then_those_that_are_starting() {
    let nodes = [node("a-starting").unready().aged(10), node("b-vacant"), node("c-busy")];
    let scene = Scene::new([pod("p").on("c-busy")]).with(group("web"), nodes);
    let state = scene.state();
    let simulator = Simulator::new(&state);
    let names: Vec<_> = simulator.registered_in_order().map(|(_, node)| node.name.as_str()).collect();
    assert_eq!(names, ["c-busy", "b-vacant", "a-starting"]);
}
