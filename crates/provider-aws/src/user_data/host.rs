//! The instance as user data leaves it: its files, and how the kubelet was started.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::cluster::{self, Mentions};
use super::unpack::{Unpacking, Work};
use super::{Boot, Kubelet, Problem, eksctl, unread};

#[derive(Debug, Default)]
pub(super) struct Host {
    pub boot: Boot,
    /// Contents by path.
    pub files: BTreeMap<String, String>,
    /// The files that may hold something else: they were written twice, or given to a program that may edit them.
    pub edited: BTreeSet<String>,
    pub clusters: Mentions,
    /// Kubelet configurations, weakest first.
    pub configs: Vec<Value>,
    /// Kubelet flags that hold however it is started.
    pub flags: Vec<String>,
    /// The flags of each call of bootstrap.sh. Of several, only one will take effect.
    pub calls: Vec<String>,
    /// Whether a call that is made on every path has started the kubelet. It keeps the flags that it started with.
    pub has_started: bool,
    /// The flags of the calls that came after that one.
    pub overruled_calls: Vec<String>,
    /// Whether the command being followed runs only on some paths.
    pub is_in_branch: bool,
    /// The scripts, as they are written.
    pub texts: Vec<String>,
    /// What `sed` has put into bootstrap.sh.
    pub patches: Vec<String>,
    pub starts_kubelet: bool,
    /// Whether something that may bear on labels or taints was not understood.
    pub partial: bool,
    /// How many scripts are running, each within the last.
    pub depth: usize,
    pub unpacking: Unpacking,
    pub work: Work,
}

impl Host {
    pub(super) fn note(&mut self, outcome: Result<(), Problem>) {
        if let Err(problem) = outcome {
            self.boot.problem.get_or_insert(problem);
        }
    }

    pub(super) fn write(&mut self, path: &str, content: &str, append: bool) {
        self.boot.huge_pages.note_write(path, content);
        if path.starts_with("/etc/sysctl") {
            content.lines().for_each(|line| self.sysctl(line));
        }
        self.partial |= path.starts_with("/etc/eks/bootstrap") || path.contains("kubelet") && !eksctl::writes(path);
        let file = self.files.entry(path.to_owned()).or_default();
        if !append {
            if !file.is_empty() && file != content {
                self.edited.insert(path.to_owned());
            }
            file.clear();
        }
        file.push_str(content);
    }

    /// Notes the arguments of a program whose effect on files is not followed.
    pub(super) fn may_edit(&mut self, arguments: &[String]) {
        self.edited.extend(arguments.iter().filter(|path| self.files.contains_key(*path)).cloned());
    }

    /// Notes one way in which the kubelet may be started.
    pub(super) fn add_call(&mut self, flags: &str) -> Result<(), Problem> {
        // Each is worked out on a copy of all the settings, so it costs far more than its text.
        self.work.spend(flags.len() + (256 << 10))?;
        let calls = if self.has_started { &mut self.overruled_calls } else { &mut self.calls };
        calls.push(flags.to_owned());
        Ok(())
    }

    /// Takes one `name = value` of the kernel's.
    pub(super) fn sysctl(&mut self, setting: &str) {
        if let Some((name, pages)) = setting.split_once('=')
            && name.trim() == "vm.nr_hugepages"
        {
            self.boot.huge_pages.set_default(pages);
        }
    }

    pub(super) fn into_boot(self) -> Boot {
        let mut base = self.boot.kubelet.clone();
        self.configs.iter().for_each(|config| base.configure(config));
        let with_flags = |call: &str| {
            let mut kubelet = base.clone();
            [call].into_iter().chain(self.flags.iter().map(String::as_str)).for_each(|flags| kubelet.take_flags(flags));
            kubelet
        };
        let kubelet = self.calls.iter().map(|call| with_flags(call)).reduce(Kubelet::shared_with);
        let kubelet = kubelet.unwrap_or_else(|| with_flags(""));
        let complete = self.starts_kubelet && !self.partial && !kubelet.partial && self.boot.problem.is_none();
        let cluster = cluster::joined(&self);
        let unread = unread::find(&self, &kubelet, complete);
        let has_other_installer = unread::names_other_installer(&self);
        Boot { has_other_installer, kubelet, cluster, complete, unread, ..self.boot }
    }
}
