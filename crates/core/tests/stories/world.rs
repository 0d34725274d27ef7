//! Short ways to tell a story in the crate's `World`.

use std::time::Duration;

use nodecast_core::{Evidence, Group, Kind, NodeSpec, Options, Plan, Planner, Size, Source, World};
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

/// Its plans come up to ten minutes apart.
pub(crate) fn world_of(groups: impl IntoIterator<Item = (Group, NodeSpec)>) -> World {
    let mut world = World::new(groups);
    world.options = Options::default().scan_interval(10 * MINUTE);
    world
}

pub(crate) trait Story {
    fn apply(&mut self, object: Value);
    /// Applies an object that is made at this moment.
    fn create(&mut self, object: Value);
    fn timestamp(&self) -> String;
    fn want(&mut self, count: usize, selector: Value);
    fn node_names(&self) -> Vec<String>;
    fn edit_node(&mut self, name: &str, edit: impl FnOnce(&mut Value));
    fn empty(&mut self, group: &str);
    fn delete_pod(&mut self, name: &str);
    fn planner(&self) -> Planner;
    /// Plans, and keeps the memory by way of its stored form, as a controller that restarts each time would.
    fn planned(&mut self) -> Plan;
    /// Carries out all but removals, and says what grew, as in `web+2 batch+1`.
    fn grown(&mut self) -> String;
    fn findings(&mut self) -> Vec<String>;
}

impl Story for World {
    fn apply(&mut self, object: Value) {
        self.objects
            .retain(|held| held["kind"] != object["kind"] || held["metadata"]["name"] != object["metadata"]["name"]);
        self.objects.push(object);
    }

    fn create(&mut self, mut object: Value) {
        object["metadata"]["creationTimestamp"] = self.timestamp().into();
        self.apply(object);
    }

    fn timestamp(&self) -> String {
        jiff::Timestamp::try_from(self.now).unwrap().to_string()
    }

    fn want(&mut self, count: usize, selector: Value) {
        for number in 0..count {
            self.apply(pod(&format!("wanted-{number}"), "1500m", json!({ "nodeSelector": selector })));
        }
    }

    fn node_names(&self) -> Vec<String> {
        let mut names: Vec<_> = self.cluster().unwrap().nodes().map(|node| node.name().to_owned()).collect();
        names.sort();
        names
    }

    fn edit_node(&mut self, name: &str, edit: impl FnOnce(&mut Value)) {
        let mut nodes = self.cloud.node_json().into_iter().map(|json| serde_json::from_str::<Value>(&json).unwrap());
        let mut node = nodes.find(|node| node["metadata"]["name"] == name).unwrap();
        edit(&mut node);
        self.apply(node);
    }

    fn empty(&mut self, group: &str) {
        self.cloud.edit_group(group, |group, _| group.desired = 0);
        self.wait(MINUTE);
    }

    fn delete_pod(&mut self, name: &str) {
        self.delete(Kind::Pod, name);
    }

    fn planner(&self) -> Planner {
        Planner::new(self.options.clone())
    }

    fn planned(&mut self) -> Plan {
        let plan = self.plan().unwrap();
        self.restart().unwrap();
        assert_eq!(&self.memory, plan.memory());
        plan
    }

    fn grown(&mut self) -> String {
        let plan = self.order().unwrap();
        self.restart().unwrap();
        plan.scale_ups().iter().map(|step| format!("{}+{}", step.group, step.add)).collect::<Vec<_>>().join(" ")
    }

    fn findings(&mut self) -> Vec<String> {
        let plan = self.planned();
        plan.findings().iter().map(|finding| finding.code.clone()).filter(|code| code != "owners-missing").collect()
    }
}
