//! Finds a folder's files, and tells those that are meant for us from the rest.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use regex::bytes::Regex;
use walkdir::{DirEntry, WalkDir};

use crate::error::LoadError;
use crate::limits::MIB;
use crate::split::unpacked;

/// The regular files in a folder and below it, by name. Links are followed, each folder once.
pub(crate) fn files_under(root: &Path) -> Result<Vec<PathBuf>, LoadError> {
    // Many links to one folder would otherwise have it read many times.
    let mut visited = HashSet::new();
    let is_wanted = |entry: &DirEntry| {
        if !entry.file_type().is_dir() {
            return true;
        }
        entry.file_name() != ".git" && fs::canonicalize(entry.path()).map_or(true, |folder| visited.insert(folder))
    };
    let mut files = Vec::new();
    for entry in WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_wanted) {
        match entry {
            Ok(entry) if entry.file_type().is_file() => files.push(entry.into_path()),
            // Reading a pipe would block.
            Ok(_) => {}
            Err(error) => {
                let path = error.path().unwrap_or(root).to_owned();
                // A link that dangles or loops holds nothing.
                let is_bad_link =
                    |cause: &io::Error| path.is_symlink() && cause.kind() != io::ErrorKind::PermissionDenied;
                if let Some(cause) = error.into_io_error().filter(|cause| !is_bad_link(cause)) {
                    return Err(LoadError::new(&path, cause));
                }
            }
        }
    }
    Ok(files)
}

/// Whether an empty file looks like the output of a command that failed, and not like `.gitkeep` or `__init__.py`.
pub(crate) fn should_hold_something(root: &Path, file: &Path) -> bool {
    let is_hidden =
        file.strip_prefix(root).unwrap_or(file).iter().any(|part| part.as_encoded_bytes().starts_with(b"."));
    let extension = file.extension().unwrap_or_default().to_ascii_lowercase();
    let is_output = ["", "json", "yaml", "yml", "gz", "txt", "out"].iter().any(|known| extension == *known);
    // The manual saves the priority ConfigMap under this name with --ignore-not-found, and most clusters have none.
    is_output && !is_hidden && !file.ends_with("priorities.json")
}

/// Whether a file has `apiVersion` or one of `keys` written as a key, or as the heading of a table.
pub(crate) fn has_a_key(path: &Path, keys: &[&str]) -> io::Result<bool> {
    const OVERLAP: usize = 256;
    const TAR_MARK_AT: usize = 257;
    let words: String = keys.iter().map(|key| format!("|{}", regex::escape(key))).collect();
    let pattern = format!(r#"(?-u)(?:^|[^\w./-])(?:apiVersion{words})(?:["']|[ \t]*[:|])"#);
    let key = Regex::new(&pattern).map_err(io::Error::other)?;
    let mut file = unpacked(File::open(path)?)?;
    let mut window = Vec::new();
    while file.by_ref().take(MIB as u64).read_to_end(&mut window)? > 0 {
        // A packed Helm chart is full of such keys.
        if window.get(TAR_MARK_AT..).is_some_and(|rest| rest.starts_with(b"ustar")) {
            return Ok(false);
        }
        // Without its zeros, a key in UTF-16 reads as it does in UTF-8.
        window.retain(|&byte| byte != 0);
        if key.is_match(&window) {
            return Ok(true);
        }
        window.drain(..window.len().saturating_sub(OVERLAP));
    }
    Ok(false)
}
