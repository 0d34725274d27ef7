//! What operators see and ask for: events, the status ConfigMap, metrics, explanations and dry runs.

use std::net::{IpAddr, Ipv4Addr};

use http::StatusCode;
use nodecast_core::Kind;
use serde_json::json;

use crate::api::Resource;
use crate::http::Endpoints;
use crate::sim::Sim;
use crate::sim::faults::{Call, Mishap};
use crate::sim::group::NodeGroup;
use crate::sim::log::LogCapture;
use crate::sim::objects::Workload;
use crate::status::config_map::PAUSE;

#[tokio::test(start_paused = true)]
async fn a_status_that_cannot_be_written_stops_no_scaling() {
    let mut sim = Sim::with_nodes(0).started();
    sim.always(Call::Write(Resource::ConfigMap), Mishap::Refused);
    sim.add_big_pods(1);
    sim.run(20).await;
    assert_eq!((sim.size(), sim.metric("permission-denied")), (1, Some(1.0)));
}

#[tokio::test(start_paused = true)]
async fn the_pause_stops_a_removal_under_way_and_all_later_ones() {
    let mut sim = Sim::with_underused_nodes(|_| {}).started();
    sim.run_until_tainted().await;
    sim.annotate(PAUSE, Some("true"));
    sim.run(120).await;
    assert_eq!((sim.size(), sim.evictions(), sim.tainted()), (2, 0, None));
    assert_eq!(sim.events("ScaleDownFailed"), ["failed to drain and delete node: scale-down is paused"]);
    assert_eq!(sim.status()["clusterWide"]["scaleDown"]["paused"], true);
    assert_eq!(sim.metric("nodecast_scale_down_paused"), Some(1.0));
    sim.annotate(PAUSE, None);
    assert!(sim.run_until(|sim| sim.size() == 1).await < 40);
}

#[tokio::test(start_paused = true)]
async fn a_pod_that_triggers_nothing_is_told_why_every_five_minutes() {
    for (repeats, counts) in [(false, 2..=2), (true, 30..=45)] {
        let mut sim = Sim::with_nodes(0).configured(|config| config.record_duplicated_events(repeats)).started();
        sim.world().add_workload(Workload::new("huge", 1, 9000));
        sim.run(400).await;
        let told = sim.events("NotTriggerScaleUp");
        assert!(counts.contains(&told.len()), "{}", told.len());
        assert!(told[0].starts_with("pod didn't trigger scale-up: 1 Insufficient cpu"), "{}", told[0]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_faulty_priority_config_map_gets_the_event_that_names_its_fault() {
    for (priorities, reason) in [
        ("10: [", "PriorityConfigMapInvalid"),
        ("10: [web, wbe]", "PriorityConfigMapNotMatchedGroup"),
        ("10: [wbe]", "PriorityConfigMapNoGroupMatched"),
    ] {
        let mut sim = Sim::with_nodes(0).started();
        let name = "cluster-autoscaler-priority-expander";
        let metadata = json!({ "namespace": "kube-system", "name": name });
        let mut map = json!({ "metadata": metadata, "data": { "priorities": priorities } });
        sim.world().server.put(Kind::ConfigMap, name, &mut map);
        sim.run(30).await;
        assert_eq!(sim.events(reason).len(), 1, "{reason}");
    }
}

#[tokio::test(start_paused = true)]
async fn metrics_for_each_group_are_opt_in_and_keep_its_name_as_text() {
    for (on, value) in [(false, None), (true, Some(10.0))] {
        let mut sim = Sim::new(1).configured(|config| config.per_group_metrics(on)).started();
        sim.world().add_group(NodeGroup::new("a\"} 1\nb", 0));
        sim.run(2).await;
        assert_eq!(sim.metric(r#"node_group_max_count{node_group="a\"} 1\nb"}"#), value);
    }
}

#[tokio::test(start_paused = true)]
async fn only_loopback_peers_get_explanations_unless_others_are_let_in() {
    let loopback = IpAddr::from(Ipv4Addr::LOCALHOST);
    let other = IpAddr::from([192, 0, 2, 1]);
    let ends = |peer, local| Endpoints::new(peer, Some(local));
    for open in [false, true] {
        let mut sim = Sim::with_nodes(1).configured(|config| config.explain_remote_peers(open)).started();
        sim.world().add_workload(Workload::new("huge", 1, 9000));
        sim.run(5).await;
        let http = &sim.replicas[0].http;
        assert_eq!(http.explain(ends(loopback, loopback), &[]).unwrap()["pods"][0]["refusals"][0]["code"], "resources");
        let mapped = Ipv4Addr::LOCALHOST.to_ipv6_mapped().into();
        assert_eq!(http.explain(ends(mapped, mapped), &[("node".into(), "i-1".into())]).unwrap()["group"], "web");
        let through_a_sidecar = ends([127, 0, 0, 6].into(), other);
        for remote in [ends(other, other), through_a_sidecar] {
            let refusal = http.explain(remote, &[]).err().map(|refusal| refusal.status());
            assert_eq!(refusal, (!open).then_some(StatusCode::FORBIDDEN));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn an_explanation_covers_a_bounded_number_of_pods() {
    let mut sim = Sim::with_nodes(0).started();
    sim.world().add_workload(Workload::new("huge", 1003, 9000));
    sim.run(5).await;
    let loopback = Endpoints::new(Ipv4Addr::LOCALHOST.into(), Some(Ipv4Addr::LOCALHOST.into()));
    let http = &sim.replicas[0].http;
    let answer = http.explain(loopback, &[]).unwrap();
    assert_eq!((answer["pods"].as_array().unwrap().len(), &answer["omitted"]), (1000, &json!(3)));
    let too_many = vec![("pod".to_owned(), "default/huge-1".to_owned()); 1001];
    assert_eq!(http.explain(loopback, &too_many).unwrap_err().to_string(), "ask about at most 1000 pods at a time");
}

#[tokio::test(start_paused = true)]
async fn a_dry_run_writes_nothing_and_logs_where_the_real_size_differs() {
    let log = LogCapture::open();
    let mut sim = Sim::with_nodes(1).configured(|config| config.dry_run(true).leader_elect(true)).started();
    let differences =
        || log.text().lines().filter_map(|line| Some(line.split_once("differs: ")?.1.to_owned())).collect::<Vec<_>>();
    sim.run(60).await;
    let big = sim.add_big_pods(3);
    sim.run(10).await;
    sim.world().resize(0, 3);
    sim.run(70).await;
    assert!(log.text().contains("dry run: would grow web 1->3 (max: 10) for default/big0-"));
    assert_eq!(differences().len(), 0);

    sim.world().scale(big, 4);
    sim.run(10).await;
    sim.world().resize(0, 6);
    sim.run(70).await;
    assert!(differences()[0].starts_with("web grew 3->6, and nodecast planned 4 for default/big0-"));

    sim.world().scale(big, 7);
    sim.run(200).await;
    assert!(differences()[1].starts_with("web stayed at 6, and nodecast planned 7"));

    // The other autoscaler ends a busy node, which is its own affair.
    sim.world().resize(0, 5);
    sim.world().broken.clear();
    sim.run(70).await;
    assert!(differences()[2].starts_with("web shrank 6->5, and nodecast would have kept i-1: "));
    assert_eq!(sim.world().ledger.writes, 0);
    assert_eq!(sim.metric(r#"nodecast_dry_run_differences_total{node_group="web",dry_run="true"}"#), Some(3.0));
}
