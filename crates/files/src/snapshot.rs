//! Every input of one plan, in one file.
//!
//! The file is shaped like a Kubernetes list, so that its objects stream like any others. Its format number comes
//! before them, so that a newer file is refused at once.

use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use jiff::Timestamp;
use nodecast_core::{Finding, Fix, Inventory, Kind, Memory, ObjectError, Options, Planner};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use crate::error::{Cause, without_position};
use crate::identity::Identity;

const GROUP: &str = "nodecast.io";
const KIND: &str = "Snapshot";
const FILE_NAME: &str = "snapshot.json";
const FORMAT_1_BALANCING_IGNORED: [&str; 7] = [
    "alpha.eksctl.io/instance-id",
    "alpha.eksctl.io/nodegroup-name",
    "eks.amazonaws.com/nodegroup",
    "k8s.amazonaws.com/eniConfig",
    "lifecycle",
    "topology.ebs.csi.aws.com/zone",
    "topology.k8s.aws/zone-id",
];

/// What a plan depends on, besides the cluster's objects.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Snapshot {
    /// The groups. User data is in it only as parsed facts.
    pub inventory: Inventory,
    /// What the controller remembered.
    pub memory: Memory,
    /// The planner's settings, with the seed.
    pub options: Options,
    /// When the plan was made.
    pub now: SystemTime,
    /// The kinds that were listed in full, so that an absent object is really missing.
    pub listed: Vec<Kind>,
    /// The planner's [extensions](nodecast_core::Planner::extensions), which a replay has to do without, and says so.
    pub extensions: Vec<String>,
}

/// The part of the file that follows the objects.
#[derive(Serialize, Deserialize)]
struct Stored {
    now: Timestamp,
    listed: Vec<Kind>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    extensions: Vec<String>,
    options: Options,
    inventory: Inventory,
    memory: Memory,
}

impl Snapshot {
    /// The format that this release writes. It reads that and every older one.
    pub const FORMAT: u32 = 2;

    /// A snapshot in which no kind is [`listed`](Self::listed) yet.
    pub fn new(inventory: Inventory, memory: Memory, options: Options, now: SystemTime) -> Self {
        Self { inventory, memory, options, now, listed: Vec::new(), extensions: Vec::new() }
    }

    /// A snapshot of what this planner is given, which notes the extensions that cannot be saved.
    pub fn of_planner(planner: &Planner, inventory: Inventory, memory: Memory, now: SystemTime) -> Self {
        let extensions = planner.extensions().into_iter().map(str::to_owned).collect();
        Self { extensions, ..Self::new(inventory, memory, planner.options().clone(), now) }
    }

    /// Says that a replay may differ, if the plan was made with extensions.
    pub(crate) fn caveat(&self) -> Option<Finding> {
        let message = format!("the snapshot cannot replay its planner's {}", self.extensions.join(" or "));
        let fix = Fix::advice("replay it with the program that saved it");
        (!self.extensions.is_empty()).then(|| Finding::warning("replay-incomplete", message).fixed_by(fix))
    }

    pub(crate) fn from_json(text: &str) -> Result<Self, Cause> {
        let format = check_format(text)?;
        let Stored { now, listed, extensions, options, inventory, memory } =
            serde_json::from_str(text).map_err(damaged)?;
        let snapshot = Self { inventory, memory, options, now: now.into(), listed, extensions };
        Ok(if format == Some(1) { snapshot.upgraded_from_format_1() } else { snapshot })
    }

    /// Spells out what format 1 took for granted: AWS's conventions, and a start-up time equal to the provision time.
    fn upgraded_from_format_1(mut self) -> Self {
        let conventions = &mut self.inventory.conventions;
        conventions.accelerator_label = Some("k8s.amazonaws.com/accelerator".to_owned());
        conventions.status_taints = vec!["eks.amazonaws.com/nodegroup".to_owned()];
        conventions.status_taint_prefixes = vec!["aws-node-termination-handler/".to_owned()];
        conventions.balancing_ignored_labels = FORMAT_1_BALANCING_IGNORED.map(str::to_owned).into();
        let startup_time =
            self.options.get_max_node_startup_time().unwrap_or(*self.options.get_max_node_provision_time());
        self.options = self.options.max_node_startup_time(Some(startup_time));
        self
    }
}

