//! Removals that are cut short.

use serde_json::json;

use crate::api::Resource;
use crate::sim::Sim;
use crate::sim::faults::{Call, Mishap};
use crate::sim::objects::TO_BE_DELETED;
use crate::status::config_map::PAUSE;

#[tokio::test(start_paused = true)]
async fn a_drain_that_a_kill_cut_short_is_undone_at_the_next_start() {
    let mut sim = Sim::with_underused_nodes(|_| {}).started();
    let node = sim.run_until_tainted().await;
    // Without the pause, the next leader would at once begin again.
    sim.annotate(PAUSE, Some("true"));
    sim.restart().await;
    sim.run(1).await;
    assert_eq!(sim.marks(&node), [false; 3]);
    assert_eq!(sim.world().node(&node).unwrap().json["metadata"]["annotations"], json!({}));
    sim.annotate(PAUSE, None);
    sim.run_until(|sim| sim.size() == 1).await;
}

#[tokio::test(start_paused = true)]
async fn an_operators_cordon_and_label_outlast_the_undo() {
    let mut sim = Sim::with_nodes(1).started();
    sim.world().hold("i-1");
    sim.run_until_tainted().await;
    sim.annotate(PAUSE, Some("true"));
    sim.restart().await;
    sim.run(1).await;
    assert_eq!(sim.marks("i-1"), [false, true, true]);
}

#[tokio::test(start_paused = true)]
async fn an_operator_who_uncordons_a_node_stops_its_removal() {
    let mut sim = Sim::with_nodes(1).started();
    sim.run_until_tainted().await;
    sim.world().edit_node("i-1", |node| node.json["spec"]["unschedulable"] = false.into());
    sim.run(8).await;
    assert_eq!((sim.marks("i-1"), sim.size()), ([false; 3], 1));
}

#[tokio::test(start_paused = true)]
async fn a_clean_stop_gives_the_node_back() {
    let mut sim = Sim::with_underused_nodes(|_| {}).started();
    let node = sim.run_until_tainted().await;
    sim.replicas[0].stop();
    sim.run(2).await;
    assert_eq!((sim.marks(&node), sim.replicas.len()), ([false; 3], 0));
}

#[tokio::test(start_paused = true)]
async fn after_a_kill_just_before_the_terminate_call_the_node_keeps_its_taint_until_the_cloud_can_tell() {
    let mut sim = Sim::with_nodes(1).started();
    sim.once(Call::Terminate, Mishap::KilledBefore);
    sim.run_until(|sim| sim.replicas.is_empty()).await;
    sim.start();
    let took = sim.run_until(|sim| sim.marks("i-1") == [false; 3]).await;
    assert!((60..70).contains(&took), "{took}");
    assert_eq!(sim.size(), 1);
}

#[tokio::test(start_paused = true)]
async fn after_a_kill_just_after_the_terminate_call_the_node_never_loses_its_taint() {
    let mut sim = Sim::with_nodes(1).started();
    sim.once(Call::Terminate, Mishap::KilledAfter);
    sim.run_until(|sim| sim.replicas.is_empty()).await;
    sim.once(Call::Inventory, Mishap::Stale);
    sim.start();
    sim.run_until(|sim| sim.tainted().is_none()).await;
    assert!(sim.world().nodes.is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_terminate_call_without_an_answer_is_not_repeated() {
    for mishap in [Mishap::ReplyLost, Mishap::Late] {
        let mut sim = Sim::with_nodes(1).started();
        sim.once(Call::Terminate, mishap);
        sim.once(Call::Terminate, Mishap::KilledBefore);
        sim.run(120).await;
        assert_eq!((sim.size(), sim.replicas.len(), sim.events("ScaleDownEmpty").len()), (0, 1, 1));
    }
}

#[tokio::test(start_paused = true)]
async fn a_throttled_terminate_call_is_tried_again_and_a_refused_one_is_undone() {
    for (mishap, size) in [(Mishap::Throttled, 0), (Mishap::Refused, 1)] {
        let mut sim = Sim::with_nodes(1).started();
        sim.once(Call::Terminate, mishap);
        sim.run_until_tainted().await;
        sim.run(10).await;
        assert_eq!(sim.size(), size);
        if mishap == Mishap::Refused {
            assert_eq!(sim.marks("i-1"), [false; 3]);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn an_undo_that_fails_is_done_by_a_later_loop() {
    let mut sim = Sim::with_nodes(1).started();
    sim.run_until_tainted().await;
    sim.world().restart_server(20);
    sim.run(19).await;
    assert_eq!(sim.marks("i-1"), [true; 3]);
    sim.run_until(|sim| sim.marks("i-1") == [false; 3]).await;
}

#[tokio::test(start_paused = true)]
async fn what_a_cluster_autoscaler_left_is_cleared_before_anything_is_ordered() {
    let mut sim = Sim::with_nodes(1);
    sim.world().edit_node("i-1", |node| {
        node.json["spec"]["unschedulable"] = true.into();
        node.json["spec"]["taints"] = json!([{ "key": TO_BE_DELETED, "value": "1", "effect": "NoSchedule" }]);
    });
    sim.run(2).await;
    let big = sim.add_big_pods(1);
    sim.run(10).await;
    sim.start();
    sim.run(30).await;
    assert_eq!((sim.marks("i-1"), sim.size(), sim.world().running(big)), ([false; 3], 1, 1));
}

#[tokio::test(start_paused = true)]
async fn an_order_allows_for_a_termination_that_neither_memory_nor_the_first_read_shows() {
    let mut sim = Sim::with_nodes(1).started();
    sim.run_until_tainted().await;
    sim.add_big_pods(1);
    sim.always(Call::Grow, Mishap::Throttled);
    sim.always(Call::Write(Resource::ConfigMap), Mishap::Dropped);
    sim.once(Call::Terminate, Mishap::KilledAfter);
    sim.run_until(|sim| sim.replicas.is_empty()).await;
    sim.world().faults.always.clear();
    sim.once(Call::Inventory, Mishap::Stale);
    sim.start();
    sim.run(30).await;
    assert_eq!(sim.resizes(), [(1, 0), (0, 1)]);
}
