//! The Cluster Autoscaler's own workload: its flags, and what would change under nodecast.

use nodecast_core::{Finding, Fix};
use serde_json::Value;

use crate::flags::{self, Given, Settings, Treatment};

#[derive(Clone, PartialEq)]
pub(crate) struct Deployed {
    kind: String,
    /// `namespace/name`.
    pub(super) name: String,
    /// The major and minor version in the image's tag.
    version: Option<(u32, u32)>,
    /// The words after the program's name.
    arguments: Vec<String>,
}

/// Something that the Cluster Autoscaler did otherwise before a release.
struct OldDefault {
    before: (u32, u32),
    matters: fn(&Settings) -> bool,
    was: &'static str,
    now: &'static str,
    to_keep: &'static str,
}

const OLD_DEFAULTS: &[OldDefault] = &[
    OldDefault {
        before: (1, 33),
        matters: |settings| !settings.given.contains("expander"),
        was: "--expander is random",
        now: "it is least-waste",
        to_keep: "add --expander=random",
    },
    OldDefault {
        before: (1, 33),
        matters: |settings| {
            settings.scale_down_enabled
                && settings.skip_nodes_with_system_pods
                && !settings.given.contains("blocking-system-pod-distruption-timeout")
        },
        was: "a kube-system pod without a disruption budget keeps its node for ever",
        now: "it does so until it is an hour old",
        to_keep: "add --blocking-system-pod-distruption-timeout=87600h",
    },
    OldDefault {
        before: (1, 34),
        matters: |settings| settings.scale_down_enabled && !settings.given.contains("cordon-node-before-terminating"),
        was: "a node is not cordoned before it is removed",
        now: "it is",
        to_keep: "add --cordon-node-before-terminating=false",
    },
    OldDefault {
        before: (1, 35),
        matters: |settings| settings.scale_down_enabled,
        was: "a node exactly at --scale-down-utilization-threshold stays",
        now: "it may go",
        to_keep: "lower the threshold by 0.001",
    },
];

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn is_the_program(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    name.trim_end_matches("-amd64").trim_end_matches("-arm64").ends_with("cluster-autoscaler")
}

/// The major and minor version in a tag such as `v1.33.0-eks`. Releases follow Kubernetes, so any other major version
/// is a mirror's own numbering.
fn version_in(tag: &str) -> Option<(u32, u32)> {
    let minor = tag.trim_start_matches('v').strip_prefix("1.")?.split(['.', '-']).next()?;
    Some((1, minor.parse().ok()?))
}

impl Deployed {
    /// Such as `DaemonSet kube-system/cluster-autoscaler`.
    pub(super) fn label(&self) -> String {
        format!("{} {}", self.kind, self.name)
    }

    /// Knows the workload by its image or its command, whatever it is named.
    pub(crate) fn find(document: &Value) -> Option<Self> {
        let kind =
            document["kind"].as_str().filter(|kind| ["Deployment", "DaemonSet", "StatefulSet"].contains(kind))?;
        list(&document["spec"]["template"]["spec"]["containers"]).iter().find_map(|container| {
            let image = container["image"].as_str().unwrap_or_default();
            let image = image.split('@').next()?.rsplit('/').next()?;
            let (repository, tag) = image.split_once(':').unwrap_or((image, ""));
            let words = command_line(container);
            let program = words.iter().take_while(|word| !word.starts_with("--")).position(|word| is_the_program(word));
            let arguments = match program {
                Some(place) => words[place + 1..].to_vec(),
                None if is_the_program(repository) => {
                    words.into_iter().skip_while(|word| !word.starts_with('-')).collect()
                }
                None => return None,
            };

            let text = |key: &str| document["metadata"][key].as_str();
            Some(Self {
                kind: kind.to_owned(),
                name: format!("{}/{}", text("namespace").unwrap_or("default"), text("name")?),
                version: version_in(tag),
                arguments,
            })
        })
    }

    /// The flags that nodecast would start with, and a finding for each difference.
    pub(super) fn review(&self) -> (Vec<Given>, Vec<Finding>) {
        let refused = |cause: &dyn std::fmt::Display| {
            Finding::error("flag-refused", format!("nodecast would not start with the flags of {}: {cause}", self.name))
                .fixed_by(Fix::advice("remove or change the flag; \"nodecast flags\" lists what is accepted"))
        };
        let mut accepted = Vec::new();
        let mut findings = Vec::new();
        // Each flag is read alone, so that one bad flag hides no other. A negative number is a value, not a flag.
        for words in self.arguments.chunk_by(|_, next| !next.starts_with('-') || next.parse::<i64>().is_ok()) {
            let (given, unknown) = flags::split(words.iter().map(Into::into)).unwrap_or_else(|cause| {
                findings.push(refused(&cause));
                Default::default()
            });
            findings.extend(unknown.first().map(|word| refused(&format!("{} is unknown", word.display()))));
            for flag in given {
                match (flag.objection(), flag.treatment) {
                    _ if flag.value.contains('$') => {
                        let message = format!("{flag} depends on a variable whose value is not in {}", self.name);
                        findings.push(
                            Finding::warning("flags-not-read", message).fixed_by(Fix::advice("give the flag to lint")),
                        );
                    }
                    (Some(cause), _) => findings.push(refused(&cause)),
                    (None, Treatment::Ignored) => findings
                        .push(Finding::warning("flag-ignored", format!("{flag} is accepted, and has no effect"))),
                    (None, _) => accepted.push(flag),
                }
            }
        }
        match Settings::new(&accepted) {
            Ok(settings) => findings.extend(self.changed_defaults(&settings)),
            Err(cause) => findings.push(refused(&cause)),
        }
        (accepted, findings)
    }

    fn changed_defaults(&self, settings: &Settings) -> impl Iterator<Item = Finding> {
        let changes = OLD_DEFAULTS
            .iter()
            .filter(|old| self.version.is_none_or(|version| version < old.before) && (old.matters)(settings));
        changes.map(|OldDefault { before, was, now, to_keep, .. }| {
            let release = match self.version {
                Some((major, minor)) => format!("in Cluster Autoscaler {major}.{minor}"),
                None => format!("the image's tag gives no version; before {}.{}", before.0, before.1),
            };
            Finding::warning("default-changes", format!("{release}, {was}; in nodecast {now}"))
                .fixed_by(Fix::advice(format!("to keep the old behaviour, {to_keep}")))
        })
    }
}

/// The container's command and arguments, with `$(NAME)` filled in as the kubelet would, and `sh -c` unpacked.
fn command_line(container: &Value) -> Vec<String> {
    let expand = |word: &str| {
        let variables =
            list(&container["env"]).iter().filter_map(|entry| entry["name"].as_str().zip(entry["value"].as_str()));
        variables.fold(word.to_owned(), |word, (name, value)| word.replace(&format!("$({name})"), value))
    };
    let words = list(&container["command"]).iter().chain(list(&container["args"]));
    let words: Vec<String> = words.map(|word| word.as_str().map_or_else(|| word.to_string(), expand)).collect();
    match &words[..] {
        [shell, option, script, ..] if shell.ends_with("sh") && option.starts_with('-') && option.contains('c') => {
            shlex::split(&script.replace("\\\n", " ")).unwrap_or_default()
        }
        _ => words,
    }
}
