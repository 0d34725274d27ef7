//! Works out from user data how the kubelet will be started. Nothing is run, and nothing is fetched.
//!
//! What cannot be worked out is unknown, never absent. No message quotes the user data, which may hold secrets.

mod bootstrap;
mod bottlerocket;
mod cloud_config;
mod cluster;
mod eksctl;
mod expression;
mod host;
mod huge_pages;
mod jinja;
mod kubelet;
mod mime;
mod nodeadm;
mod shell;
mod unpack;
mod unread;
mod windows;

use serde_json::Value;

pub(crate) use self::expression::{Expression, Inputs};
use self::host::Host;
use self::huge_pages::HugePages;
pub(crate) use self::kubelet::{Kubelet, Overlay, PodLimit};
use self::unpack::{Format, Work};
use self::unread::Unread;

/// Stands in text for what is known only at boot.
const UNKNOWN: char = char::REPLACEMENT_CHARACTER;
/// How deep parts, scripts, blocks and expressions may nest.
const MAX_DEPTH: usize = 32;

/// The kind of image, which decides the defaults.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Family {
    Al2,
    Al2023,
    Bottlerocket,
    Windows,
}

/// How local disks are joined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Raid {
    /// RAID 0.
    Striped,
    /// RAID 10, which holds half as much.
    Mirrored,
}

impl Raid {
    fn named(name: &str) -> Option<Self> {
        match name.to_ascii_lowercase().as_str() {
            "raid0" => Some(Self::Striped),
            "raid10" => Some(Self::Mirrored),
            _ => None,
        }
    }
}

/// What user data does to a node.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Boot {
    pub family: Option<Family>,
    /// Whether it sets the node up with kOps, kubeadm or the like.
    pub has_other_installer: bool,
    pub kubelet: Kubelet,
    /// The cluster that it joins, if that is beyond doubt.
    pub cluster: Option<String>,
    /// Whether it starts the kubelet, and all that bears on labels and taints was understood.
    pub complete: bool,
    /// nodeadm's `maxPodsExpression`.
    pub pods_expression: Option<Expression>,
    /// The array of local disks that holds the kubelet's files.
    pub local_raid: Option<Raid>,
    pub huge_pages: HugePages,
    pub unread: Unread,
    /// The first reason why some of it could not be read.
    pub problem: Option<Problem>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Problem {
    #[error("it is not base64")]
    NotBase64,
    #[error("its gzip stream is damaged")]
    Gzip,
    #[error("it unpacks to more than 1 MiB")]
    TooLarge,
    #[error("its scripts and YAML expand to more than 8 MiB")]
    TooMuchWork,
    #[error("it nests more than {MAX_DEPTH} deep")]
    TooDeep,
    #[error("it is not a script, cloud-config, NodeConfig, MIME message or Bottlerocket's TOML")]
    Unfamiliar,
    #[error("its {0} does not parse")]
    Malformed(&'static str),
    #[error("its {0} does not parse at line {1}")]
    MalformedAt(&'static str, u64),
    #[error("nodecast cannot tell where a quote or bracket of its script is closed")]
    Unclosed,
}

impl Problem {
    /// False where the user data may well be valid, and only more than we follow.
    pub(crate) fn is_fault_of_user_data(&self) -> bool {
        let is_past_our_limits = matches!(self, Self::TooLarge | Self::TooMuchWork | Self::TooDeep);
        !is_past_our_limits && !matches!(self, Self::Unfamiliar | Self::Unclosed | Self::Malformed("maxPodsExpression"))
    }
}

/// Reads user data, in base64 as the API gives it.
pub(crate) fn read(encoded: &str) -> Boot {
    let mut host = Host::default();
    let mut parts = Vec::new();
    let unpacked = unpack::parts(encoded, &mut host.unpacking, &mut parts);
    host.note(unpacked);

    // cloud-init writes every part's files before it runs any script, and runs `runcmd` last.
    let mut scripts = Vec::new();
    let mut last = Vec::new();
    for (format, text) in parts {
        if matches!(format, Format::Script | Format::PowerShell | Format::Opaque | Format::Unfamiliar) {
            host.texts.push(text.clone());
        }
        let outcome = match format {
            Format::Script => {
                scripts.push(text);
                Ok(())
            }
            Format::CloudConfig => cloud_config::read(&text, &mut host).map(|runcmd| last.push(runcmd)),
            Format::NodeConfig => nodeadm::read(&text, &mut host),
            Format::Bottlerocket => bottlerocket::read(&text, &mut host),
            Format::PowerShell => windows::read(&text, &mut host),
            Format::Opaque => {
                host.partial = true;
                host.clusters.doubt();
                Ok(())
            }
            Format::Unfamiliar => Err(Problem::Unfamiliar),
        };
        host.note(outcome);
    }
    for script in cloud_config::dropped_in_scripts(&host).iter().chain(&scripts).chain(&last) {
        let outcome = shell::run(script, &mut shell::Variables::default(), &mut host);
        host.note(outcome);
    }
    for finish in [eksctl::finish, bootstrap::finish, nodeadm::finish] {
        let outcome = finish(&mut host);
        host.note(outcome);
    }
    cluster::read_kops(&mut host);
    host.into_boot()
}

/// The documents of a YAML text. An error gives the line alone, as the parser's message would quote the text.
fn yaml(text: &str, what: &'static str, work: &mut Work) -> Result<Vec<Value>, Problem> {
    work.spend(text.len())?;
    let options = serde_saphyr::options! {
        strict_booleans: true,
        ignore_binary_tag_for_string: true,
        duplicate_keys: serde_saphyr::DuplicateKeyPolicy::LastWins,
        with_snippet: false,
        budget: serde_saphyr::budget! { max_nodes: 50_000, max_depth: MAX_DEPTH, max_total_scalar_bytes: 8 << 20 },
    };
    let documents: Vec<Value> =
        serde_saphyr::from_str_multiple_with_options(text, options).map_err(|error| match error.location() {
            Some(location) => Problem::MalformedAt(what, location.line()),
            None => Problem::Malformed(what),
        })?;
    // Aliases make much of little, and there may be many such parts.
    work.spend(documents.iter().map(weight).sum())?;
    Ok(documents)
}

/// Roughly the bytes that a value takes.
fn weight(value: &Value) -> usize {
    let fields = value.as_object().into_iter().flatten().map(|(key, field)| key.len() + weight(field));
    size_of::<Value>()
        + value.as_str().map_or(0, str::len)
        + fields.chain(elements(value).iter().map(weight)).sum::<usize>()
}

/// The elements of what should be a list.
fn elements(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
