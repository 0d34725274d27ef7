//! Runs the binary, and gives the tests the demo's simulated world.
#![allow(dead_code, reason = "each test program uses a part")]

#[path = "../../src/demo/group.rs"]
pub(crate) mod group;
#[path = "../../src/demo/objects.rs"]
pub(crate) mod objects;
#[path = "../../src/demo/world.rs"]
pub(crate) mod world;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

pub(crate) fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

/// The binary, with no way to reach a real cluster or account.
pub(crate) fn nodecast() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_nodecast"));
    command.env_clear().envs([
        ("KUBECONFIG", "/dev/null"),
        ("AWS_ENDPOINT_URL", "http://127.0.0.1:9"),
        ("AWS_REGION", "us-east-1"),
        ("AWS_ACCESS_KEY_ID", "test"),
        ("AWS_SECRET_ACCESS_KEY", "test"),
        ("AWS_EC2_METADATA_DISABLED", "true"),
    ]);
    command
}

pub(crate) struct Run {
    pub(crate) status: i32,
    pub(crate) out: String,
    pub(crate) err: String,
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { status: output.status.code().unwrap(), out: text(output.stdout), err: text(output.stderr) }
    }
}

impl Run {
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|error| panic!("{error}; status {}: {}", self.status, self.err))
    }

    /// The text with its wrapping undone.
    pub(crate) fn words(&self) -> String {
        self.out.split_whitespace().collect::<Vec<_>>().join(" ")
    }
}

/// Runs a command line, split at spaces, in a folder.
pub(crate) fn run_in(folder: impl AsRef<Path>, line: &str) -> Run {
    nodecast().current_dir(&folder).args(line.split_whitespace()).output().unwrap().into()
}

/// A folder with a file for each list of documents.
pub(crate) fn folder(files: &[(&str, &[Value])]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (name, documents) in files {
        let text: Vec<String> = documents.iter().map(Value::to_string).collect();
        std::fs::write(folder.path().join(name), text.join("\n")).unwrap();
    }
    folder
}

pub(crate) fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("not a list: {value}"))
}

/// One string field of each element.
pub(crate) fn each<'a>(values: &'a Value, field: &str) -> Vec<&'a str> {
    list(values).iter().map(|value| value[field].as_str().unwrap_or_default()).collect()
}

impl world::World {
    /// Saves it as `nodecast snapshot` would. Of two copies of an object, the later is kept.
    pub(crate) fn save(&self, folder: &Path) {
        let mut writer = nodecast_files::SnapshotWriter::create(folder).unwrap();
        let key = |object: &Value| (object["kind"].to_string(), object["metadata"]["name"].to_string());
        let objects: BTreeMap<_, _> = self.listing().into_iter().map(|object| (key(&object), object)).collect();
        for object in objects.values() {
            let kind = nodecast_core::Kind::from_name(object["kind"].as_str().unwrap()).unwrap();
            writer.object(kind, &object.to_string()).unwrap();
        }
        let memory = self.memory.clone();
        let options = self.options.clone();
        writer.finish(&nodecast_files::Snapshot::new(self.inventory(), memory, options, self.now)).unwrap();
    }

    pub(crate) fn snapshot(&self) -> TempDir {
        let folder = TempDir::new().unwrap();
        self.save(folder.path());
        folder
    }
}
