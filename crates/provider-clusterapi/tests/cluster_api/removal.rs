//! Each test removes a Machine other than `m1`, which the controllers would pick by themselves.

use std::time::Duration;

use futures::future::join_all;
use nodecast_clusterapi::ClusterApiProvider;
use nodecast_core::ProviderErrorKind::{Late, Refused, Throttled, Uncertain};
use nodecast_core::{Cancel, CloudProvider, InstanceState, ProviderErrorKind, ScaleUp, Termination};
use serde_json::json;
use tokio::time::{Instant, timeout};

use crate::objects::{MARK, MAX, MIN, WEB, fail, provider_id, set_of};
use crate::server::{Cluster, Fault, Server, wait};

const MARKING: &str = "PUT machines";
const SCALING: &str = "PATCH machinedeployments/web/scale";

async fn end(provider: &ClusterApiProvider, machine: &str) -> Result<(), ProviderErrorKind> {
    provider.terminate(&Termination::new(WEB, provider_id(machine))).await.map_err(|error| error.kind())
}

/// Lets the controllers act. Then these Machines have gone, and no mark is left.
async fn assert_rest(server: &Server, replicas: u64, deleted: &[&str]) {
    server.settle().await;
    let cluster = server.cluster();
    assert_eq!(cluster.deleted, deleted);
    assert_eq!(cluster.replicas(), replicas);
    assert_eq!(cluster.marked(), [""; 0]);
}

async fn tidy_for(provider: &ClusterApiProvider, seconds: u64) {
    for _ in 0..=seconds / 10 {
        provider.tidy().await.unwrap();
        wait(10).await;
    }
}

fn start_rollout(cluster: &mut Cluster) {
    cluster.edit("machinedeployments", "web", |web| web["spec"]["template"]["spec"]["version"] = json!("v1.35.0"));
}

#[tokio::test(start_paused = true)]
async fn a_removal_lowers_once_and_its_instance_is_leaving_before_the_controllers_act() {
    let server = Server::with_web(3);
    for _ in 0..3 {
        assert_eq!(end(&server.provider(), "m2").await, Ok(()));
    }
    let web = server.provider().inventory().await.unwrap().groups.remove(0);
    let leaving: Vec<_> = web.instances.iter().map(|instance| instance.state == InstanceState::Leaving).collect();
    assert_eq!((leaving, web.cannot_shrink), (vec![false, true, false], None));
    assert_rest(&server, 2, &["m2"]).await;
}

