//! A plan, with every node that is there or will be, and how full each is. It is what a picture of a plan needs.

use std::collections::BTreeMap;
use std::time::SystemTime;

use crate::cluster::Cluster;
use crate::cluster::resources::Resources;
use crate::inventory::Inventory;
use crate::memory::Memory;
use crate::names::GroupNames;
use crate::node_spec::Amounts;
use crate::nodes::{NodeState, Phase};
use crate::plan::{GroupStatus, Outcome, Plan};
use crate::planner::Planner;
use crate::state::{ClusterState, GroupState};
use crate::step::GrowthCause;

/// A group's size comes from the input, and may be anything. No real cluster has more nodes than this on their way.
const MOST_LAUNCHES: usize = 5000;

/// A plan and its nodes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Overview {
    /// The plan.
    pub plan: Plan,
    /// The registered nodes by name, then each group's launches.
    pub nodes: Vec<NodeLoad>,
    /// What to call the groups.
    pub names: GroupNames,
    /// The time of the plan.
    pub now: SystemTime,
}

/// One node, and what is requested of it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct NodeLoad {
    /// Its name, once it has registered.
    pub name: Option<String>,
    /// Its group, if that is managed.
    pub group: Option<String>,
    /// Its zone, or the one in which it is expected.
    pub zone: Option<String>,
    /// Its type, or those that it may be.
    pub instance_type: String,
    /// Where it is in its life.
    pub stage: NodeStage,
    /// What pods may use.
    pub allocatable: Amounts,
    /// What its pods request. For a node that has not registered, those are the DaemonSets'.
    pub requested: Amounts,
    /// What the pending pods request that the plan expects on it.
    pub incoming: Amounts,
}

/// Where a node is in its life. The plan's [removals](Plan::scale_downs) have not begun, and do not show here.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum NodeStage {
    /// It takes pods.
    Ready,
    /// It is past its start, and not ready.
    Unready,
    /// It is on standby or in a warm pool.
    Parked,
    /// It is being drained or ended.
    Leaving,
    /// It was ordered earlier, and is on its way.
    Upcoming,
    /// This plan orders it.
    New,
}

/// What the plan's pods request, by the name of their node.
type Incoming<'p> = BTreeMap<&'p str, Resources>;

impl Overview {
    /// Makes the plan that [`Planner::plan`] makes, and lists its nodes.
    pub fn new(planner: &Planner, cluster: &Cluster, inventory: &Inventory, memory: &Memory, now: SystemTime) -> Self {
        let plan = planner.plan(cluster, inventory, memory, now);
        let state = planner.state(cluster, inventory, memory, now);

        let mut on_registered = Incoming::new();
        let mut on_launches = BTreeMap::<(&str, Outcome), Incoming<'_>>::new();
        for pod in plan.pods() {
            let id = pod.pod.split_once('/').and_then(|(namespace, name)| cluster.pods.find(namespace, name));
            let Some((id, node)) = id.zip(pod.node.as_deref()) else { continue };
            let incoming = match pod.group.as_deref() {
                Some(group) if cluster.node(node).is_none() => on_launches.entry((group, pod.outcome)).or_default(),
                _ => &mut on_registered,
            };
            incoming.entry(node).or_default().add(&cluster.pods[id].spec.requests, 1);
        }

        let mut nodes: Vec<NodeLoad> =
            state.nodes.iter().map(|node| registered(&state, node, &on_registered)).collect();
        for (group, status) in state.groups.iter().zip(plan.groups()) {
            let mut awaited = status.zones.clone();
            for node in group.nodes(&state.nodes).filter(|node| node.is_counted()) {
                awaited.entry(node.zone.to_owned()).and_modify(|count| *count = count.saturating_sub(1));
            }
            let incoming = |outcome| on_launches.get(&(status.name.as_str(), outcome));
            let upcoming = zones_of(group.yet_to_register(), &awaited);
            nodes.extend(launches(group, NodeStage::Upcoming, upcoming, incoming(Outcome::FitsUpcoming)));
            let new = zones_of(added_to(status, &plan), &status.added);
            nodes.extend(launches(group, NodeStage::New, new, incoming(Outcome::ScaleUp)));
        }
        Self { plan, nodes, names: GroupNames::new(&inventory.groups), now }
    }
}

fn registered(state: &ClusterState<'_>, node: &NodeState<'_>, incoming: &Incoming<'_>) -> NodeLoad {
    let stage = match node.phase {
        _ if node.deletion.is_some() => NodeStage::Leaving,
        Phase::Settled | Phase::Arriving => NodeStage::Ready,
        Phase::Upcoming => NodeStage::Upcoming,
        Phase::Unready => NodeStage::Unready,
        Phase::Parked => NodeStage::Parked,
    };
    NodeLoad {
        name: Some(node.name.to_string()),
        group: node.group().map(|group| state.groups[group].spec.name.clone()),
        zone: Some(node.zone.to_owned()).filter(|zone| !zone.is_empty()),
        instance_type: node.instance_type.to_owned(),
        stage,
        allocatable: node.object.allocatable.amounts(),
        requested: node.usage.map(|usage| usage.requested.amounts()).unwrap_or_default(),
        incoming: incoming.get(node.name.as_str()).map(Resources::amounts).unwrap_or_default(),
    }
}

/// An order that is sent again adds nothing: its nodes count as upcoming already.
fn added_to(group: &GroupStatus, plan: &Plan) -> u32 {
    let step = plan.scale_ups().iter().find(|step| step.group == group.name && step.cause != GrowthCause::Retry);
    step.map_or(0, |step| step.add)
}

/// The zone of each of so many launches, as far as `counts` tells.
fn zones_of(launches: u32, counts: &BTreeMap<String, u32>) -> Vec<Option<&str>> {
    let known = counts.iter().flat_map(|(zone, count)| std::iter::repeat_n(Some(zone.as_str()), *count as usize));
    let unknown = std::iter::repeat_n(None, if counts.is_empty() { launches as usize } else { 0 });
    known.chain(unknown).take(MOST_LAUNCHES.min(launches as usize)).collect()
}

fn launches(
    group: &GroupState<'_>,
    stage: NodeStage,
    zones: Vec<Option<&str>>,
    incoming: Option<&Incoming<'_>>,
) -> Vec<NodeLoad> {
    let mut incoming = incoming.into_iter().flat_map(BTreeMap::values);
    let mut nodes = Vec::new();
    for zone in zones {
        let Some(template) = group.templates.iter().find(|template| template.zone() == zone) else { continue };
        nodes.push(NodeLoad {
            name: None,
            group: Some(group.spec.name.clone()),
            zone: zone.map(str::to_owned),
            instance_type: template.instance_types().join(", "),
            stage,
            allocatable: template.allocatable().iter().map(|(name, amount)| (name.clone(), amount.value)).collect(),
            requested: template.daemon_requests().clone(),
            incoming: incoming.next().map(Resources::amounts).unwrap_or_default(),
        });
    }
    nodes
}
