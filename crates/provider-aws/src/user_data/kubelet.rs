//! The kubelet's settings that shape a node, from its configuration and its flags.

use std::collections::{BTreeMap, BTreeSet};

use nodecast_core::Taint;
use serde_json::Value;

use super::{UNKNOWN, elements};
use crate::labels;
use crate::records::{scalar, without_point};

const MAX_LABELS: usize = 1000;
const MAX_TAINTS: usize = 1000;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Kubelet {
    /// `None` is a value that is known only at boot.
    pub labels: BTreeMap<String, Option<String>>,
    /// The keys in the flag that EKS wrote from a managed node group's settings.
    pub written_by_eks: BTreeSet<String>,
    /// Keys that a kubelet may not set.
    pub refused_labels: BTreeSet<String>,
    pub taints: Vec<Taint>,
    pub max_pods: Option<PodLimit>,
    pub kube_reserved: Overlay,
    pub system_reserved: Overlay,
    pub eviction_hard: Overlay,
    /// How many CPUs are set aside by number. It replaces both reservations of CPU.
    pub reserved_cpus: Option<u32>,
    /// Whether there may be labels or taints besides these.
    pub partial: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PodLimit {
    Fixed(u32),
    /// What the image's `max-pods-calculator.sh` prints.
    Calculated {
        prefixes: bool,
        custom_networking: bool,
    },
    /// Set, to something that is known only at boot.
    Unknown,
}

/// A map of amounts, over the image's own.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Overlay {
    pub values: BTreeMap<String, String>,
    /// A flag drops the entries that it does not name. A configuration keeps them.
    pub drops_the_rest: bool,
}

impl Overlay {
    pub(super) fn merge(&mut self, entries: &Value) {
        for (name, value) in entries.as_object().into_iter().flatten() {
            self.values.extend(scalar(value).map(|value| (name.clone(), value)));
        }
    }

    fn take_flag(&mut self, list: &str, separator: char) {
        let entries = || items(list).map(|item| item.split_once(separator));
        if !self.drops_the_rest && entries().all(|entry| entry.is_some()) {
            *self = Self { values: BTreeMap::new(), drops_the_rest: true };
        }
        self.values.extend(entries().flatten().map(|(name, value)| (name.to_owned(), value.to_owned())));
    }
}

impl PodLimit {
    const CALCULATOR: &str = "max-pods-calculator";
    const PREFIXES: &str = "--cni-prefix-delegation-enabled";
    const CUSTOM_NETWORKING: &str = "--cni-custom-networking-enabled";

    /// What stands for the output of a command. The calculator's keeps its options, to be worked out for each type.
    pub(super) fn output_of(command: &str) -> String {
        let known = [Self::CALCULATOR, Self::PREFIXES, Self::CUSTOM_NETWORKING];
        let kept = known.into_iter().filter(|word| command.contains(Self::CALCULATOR) && command.contains(word));
        kept.fold(UNKNOWN.to_string(), |output, word| output + word)
    }

    pub(super) fn parse(text: &str) -> Option<Self> {
        match without_point(text).parse() {
            Ok(0) => None,
            Ok(pods) => Some(Self::Fixed(pods)),
            Err(_) if text.is_empty() => None,
            Err(_) if text.contains(Self::CALCULATOR) => Some(Self::Calculated {
                prefixes: text.contains(Self::PREFIXES),
                custom_networking: text.contains(Self::CUSTOM_NETWORKING),
            }),
            Err(_) => Some(Self::Unknown),
        }
    }
}

impl Kubelet {
    /// Merges a `KubeletConfiguration` in.
    pub(super) fn configure(&mut self, config: &Value) {
        self.max_pods = scalar(&config["maxPods"]).and_then(|pods| PodLimit::parse(&pods)).or(self.max_pods);
        self.reserved_cpus =
            scalar(&config["reservedSystemCPUs"]).and_then(|set| count_cpus(&set)).or(self.reserved_cpus);
        self.kube_reserved.merge(&config["kubeReserved"]);
        self.system_reserved.merge(&config["systemReserved"]);
        self.eviction_hard.merge(&config["evictionHard"]);
        let taints = &config["registerWithTaints"];
        if !taints.is_null() {
            self.partial |= !taints.is_array();
            self.taints.clear();
            for taint in elements(taints) {
                let [key, value, effect] =
                    ["key", "value", "effect"].map(|field| scalar(&taint[field]).unwrap_or_default());
                self.add_taint(&key, &value, &effect);
            }
        }
    }

