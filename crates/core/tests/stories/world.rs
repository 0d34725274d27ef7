//! A cluster, a cloud and a planner, which a test steps through time.

use std::time::{Duration, SystemTime};

use futures::executor::block_on;
use nodecast_core::{
    CloudProvider, Cluster, Evidence, Group, InMemoryProvider, Kind, Memory, NodeSpec, Options, Plan, Planner, Size,
    Source, Template,
};
use serde_json::{Value, json};

pub(crate) const ZONE: &str = "topology.kubernetes.io/zone";
pub(crate) const MINUTE: Duration = Duration::from_secs(60);

pub(crate) fn node() -> NodeSpec {
    NodeSpec::new(Size::new(2000, 8 << 30)).label("node.kubernetes.io/instance-type", "small")
}

/// A group in zone `a` that declares no more than its size.
pub(crate) fn group(name: &str, desired: u32) -> Group {
    let mut group = Group::new(name, 0, 10).launching(node()).in_zone("a");
    (group.desired, group.fingerprint) = (desired, "first".to_owned());
    group
}

pub(crate) fn declaring(source: Source, key: &str, value: &str) -> Evidence {
    let mut evidence = Evidence::new(source);
    evidence.labels.insert(key.to_owned(), value.to_owned());
    evidence
}

/// A ReplicaSet's pod, with these fields in its spec.
pub(crate) fn pod(name: &str, cpu: &str, spec: Value) -> Value {
    let mut pod = json!({
        "kind": "Pod",
        "metadata": { "name": name, "labels": { "app": "app" }, "ownerReferences": [{ "kind": "ReplicaSet", "name": "app", "controller": true }] },
        "spec": spec,
    });
    pod["spec"]["containers"] = json!([{ "name": "main", "resources": { "requests": { "cpu": cpu } } }]);
    pod
}

pub(crate) struct World {
    pub(crate) cluster: Cluster,
    pub(crate) cloud: InMemoryProvider,
    pub(crate) memory: Memory,
    pub(crate) options: Options,
    pub(crate) now: SystemTime,
}

impl World {
    /// Its first nodes are an hour old.
    pub(crate) fn new(groups: impl IntoIterator<Item = (Group, NodeSpec)>) -> Self {
        let (cloud, now) = (InMemoryProvider::new(), SystemTime::UNIX_EPOCH + Duration::from_secs(1_800_000_000));
        cloud.set_time(now);
        groups.into_iter().for_each(|(group, node)| cloud.add_group(group, node));
        let options = Options::default().scan_interval(10 * MINUTE);
        let mut world = Self { cluster: Cluster::new(), cloud, memory: Memory::default(), options, now };
        world.wait(60 * MINUTE);
        world
    }

    /// Time passes, and nodes join and leave.
    pub(crate) fn wait(&mut self, time: Duration) {
        self.now += time;
        self.cloud.set_time(self.now);
        self.cloud.join(&mut self.cluster).unwrap();
    }

    pub(crate) fn apply(&mut self, object: Value) {
        self.cluster.apply_json(&object.to_string(), None).unwrap();
    }

    /// Applies an object that is made at this moment.
    pub(crate) fn create(&mut self, mut object: Value) {
        object["metadata"]["creationTimestamp"] = self.timestamp().into();
        self.apply(object);
    }

    pub(crate) fn timestamp(&self) -> String {
        jiff::Timestamp::try_from(self.now).unwrap().to_string()
    }

    pub(crate) fn want(&mut self, count: usize, selector: Value) {
        (0..count).for_each(|number| {
            self.apply(pod(&format!("wanted-{number}"), "1500m", json!({ "nodeSelector": selector })))
        });
    }

    pub(crate) fn node_names(&self) -> Vec<String> {
        let mut names: Vec<_> = self.cluster.nodes().map(|node| node.name().to_owned()).collect();
        names.sort();
        names
    }

    pub(crate) fn edit_node(&mut self, name: &str, edit: impl FnOnce(&mut Value)) {
        let mut nodes = self.cloud.node_json().into_iter().map(|json| serde_json::from_str::<Value>(&json).unwrap());
        let mut node = nodes.find(|node| node["metadata"]["name"] == name).unwrap();
        edit(&mut node);
        self.apply(node);
    }

    pub(crate) fn empty(&mut self, group: &str) {
        self.cloud.edit_group(group, |group, _| group.desired = 0);
        self.wait(MINUTE);
    }

    pub(crate) fn delete_pod(&mut self, name: &str) {
        self.cluster.delete(Kind::Pod, "default", name);
    }

    pub(crate) fn planner(&self) -> Planner {
        Planner::new(self.options.clone())
    }

    /// Plans, and keeps the memory by way of its stored form, as a controller that restarts each time would.
    pub(crate) fn plan(&mut self) -> Plan {
        let plan = self.planner().plan(&self.cluster, &self.cloud.list(), &self.memory, self.now);
        self.memory = Memory::from_json(&plan.memory().to_json()).unwrap();
        assert_eq!(&self.memory, plan.memory());
        plan
    }

    /// Plans, and carries out all but removals.
    pub(crate) fn step(&mut self) -> Plan {
        let plan = self.plan();
        plan.scale_ups().iter().for_each(|step| self.memory.record(step, &block_on(self.cloud.grow(step)), self.now));
        plan.cancels().iter().for_each(|step| self.memory.record(step, &block_on(self.cloud.cancel(step)), self.now));
        plan.terminations()
            .iter()
            .for_each(|step| self.memory.record(step, &block_on(self.cloud.terminate(step)), self.now));
        plan
    }

    /// Steps, and says what grew, as in `web+2 batch+1`.
    pub(crate) fn grown(&mut self) -> String {
        self.step().scale_ups().iter().map(|step| format!("{}+{}", step.group, step.add)).collect::<Vec<_>>().join(" ")
    }

    pub(crate) fn findings(&mut self) -> Vec<String> {
        self.plan()
            .findings()
            .iter()
            .map(|finding| finding.code.clone())
            .filter(|code| code != "owners-missing")
            .collect()
    }

    pub(crate) fn template(&self, group: &str) -> Template {
        self.planner()
            .templates(&self.cluster, &self.cloud.list(), &self.memory, self.now)
            .into_iter()
            .find(|each| each.group() == group)
            .unwrap()
    }
}
