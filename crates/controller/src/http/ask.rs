//! The client of `/explain`.

use std::time::Duration;

use serde_json::Value;
use tokio::time::timeout;

use crate::api::Client;
use crate::error::Error;

/// Explaining every pending pod of a large cluster takes a while.
const TIMEOUT: Duration = Duration::from_secs(60);

/// Asks the controller at `url` about a node or, with none, about pods. No pods means every pod without a node.
///
/// The answer is a [`NodeExplanation`](nodecast_core::NodeExplanation) as JSON, or an object whose `pods` are
/// [`PodExplanation`](nodecast_core::PodExplanation)s. If there are too many, `omitted` says how many are left out.
pub async fn ask_to_explain(url: &str, pods: &[String], node: Option<&str>) -> Result<Value, Error> {
    let client = Client::open(None, Some(url)).await?;
    let Ok(reply) = timeout(TIMEOUT, client.fetch(&path(pods, node))).await else {
        return Err(Error::Unreachable(format!("the controller at {url}: no answer in {TIMEOUT:?}")));
    };
    reply.map_err(|error| match error.code() {
        422 => Error::Invalid(error.to_string()),
        404 => Error::Unreachable(format!("{url} has no explain route: is it nodecast's --address?")),
        _ => Error::Unreachable(format!("the controller at {url}: {error}")),
    })
}

fn path(pods: &[String], node: Option<&str>) -> String {
    let mut query = form_urlencoded::Serializer::new(String::new());
    for pod in pods {
        query.append_pair("pod", pod);
    }
    if let Some(node) = node {
        query.append_pair("node", node);
    }
    format!("/explain?{}", query.finish())
}
