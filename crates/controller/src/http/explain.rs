//! Answers questions about pods and nodes, and draws the plan, from a copy of the leader's store.
//!
//! The routes have no authentication. So by default they answer only over loopback, one question at a time, and an answer
//! has a bounded size.

use std::net::IpAddr;
use std::sync::{Arc, Weak};

use axum::extract::connect_info::Connected;
use axum::serve::IncomingStream;
use http::StatusCode;
use nodecast_core::{GroupNames, Kind, NameError, NotFound, Overview, find_node, find_pods};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

use crate::config::Config;
use crate::store::{NotReady, PlanInputs, Store};

/// An answer names every node and group for each pod. This many names are some megabytes, and a fraction of a second.
const MOST_VERDICTS: usize = 200_000;
const MOST_PODS: usize = 1000;

/// The two ends of a connection.
#[derive(Clone, Copy)]
pub(crate) struct Endpoints {
    peer: IpAddr,
    local: Option<IpAddr>,
}

impl Endpoints {
    pub(crate) fn new(peer: IpAddr, local: Option<IpAddr>) -> Self {
        Self { peer, local }
    }

    /// A mesh's sidecar passes anyone's request on from a loopback address, but to the pod's own. So both ends count.
    fn are_loopback(self) -> bool {
        let is_loopback = |address: IpAddr| address.to_canonical().is_loopback();
        is_loopback(self.peer) && self.local.is_some_and(is_loopback)
    }
}

impl Connected<IncomingStream<'_, TcpListener>> for Endpoints {
    fn connect_info(stream: IncomingStream<'_, TcpListener>) -> Self {
        Self::new(stream.remote_addr().ip(), stream.io().local_addr().ok().map(|local| local.ip()))
    }
}