#[tokio::test(start_paused = true)]
async fn a_lost_reply_to_either_write_ends_no_second_machine() {
    for (write, first) in [(SCALING, Ok(())), (MARKING, Err(Throttled))] {
        let server = Server::with_web(3);
        let provider = server.provider();
        server.cluster().fail(write, Fault::LostReply);
        assert_eq!(end(&provider, "m2").await, first);
        assert_eq!(end(&provider, "m2").await, Ok(()));
        assert_rest(&server, 2, &["m2"]).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_count_that_lands_late_still_finds_its_mark() {
    let server = Server::with_web(3);
    let provider = server.provider();
    server.cluster().fail(SCALING, Fault::Held);
    assert_eq!(end(&provider, "m2").await, Err(Uncertain));
    assert_eq!(end(&provider, "m3").await, Err(Throttled));
    tidy_for(&provider, 50).await;
    server.cluster().land_held();
    // However long the controllers take, a mark that the count has been lowered for stays.
    tidy_for(&provider, 200).await;
    assert_rest(&server, 2, &["m2"]).await;
}

#[tokio::test(start_paused = true)]
async fn after_a_kill_between_the_writes_a_successor_finishes_or_undoes_the_removal() {
    for (next, tidies) in [("m2", false), ("m3", true)] {
        let server = Server::with_web(3);
        server.cluster().fail(SCALING, Fault::Held);
        timeout(Duration::from_secs(1), end(&server.provider(), "m2")).await.unwrap_err();
        assert_eq!(server.cluster().marked(), ["m2"]);
        let successor = server.provider();
        if tidies {
            tidy_for(&successor, 90).await;
        }
        assert_eq!(end(&successor, next).await, Ok(()));
        server.cluster().land_held();
        assert_rest(&server, 2, &[next]).await;
    }
}

#[tokio::test(start_paused = true)]
async fn somebody_elses_mark_stays_and_stops_every_other_removal() {
    let server = Server::with_web(3);
    let provider = server.provider();
    server.cluster().edit("machines", "m2", |machine| machine["metadata"]["annotations"] = json!({MARK: "yes"}));
    tidy_for(&provider, 200).await;
    assert_eq!(end(&provider, "m3").await, Err(Refused));
    assert_eq!(server.count("P"), 0, "nothing is written");
    assert_eq!(end(&provider, "m2").await, Ok(()));
    assert_rest(&server, 2, &["m2"]).await;
}

#[tokio::test(start_paused = true)]
async fn a_mark_that_appears_beside_ours_calls_the_removal_off() {
    let server = Server::with_web(3);
    server.cluster().before(MARKING, |cluster| {
        cluster.edit("machines", "m1", |machine| machine["metadata"]["annotations"] = json!({MARK: ""}));
    });
    assert_eq!(end(&server.provider(), "m3").await, Err(Refused));
    assert_eq!(server.cluster().marked(), ["m1"]);
    assert_eq!(server.cluster().replicas(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_rollout_stops_a_removal_at_any_point() {
    let restart: fn(&mut Cluster) = |cluster| {
        let mut set = set_of(&cluster.get("machinedeployments", "web"), 2);
        set["spec"]["replicas"] = json!(0);
        cluster.put(set);
    };
    for (moment, begin) in [("GET", restart), (MARKING, restart), ("GET", start_rollout), (SCALING, start_rollout)] {
        let server = Server::with_web(3);
        server.cluster().before(moment, begin);
        assert_eq!(end(&server.provider(), "m2").await, Err(Refused), "{moment}");
        assert_rest(&server, 3, &[]).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_count_that_somebody_lowers_meanwhile_is_not_lowered_again() {
    let server = Server::with_web(3);
    server.cluster().before(SCALING, |cluster| cluster.scale(2));
    assert_eq!(end(&server.provider(), "m2").await, Ok(()));
    assert_rest(&server, 2, &["m2"]).await;
}

#[tokio::test(start_paused = true)]
async fn a_count_that_somebody_raises_meanwhile_is_built_on() {
    let server = Server::with_web(3);
    server.cluster().before(SCALING, |cluster| {
        cluster.scale(5);
        cluster.reconcile();
    });
    assert_eq!(end(&server.provider(), "m2").await, Ok(()));
    assert_rest(&server, 4, &["m2"]).await;
}

#[tokio::test(start_paused = true)]
async fn no_count_is_lowered_while_a_machine_awaits_its_replacement() {
    let server = Server::with_web(3);
    let provider = server.provider();
    server.cluster().before(MARKING, |cluster| cluster.start_deleting("m1"));
    assert_eq!(end(&provider, "m2").await, Err(Late));
    let step = Termination::new(WEB, provider_id("m2"));
    assert_eq!(provider.prepare_termination(&step).await.unwrap_err().kind(), Throttled);
    assert_rest(&server, 3, &[]).await;
}

#[tokio::test(start_paused = true)]
async fn a_count_that_is_surely_not_written_takes_its_mark_with_it() {
    for (code, kind) in [(403, Refused), (429, Throttled)] {
        let server = Server::with_web(3);
        server.cluster().fail(SCALING, Fault::Status(code));
        assert_eq!(end(&server.provider(), "m2").await, Err(kind));
        assert_rest(&server, 3, &[]).await;
    }
}

#[tokio::test(start_paused = true)]
async fn nothing_is_written_past_the_deadline() {
    let server = Server::with_web(3);
    let deadline = Instant::now().into_std();
    wait(1).await;
    let outcome = server.provider().terminate_by(&Termination::new(WEB, provider_id("m2")), deadline).await;
    assert_eq!(outcome.unwrap_err().kind(), Late);
    assert_eq!(server.count("P"), 0);
}

#[tokio::test(start_paused = true)]
async fn removals_that_come_together_wait_for_the_controllers() {
    let server = Server::with_web(4);
    let provider = server.provider();
    let controllers = async {
        for _ in 0..3 {
            wait(1).await;
            assert_eq!(server.cluster().marked().len(), 1);
            server.cluster().reconcile();
        }
    };
    let (outcomes, ()) = tokio::join!(join_all(["m4", "m2", "m3"].map(|name| end(&provider, name))), controllers);
    assert_eq!(outcomes, [Ok(()); 3]);
    assert_rest(&server, 1, &["m4", "m2", "m3"]).await;
}

#[tokio::test(start_paused = true)]
async fn growth_neither_undoes_a_removal_nor_lowers_anothers_count() {
    let server = Server::with_web(3);
    let provider = server.provider();
    end(&provider, "m2").await.unwrap();
    assert_eq!(provider.grow(&ScaleUp::new(WEB, 2, 3)).await.unwrap_err().kind(), Throttled);
    server.cluster().reconcile();
    server.cluster().before(SCALING, |cluster| cluster.scale(6));
    provider.grow(&ScaleUp::new(WEB, 2, 3)).await.unwrap();
    assert_rest(&server, 6, &["m2"]).await;
}

#[tokio::test(start_paused = true)]
async fn a_group_that_is_paused_unmanaged_or_at_its_limits_is_not_written() {
    let paused = json!({MAX: "9", "cluster.x-k8s.io/paused": ""});
    for annotations in [paused, json!({}), json!({MIN: "3", MAX: "3"})] {
        let server = Server::with_web(3);
        let provider = server.provider();
        server.cluster().edit("machinedeployments", "web", |web| web["metadata"]["annotations"] = annotations);
        assert_eq!(end(&provider, "m2").await, Err(Refused));
        assert_eq!(provider.grow(&ScaleUp::new(WEB, 3, 4)).await.unwrap_err().kind(), Refused);
        assert_eq!(provider.grow(&ScaleUp::new("MachineSet/fleet/web-v1", 3, 4)).await.unwrap_err().kind(), Refused);
        assert_eq!(server.count("P"), 0);
    }
}

#[tokio::test(start_paused = true)]
async fn a_cancellation_deletes_just_the_machines_that_failed() {
    let server = Server::with_web(4);
    let provider = server.provider();
    for name in ["m3", "m4"] {
        server.cluster().edit("machines", name, fail);
    }
    assert_eq!(provider.cancel(&Cancel::new(WEB, 4, 1)).await.unwrap_err().kind(), Refused);
    provider.cancel(&Cancel::new(WEB, 4, 2)).await.unwrap();
    assert_rest(&server, 2, &["m3", "m4"]).await;
}

#[tokio::test(start_paused = true)]
async fn a_machine_without_a_provider_id_is_ended_only_while_it_has_none() {
    let server = Server::with_web(3);
    let provider = server.provider();
    let step = |name| Termination::new(WEB, format!("Machine/fleet/{name}"));
    for name in ["m2", "m3"] {
        server.cluster().edit("machines", name, |machine| machine["spec"]["providerID"] = json!(null));
    }
    server.cluster().before(MARKING, |cluster| {
        cluster.edit("machines", "m2", |machine| machine["spec"]["providerID"] = json!(provider_id("m2")));
    });
    assert_eq!(provider.terminate(&step("m2")).await.unwrap_err().kind(), Refused);
    provider.terminate(&step("m3")).await.unwrap();
    assert_rest(&server, 2, &["m3"]).await;
}

/// Others here only ever raise the count or delete by name, so each Machine that the controllers choose is our doing.
#[tokio::test(start_paused = true)]
async fn under_any_mix_of_faults_only_machines_that_were_asked_for_go() {
    let mut removed = 0;
    for seed in 0..60 {
        let mut dice = fastrand::Rng::with_seed(seed);
        let server = Server::with_web(6);
        let mut asked = Vec::new();
        for _ in 0..4 {
            for _ in 0..dice.usize(0..4) {
                let request =
                    dice.choice(["GET machinedeployments", "LIST machines", "GET machines", MARKING, SCALING]);
                let request = request.unwrap();
                let fault = match dice.u8(0..6) {
                    0 => Fault::LostReply,
                    1 => Fault::Status(dice.choice([409, 429, 500]).unwrap()),
                    2 if request == SCALING => Fault::Held,
                    3 => Fault::Before(Box::new(|cluster| cluster.scale(cluster.replicas() + 1))),
                    4 => Fault::Before(Box::new(Cluster::land_held)),
                    _ => Fault::Before(Box::new(Cluster::reconcile)),
                };
                server.cluster().fail(request, fault);
            }
            let name = format!("m{}", dice.u8(4..=6));
            // The time limit stands for a kill.
            let _ = timeout(Duration::from_secs(dice.u64(1..30)), end(&server.provider(), &name)).await;
            asked.push(name);
            server.cluster().clear_faults();
            if dice.bool() {
                server.cluster().land_held();
                server.settle().await;
            }
        }
        server.cluster().land_held();
        server.settle().await;
        let deleted = server.cluster().deleted.clone();
        assert!(deleted.iter().all(|name| asked.contains(name)), "seed {seed}: {deleted:?} went for {asked:?}");
        removed += deleted.len();
    }
    assert!(removed > 60, "only {removed} removals went through");
}
