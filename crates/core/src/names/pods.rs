//! Finds pods by their own name, their workload's, or a part.

use std::collections::BTreeSet;

use super::NameError;
use crate::cluster::Cluster;
use crate::cluster::model::Pod;

/// The kinds that `kubectl` takes before a slash, as in `deploy/web`.
const KINDS: &[&str] = &[
    "pod",
    "pods",
    "po",
    "deployment",
    "deployments",
    "deploy",
    "statefulset",
    "statefulsets",
    "sts",
    "daemonset",
    "daemonsets",
    "ds",
    "replicaset",
    "replicasets",
    "rs",
    "job",
    "jobs",
    "cronjob",
    "cronjobs",
    "cj",
];

/// The pods that are meant, each as `namespace/name`, in order. With nothing typed, they are all those without a node.
///
/// Each of `typed` is `NAME` or `NAMESPACE/NAME`, where `NAME` is a pod's, a workload's, or a part that the pods of
/// only one workload have. `NAMESPACE/` stands for that namespace's pods without a node. Where several pods match, and
/// some have no node, those are meant.
pub fn find_pods(cluster: &Cluster, typed: &[String]) -> Result<Vec<String>, NameError> {
    if typed.is_empty() {
        return Ok(cluster.unbound_pods().map(|pod| pod.name()).collect());
    }
    let mut found = Vec::new();
    for typed in typed {
        let mut pods = matching(cluster, typed)?;
        pods.sort_unstable_by_key(|pod| pod.sort_key());
        found.extend(pods.into_iter().map(Pod::full_name));
    }
    let mut seen = BTreeSet::new();
    found.retain(|pod| seen.insert(pod.clone()));
    Ok(found)
}

fn matching<'c>(cluster: &'c Cluster, typed: &str) -> Result<Vec<&'c Pod>, NameError> {
    let (namespace, name) = split(cluster, typed);
    if let Some(id) = cluster.pods.find(namespace.unwrap_or("default"), name) {
        return Ok(vec![&cluster.pods[id]]);
    }
    let in_scope = |pod: &&Pod| !pod.finished && namespace.is_none_or(|wanted| pod.namespace().as_str() == wanted);
    let pods: Vec<&Pod> = cluster.pods.iter().map(|(_, pod)| pod).filter(in_scope).collect();
    if name.is_empty() && namespace.is_some() && !pods.is_empty() {
        return Ok(pods.into_iter().filter(|pod| pod.node.is_none()).collect());
    }
    let is_whole = |pod: &&Pod| &*pod.name == name || owner_of(pod) == name || workload_of(pod) == name;
    let mut matches: Vec<&Pod> = pods.iter().copied().filter(is_whole).collect();
    if matches.is_empty() && !name.is_empty() {
        matches = pods.into_iter().filter(|pod| pod.name.contains(name)).collect();
    }
    if matches.iter().any(|pod| pod.node.is_none()) {
        matches.retain(|pod| pod.node.is_none());
    }
    let workloads: BTreeSet<String> =
        matches.iter().map(|pod| format!("{}/{}", pod.namespace(), workload_of(pod))).collect();
    let kind = "pod or workload";
    match workloads.len() {
        0 => Err(NameError::Unknown { kind, typed: typed.to_owned() }),
        1 => Ok(matches),
        _ => Err(NameError::Ambiguous { kind, typed: typed.to_owned(), matches: workloads.into_iter().collect() }),
    }
}

/// The namespace and the name. Of two namespaces the later counts, so that a default one can be put in front.
fn split<'t>(cluster: &Cluster, typed: &'t str) -> (Option<&'t str>, &'t str) {
    let mut parts = typed.rsplit('/');
    let name = parts.next().unwrap_or_default();
    let is_namespace = |word: &str| cluster.pods.iter().any(|(_, pod)| pod.namespace().as_str() == word);
    (parts.find(|part| !KINDS.contains(part) || is_namespace(part)), name)
}

fn owner_of(pod: &Pod) -> &str {
    pod.policy.owner.as_ref().map_or(&pod.name, |owner| owner.name.as_str())
}

/// A Deployment names its ReplicaSets with a hash, and a CronJob names its Jobs with the minute.
fn workload_of(pod: &Pod) -> &str {
    let Some(owner) = &pod.policy.owner else { return &pod.name };
    let Some((stem, suffix)) = owner.name.rsplit_once('-') else { return &owner.name };
    let is_generated = match owner.kind.as_str() {
        "ReplicaSet" => suffix.len() >= 5,
        "Job" => suffix.len() >= 8 && suffix.bytes().all(|byte| byte.is_ascii_digit()),
        _ => false,
    };
    if is_generated { stem } else { &owner.name }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn find(typed: &str) -> Result<String, String> {
        let mut cluster = Cluster::new();
        for (namespace, name, kind, owner, node) in [
            ("shop", "web-7d4b9c8f6-aaaaa", "ReplicaSet", "web-7d4b9c8f6", Some("n")),
            ("shop", "web-7d4b9c8f6-bbbbb", "ReplicaSet", "web-7d4b9c8f6", None),
            ("shop", "web-5f6d7c8b9-ccccc", "ReplicaSet", "web-5f6d7c8b9", None),
            ("shop", "web-cache-0", "StatefulSet", "web-cache", None),
            ("shop", "db-0", "StatefulSet", "db", Some("n")),
            ("jobs", "db-0", "StatefulSet", "db", Some("n")),
            ("jobs", "report-29475360-ddddd", "Job", "report-29475360", None),
        ] {
            let owners = json!([{"kind": kind, "name": owner, "controller": true}]);
            let metadata = json!({"namespace": namespace, "name": name, "ownerReferences": owners});
            let pod = json!({"kind": "Pod", "metadata": metadata, "spec": {"nodeName": node}});
            cluster.apply_json(&pod.to_string(), None).unwrap();
        }
        find_pods(&cluster, &[typed.to_owned()]).map(|pods| pods.join(" ")).map_err(|error| error.to_string())
    }

    #[test]
    fn a_workload_stands_for_its_pending_pods() {
        for typed in ["web", "shop/web", "deploy/web", "shop/deployment/web", "jobs/shop/web"] {
            assert_eq!(find(typed).unwrap(), "shop/web-5f6d7c8b9-ccccc shop/web-7d4b9c8f6-bbbbb", "{typed}");
        }
        assert_eq!(find("report").unwrap(), "jobs/report-29475360-ddddd");
        assert_eq!(find("jobs/db").unwrap(), "jobs/db-0");
    }

    #[test]
    fn a_part_must_point_to_one_workload() {
        assert_eq!(find("aaaaa").unwrap(), "shop/web-7d4b9c8f6-aaaaa");
        assert_eq!(find("we").unwrap_err(), "we could be more than one pod or workload: shop/web, shop/web-cache");
        assert_eq!(find("db-0").unwrap_err(), "db-0 could be more than one pod or workload: jobs/db, shop/db");
        assert_eq!(find("jobs/web").unwrap_err(), "there is no pod or workload jobs/web");
    }

    #[test]
    fn a_namespace_stands_for_its_pending_pods() {
        assert_eq!(find("jobs/").unwrap(), "jobs/report-29475360-ddddd");
        assert!(find("nowhere/").is_err());
    }
}
