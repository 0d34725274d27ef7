//! Reads the paths that the user names.

use std::error::Error;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use nodecast_core::{Cluster, Finding};
use serde_json::Value;

use crate::error::{Cause, Fault, LoadError, name_of};
use crate::intake::{Content, Intake};
use crate::snapshot::Snapshot;
use crate::{folder, split};

/// Takes the documents that are not the cluster's, such as a cloud's description of its groups.
///
/// `()` is a reader that takes nothing.
pub trait Reader {
    /// The top-level keys that mark its documents.
    ///
    /// A file in a folder that has one of them and does not parse is an error, where any other is passed over. In
    /// YAML, each of them starts a new document, so that outputs can follow one another without `---`.
    fn keys(&self) -> &[&str];

    /// Is offered each document, list item and element of a bare array that the cluster does not read, and each
    /// Deployment and ConfigMap. Returns whether it was one of its own.
    ///
    /// # Errors
    /// An error ends the load. Its message should name the object and the cause; the file and line are added.
    fn read(&mut self, document: &Value) -> Result<bool, Box<dyn Error + Send + Sync>>;
}

impl Reader for () {
    fn keys(&self) -> &[&str] {
        &[]
    }

    fn read(&mut self, _: &Value) -> Result<bool, Box<dyn Error + Send + Sync>> {
        Ok(false)
    }
}

/// What the files held.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Input {
    /// Their Kubernetes objects.
    pub cluster: Cluster,
    /// What they seem to lack. Add these to the inventory's findings.
    pub findings: Vec<Finding>,
    /// The rest of a saved plan's inputs, if one of them was a snapshot.
    pub snapshot: Option<Snapshot>,
}

/// Reads files, folders with their subfolders, and standard input for `-`.
///
/// Of two copies of an object the newer wins. Unless there is a snapshot, a Deployment, StatefulSet or Job with no pods
/// in the input stands for its replicas.
///
/// # Errors
/// If a file cannot be read, is cut short or passes a limit; if an object other than a pod cannot be understood; or if
/// a file that `paths` names itself holds nothing of use.
pub fn load(paths: &[PathBuf], reader: &mut dyn Reader) -> Result<Input, LoadError> {
    let keys: Arc<[String]> = reader.keys().iter().map(|&key| key.to_owned()).collect();
    let mut intake = Intake::new(reader);
    for (index, path) in paths.iter().enumerate() {
        // Standard input can be read only once.
        if paths[..index].contains(path) {
            continue;
        }
        if path != Path::new("-") && path.is_dir() {
            read_folder(path, &keys, &mut intake)?;
            continue;
        }
        read_file(path, &keys, &mut intake).map_err(|fault| LoadError::new(path, fault))?;
        match intake.content() {
            Content::Nothing => return Err(LoadError::new(path, Cause::Empty)),
            Content::Foreign => return Err(LoadError::new(path, Cause::Useless)),
            Content::EmptyArray | Content::Ours => {}
        }
    }
    intake.finish().map_err(LoadError::in_any_file)
}

fn read_folder(root: &Path, keys: &Arc<[String]>, intake: &mut Intake<'_>) -> Result<(), LoadError> {
    let mut useful = false;
    for path in folder::files_under(root)? {
        let outcome = read_file(&path, keys, intake);
        let ours = intake.content() == Content::Ours;
        useful |= ours;
        if let Err(fault) = outcome
            && (ours || !fault.is_about_form() || folder::has_a_key(&path, keys).unwrap_or(true))
        {
            return Err(LoadError::new(&path, fault));
        }
    }
    if !useful {
        intake.report(format!("no file in {} holds a Kubernetes object or AWS output", name_of(root)));
    }
    Ok(())
}

fn read_file(path: &Path, keys: &Arc<[String]>, intake: &mut Intake<'_>) -> Result<(), Fault> {
    intake.start_file(name_of(path));
    let bytes: Box<dyn Read + Send> =
        if path == Path::new("-") { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    split::for_each_piece(bytes, Arc::clone(keys), |piece| intake.take(piece))
}
