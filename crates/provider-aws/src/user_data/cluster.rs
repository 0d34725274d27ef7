//! Which cluster user data joins.
//!
//! A wrong name would have the group left alone as another cluster's, so any doubt gives no name.

use std::collections::BTreeSet;

use super::Host;

/// The names that user data gives for its cluster.
#[derive(Debug, Default)]
pub(super) struct Mentions {
    names: BTreeSet<String>,
    in_doubt: bool,
}

impl Mentions {
    /// What is no cluster's name is a placeholder, or is known only at boot.
    pub(super) fn add(&mut self, name: &str) {
        let is_name = name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        if is_name {
            self.names.insert(name.to_owned());
        } else {
            self.doubt();
        }
    }

    /// Notes that something which cannot be seen may choose the cluster.
    pub(super) fn doubt(&mut self) {
        self.in_doubt = true;
    }
}

/// The one cluster that all of the user data agrees on.
pub(super) fn joined(host: &Host) -> Option<String> {
    let Mentions { names, in_doubt } = &host.clusters;
    if *in_doubt || names.len() > 1 || host.boot.problem.is_some() {
        return None;
    }
    let name = names.first()?;
    // The name may be a placeholder that `sed` fills in, or come from one branch of an `if`.
    let mut edited = host.edited.iter().filter_map(|path| host.files.get(path));
    if edited.any(|content| content.contains(name)) {
        return None;
    }
    Some(name.clone())
}

/// kOps' script writes the name into the file that it hands to nodeup.
pub(super) fn read_kops(host: &mut Host) {
    let files = host.files.iter().filter(|(path, _)| path.ends_with("conf/kube_env.yaml"));
    for line in files.flat_map(|(_, content)| content.lines()) {
        if let Some(name) = line.strip_prefix("ClusterName:") {
            host.clusters.add(name.trim().trim_matches(['"', '\'']));
        }
    }
}
