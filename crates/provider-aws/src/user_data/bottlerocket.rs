//! Bottlerocket's TOML settings.

use serde_json::{Value, json};

use super::{Family, Host, Problem, Raid, elements};
use crate::records::scalar;

pub(super) fn read(text: &str, host: &mut Host) -> Result<(), Problem> {
    host.boot.family = Some(Family::Bottlerocket);
    let document: Value = toml::from_str(text).map_err(|error| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        Problem::MalformedAt("TOML", before.matches('\n').count() as u64 + 1)
    })?;
    let settings = &document["settings"];
    let kubernetes = &settings["kubernetes"];
    let entries = |table: &str| kubernetes[table].as_object().into_iter().flatten();

    host.starts_kubelet = kubernetes.is_object();
    host.configs.push(json!({
        "maxPods": kubernetes["max-pods"],
        "kubeReserved": kubernetes["kube-reserved"],
        "systemReserved": kubernetes["system-reserved"],
        "evictionHard": kubernetes["eviction-hard"],
        "reservedSystemCPUs": kubernetes["reserved-cpus"],
    }));
    let kubelet = &mut host.boot.kubelet;
    // Bottlerocket writes this table whole, and the kubelet has no threshold for a signal that it leaves out.
    kubelet.eviction_hard.drops_the_rest |= entries("eviction-hard").next().is_some();
    for (key, value) in entries("node-labels") {
        match scalar(value) {
            Some(value) => kubelet.add_label(key, &value),
            None => kubelet.partial = true,
        }
    }
    for (key, taints) in entries("node-taints") {
        for taint in if taints.is_array() { elements(taints) } else { std::slice::from_ref(taints) } {
            let taint = taint.as_str().unwrap_or_default();
            let (value, effect) = taint.rsplit_once(':').unwrap_or(("", taint));
            kubelet.add_taint(key, value, effect);
        }
    }

    let sysctl = &settings["kernel"]["sysctl"];
    let pages = scalar(&sysctl["vm.nr_hugepages"]).or_else(|| scalar(&sysctl["vm/nr_hugepages"]));
    let parameters = &settings["boot"]["kernel-parameters"];
    let values = |name: &'static str| {
        elements(&parameters[name]).iter().filter_map(scalar).map(move |it| format!("{name}={it} "))
    };
    let mut sizes = values("hugepagesz");
    let mut line: String = values("default_hugepagesz").collect();
    for count in values("hugepages") {
        line.extend(sizes.next());
        line.push_str(&count);
    }
    host.boot.huge_pages.note_kernel_parameters(&line);
    if let Some(pages) = pages {
        host.boot.huge_pages.set_default(&pages);
    }
    // Containers and commands that run before the kubelet can change any setting.
    let commands = settings["bootstrap-commands"].to_string();
    if commands.contains("ephemeral-storage") && commands.contains("\"bind\"") {
        host.boot.local_raid = Some(Raid::Striped);
    }
    let may_change = settings["bootstrap-containers"].is_object() || commands.contains("kubernetes.");
    host.partial |= may_change;

    // A node that logs in with a bootstrap token joins whatever name it is given.
    if may_change || kubernetes["authentication-mode"] == "tls" {
        host.clusters.doubt();
    } else if let Some(name) = kubernetes["cluster-name"].as_str() {
        host.clusters.add(name);
    }
    Ok(())
}