/// Why a question gets no answer.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Refusal {
    #[error("this route answers only over loopback: use kubectl port-forward, or --explain-remote-peers")]
    RemotePeer,
    #[error("another question is being answered: ask again")]
    Busy,
    #[error("this replica is a standby: ask the one that holds the Lease")]
    Standby,
    #[error("the controller is not planning: {0}")]
    NotReady(#[from] NotReady),
    #[error("ask about at most {0} pods at a time")]
    TooManyPods(usize),
    #[error(transparent)]
    NotFound(#[from] NotFound),
    #[error(transparent)]
    Name(#[from] NameError),
}

impl Refusal {
    pub(crate) fn status(&self) -> StatusCode {
        match self {
            Self::RemotePeer => StatusCode::FORBIDDEN,
            Self::Busy => StatusCode::TOO_MANY_REQUESTS,
            Self::Standby | Self::NotReady(_) => StatusCode::SERVICE_UNAVAILABLE,
            // A 404 would look like a server that has no such route.
            Self::TooManyPods(_) | Self::NotFound(_) | Self::Name(_) => StatusCode::UNPROCESSABLE_ENTITY,
        }
    }
}

pub(crate) struct Explainer {
    answers_remote_peers: bool,
    /// The store of the present term. It is gone once this replica stands by.
    store: Mutex<Weak<Store>>,
    /// Each answer works on its own copy of the cluster, so there is one at a time.
    turn: Semaphore,
}

impl Explainer {
    pub(crate) fn new(config: &Config) -> Self {
        Self { answers_remote_peers: config.explain_remote_peers, store: Mutex::default(), turn: Semaphore::new(1) }
    }

    pub(crate) fn answer_from(&self, store: &Arc<Store>) {
        *self.store.lock() = Arc::downgrade(store);
    }

    /// `question` holds any number of `pod`, or one `node`.
    pub(super) fn explain(&self, endpoints: Endpoints, question: &[(String, String)]) -> Result<Value, Refusal> {
        self.answer(endpoints, |inputs| {
            let mut answer = match values_of("node", question).first() {
                Some(node) => explain_node(inputs, node)?,
                None => explain_pods(inputs, &values_of("pod", question))?,
            };
            let names = GroupNames::new(&inputs.inventory.groups);
            if !names.is_empty() {
                answer["groupNames"] = json!(names);
            }
            Ok(answer)
        })
    }

    /// The page of `nodecast plan -o html`.
    pub(super) fn picture(&self, endpoints: Endpoints) -> Result<String, Refusal> {
        self.answer(endpoints, |PlanInputs { planner, cluster, inventory, memory, now }| {
            Ok(nodecast_picture::page(&Overview::new(planner, cluster, inventory, memory, *now)))
        })
    }

    fn answer<T>(
        &self,
        endpoints: Endpoints,
        work: impl FnOnce(&PlanInputs) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        if !self.answers_remote_peers && !endpoints.are_loopback() {
            return Err(Refusal::RemotePeer);
        }
        let _turn = self.turn.try_acquire().map_err(|_| Refusal::Busy)?;
        let store = self.store.lock().upgrade().ok_or(Refusal::Standby)?;
        work(&store.copy_inputs()?)
    }
}

fn values_of(key: &str, question: &[(String, String)]) -> Vec<String> {
    question.iter().filter(|(name, _)| name == key).map(|(_, value)| value.clone()).collect()
}

fn explain_node(inputs: &PlanInputs, node: &str) -> Result<Value, Refusal> {
    let PlanInputs { planner, cluster, inventory, memory, now } = inputs;
    Ok(json!(planner.explain_node(cluster, inventory, memory, *now, find_node(cluster, node)?)?))
}

/// No pods means every pod without a node, or as many of them as an answer can hold.
fn explain_pods(inputs: &PlanInputs, typed: &[String]) -> Result<Value, Refusal> {
    let PlanInputs { planner, cluster, inventory, memory, now } = inputs;
    let most = most_pods(cluster.count(Kind::Node) + inventory.groups.len());
    if typed.len() > most {
        return Err(Refusal::TooManyPods(most));
    }
    let mut pods = find_pods(cluster, typed)?;
    // To the planner, no names would mean all pending pods.
    if pods.is_empty() {
        return Ok(json!({ "pods": [] }));
    }
    let omitted = pods.len().saturating_sub(most);
    pods.truncate(most);
    let mut answer = json!({ "pods": planner.explain(cluster, inventory, memory, *now, &pods)? });
    if omitted > 0 {
        answer["omitted"] = omitted.into();
    }
    Ok(answer)
}

fn most_pods(nodes_and_groups: usize) -> usize {
    (MOST_VERDICTS / nodes_and_groups.max(1)).clamp(1, MOST_PODS)
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use super::*;
    use crate::testing::{add_pending_pod, empty_store, ready_store};

    fn ask(explainer: &Explainer) -> Result<Value, Refusal> {
        let loopback = IpAddr::from(Ipv4Addr::LOCALHOST);
        explainer.explain(Endpoints::new(loopback, Some(loopback)), &[])
    }

    #[tokio::test]
    async fn only_a_leader_that_can_plan_answers() {
        let explainer = Explainer::new(&Config::default());
        let starting = Arc::new(empty_store());
        explainer.answer_from(&starting);
        assert!(matches!(ask(&explainer), Err(Refusal::NotReady(_))));

        let store = Arc::new(ready_store());
        add_pending_pod(&store);
        explainer.answer_from(&store);
        assert_eq!(ask(&explainer).unwrap()["pods"][0]["fitsGroups"][0], "web");

        drop(store);
        assert!(matches!(ask(&explainer), Err(Refusal::Standby)));
    }

    #[tokio::test]
    async fn the_picture_is_served_only_over_loopback() {
        let explainer = Explainer::new(&Config::default());
        let store = Arc::new(ready_store());
        add_pending_pod(&store);
        explainer.answer_from(&store);
        let loopback = IpAddr::from(Ipv4Addr::LOCALHOST);
        assert!(explainer.picture(Endpoints::new(loopback, Some(loopback))).unwrap().contains("1 new node of web"));
        let remote = Endpoints::new(Ipv4Addr::new(10, 0, 0, 1).into(), Some(loopback));
        assert!(matches!(explainer.picture(remote), Err(Refusal::RemotePeer)));
    }

    #[test]
    fn a_larger_cluster_gets_answers_about_fewer_pods() {
        assert_eq!([0, 200, 5000, 1_000_000].map(most_pods), [1000, 1000, 40, 1]);
    }
}
