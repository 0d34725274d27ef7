//! Reads a command's input from files, or hands over to the live half.

use std::error::Error;
use std::mem::ManuallyDrop;
use std::path::PathBuf;
use std::time::SystemTime;

use nodecast_core::{Finding, Inventory, Memory, Options};
use nodecast_files::{Input, Reader};
use serde_json::Value;

use crate::args::Common;
use crate::commands::lint::Deployed;
use crate::failure::Failure;
use crate::flags::Settings;
use crate::live;
use crate::loaded::Loaded;
use crate::providers::GroupFiles;

/// The process ends after one answer, and freeing a large cluster piece by piece would only delay that.
pub(crate) fn load(common: &Common, settings: &Settings, all_groups: bool) -> Result<ManuallyDrop<Loaded>, Failure> {
    if !common.files.is_empty() {
        return Files::read(&common.files, settings)?.select(settings, common.now);
    }
    let mut loaded = live::load(settings, all_groups)?;
    loaded.now = common.now.unwrap_or(loaded.now);
    Ok(ManuallyDrop::new(loaded))
}

/// What the files hold, before the flags choose among their groups.
pub(crate) struct Files {
    input: Input,
    extras: Extras,
}

/// What the files hold besides the cluster.
struct Extras {
    groups: GroupFiles,
    has_aws: bool,
    autoscalers: Vec<Deployed>,
    /// The namespace and name of the status ConfigMap.
    status_name: (String, String),
    status: Option<Value>,
}

impl Reader for Extras {
    fn keys(&self) -> &[&str] {
        self.groups.reader().keys()
    }

    fn read(&mut self, document: &Value) -> Result<bool, Box<dyn Error + Send + Sync>> {
        let metadata = &document["metadata"];
        let (namespace, name) = &self.status_name;
        if document["kind"] == "ConfigMap" && metadata["name"] == *name {
            // One from another namespace serves unless ours is there too: it was saved to be read.
            let rank = |map: &Value| {
                let version = map["metadata"]["resourceVersion"].as_str().and_then(|text| text.parse::<u64>().ok());
                (map["metadata"]["namespace"] == *namespace, version)
            };
            if self.status.as_ref().is_none_or(|known| rank(known) <= rank(document)) {
                self.status = Some(document.clone());
            }
            return Ok(true);
        }
        if let Some(autoscaler) = Deployed::find(document) {
            self.autoscalers.push(autoscaler);
            return Ok(true);
        }
        let describes_groups = self.groups.reader_mut().read(document)?;
        self.has_aws |= describes_groups;
        Ok(describes_groups)
    }
}

impl Files {
    pub(crate) fn read(paths: &[PathBuf], settings: &Settings) -> Result<Self, Failure> {
        let status_name = (settings.namespace.clone(), settings.status_config_map_name.clone());
        let mut extras = Extras {
            groups: settings.provider.group_files(),
            has_aws: false,
            autoscalers: Vec::new(),
            status_name,
            status: None,
        };
        let input = nodecast_files::load(paths, &mut extras).map_err(Failure::input)?;
        Ok(Self { input, extras })
    }

    /// The Cluster Autoscaler's own Deployments.
    pub(crate) fn autoscalers(&self) -> &[Deployed] {
        &self.extras.autoscalers
    }

    /// Whether anything speaks of groups, if only to say that there are none.
    pub(crate) fn describe_groups(&self) -> bool {
        self.extras.has_aws || self.input.snapshot.is_some()
    }

    /// The memory in a saved status ConfigMap, or else in the snapshot.
    pub(crate) fn memory(&self) -> Result<Option<Memory>, String> {
        match self.extras.status.as_ref().and_then(|status| status["data"]["memory"].as_str()) {
            Some(stored) => Memory::from_json(stored)
                .map(Some)
                .map_err(|error| format!("ConfigMap {}: {error}", self.extras.status_name.1)),
            None => Ok(self.input.snapshot.as_ref().map(|snapshot| snapshot.memory.clone())),
        }
    }

    pub(crate) fn time(&self, given: Option<SystemTime>) -> SystemTime {
        given.or(self.input.snapshot.as_ref().map(|snapshot| snapshot.now)).unwrap_or_else(SystemTime::now)
    }

    pub(crate) fn select(self, settings: &Settings, now: Option<SystemTime>) -> Result<ManuallyDrop<Loaded>, Failure> {
        let now = self.time(now);
        let memory = self.memory();
        let Self { input, extras } = self;
        let described = extras.groups.inventory(settings)?;
        let (mut inventory, mut options) = match input.snapshot {
            Some(snapshot) => {
                let mut inventory = snapshot.inventory;
                apply_limits(&mut inventory, settings);
                if extras.has_aws {
                    overlay(&mut inventory, described);
                }
                (inventory, snapshot.options)
            }
            None => (described, Options::default()),
        };
        inventory.findings.extend(input.findings);
        if let Some(status) = &extras.status {
            let pause = status["metadata"]["annotations"]["nodecast.io/scale-down-paused"].as_str().unwrap_or_default();
            options = options.scale_down_paused(pause.trim().eq_ignore_ascii_case("true"));
        }
        let memory = memory.unwrap_or_else(|cause| {
            inventory.findings.push(Finding::warning("unreadable", format!("{cause}; planning without memory")));
            None
        });
        Ok(ManuallyDrop::new(Loaded {
            cluster: input.cluster,
            inventory,
            memory: memory.unwrap_or_default(),
            options,
            now,
        }))
    }
}

/// `--nodes` on a snapshot's groups. Their tags were not saved, so discovery keeps all that were discovered.
fn apply_limits(inventory: &mut Inventory, settings: &Settings) {
    let named = |spec: &String| {
        let mut parts = spec.splitn(3, ':');
        Some((parts.next()?.parse::<u32>().ok()?, parts.next()?.parse::<u32>().ok()?, parts.next()?.to_owned()))
    };
    let limits: Vec<_> = settings.nodes.iter().filter_map(named).collect();
    inventory.groups.retain_mut(|group| match limits.iter().rfind(|(_, _, name)| *name == group.name) {
        Some(&(min, max, _)) => {
            group.min = min;
            group.max = max;
            true
        }
        None => limits.is_empty() || !settings.node_group_auto_discovery.is_empty(),
    });
}

/// Groups that are described beside a snapshot replace its groups of the same name.
fn overlay(saved: &mut Inventory, described: Inventory) {
    let replaced = |name: &String| described.groups.iter().any(|group| group.name == *name);
    saved.groups.retain(|group| !replaced(&group.name));
    saved.findings.retain(|finding| !finding.group.as_ref().is_some_and(replaced));
    saved.groups.extend(described.groups);
    saved.findings.extend(described.findings);
}
