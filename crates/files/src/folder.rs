//! Finds a folder's files, and tells those that are meant for us from the rest.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use regex::bytes::Regex;

use crate::error::LoadError;
use crate::limits::MIB;

/// The regular files in a folder and below it, by name. Links are followed, each folder once.
pub(crate) fn files_under(root: &Path) -> Result<Vec<PathBuf>, LoadError> {
    let mut files = Vec::new();
    let mut folders = vec![root.to_owned()];
    let mut visited = HashSet::new();
    while let Some(folder) = folders.pop() {
        let failed = |error: io::Error| LoadError::new(&folder, error);
        if !visited.insert(fs::canonicalize(&folder).map_err(failed)?) {
            continue;
        }
        for entry in fs::read_dir(&folder).map_err(failed)? {
            let path = entry.map_err(failed)?.path();
            match fs::metadata(&path) {
                Ok(found) if found.is_file() => files.push(path),
                Ok(found) if found.is_dir() && !path.ends_with(".git") => folders.push(path),
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                    return Err(LoadError::new(&path, error));
                }
                // A pipe would block, and a dangling link holds nothing.
                _ => {}
            }
        }
    }
    files.sort();
    Ok(files)
}

/// Whether a file has `apiVersion` or one of `keys` written as a key, or as the heading of a table.
pub(crate) fn has_a_key(path: &Path, keys: &[String]) -> io::Result<bool> {
    const OVERLAP: usize = 256;
    let words: String = keys.iter().map(|key| format!("|{}", regex::escape(key))).collect();
    let pattern = format!(r#"(?-u)(?:^|[^\w./-])(?:apiVersion{words})(?:["']|[ \t]*[:|])"#);
    let key = Regex::new(&pattern).map_err(io::Error::other)?;
    let mut file = File::open(path)?;
    let mut window = Vec::new();
    while file.by_ref().take(MIB as u64).read_to_end(&mut window)? > 0 {
        // Without its zeros, a key in UTF-16 reads as it does in UTF-8.
        window.retain(|&byte| byte != 0);
        if key.is_match(&window) {
            return Ok(true);
        }
        window.drain(..window.len().saturating_sub(OVERLAP));
    }
    Ok(false)
}
