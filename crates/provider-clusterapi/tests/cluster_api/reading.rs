use nodecast_clusterapi::{ClusterApiProvider, Options};
use nodecast_core::{CloudProvider, conformance};

use crate::objects::{WEB, group, template};
use crate::server::{Fault, Server, wait};

#[tokio::test(start_paused = true)]
async fn each_kind_of_group_conforms() {
    let server = Server::with_web(1);
    server.cluster().put(group("MachineSet", "set", 1));
    server.cluster().put(group("MachinePool", "pool", 0));
    server.settle().await;
    let provider = server.provider();
    for name in [WEB, "MachineSet/fleet/set", "MachinePool/fleet/pool"] {
        conformance::check(&provider, name, async || server.settle().await).await.unwrap();
    }
    assert_eq!(server.cluster().marked(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn changes_arrive_by_watch_even_after_one_has_ended() {
    let server = Server::with_web(1);
    let provider = server.provider();
    provider.inventory().await.unwrap();
    for size in [3, 2] {
        server.cluster().scale(size);
        server.cluster().put(template("web", size as u32));
        server.settle().await;
        let web = provider.inventory().await.unwrap().groups.remove(0);
        assert_eq!(web.instances.len() as u64, size);
        assert_eq!(web.machines[0].capacity["cpu"], size as i64 * 1000);
        server.cluster().end_watches();
    }
    assert_eq!(server.count("LIST"), 5, "one for each kind");
}

#[tokio::test(start_paused = true)]
async fn a_watch_that_has_failed_is_an_error_until_it_is_back() {
    let server = Server::with_web(1);
    let provider = server.provider();
    provider.inventory().await.unwrap();
    wait(1).await;
    server.cluster().fail("WATCH machines ", Fault::Status(503));
    server.cluster().end_watches();
    wait(1).await;
    assert!(provider.inventory().await.unwrap_err().to_string().starts_with("cannot watch machines.cluster.x-k8s.io"));
    wait(5).await;
    assert_eq!(provider.inventory().await.unwrap().groups.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn only_pools_and_templates_may_be_forbidden() {
    let server = Server::with_web(1);
    server.cluster().forbidden = vec!["machinepools", "skymachinetemplates"];
    let inventory = server.provider().inventory().await.unwrap();
    assert_eq!(inventory.findings.iter().filter(|finding| finding.code == "permission-denied").count(), 2);
    for plural in ["machines", "machinesets", "machinedeployments"] {
        server.cluster().forbidden = vec![plural];
        assert!(server.provider().inventory().await.unwrap_err().to_string().contains(plural));
    }
}

#[tokio::test(start_paused = true)]
async fn one_answer_for_one_namespace_only_lists_there() {
    let server = Server::with_web(1);
    let options = Options::default().discovery("clusterapi:namespace=fleet").unwrap();
    let provider = ClusterApiProvider::new(server.client(), options, None).without_watches();
    assert_eq!(provider.inventory().await.unwrap().groups[0].desired, 1);
    server.cluster().scale(2);
    assert_eq!(provider.inventory().await.unwrap().groups[0].desired, 2);
    let requests = server.cluster().requests.clone();
    assert!(requests.iter().all(|it| it.starts_with("LIST") && it.ends_with("in fleet")), "{requests:?}");
}

#[tokio::test(start_paused = true)]
async fn a_version_that_is_not_served_is_an_error() {
    let provider = ClusterApiProvider::new(Server::with_web(1).client(), Options::default(), Some("v9".to_owned()));
    assert!(provider.inventory().await.unwrap_err().to_string().starts_with("cannot find Machine.cluster.x-k8s.io"));
}
