//! Orders, and what can befall them.

use nodecast_core::Kind;

use crate::Config;
use crate::sim::Sim;
use crate::sim::faults::{Call, Mishap};
use crate::sim::group::NodeGroup;
use crate::sim::objects::Workload;
use crate::sim::time::seconds;

async fn seconds_to_order(edit: impl FnOnce(Config) -> Config) -> u32 {
    let mut sim = Sim::with_nodes(0).configured(edit).started();
    sim.run(2).await;
    sim.add_big_pods(1);
    sim.run_until(|sim| sim.size() == 1).await
}

#[tokio::test(start_paused = true)]
async fn a_new_pod_wakes_the_loop_unless_frequent_loops_are_off() {
    assert!(seconds_to_order(|config| config.scan_interval(seconds(60))).await <= 4);
    let unhurried = |interval| move |config: Config| config.scan_interval(seconds(interval)).frequent_loops(false);
    assert!((57..=60).contains(&seconds_to_order(unhurried(60)).await));
    assert!((17..=20).contains(&seconds_to_order(unhurried(20)).await));
}

#[tokio::test(start_paused = true)]
async fn growth_is_told_in_events_status_and_metrics() {
    let mut sim = Sim::with_nodes(0).started();
    sim.add_big_pods(2);
    sim.run(6).await;
    assert_eq!(sim.events("TriggeredScaleUp"), ["pod triggered scale-up: [{web 0->2 (max: 10)}]"; 2]);
    assert_eq!(sim.events("ScaledUpGroup"), ["Scale-up: group web size set to 2 instead of 0 (max: 10)"]);
    assert_eq!(sim.status()["nodeGroups"][0]["scaleUp"]["status"], "InProgress");
    assert_eq!(sim.metric("cluster_autoscaler_scaled_up_nodes_total"), Some(2.0));

    sim.run(30).await;
    let status = sim.status();
    let map = sim.status_map().unwrap();
    assert_eq!(status["autoscalerStatus"], "Running");
    assert_eq!(status["time"], map["metadata"]["annotations"]["cluster-autoscaler.kubernetes.io/last-updated"]);
    assert_eq!(status["clusterWide"]["health"]["nodeCounts"]["registered"]["ready"], 2);
    assert_eq!(status["nodeGroups"][0]["health"]["cloudProviderTarget"], 2);
    assert_eq!(status["nodeGroups"][0]["scaleUp"]["status"], "NoActivity");
    assert_eq!(status["nodeGroups"][0]["health"]["lastTransitionTime"], "2027-01-15T08:00:00Z");
    assert_eq!(sim.metric(r#"nodes_count{state="ready"}"#), Some(2.0));
    assert_eq!(sim.metric(r#"cpu_limits_cores{direction="maximum"}"#), Some(320_000.0));
    assert_eq!(sim.metric("max_nodes_count"), Some(10.0));
}

#[tokio::test(start_paused = true)]
async fn the_time_of_the_last_scale_up_moves_only_on_growth() {
    let last = |sim: &Sim, activity: &str| sim.metric(&format!(r#"last_activity{{activity="{activity}"}}"#));
    let mut sim = Sim::with_nodes(0).started();
    sim.run(20).await;
    assert!(last(&sim, "main").is_some());
    assert_eq!(last(&sim, "scaleUp"), None);

    sim.add_big_pods(1);
    sim.run_until(|sim| sim.size() == 1).await;
    let grown_at = last(&sim, "scaleUp").unwrap();
    sim.run(60).await;
    assert_eq!(last(&sim, "scaleUp"), Some(grown_at));
    assert!(last(&sim, "main").unwrap() >= grown_at + 50.0);
}

#[tokio::test(start_paused = true)]
async fn nothing_is_ordered_twice_whatever_befalls_the_order() {
    use Mishap::*;
    for mishap in [Throttled, Dropped, ReplyLost, Hangs, SlowReply, KilledBefore, KilledAfter] {
        let mut sim = Sim::with_nodes(0).started();
        sim.world().add_group(NodeGroup::new("other", 0));
        sim.once(Call::Grow, mishap);
        let big = sim.add_big_pods(2);
        sim.run(6).await;
        if sim.replicas.is_empty() {
            sim.start();
        }
        sim.run(120).await;
        assert_eq!(sim.world().running(big), 2, "{mishap:?}");
        assert_eq!(sim.world().ledger.resizes.len(), 1, "{mishap:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_group_without_capacity_gives_way_within_seconds() {
    let mut sim = Sim::new(1).configured(|config| config.scan_interval(seconds(60)));
    sim.world().add_group(NodeGroup { out_of_stock: true, ..NodeGroup::new("cheap", 0) });
    sim.world().add_group(NodeGroup::new("dear", 0));
    let big = sim.add_big_pods(1);
    sim.start();
    assert!(sim.run_until(|sim| sim.world().running(big) == 1).await < 20);
    assert_eq!(sim.size(), 1);
    assert_eq!(sim.events("ScaleUpFailed"), ["Failed adding 1 nodes to group cheap: none is left"]);
    assert_eq!(sim.metric(r#"reason="placeholder-cannot-be-fulfilled""#), Some(1.0));
}

#[tokio::test(start_paused = true)]
async fn a_refused_order_backs_its_group_off() {
    let mut sim = Sim::with_nodes(0).started();
    sim.once(Call::Grow, Mishap::Refused);
    sim.add_big_pods(1);
    sim.run(6).await;
    assert_eq!(sim.events("FailedToScaleUpGroup"), ["Scale-up failed for group web: Refused"]);
    let growth = &sim.status()["nodeGroups"][0]["scaleUp"];
    assert_eq!([&growth["status"], &growth["backoffInfo"]["errorCode"]], ["Backoff", "cloudProviderError"]);
    assert_eq!(sim.events("TriggeredScaleUp").len(), 0);
}

#[tokio::test(start_paused = true)]
async fn an_instance_that_never_joins_is_ended() {
    let mut sim = Sim::with_nodes(0).started();
    sim.world().groups[0].boot = None;
    sim.add_big_pods(1);
    sim.run_until(|sim| !sim.events("DeleteUnregistered").is_empty()).await;
    assert_eq!(sim.events("DeleteUnregistered"), ["Removed unregistered node i-2 of group web"]);
    assert_eq!(sim.events("ScaleUpTimedOut"), ["Nodes added to group web failed to register within 0m40s"]);
}

#[tokio::test(start_paused = true)]
async fn an_instance_whose_node_a_stalled_watch_hides_is_not_ended() {
    let mut sim = Sim::with_nodes(0).started();
    sim.run(1).await;
    sim.world().stall(Kind::Node, 80);
    let big = sim.add_big_pods(1);
    sim.run(120).await;
    assert_eq!(sim.events("ScaleUpTimedOut").len(), 1, "the planner never gave up on the instance");
    assert_eq!((sim.events("DeleteUnregistered").len(), sim.world().running(big)), (0, 1));
}

#[tokio::test(start_paused = true)]
async fn an_instance_that_joins_while_the_list_of_nodes_is_on_its_way_is_not_ended() {
    let mut sim = Sim::with_nodes(0).started();
    sim.run(1).await;
    sim.world().groups[0].boot = Some(50);
    sim.world().stall(Kind::Node, 80);
    sim.once(Call::List(Kind::Node), Mishap::SlowReply);
    let big = sim.add_big_pods(1);
    sim.run(120).await;
    assert!(sim.world().faults.once.is_empty(), "the nodes were never listed");
    assert_eq!((sim.events("DeleteUnregistered").len(), sim.world().running(big)), (0, 1));
}

#[tokio::test(start_paused = true)]
async fn it_carries_on_after_the_api_server_restarts() {
    let mut sim = Sim::with_nodes(0).started();
    let first = sim.add_big_pods(1);
    sim.run(5).await;
    sim.world().restart_server(60);
    sim.world().scale(first, 2);
    sim.run(55).await;
    assert_eq!(sim.size(), 1, "nothing is decided on a picture that is out of date");
    sim.run(60).await;
    assert_eq!((sim.size(), sim.world().running(first)), (2, 2));
}

#[tokio::test(start_paused = true)]
async fn a_quiet_cluster_costs_one_read_of_the_cloud_a_minute() {
    let mut sim = Sim::with_nodes(1);
    sim.add_big_pods(1);
    sim.world().add_workload(Workload::new("hopeless", 1, 9000));
    sim.world().tick();
    sim.start();
    sim.run(590).await;
    assert_eq!(sim.world().ledger.reads, 10);
}

#[tokio::test(start_paused = true)]
async fn a_new_pod_has_the_groups_read_again() {
    let mut sim = Sim::with_nodes(0).started();
    sim.run(10).await;
    let mut group = NodeGroup { tag: Some("ml"), ..NodeGroup::new("ml", 0) };
    group.launch.team = group.tag;
    sim.world().add_group(group);
    sim.world().add_workload(Workload { team: Some("ml"), ..Workload::new("job", 1, 100) });
    assert!(sim.run_until(|sim| sim.size() == 1).await <= 4);
}
