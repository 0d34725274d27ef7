//! What must not be ended, lifted or overwritten when a read is slow or missing.

use nodecast_core::Kind;
use tokio::time::Instant;

use crate::api::Resource;
use crate::sim::Sim;
use crate::sim::faults::{Call, Mishap};
use crate::sim::log::LogCapture;
use crate::sim::objects::Workload;
use crate::sim::time::seconds;
use crate::status::config_map::{self, PAUSE};

/// The node's removal was called off, and did not merely stall.
fn assert_kept_because(sim: &Sim, cause: &str) {
    let told = sim.events("ScaleDownFailed");
    assert!(told.len() == 1 && told[0].contains(cause), "{told:?}");
}

/// Runs until the only node's removal is waiting for a slow read of the cloud.
async fn in_a_slow_read() -> Sim {
    let mut sim = Sim::with_nodes(1).started();
    sim.once(Call::PrepareTermination, Mishap::SlowReply);
    sim.run_until(|sim| sim.world().faults.once.is_empty()).await;
    sim.run(3).await;
    sim
}

#[tokio::test(start_paused = true)]
async fn a_pod_that_lands_during_a_slow_read_of_the_cloud_keeps_its_node() {
    let mut sim = in_a_slow_read().await;
    let pinned = sim.world().add_workload(Workload { pinned: true, ..Workload::new("pinned", 0, 100) });
    sim.world().bind_to(pinned, "i-1");
    sim.run(60).await;
    assert_eq!((sim.size(), sim.marks("i-1")), (1, [false; 3]));
    assert_kept_because(&sim, "default/pinned-");
}

#[tokio::test(start_paused = true)]
async fn a_pause_or_an_annotation_during_a_slow_read_of_the_cloud_keeps_the_node() {
    let mut sim = in_a_slow_read().await;
    sim.annotate(PAUSE, Some("true"));
    sim.run(60).await;
    assert_eq!(sim.size(), 1);
    assert_kept_because(&sim, "scale-down is paused");

    let mut sim = in_a_slow_read().await;
    let key = "cluster-autoscaler.kubernetes.io/scale-down-disabled";
    sim.world().edit_node("i-1", |node| node.json["metadata"]["annotations"][key] = "True".into());
    sim.run(60).await;
    assert_eq!(sim.size(), 1);
    assert_kept_because(&sim, key);
}

#[tokio::test(start_paused = true)]
async fn a_last_look_that_is_slow_to_return_is_taken_again() {
    let mut sim = in_a_slow_read().await;
    sim.once(Call::List(Kind::Pod), Mishap::SlowReply);
    sim.run_until(|sim| sim.world().faults.once.is_empty()).await;
    let pinned = sim.world().add_workload(Workload { pinned: true, ..Workload::new("pinned", 0, 100) });
    sim.world().bind_to(pinned, "i-1");
    sim.run(60).await;
    assert_eq!(sim.size(), 1);
    assert_kept_because(&sim, "default/pinned-");
}

#[tokio::test(start_paused = true)]
async fn a_pod_that_is_stuck_in_its_deletion_keeps_no_node_whatever_its_grace_period() {
    let mut sim = Sim::with_nodes(1);
    let stuck = sim.world().add_workload(Workload { grace: 3600, gets_stuck: true, ..Workload::new("stuck", 1, 1500) });
    sim.world().tick();
    sim.world().scale(stuck, 0);
    sim.start();
    assert!(sim.run_until(|sim| sim.size() == 0).await < 80);
}

#[tokio::test(start_paused = true)]
async fn an_instance_whose_group_has_left_the_list_is_not_taken_to_have_ended() {
    let mut sim = Sim::with_nodes(1).started();
    sim.once(Call::Terminate, Mishap::Dropped);
    sim.run_until(|sim| sim.world().faults.once.is_empty()).await;
    sim.world().groups[0].hidden_until = Some(Instant::now() + seconds(3600));
    sim.run_until(|sim| sim.marks("i-1") == [false; 3]).await;
    assert_eq!(sim.events("ScaleDownEmpty").len(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_node_that_returns_from_a_warm_pool_is_reopened_and_no_other_is_ordered() {
    let mut sim = Sim::with_nodes(1).started();
    sim.world().groups[0].warm_pool = Some(Vec::new());
    sim.run(120).await;
    assert_eq!((sim.size(), sim.marks("i-1")), (0, [true; 3]));
    let big = sim.add_big_pods(1);
    assert!(sim.run_until(|sim| sim.world().running(big) == 1).await < 20);
    assert_eq!((sim.size(), sim.marks("i-1"), sim.world().nodes.len()), (1, [false; 3], 1));
}

async fn paused() -> Sim {
    let mut sim = Sim::with_nodes(1).started();
    sim.run(2).await;
    sim.annotate(PAUSE, Some("true"));
    sim.run(30).await;
    sim
}

#[tokio::test(start_paused = true)]
async fn a_pause_outlives_its_config_map() {
    let mut sim = paused().await;
    sim.world().delete_status(&sim.config);
    assert!(sim.status_map().is_none());
    sim.run(30).await;
    sim.restart().await;
    sim.run(60).await;
    assert_eq!(sim.size(), 1);
    assert!(config_map::is_paused(&sim.status_map().unwrap()));
    sim.annotate(PAUSE, None);
    sim.run_until(|sim| sim.size() == 0).await;
}

#[tokio::test(start_paused = true)]
async fn a_config_map_that_may_not_be_read_lifts_no_pause_and_keeps_its_memory() {
    let mut sim = paused().await;
    let mut map = sim.status_map().unwrap();
    map["data"]["memory"] = r#"{"version":1,"groups":{"old":{"seen":[{"node":"old-1"}]}}}"#.into();
    sim.always(Call::Get(Resource::ConfigMap), Mishap::Refused);
    sim.restart().await;
    sim.world().server.file(&config_map::object_ref(&sim.config), map);
    sim.run(60).await;
    assert_eq!((sim.size(), sim.metric("permission-denied")), (1, Some(1.0)));
    sim.world().faults.always.clear();
    sim.run(30).await;
    let memory = sim.status_map().unwrap()["data"]["memory"].to_string();
    assert!(memory.contains("old-1") && memory.contains("i-1"), "{memory}");
}

#[tokio::test(start_paused = true)]
async fn a_dry_run_says_which_instances_it_would_end() {
    let log = LogCapture::open();
    let mut sim = Sim::with_nodes(1).configured(|config| config.dry_run(true)).started();
    sim.world().groups[0].boot = None;
    sim.world().resize(0, 2);
    sim.run(120).await;
    assert_eq!(log.text().matches("dry run: would end i-2 of web, which never joined").count(), 1);
}
