//! The files through which eksctl sets up an unmanaged node.
//!
//! Its own scripts are not followed: they differ between releases, and all pass these files on to the kubelet.

use super::shell::Variables;
use super::{Family, Host, Problem, UNKNOWN, yaml};
use crate::labels::EKSCTL_INSTANCE_ID;

const ENVIRONMENT: &str = "/etc/eksctl/kubelet.env";
/// Where older releases put the cluster's name.
const METADATA: &str = "/etc/eksctl/metadata.env";
const CONFIGS: [&str; 2] = ["/etc/eksctl/kubelet.yaml", "/etc/eksctl/kubelet-extra.json"];

/// Whether eksctl writes this file.
pub(super) fn writes(path: &str) -> bool {
    path.starts_with("/etc/eksctl/") || path.starts_with("/var/lib/cloud/scripts/eksctl/") || path.contains("/10-eksc")
}

/// Sets the variables that eksctl's helper script gives to a bootstrap command of the user's own.
pub(super) fn define(variables: &mut Variables, host: &mut Host) -> Result<(), Problem> {
    host.work.spend(host.files.values().map(String::len).sum())?;
    let environment = host.files.get(ENVIRONMENT).map_or("", String::as_str);
    let mut settings = Variables::default();
    for (name, value) in environment.lines().filter_map(|line| line.split_once('=')) {
        for variables in [&mut settings, &mut *variables] {
            variables.set(name.trim(), value.trim().trim_matches(['"', '\'']));
        }
    }
    let setting = |name| settings.get(name).unwrap_or_default();
    let mut labels = setting("NODE_LABELS").to_owned();
    for key in [EKSCTL_INSTANCE_ID, "node-lifecycle"] {
        let assignment = format!(",{key}=$");
        if host.files.iter().any(|(path, content)| writes(path) && content.contains(&assignment)) {
            labels += &format!(",{key}={UNKNOWN}");
        }
    }
    let taints = setting("NODE_TAINTS");
    let pods = setting("MAX_PODS");
    variables.set(
        "KUBELET_EXTRA_ARGS",
        &format!("--node-labels={labels} --register-with-taints={taints} --max-pods={pods}"),
    );
    variables.set("NODE_LABELS", &labels);
    variables.set("NODE_TAINTS", taints);
    Ok(())
}

/// Starts the kubelet as eksctl would, unless the user's own command has.
pub(super) fn finish(host: &mut Host) -> Result<(), Problem> {
    if !host.files.contains_key(ENVIRONMENT) || host.starts_kubelet {
        return Ok(());
    }
    let mut variables = Variables::default();
    define(&mut variables, host)?;
    if let Some(name) = variables.get("CLUSTER_NAME") {
        host.clusters.add(name);
    }
    let metadata = host.files.get(METADATA).map_or("", String::as_str);
    for name in metadata.lines().filter_map(|line| line.strip_prefix("AWS_EKS_CLUSTER_NAME=")) {
        host.clusters.add(name.trim());
    }
    host.add_call(variables.get("KUBELET_EXTRA_ARGS").unwrap_or_default())?;
    host.starts_kubelet = true;
    host.boot.family = Some(Family::Al2);
    for path in CONFIGS {
        if let Some(config) = host.files.get(path) {
            host.configs.extend(yaml(config, "kubelet configuration", &mut host.work)?);
        }
    }
    Ok(())
}
