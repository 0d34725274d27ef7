//! A cluster, a cloud and a planner, which a test steps through time.

use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, SystemTime};

use serde_json::Value;

use super::provider::{InMemoryProvider, SCHEME};
use crate::cluster::{Cluster, Kind, ObjectError};
use crate::conventions::Conventions;
use crate::finding::Finding;
use crate::inventory::{Group, Inventory};
use crate::memory::{Memory, MemoryError};
use crate::node_spec::NodeSpec;
use crate::options::Options;
use crate::plan::{Outcome, Plan};
use crate::planner::Planner;
use crate::provider::{CloudProvider, ProviderError, ProviderErrorKind};
use crate::step::{ScaleDown, Step};
use crate::template::Template;

const MINUTE: Duration = Duration::from_secs(60);

/// A cluster and its cloud, with the loop of a controller. Time passes only when it is told to.
///
/// ```
/// use nodecast_core::{Group, NodeSpec, Size, World};
///
/// let node = NodeSpec::new(Size::new(2000, 8 << 30));
/// let mut world = World::new([(Group::new("web", 0, 10).launching(node.clone()), node)]);
/// world.objects.push(serde_json::json!({"kind": "Pod", "metadata": {"name": "web-0"}, "spec": {}}));
///
/// assert_eq!(world.step()?.scale_ups()[0].add, 1);
/// assert!(world.pods().all(|(_, node)| node.is_some()));
/// # Ok::<(), nodecast_core::ObjectError>(())
/// ```
#[derive(Debug)]
#[non_exhaustive]
pub struct World {
    /// The cloud.
    pub cloud: InMemoryProvider,
    /// The Kubernetes objects, besides the cloud's nodes. Of two copies the later counts, so a node can be changed.
    pub objects: Vec<Value>,
    /// Makes the objects that come with each of the cloud's nodes, such as its CSINode, from its name.
    pub with_each_node: fn(&str) -> Vec<Value>,
    /// What the provider reports with its groups.
    pub findings: Vec<Finding>,
    /// The cloud's conventions.
    pub conventions: Conventions,
    /// The planner, for its extensions and its wording of fixes.
    pub planner: Planner,
    /// The settings that it plans with.
    pub options: Options,
    /// What the last plan left.
    pub memory: Memory,
    /// The time.
    pub now: SystemTime,
    /// The cloud's nodes that have registered.
    nodes: Vec<Value>,
}

impl World {
    /// These groups, each with the node that it really launches. Their first nodes are an hour old.
    pub fn new(groups: impl IntoIterator<Item = (Group, NodeSpec)>) -> Self {
        let mut world = Self {
            cloud: InMemoryProvider::new(),
            objects: Vec::new(),
            with_each_node: |_| Vec::new(),
            findings: Vec::new(),
            conventions: Conventions::default(),
            planner: Planner::default(),
            options: Options::default(),
            memory: Memory::default(),
            now: SystemTime::UNIX_EPOCH + Duration::from_secs(1_800_000_000),
            nodes: Vec::new(),
        };
        world.cloud.set_time(world.now);
        groups.into_iter().for_each(|(group, node)| world.cloud.add_group(group, node));
        world.wait(60 * MINUTE);
        world
    }

    /// Lets time pass. The nodes of new instances register, and those of ended ones go.
    pub fn wait(&mut self, time: Duration) {
        self.now += time;
        self.cloud.set_time(self.now);
        self.nodes = self.cloud.node_json().iter().flat_map(|json| serde_json::from_str(json)).collect();
        self.objects.retain(|object| {
            let id = &object["spec"]["providerID"];
            let is_of_this_cloud = id.as_str().is_some_and(|id| id.starts_with(SCHEME));
            !is_of_this_cloud || self.nodes.iter().any(|node| node["spec"]["providerID"] == *id)
        });
    }

    /// Deletes the objects of this kind and name. A node whose instance still runs registers again.
    pub fn delete(&mut self, kind: Kind, name: &str) {
        let stays = |object: &Value| object["kind"] != kind.name() || object["metadata"]["name"] != name;
        self.objects.retain(stays);
        self.nodes.retain(stays);
    }

    /// Every object, the cloud's nodes first.
    pub fn listing(&self) -> Vec<Value> {
        let with_nodes = self.nodes.iter().flat_map(|node| (self.with_each_node)(name_of(node)));
        self.nodes.iter().cloned().chain(with_nodes).chain(self.objects.iter().cloned()).collect()
    }

