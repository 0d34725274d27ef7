//! The names that people use: a node group's in place of its generated one, a workload's, or any unique part.

mod groups;
mod pods;

pub use self::groups::{GroupNames, find_group};
pub use self::pods::find_pods;
use crate::cluster::Cluster;

/// The most names that an error lists.
const MOST_LISTED: usize = 8;

/// What was typed names nothing, or several things.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum NameError {
    /// No name is it, or contains it.
    #[error("there is no {kind} {typed}")]
    #[non_exhaustive]
    Unknown {
        /// What was looked for, such as `node`.
        kind: &'static str,
        /// What was typed.
        typed: String,
    },
    /// It is part of several names.
    #[error("{typed} could be more than one {kind}: {}", some_of(.matches))]
    #[non_exhaustive]
    Ambiguous {
        /// What was looked for.
        kind: &'static str,
        /// What was typed.
        typed: String,
        /// Those names, in order.
        matches: Vec<String>,
    },
}

fn some_of(names: &[String]) -> String {
    if names.len() > MOST_LISTED {
        format!("{} and {} more", names[..MOST_LISTED].join(", "), names.len() - MOST_LISTED)
    } else {
        names.join(", ")
    }
}

/// The name that is `typed`, or else the only one that contains it. `kind` says in an error what the names are of.
pub fn find_name<'n>(
    kind: &'static str,
    names: impl IntoIterator<Item = &'n str>,
    typed: &str,
) -> Result<&'n str, NameError> {
    let mut matches: Vec<&str> = names.into_iter().filter(|name| !typed.is_empty() && name.contains(typed)).collect();
    if let Some(whole) = matches.iter().find(|name| **name == typed) {
        return Ok(whole);
    }
    matches.sort_unstable();
    let typed = typed.to_owned();
    match matches[..] {
        [] => Err(NameError::Unknown { kind, typed }),
        [only] => Ok(only),
        _ => Err(NameError::Ambiguous { kind, typed, matches: matches.into_iter().map(str::to_owned).collect() }),
    }
}

/// The name of the node that is meant: by its name, the part before the first dot, its instance id, or a unique part.
pub fn find_node<'c>(cluster: &'c Cluster, typed: &str) -> Result<&'c str, NameError> {
    if let Some(node) = cluster.node(typed) {
        return Ok(node.name());
    }
    // `ip-10-0-1-2` is also a part of `ip-10-0-1-20.ec2.internal`.
    let mut known_as = cluster.nodes().filter(|node| {
        node.name().split('.').next() == Some(typed) || node.provider_id().rsplit('/').next() == Some(typed)
    });
    match (known_as.next(), known_as.next()) {
        (Some(only), None) if !typed.is_empty() => Ok(only.name()),
        _ => find_name("node", cluster.nodes().map(|node| node.name()), typed),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_whole_name_outranks_a_part_of_another() {
        let find = |typed| find_name("group", ["web-spot", "web", "db"], typed).map_err(|error| error.to_string());
        assert_eq!(find("web"), Ok("web"));
        assert_eq!(find("spot"), Ok("web-spot"));
        assert_eq!(find("we").unwrap_err(), "we could be more than one group: web, web-spot");
        assert_eq!(find("gpu").unwrap_err(), "there is no group gpu");
    }

    #[test]
    fn a_node_goes_by_its_host_name_or_instance_id() {
        let mut cluster = Cluster::new();
        for (name, id) in [("ip-10-0-1-2.internal", "cloud:///a/i-1"), ("ip-10-0-1-20.internal", "cloud:///a/i-2")] {
            let node = json!({"kind": "Node", "metadata": {"name": name}, "spec": {"providerID": id}});
            cluster.apply_json(&node.to_string(), None).unwrap();
        }
        assert_eq!(find_node(&cluster, "ip-10-0-1-2"), Ok("ip-10-0-1-2.internal"));
        assert_eq!(find_node(&cluster, "i-2"), Ok("ip-10-0-1-20.internal"));
        assert_eq!(find_node(&cluster, "1-20"), Ok("ip-10-0-1-20.internal"));
        assert!(matches!(find_node(&cluster, "ip-10"), Err(NameError::Ambiguous { .. })));
    }
}
