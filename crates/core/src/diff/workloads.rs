//! Works out which pods need a group on each side, and which of them come from a manifest that has changed.

use std::collections::BTreeMap;

use crate::{Cluster, Kind, PodTemplate, PodView};

/// The two clusters, with a sample pod for each template that no pod stands for.
pub(super) struct Workloads {
    pub(super) before: Cluster,
    pub(super) after: Cluster,
    /// The pods of new and changed manifests, each with the pods that its workload ran before.
    pub(super) changed: BTreeMap<String, Vec<String>>,
}

impl Workloads {
    pub(super) fn new(before: &Cluster, after: &Cluster) -> Self {
        let mut workloads = Self { before: before.clone(), after: after.clone(), changed: BTreeMap::new() };
        let old_templates = before.pod_templates();
        let old_templates: BTreeMap<&str, &PodTemplate> =
            old_templates.iter().map(|template| (template.name(), template)).collect();
        // The API server gives each pod a uid, so one without is a manifest, or stands for a manifest's replica.
        let manifests: BTreeMap<String, PodView<'_>> =
            after.unbound_pods().filter(|pod| pod.uid().is_none()).map(|pod| (pod.name(), pod)).collect();

        for (name, pod) in &manifests {
            if !find(before, name).is_some_and(|old| old.asks_the_same_as(pod)) {
                workloads.changed.insert(name.clone(), Vec::new());
            }
        }
        for template in after.pod_templates() {
            let has_stand_ins = template.pods().iter().any(|pod| manifests.contains_key(pod));
            let old = old_templates.get(template.name()).copied();
            match old {
                Some(old) if ask_the_same(old, &template) => workloads.keep(old, &template),
                _ if has_stand_ins => {}
                _ => workloads.change(old, &template),
            }
        }
        workloads
    }

    fn keep(&mut self, old: &PodTemplate, new: &PodTemplate) {
        if new.pods().is_empty() {
            self.before.add_samples(old);
            self.after.add_samples(new);
        }
    }

    fn change(&mut self, old: Option<&PodTemplate>, new: &PodTemplate) {
        // The rollout replaces the running pods, so a change that renames a label on both a group and its workload
        // strands nothing. With no old template to compare, it is not known that there will be a rollout.
        if old.is_some() {
            for (namespace, name) in new.pods().iter().filter_map(|pod| pod.split_once('/')) {
                self.after.delete(Kind::Pod, namespace, name);
            }
        }
        self.after.add_samples(new);
        let running = old.unwrap_or(new).pods();
        for sample in new.samples() {
            self.changed.insert(sample.name(), running.to_vec());
        }
    }
}

fn ask_the_same(old: &PodTemplate, new: &PodTemplate) -> bool {
    old.samples().count() >= new.samples().count()
        && old.samples().zip(new.samples()).all(|(old, new)| old.asks_the_same_as(&new))
}

/// The pod `namespace/name`.
pub(super) fn find<'c>(cluster: &'c Cluster, pod: &str) -> Option<PodView<'c>> {
    let (namespace, name) = pod.split_once('/')?;
    cluster.pod(namespace, name)
}