pub(crate) fn is_snapshot(identity: &Identity) -> bool {
    let group = identity.api_version.as_deref().and_then(|version| version.split_once('/'));
    identity.kind.as_deref() == Some(KIND) && group.is_some_and(|(group, _)| group == GROUP)
}

/// The format, if `text` gets as far as naming one. A newer one is refused.
pub(crate) fn check_format(text: &str) -> Result<Option<u64>, Cause> {
    #[derive(Deserialize)]
    struct Head {
        format: Option<u64>,
    }

    match serde_json::from_str::<Head>(text).map_err(damaged)?.format {
        Some(format) if format > Snapshot::FORMAT.into() => Err(Cause::NewerSnapshot(format)),
        format => Ok(format),
    }
}

fn damaged(error: serde_json::Error) -> Cause {
    Cause::DamagedSnapshot(without_position(&error))
}

/// A snapshot that could not be saved.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SnapshotError {
    /// The folder or the file could not be written.
    #[error("cannot write {}: {cause}", path.display())]
    #[non_exhaustive]
    Write {
        /// The file.
        path: PathBuf,
        /// Why not.
        cause: io::Error,
    },
    /// An object could not be cut down to what planning reads. It is left out, and the writer can go on.
    #[error(transparent)]
    Object(ObjectError),
}

/// Writes `snapshot.json`, one object at a time. The file appears, or replaces an older one, only when it is complete.
///
/// ```
/// use std::time::SystemTime;
///
/// use nodecast_core::{Inventory, Kind, Memory, Options};
/// use nodecast_files::{Snapshot, SnapshotWriter};
///
/// let folder = tempfile::tempdir()?;
/// let snapshot = Snapshot::new(Inventory::default(), Memory::default(), Options::default(), SystemTime::now());
/// let mut writer = SnapshotWriter::create(folder.path())?;
/// writer.object(Kind::Namespace, r#"{"metadata": {"name": "shop"}}"#)?;
/// writer.finish(&snapshot)?;
///
/// let input = nodecast_files::load(&[folder.path().to_owned()], &mut ())?;
/// assert_eq!(input.snapshot, Some(snapshot));
/// assert_eq!(input.cluster.count(Kind::Namespace), 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct SnapshotWriter {
    path: PathBuf,
    file: BufWriter<NamedTempFile>,
    separator: &'static str,
}

impl SnapshotWriter {
    /// Starts a snapshot in a folder, which is made if it is missing.
    pub fn create(folder: impl AsRef<Path>) -> Result<Self, SnapshotError> {
        let folder = folder.as_ref();
        let path = folder.join(FILE_NAME);
        let start = || {
            fs::create_dir_all(folder)?;
            let mut file = BufWriter::new(NamedTempFile::new_in(folder)?);
            write!(file, r#"{{"apiVersion":"{GROUP}/v1","kind":"{KIND}","format":{},"items":["#, Snapshot::FORMAT)?;
            Ok(file)
        };
        let file = start().map_err(failed_at(&path))?;
        Ok(Self { path, file, separator: "" })
    }

    /// Adds an object as the API server gave it. Only the fields that planning reads are saved, so no secret is.
    pub fn object(&mut self, kind: Kind, json: &str) -> Result<(), SnapshotError> {
        let essentials = kind.essentials(json).map_err(SnapshotError::Object)?;
        write!(self.file, "{}\n{essentials}", self.separator).map_err(failed_at(&self.path))?;
        self.separator = ",";
        Ok(())
    }

    /// Adds the rest, and puts the file in place.
    pub fn finish(self, snapshot: &Snapshot) -> Result<(), SnapshotError> {
        let Self { path, mut file, .. } = self;
        let Snapshot { inventory, memory, options, now, listed, extensions } = snapshot.clone();
        let end = || {
            let now = Timestamp::try_from(now).map_err(io::Error::other)?;
            let rest = serde_json::to_string_pretty(&Stored { now, listed, extensions, options, inventory, memory })?;
            writeln!(file, "\n],{}", rest.trim_start_matches('{'))?;
            let file = file.into_inner()?;
            file.as_file().sync_all()?;
            file.persist(&path)?;
            Ok(())
        };
        end().map_err(failed_at(&path))
    }
}

fn failed_at(path: &Path) -> impl FnOnce(io::Error) -> SnapshotError {
    move |cause| SnapshotError::Write { path: path.to_owned(), cause }
}
