//! A controller that runs on an embedder's own `kube` client.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use http::{Method, Request, Response};
use kube::client::Body;
use nodecast_controller::{Config, Connection, Controller};
use nodecast_core::{CloudProvider, Group, InMemoryProvider, NodeSpec, Options, Planner, Size};
use serde_json::json;

/// An API server with one pending pod, whose watches end at once.
async fn answer(request: Request<Body>) -> Result<Response<Body>, Infallible> {
    let pod = json!({
        "metadata": { "namespace": "default", "name": "web-0", "creationTimestamp": "2020-01-01T00:00:00Z" },
        "spec": { "containers": [{ "name": "web", "resources": { "requests": { "cpu": "1" } } }] },
        "status": { "conditions": [{ "type": "PodScheduled", "status": "False", "reason": "Unschedulable" }] },
    });
    let query = request.uri().query().unwrap_or_default();
    let (status, body) = if request.method() != Method::GET {
        (201, "{}".to_owned())
    } else if query.contains("watch=true") {
        (200, String::new())
    } else if query.contains("limit=") {
        let items = if request.uri().path() == "/api/v1/pods" { vec![pod] } else { vec![] };
        (200, json!({ "metadata": { "resourceVersion": "1" }, "items": items }).to_string())
    } else {
        (404, "not found".to_owned())
    };
    Ok(Response::builder().status(status).body(body.into_bytes().into()).unwrap())
}

#[tokio::test(start_paused = true)]
async fn a_pod_that_a_shared_client_lists_gets_a_node() {
    let client = kube::Client::new(tower::service_fn(answer), "default");
    let node = NodeSpec::new(Size::new(4000, 16 << 30));
    let cloud = Arc::new(InMemoryProvider::new());
    cloud.add_group(Group::new("workers", 0, 10).launching(node.clone()), node);

    let planner = Planner::new(Options::default());
    let config = Config::default().leader_elect(false);
    let controller = Controller::new(Connection::from_client(client), cloud.clone(), planner, config);
    controller.run(tokio::time::sleep(Duration::from_secs(30))).await.unwrap();

    assert_eq!(cloud.inventory().await.unwrap().groups[0].desired, 1);
}
