//! Removals, and the settings that shape them.

use std::cell::Cell;
use std::time::Duration;

use nodecast_core::Kind;
use serde_json::json;

use crate::Config;
use crate::api::Resource;
use crate::sim::Sim;
use crate::sim::faults::{Call, Mishap};
use crate::sim::objects::{Owner, Workload};
use crate::sim::time::seconds;

/// A drain whose evictions are all refused.
fn stuck(edit: impl FnOnce(Config) -> Config) -> Sim {
    let sim = Sim::with_underused_nodes(|_| {}).configured(edit).started();
    sim.always(Call::Write(Resource::Eviction), Mishap::Refused);
    sim
}

#[tokio::test(start_paused = true)]
async fn a_node_is_marked_drained_and_ended() {
    let mut sim = Sim::with_underused_nodes(|_| {}).started();
    let node = sim.run_until_tainted().await;
    assert_eq!((sim.marks(&node), sim.evictions()), ([true; 3], 0));
    assert_eq!(sim.metric("pending_node_deletions"), Some(1.0));
    sim.run(40).await;
    assert_eq!((sim.size(), sim.evictions(), sim.world().running(0)), (1, 1, 2));
    let told = [
        "marked the node as toBeDeleted/unschedulable".to_owned(),
        "deleting pod for node scale down".to_owned(),
        format!("Scale-down: node {node} removed with drain"),
    ];
    assert_eq!(sim.events("ScaleDown"), told);
    assert_eq!(sim.metric(r#"reason="underutilized""#), Some(1.0));
}

#[tokio::test(start_paused = true)]
async fn without_the_cordon_a_node_is_only_tainted() {
    let mut sim = Sim::with_nodes(1).configured(|config| config.cordon(false)).started();
    let node = sim.run_until_tainted().await;
    assert_eq!(sim.marks(&node), [true, false, true]);
    sim.run(10).await;
    assert_eq!(sim.events("ScaleDownEmpty"), [format!("Scale-down: empty node {node} removed")]);
}

#[tokio::test(start_paused = true)]
async fn the_second_look_waits_for_the_delay_after_the_taint() {
    for delay in [5, 30] {
        let mut sim = Sim::with_nodes(1).configured(|config| config.delay_after_taint(seconds(delay))).started();
        sim.run_until_tainted().await;
        let took = sim.run_until(|sim| sim.size() == 0).await;
        assert!(delay.abs_diff(took.into()) <= 1, "{took}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_protected_pod_that_a_stalled_watch_hides_keeps_its_node() {
    let mut sim = Sim::with_underused_nodes(|_| {}).started();
    let node = sim.run_until_tainted().await;
    let pinned = sim.world().add_workload(Workload { pinned: true, ..Workload::new("pinned", 0, 100) });
    sim.world().stall(Kind::Pod, 20);
    sim.world().bind_to(pinned, &node);
    sim.run_until(|sim| sim.marks(&node) == [false; 3]).await;
    assert_eq!((sim.size(), sim.evictions()), (2, 0));
    assert!(sim.events("ScaleDownFailed")[0].contains("default/pinned-"));
}

#[tokio::test(start_paused = true)]
async fn a_pod_that_lands_in_mid_drain_is_evicted_too() {
    let mut sim = Sim::with_underused_nodes(|app| app.grace = 10).started();
    sim.run_until(|sim| sim.evictions() == 1).await;
    let node = sim.tainted().unwrap();
    sim.world().bind_to(0, &node);
    sim.run_until(|sim| sim.size() == 1).await;
    assert_eq!(sim.evictions(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_node_on_which_pods_keep_landing_is_given_back() {
    let mut sim = Sim::with_underused_nodes(|app| app.grace = 5).started();
    let node = sim.run_until_tainted().await;
    for evictions in 1..=3 {
        sim.run_until(|sim| sim.evictions() == evictions).await;
        sim.world().bind_to(0, &node);
    }
    sim.run_until(|sim| sim.marks(&node) == [false; 3]).await;
    assert_eq!((sim.size(), sim.evictions()), (2, 3));
}

#[tokio::test(start_paused = true)]
async fn a_refused_eviction_is_tried_for_the_eviction_time_and_then_undone() {
    for limit in [25, 120] {
        let mut sim = stuck(|config| config.max_pod_eviction_time(seconds(limit)));
        let node = sim.run_until_tainted().await;
        let took = sim.run_until(|sim| sim.marks(&node) == [false; 3]).await;
        assert!((limit + 5).abs_diff(took.into()) <= 1, "{took}");
        let told = sim.events("ScaleDownFailed").join("\n");
        assert!(
            told.contains("failed to delete pod for ScaleDown") && told.contains("failed to drain and delete node")
        );
        assert_eq!(sim.metric(r#"eviction_result="failed""#), Some(1.0));
    }
}

#[tokio::test(start_paused = true)]
async fn daemons_are_evicted_only_once_the_other_evictions_are_granted() {
    let mut sim = Sim::with_underused_nodes(|_| {});
    let daemon = sim.world().add_workload(Workload { owner: Owner::DaemonSet, ..Workload::new("cni", 0, 100) });
    sim.world().tick();
    sim.start();
    sim.run_until_tainted().await;
    sim.world().workloads[0].budget = Some(2);
    sim.world().stall(Kind::PodDisruptionBudget, 60);
    sim.run(30).await;
    assert_eq!((sim.tainted().is_some(), sim.evictions()), (true, 0));
    sim.world().workloads[0].budget = None;
    sim.run_until(|sim| sim.size() == 1).await;
    assert_eq!(sim.evicted_workloads(), [0, daemon]);
}

#[tokio::test(start_paused = true)]
async fn a_stuck_drain_holds_up_no_growth() {
    let mut sim = stuck(|config| config);
    sim.run_until_tainted().await;
    sim.run(10).await;
    sim.add_big_pods(3);
    assert!(sim.run_until(|sim| sim.size() > 2).await <= 4);
    assert!(sim.tainted().is_some());
}

#[tokio::test(start_paused = true)]
async fn growth_waits_for_a_termination_of_its_group_and_no_longer() {
    let mut sim = Sim::with_nodes(1).started();
    sim.once(Call::Terminate, Mishap::SlowRequest);
    sim.run_until_tainted().await;
    sim.run(4).await;
    sim.add_big_pods(1);
    sim.run(7).await;
    assert_eq!(sim.resizes(), [(1, 0), (0, 1)]);
}

#[tokio::test(start_paused = true)]
async fn grace_periods_are_capped() {
    for (cap, granted) in [(600, 100), (7, 7), (0, 100)] {
        let sim = Sim::with_underused_nodes(|app| app.grace = 100);
        let mut sim = sim.configured(|config| config.max_graceful_termination(seconds(cap))).started();
        sim.run_until(|sim| sim.size() == 1).await;
        assert_eq!(sim.world().ledger.evictions[0].grace_seconds, granted);
    }
}

#[tokio::test(start_paused = true)]
async fn priority_bands_are_evicted_in_turn_with_their_own_caps() {
    let bands = vec![(1000, seconds(9)), (10, seconds(20))];
    let mut sim = Sim::with_underused_nodes(|app| app.grace = 100).configured(|config| config.drain_priorities(bands));
    sim.world().add_workload(Workload { priority: 2000, grace: 100, ..Workload::new("vital", 2, 200) });
    sim.world().tick();
    sim.start();
    sim.run_until(|sim| sim.size() == 1).await;
    let evictions = sim.world().ledger.evictions.clone();
    assert_eq!(sim.evicted_workloads(), [0, 1]);
    assert_eq!([evictions[0].grace_seconds, evictions[1].grace_seconds], [20, 9]);
    assert!(evictions[1].at - evictions[0].at >= seconds(20));
}

/// Returns the seconds from the eviction of a slow DaemonSet pod to the end of its node's instance.
async fn seconds_given_to_a_daemon(sim: Sim, bands: Vec<(i32, Duration)>) -> u64 {
    let mut sim = sim.configured(|config| config.drain_priorities(bands));
    sim.options = sim.options.evict_daemon_sets_from_empty_nodes(true);
    let logs = Workload { owner: Owner::DaemonSet, priority: 2000, grace: 100, ..Workload::new("logs", 0, 100) };
    let logs = sim.world().add_workload(logs);
    sim.world().tick();
    sim.start();
    sim.run_until(|sim| !sim.resizes().is_empty()).await;
    let ledger = &sim.world().ledger;
    let eviction = ledger.evictions.iter().find(|eviction| eviction.workload == logs).unwrap();
    (ledger.resizes[0].at - eviction.at).as_secs()
}

#[tokio::test(start_paused = true)]
async fn daemons_are_waited_for_only_with_priority_bands_and_on_a_node_that_had_other_pods() {
    let bands = || vec![(0, seconds(10)), (1000, seconds(40))];
    let drained = || Sim::with_underused_nodes(|_| {});
    assert!((40..=46).contains(&seconds_given_to_a_daemon(drained(), bands()).await));
    assert!(seconds_given_to_a_daemon(drained(), Vec::new()).await <= 5);
    assert!(seconds_given_to_a_daemon(Sim::with_nodes(1), bands()).await <= 1);
}

/// A node is being drained of two pods whose budget allows one disruption.
///
/// They are a StatefulSet's, so the budget recovers only when the first has used up its grace period.
async fn two_pods_of_one_budget(grace: u64) -> (Sim, String) {
    let mut sim = Sim::with_nodes(2).configured(|config| config.max_pod_eviction_time(seconds(60)));
    let app = Workload { owner: Owner::StatefulSet, budget: Some(2), grace, ..Workload::new("app", 4, 200) };
    let app = sim.world().add_workload(app);
    sim.world().tick();
    sim.start();
    let node = sim.run_until_tainted().await;
    assert_eq!(sim.world().pods_on(&node).count(), 2);
    // The budget tightens unseen, so that only the drain has to do with it, whatever the planner would say.
    sim.world().stall(Kind::PodDisruptionBudget, 80);
    sim.world().workloads[app].budget = Some(3);
    (sim, node)
}

#[tokio::test(start_paused = true)]
async fn two_pods_of_one_budget_are_evicted_in_turn() {
    let (mut sim, node) = two_pods_of_one_budget(25).await;
    let fewest_running = Cell::new(usize::MAX);
    sim.run_until(|sim| {
        fewest_running.set(fewest_running.get().min(sim.world().running(0)));
        sim.size() == 1
    })
    .await;
    sim.run(5).await;
    let evictions = sim.world().ledger.evictions.clone();
    assert_eq!((evictions.len(), fewest_running.get()), (2, 3));
    assert!((25..=36).contains(&(evictions[1].at - evictions[0].at).as_secs()), "{evictions:?}");
    assert_eq!(sim.events("ScaleDownFailed"), [""; 0]);
    assert_eq!(sim.events("ScaleDown").last().unwrap(), &format!("Scale-down: node {node} removed with drain"));
}

#[tokio::test(start_paused = true)]
async fn a_budget_that_does_not_recover_within_the_eviction_time_keeps_the_node() {
    let (mut sim, node) = two_pods_of_one_budget(100).await;
    let took = sim.run_until(|sim| sim.marks(&node) == [false; 3]).await;
    assert!((64..=67).contains(&took), "{took}");
    assert_eq!((sim.size(), sim.evictions()), (2, 1));
    assert!(sim.events("ScaleDownFailed")[0].contains("disruption budget"));
}

#[tokio::test(start_paused = true)]
async fn a_delay_deletion_annotation_holds_the_termination_until_its_timeout() {
    for limit in [20, 120] {
        let mut sim = Sim::with_nodes(1).configured(|config| config.deletion_delay_timeout(seconds(limit))).started();
        let hold = json!({ "delay-deletion.cluster-autoscaler.kubernetes.io/logs": "true" });
        sim.world().edit_node("i-1", |node| node.json["metadata"]["annotations"] = hold);
        sim.run_until_tainted().await;
        let took = sim.run_until(|sim| sim.size() == 0).await;
        assert!((limit + 5).abs_diff(took.into()) <= 1, "{took}");
    }
}

#[tokio::test(start_paused = true)]
async fn unneeded_nodes_get_the_soft_taint_so_many_at_a_time_and_lose_it_when_needed() {
    let soft_tainted = |sim: &Sim| sim.world().nodes.iter().filter(|node| node.has_soft_taint).count();
    for (limit, tainted) in [(0, 0), (2, 2), (10, 4)] {
        let mut sim = Sim::with_nodes(4).configured(|config| config.max_bulk_soft_taint(limit)).started();
        sim.run(5).await;
        assert_eq!(soft_tainted(&sim), tainted);
        sim.add_big_pods(4);
        sim.run(20).await;
        assert_eq!((soft_tainted(&sim), sim.size()), (0, 4));
    }
}