    /// Applies a command line, split into words as systemd would.
    pub(super) fn take_flags(&mut self, line: &str) {
        let words = shlex::split(line).unwrap_or_else(|| {
            self.partial = true;
            line.split_whitespace().map(str::to_owned).collect()
        });
        let mut words = words.iter().peekable();
        while let Some(word) = words.next() {
            let (flag, value) = word.split_once('=').unwrap_or_else(|| {
                let value = words
                    .next_if(|next| word.starts_with("--") && !next.starts_with("--") && !next.starts_with(UNKNOWN));
                // An unknown word is this flag's value only if the flag is sure to take one.
                let takes_value = ["--max-pods", "--node-ip", "--hostname-override"].contains(&word.as_str());
                let value = value.or_else(|| words.next_if(|next| takes_value && !next.starts_with("--")));
                (word, value.map_or("", String::as_str))
            });
            self.take_flag(&flag.replace('_', "-"), value.trim_matches(['"', '\'']));
        }
    }

    pub(super) fn take_flag(&mut self, flag: &str, value: &str) {
        match flag {
            "--node-labels" => {
                let is_from_eks = items(value).any(|item| item.starts_with(labels::NODE_GROUP_IMAGE));
                for item in items(value) {
                    let (key, value) = item.split_once('=').unwrap_or((item, ""));
                    if is_from_eks && !key.starts_with("eks.amazonaws.com/") && self.written_by_eks.len() < MAX_LABELS {
                        self.written_by_eks.insert(key.to_owned());
                    }
                    self.add_label(key, value);
                }
            }
            "--register-with-taints" => {
                self.taints.clear();
                for item in items(value) {
                    let (taint, effect) = item.rsplit_once(':').unwrap_or((item, ""));
                    let (key, value) = taint.split_once('=').unwrap_or((taint, ""));
                    self.add_taint(key, value, effect);
                }
            }
            "--max-pods" => self.max_pods = PodLimit::parse(value).or(self.max_pods),
            "--kube-reserved" => self.kube_reserved.take_flag(value, '='),
            "--system-reserved" => self.system_reserved.take_flag(value, '='),
            "--eviction-hard" => self.eviction_hard.take_flag(value, '<'),
            "--reserved-cpus" => self.reserved_cpus = count_cpus(value),
            "--config" | "--config-dir" => self.partial = true,
            _ => self.partial |= !flag.starts_with('-') || flag.contains(UNKNOWN),
        }
    }

    pub(super) fn add_label(&mut self, key: &str, value: &str) {
        if !labels::is_key(key) || self.labels.len() + self.refused_labels.len() >= MAX_LABELS {
            self.partial = true;
        } else if labels::kubelet_may_set(key) {
            self.labels.insert(key.to_owned(), labels::is_value(value).then(|| value.to_owned()));
        } else {
            self.refused_labels.insert(key.to_owned());
        }
    }

    pub(super) fn add_taint(&mut self, key: &str, value: &str, effect: &str) {
        let known = labels::is_value(value);
        match effect.parse() {
            _ if self.taints.len() >= MAX_TAINTS => self.partial = true,
            // Whatever its value, it keeps off the pods that do not tolerate its key.
            Ok(effect) if labels::is_key(key) => {
                self.taints.push(Taint::new(key, if known { value } else { "" }, effect))
            }
            _ => self.partial = true,
        }
        self.partial |= !known;
    }

    /// What holds whichever of the two is started.
    pub(crate) fn shared_with(mut self, other: Self) -> Self {
        self.partial |= other.partial || self.labels.keys().ne(other.labels.keys()) || self.taints != other.taints;
        self.labels.retain(|key, value| {
            let theirs = other.labels.get(key);
            value.take_if(|ours| theirs.and_then(Option::as_ref) != Some(ours));
            theirs.is_some()
        });
        self.taints.retain(|taint| other.taints.contains(taint));
        self.refused_labels.extend(other.refused_labels);
        if self.max_pods != other.max_pods {
            self.max_pods = Some(PodLimit::Unknown);
        }
        self
    }
}

fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|item| !item.is_empty())
}

/// The size of a CPU set such as `0,2-3`.
fn count_cpus(set: &str) -> Option<u32> {
    let count = items(set).try_fold(0_u32, |count, range| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        count.checked_add(u32::from(last.parse::<u16>().ok()?.checked_sub(first.parse().ok()?)?) + 1)
    });
    count.filter(|count| *count > 0)
}
