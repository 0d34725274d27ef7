//! A small cluster, and ways to save and read it.

use std::error::Error;
use std::fs;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use nodecast_core::{Group, Inventory, Kind, Memory, NodeSpec, Options, Planner, Size};
use nodecast_files::{Input, LoadError, Reader, load};
use serde_json::{Value, json};
use tempfile::TempDir;

pub(crate) fn now() -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(1_800_000_000)
}

pub(crate) fn node(name: &str) -> Value {
    let size = json!({"cpu": "2", "memory": "8Gi", "pods": "110"});
    json!({
        "apiVersion": "v1", "kind": "Node",
        "metadata": {"name": name, "creationTimestamp": "2026-01-01T00:00:00Z", "labels": {"pool": "web"}},
        "status": {"capacity": size, "allocatable": size, "conditions": [{"type": "Ready", "status": "True"}]},
    })
}

pub(crate) fn pod(name: &str) -> Value {
    let container = json!({
        "name": "main",
        "env": [{"name": "PASSWORD", "value": "hunter2 \"}]\\ é"}],
        "resources": {"requests": {"cpu": "1500m"}},
    });
    json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {"name": name, "namespace": "shop"},
        "spec": {"containers": [container], "nodeSelector": {"pool": "web"}},
    })
}

pub(crate) fn nodes() -> Vec<Value> {
    vec![node("n1")]
}

/// One fits the node, and each of the others needs a new one.
pub(crate) fn pods() -> Vec<Value> {
    ["a", "b", "c"].map(pod).into()
}

pub(crate) fn objects() -> Vec<Value> {
    [nodes(), pods()].concat()
}

pub(crate) fn list(items: Vec<Value>) -> Value {
    json!({"apiVersion": "v1", "items": items, "kind": "List", "metadata": {"resourceVersion": ""}})
}

pub(crate) fn without_kinds(mut objects: Vec<Value>) -> Vec<Value> {
    for object in &mut objects {
        object.as_object_mut().unwrap().retain(|key, _| key != "kind" && key != "apiVersion");
    }
    objects
}

pub(crate) fn yaml(value: &Value) -> String {
    serde_saphyr::to_string(value).unwrap()
}

pub(crate) fn inventory() -> Inventory {
    Inventory::new([Group::new("web", 0, 10).launching(NodeSpec::new(Size::new(2000, 8 << 30)).label("pool", "web"))])
}

pub(crate) fn plan(input: &Input) -> Value {
    json!(Planner::new(Options::default()).plan(&input.cluster, &inventory(), &Memory::default(), now()))
}

/// Stands for a cloud's reader.
#[derive(Default)]
pub(crate) struct Groups {
    pub(crate) taken: Vec<Value>,
    pub(crate) declined: Vec<Value>,
}

impl Reader for Groups {
    fn keys(&self) -> &[&str] {
        &["AutoScalingGroups", "nodegroup"]
    }

    fn read(&mut self, document: &Value) -> Result<bool, Box<dyn Error + Send + Sync>> {
        if document["AutoScalingGroups"].is_string() {
            return Err("AutoScalingGroups is not a list".into());
        }
        let ours = self.keys().iter().chain(&["AutoScalingGroupName"]).any(|key| document.get(key).is_some());
        if ours { &mut self.taken } else { &mut self.declined }.push(document.clone());
        Ok(ours)
    }
}

pub(crate) fn folder(files: &[(&str, &[u8])]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, content) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    folder
}

pub(crate) fn read_path(path: impl Into<PathBuf>) -> Result<Input, LoadError> {
    load(&[path.into()], &mut Groups::default())
}

pub(crate) fn try_read(content: impl AsRef<[u8]>) -> Result<(Input, Groups), LoadError> {
    let folder = folder(&[("saved", content.as_ref())]);
    let mut groups = Groups::default();
    load(&[folder.path().join("saved")], &mut groups).map(|input| (input, groups))
}

#[track_caller]
pub(crate) fn read(content: impl AsRef<[u8]>) -> Input {
    match try_read(content) {
        Ok((input, _)) => input,
        Err(error) => panic!("{error}"),
    }
}

/// The error's message, after the file's name.
#[track_caller]
pub(crate) fn refusal(content: impl AsRef<[u8]>) -> String {
    let message = try_read(content).err().expect("the file was accepted").to_string();
    message.split_once("saved: ").expect("the file is not named").1.to_owned()
}

#[track_caller]
pub(crate) fn assert_refused(content: impl AsRef<[u8]>, words: &[&str]) {
    let message = refusal(content);
    assert!(words.iter().all(|word| message.contains(word)), "{words:?} are not all in: {message}");
}

#[track_caller]
pub(crate) fn assert_is_the_sample(input: &Input) {
    assert_eq!((input.cluster.count(Kind::Node), input.cluster.count(Kind::Pod)), (1, 3));
    assert_eq!(input.findings, []);
    let planned = plan(input);
    assert_eq!(planned["scaleUp"][0]["add"], 2);
    assert_eq!(planned, plan(&read(list(objects()).to_string())));
}