    /// Those objects, as the planner takes them. One that has a name and cannot be read is a finding of the plan.
    pub fn cluster(&self) -> Result<Cluster, ObjectError> {
        let mut cluster = Cluster::new();
        for object in self.listing() {
            if let Err(error) = cluster.apply_json(&object.to_string(), None)
                && name_of(&object).is_empty()
            {
                return Err(error);
            }
        }
        Ok(cluster)
    }

    /// The cloud's groups.
    pub fn inventory(&self) -> Inventory {
        Inventory { findings: self.findings.clone(), conventions: self.conventions.clone(), ..self.cloud.list() }
    }

    /// Each pod's name, and its node if it has one.
    pub fn pods(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        let pods = self.objects.iter().filter(|object| object["kind"] == "Pod");
        pods.map(|pod| (name_of(pod), pod["spec"]["nodeName"].as_str()))
    }

    /// Puts a question, such as [`Planner::templates`], to the planner.
    pub fn ask<T>(
        &self,
        question: impl FnOnce(&Planner, &Cluster, &Inventory, &Memory, SystemTime) -> T,
    ) -> Result<T, ObjectError> {
        let planner = self.planner.clone().with_options(self.options.clone());
        Ok(question(&planner, &self.cluster()?, &self.inventory(), &self.memory, self.now))
    }

    /// A group's template in the first of its zones.
    pub fn template(&self, group: &str) -> Result<Option<Template>, ObjectError> {
        Ok(self.ask(Planner::templates)?.into_iter().find(|template| template.group() == group))
    }

    /// Plans, and keeps what the planner learnt.
    pub fn plan(&mut self) -> Result<Plan, ObjectError> {
        let plan = self.ask(Planner::plan)?;
        self.memory = plan.memory().clone();
        Ok(plan)
    }

    /// Plans, and carries out all but the removal of nodes.
    pub fn order(&mut self) -> Result<Plan, ObjectError> {
        let plan = self.plan()?;
        for step in plan.steps() {
            let outcome = match step {
                Step::Grow(step) => at_once(self.cloud.grow(step)),
                Step::Cancel(step) => at_once(self.cloud.cancel(step)),
                Step::Terminate(step) => at_once(self.cloud.terminate(step)),
                Step::Remove(_) | Step::Reopen(_) => continue,
            };
            self.memory.record(step, &outcome, self.now);
        }
        Ok(plan)
    }

    /// Carries out a whole plan, lets a minute pass, and binds the pods that then have room.
    pub fn step(&mut self) -> Result<Plan, ObjectError> {
        let plan = self.order()?;
        for step in plan.steps() {
            if let Step::Remove(removal) = step {
                self.remove(removal)?;
            }
        }
        self.wait(MINUTE);
        let placements = self.plan()?;
        for placed in placements.pods().iter().filter(|pod| pod.outcome == Outcome::FitsExisting) {
            self.bind(&placed.pod, placed.node.as_deref());
        }
        Ok(plan)
    }

    /// Keeps only what outlives a controller, which is its stored memory. Gives the size of that, in bytes.
    pub fn restart(&mut self) -> Result<usize, MemoryError> {
        let stored = self.memory.to_json();
        self.memory = Memory::from_json(&stored)?;
        Ok(stored.len())
    }

    /// An evicted pod is made again under its name.
    fn remove(&mut self, removal: &ScaleDown) -> Result<(), ObjectError> {
        self.memory.begin_removal(removal, self.now);
        let second_look = self.ask(|planner, cluster, groups, memory, now| {
            planner.recheck(cluster, groups, memory, now, &removal.node)
        })?;
        let Ok(confirmed) = second_look else {
            self.memory.postpone_removal(&removal.node, self.now);
            return Ok(());
        };
        for pod in confirmed.evictions.iter().filter(|pod| !pod.daemon) {
            self.bind(&format!("{}/{}", pod.namespace, pod.name), None);
        }
        let outcome = at_once(self.cloud.terminate(&removal.termination));
        self.memory.record(Step::Remove(removal), &outcome, self.now);
        Ok(())
    }

    fn bind(&mut self, pod: &str, node: Option<&str>) {
        for object in self.objects.iter_mut().filter(|object| object["kind"] == "Pod") {
            let namespace = object["metadata"]["namespace"].as_str().unwrap_or("default");
            if pod.split_once('/') == Some((namespace, name_of(object))) {
                object["spec"]["nodeName"] = node.into();
            }
        }
    }
}

fn name_of(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap_or_default()
}

/// The cloud in memory never waits, so it needs no runtime.
fn at_once(call: impl Future<Output = Result<(), ProviderError>>) -> Result<(), ProviderError> {
    match pin!(call).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(outcome) => outcome,
        Poll::Pending => Err(ProviderError::new(ProviderErrorKind::Uncertain, "the cloud did not answer at once")),
    }
}
