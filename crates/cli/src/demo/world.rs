//! A cluster and a cloud in memory, driven through the libraries' public API as a controller drives them.

use std::error::Error;
use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, SystemTime};

use nodecast_aws::{Documents, Selection};
use nodecast_core::{
    CloudProvider, Cluster, InMemoryProvider, Inventory, Memory, Options, Outcome, Plan, Planner, Template, Termination,
};
use serde_json::Value;

use super::group::Asg;
use super::objects::{csi_node, volume_driver};

pub(crate) type Fallible<T = ()> = Result<T, Box<dyn Error>>;

pub(crate) struct World {
    pub(crate) options: Options,
    pub(crate) memory: Memory,
    pub(crate) now: SystemTime,
    pub(crate) cloud: InMemoryProvider,
    /// Every object but those that come with a node.
    pub(crate) objects: Vec<Value>,
    groups: Vec<Asg>,
}

impl World {
    /// These groups, with the EBS driver installed, and their first nodes seen.
    pub(crate) fn new(groups: Vec<Asg>) -> Fallible<Self> {
        let mut world = Self {
            options: Options::default(),
            memory: Memory::default(),
            now: SystemTime::UNIX_EPOCH + Duration::from_secs(1_800_000_000),
            cloud: InMemoryProvider::new(),
            objects: vec![volume_driver()],
            groups,
        };
        world.cloud.set_time(world.now);
        for group in world.described()?.groups {
            let node = world.asg(&group.name)?.true_node();
            world.cloud.add_group(group, node);
        }
        world.wait(Duration::from_secs(3600));
        world.plan()?;
        Ok(world)
    }

    fn asg(&mut self, name: &str) -> Fallible<&mut Asg> {
        Ok(self
            .groups
            .iter_mut()
            .find(|group| group.name == name)
            .ok_or_else(|| format!("no group is named {name}"))?)
    }

    fn described(&self) -> Fallible<Inventory> {
        let mut documents = Documents::default();
        for document in self.groups.iter().flat_map(Asg::documents) {
            documents.add(&document)?;
        }
        Ok(documents.inventory(&Selection::default()))
    }

    pub(crate) fn inventory(&self) -> Fallible<Inventory> {
        let mut inventory = self.cloud.list();
        inventory.findings = self.described()?.findings;
        Ok(inventory)
    }

    /// Every object, as the API server would list it.
    pub(crate) fn listing(&self) -> Fallible<Vec<Value>> {
        let mut objects = Vec::new();
        for node in self.cloud.node_json() {
            let node: Value = serde_json::from_str(&node)?;
            objects.extend([csi_node(node["metadata"]["name"].as_str().unwrap_or_default()), node]);
        }
        objects.extend_from_slice(&self.objects);
        Ok(objects)
    }

    fn ask<T>(&self, question: impl FnOnce(&Planner, &Cluster, &Inventory, &Memory, SystemTime) -> T) -> Fallible<T> {
        let mut cluster = Cluster::new();
        for object in self.listing()? {
            cluster.apply_json(&object.to_string(), None)?;
        }
        let planner = Planner::new(self.options.clone()).with_fix_wording(nodecast_aws::fix_wording);
        Ok(question(&planner, &cluster, &self.inventory()?, &self.memory, self.now))
    }

    pub(crate) fn template(&self, group: &str) -> Fallible<Template> {
        let found = self.ask(Planner::templates)?.into_iter().find(|template| template.group() == group);
        Ok(found.ok_or_else(|| format!("{group} has no template"))?)
    }

    /// Plans, and keeps what the planner learnt.
    pub(crate) fn plan(&mut self) -> Fallible<Plan> {
        let plan = self.ask(Planner::plan)?;
        self.memory = plan.memory().clone();
        Ok(plan)
    }

    /// Plans, grows, and lets a minute pass.
    pub(crate) fn order(&mut self) -> Fallible<Plan> {
        let plan = self.plan()?;
        for step in plan.scale_ups() {
            self.memory.begin(step, self.now);
            self.memory.record(step, &at_once(self.cloud.grow(step))?, self.now);
        }
        self.wait(Duration::from_secs(60));
        Ok(plan)
    }

    /// Orders nodes, and binds the pods that fit them once they have joined.
    pub(crate) fn step(&mut self) -> Fallible<Plan> {
        let plan = self.order()?;
        for placed in self.plan()?.pods().iter().filter(|pod| pod.outcome == Outcome::FitsExisting) {
            let name = placed.pod.trim_start_matches("default/");
            for pod in self.objects.iter_mut().filter(|it| it["kind"] == "Pod" && it["metadata"]["name"] == name) {
                pod["spec"]["nodeName"] = placed.node.clone().into();
            }
        }
        Ok(plan)
    }

    pub(crate) fn wait(&mut self, time: Duration) {
        self.now += time;
        self.cloud.set_time(self.now);
    }

    /// Changes a group's settings, as an operator would in AWS.
    pub(crate) fn edit(&mut self, name: &str, edit: impl FnOnce(&mut Asg)) -> Fallible {
        edit(self.asg(name)?);
        let node = self.asg(name)?.true_node();
        for mut fresh in self.described()?.groups.into_iter().filter(|group| group.name == name) {
            self.cloud.edit_group(name, |group, true_node| {
                (fresh.desired, fresh.instances) = (group.desired, std::mem::take(&mut group.instances));
                (*group, *true_node) = (fresh, node.clone());
            });
        }
        Ok(())
    }

    /// Ends all of a group's instances.
    pub(crate) fn empty(&mut self, name: &str) -> Fallible {
        let groups = self.cloud.list().groups;
        for instance in groups.iter().filter(|group| group.name == name).flat_map(|group| &group.instances) {
            at_once(self.cloud.terminate(&Termination::new(name, &instance.id)))??;
        }
        self.wait(Duration::from_secs(60));
        self.plan().map(drop)
    }

    /// All that outlives a controller is its stored memory. Gives the size of that.
    pub(crate) fn restart(&mut self) -> Fallible<usize> {
        let stored = self.memory.to_json();
        self.memory = Memory::from_json(&stored)?;
        Ok(stored.len())
    }

    /// Each pod's name, and its node if it has one.
    pub(crate) fn pods(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        let pods = self.objects.iter().filter(|object| object["kind"] == "Pod");
        pods.filter_map(|pod| Some((pod["metadata"]["name"].as_str()?, pod["spec"]["nodeName"].as_str())))
    }
}

/// The in-memory provider never waits, so it needs no runtime.
fn at_once<T>(call: impl Future<Output = T>) -> Fallible<T> {
    match pin!(call).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(answer) => Ok(answer),
        Poll::Pending => Err("the in-memory provider did not answer at once".into()),
    }
}
