//! Tells from a container's command line which CSI driver it belongs to.

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::cluster::wire::{self, Text, given};

const REGISTRATION: &str = "--kubelet-registration-path";
const LIMIT: &str = "--volume-attach-limit";

#[derive(Default)]
pub(crate) struct CsiFlags {
    pub(super) driver: Option<String>,
    pub(super) limit: Option<u32>,
}

impl CsiFlags {
    /// A command line that says the same and nothing else.
    pub(crate) fn arguments(self) -> Vec<String> {
        let driver = self.driver.map(|driver| format!("{REGISTRATION}=/var/lib/kubelet/plugins/{driver}/csi.sock"));
        driver.into_iter().chain(self.limit.map(|limit| format!("{LIMIT}={limit}"))).collect()
    }
}

pub(super) fn list<'a, T: Deserialize<'a>>(raw: Option<&'a RawValue>) -> Vec<T> {
    raw.and_then(|raw| serde_json::from_str(raw.get()).ok()).unwrap_or_default()
}

pub(crate) fn csi_flags(container: &wire::Container<'_>) -> CsiFlags {
    let mut words: Vec<Text<'_>> = list(container.command);
    words.extend(list(container.args));
    let value_of = |flag: &str| {
        let at = words.iter().position(|word| word.split('=').next() == Some(flag))?;
        let value =
            words[at].split_once('=').map(|(_, value)| value).or_else(|| words.get(at + 1).map(|next| &**next))?;
        Some(expanded(value, &list(container.env)))
    };
    let driver = value_of(REGISTRATION)
        .and_then(|path| Some(path.rsplit(['/', '\\']).filter(|part| !part.is_empty()).nth(1)?.to_owned()));
    CsiFlags {
        driver: driver.filter(|driver| !driver.contains('$')),
        limit: value_of(LIMIT).and_then(|limit| limit.parse().ok()),
    }
}

/// A variable may refer to earlier ones, so the last is put in first.
fn expanded(value: &str, env: &[wire::EnvVar<'_>]) -> String {
    const LONGEST_PATH: usize = 4096;
    let mut value = value.to_owned();
    for variable in env.iter().rev() {
        if let (Some(name), Some(text)) = (given(&variable.name), given(&variable.value))
            && value.len() + text.len() <= LONGEST_PATH
        {
            value = value.replace(&format!("$({name})"), text);
        }
    }
    value
}
