//! Kubelet settings that user data names, and that could not be followed to the kubelet.
//!
//! The shell that we follow is small on purpose. Past it, the text is only searched: each setting that is found gets a
//! finding, and the labels and taints that it spells out become doubts, which one trial node settles.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::{Host, Kubelet, PodLimit, eksctl};

const LABELS: &str = "--node-labels";
const TAINTS: &str = "--register-with-taints";

/// A list of labels or taints after its flag, in a command line or in kubeadm's `kubeletExtraArgs`.
static LIST: LazyLock<Regex> = LazyLock::new(|| {
    let flag = r"(?:--|\s|^)(node-labels?|register-with-taints|node-taint)";
    Regex::new(&format!(r#"{flag}["']?(?:\s+value:|[=:\s])[ \t]*[\\"']*([^\s"'\\;|&]*)"#)).expect("valid")
});
static SIZE: LazyLock<Regex> = LazyLock::new(|| {
    let names =
        "--max-pods|maxPods|kube-reserved|kubeReserved|system-reserved|systemReserved|eviction-hard|evictionHard";
    Regex::new(&format!(r"({names})\b")).expect("valid")
});

static OTHER_INSTALLER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\b(kubeadm|nodeup|kube_env|k3s|k0s|rke2|microk8s)\b").expect("valid"));

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Unread {
    /// The settings, by the names of their flags.
    pub settings: BTreeSet<&'static str>,
    /// The labels and taints that the node may or may not get.
    pub perhaps: Kubelet,
}

/// Searches the scripts and files for what `kubelet` lacks. If all was understood, what it lacks is surely absent.
pub(super) fn find(host: &Host, kubelet: &Kubelet, is_complete: bool) -> Unread {
    let own_files = host.files.iter().filter(|(path, _)| !eksctl::writes(path)).map(|(_, content)| content);
    let texts: BTreeSet<String> = host.texts.iter().chain(own_files).map(|text| without_comments(text)).collect();
    let mut overruled = Kubelet::default();
    host.overruled_calls.iter().for_each(|flags| overruled.take_flags(flags));
    let followed = [&host.calls, &host.flags, &host.overruled_calls].map(|lines| lines.join(" ")).join(" ");

    let mut unread = Unread::default();
    for found in texts.iter().flat_map(|text| LIST.captures_iter(text)) {
        let flag = if found[1].starts_with("node-label") { LABELS } else { TAINTS };
        let mut named = Kubelet::default();
        named.take_flag(flag, &found[2]);
        // With a variable in place of a key, only the flag itself can be looked for.
        let is_lost = named.partial && (kubelet.partial || !followed.contains(flag));
        named.labels.retain(|key, _| !kubelet.labels.contains_key(key) && !overruled.labels.contains_key(key));
        named.taints.retain(|taint| !kubelet.taints.iter().chain(&overruled.taints).any(|it| it.key == taint.key));
        if is_lost || !named.labels.is_empty() || !named.taints.is_empty() {
            unread.settings.insert(flag);
        }
        if !is_complete {
            unread.perhaps.labels.append(&mut named.labels);
            unread.perhaps.taints.append(&mut named.taints);
        }
    }
    for found in texts.iter().flat_map(|text| SIZE.find_iter(text)) {
        let (flag, is_read) = match found.as_str() {
            "--max-pods" | "maxPods" => ("--max-pods", kubelet.max_pods.is_some_and(|it| it != PodLimit::Unknown)),
            "kube-reserved" | "kubeReserved" => ("--kube-reserved", !kubelet.kube_reserved.values.is_empty()),
            "system-reserved" | "systemReserved" => ("--system-reserved", !kubelet.system_reserved.values.is_empty()),
            _ => ("--eviction-hard", !kubelet.eviction_hard.values.is_empty()),
        };
        if !is_read && !host.overruled_calls.iter().any(|flags| flags.contains(flag)) {
            unread.settings.insert(flag);
        }
    }
    unread
}

/// Whether a script names a tool that joins the node to a cluster which is not EKS's.
pub(super) fn names_other_installer(host: &Host) -> bool {
    host.texts.iter().chain(host.files.values()).any(|text| OTHER_INSTALLER.is_match(&without_comments(text)))
}

fn without_comments(text: &str) -> String {
    let code = text.lines().filter(|line| !line.trim_start().starts_with('#'));
    code.map(|line| line.split(" # ").next().unwrap_or(line)).collect::<Vec<_>>().join("\n")
}
