//! Whether one pod fits one node, asked without a planner.

use crate::cluster::Cluster;
use crate::cluster::intern::Sym;
use crate::cluster::pods::PodId;
use crate::reason::Reason;
use crate::scheduler::{NodeId, NodeShape, Scheduler, ShapeId, Target};
use crate::template::{Daemons, Template};

/// A pod or node that was asked about is not in the cluster.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("there is no {kind} {name}")]
pub struct NotFound {
    kind: &'static str,
    name: String,
}

impl NotFound {
    pub(crate) fn node(name: &str) -> Self {
        Self { kind: "node", name: name.to_owned() }
    }
}

/// The pod `namespace/name`, or `name` in the default namespace.
pub(crate) fn find_pod(cluster: &Cluster, pod: &str) -> Result<PodId, NotFound> {
    let (namespace, name) = pod.split_once('/').unwrap_or(("default", pod));
    cluster.pods.find(namespace, name).ok_or_else(|| NotFound { kind: "pod", name: format!("{namespace}/{name}") })
}

/// Judges pods, each alone, against the cluster as it stands. Keep one for many questions: it builds its indexes once.
pub struct Fit<'c> {
    trial: Scheduler<'c>,
    nominees: Vec<(PodId, NodeId)>,
    templates: Vec<(Template, ShapeId)>,
}

impl<'c> Fit<'c> {
    /// A judge for this cluster, which must hold the pods to be judged.
    pub fn new(cluster: &'c Cluster) -> Self {
        let nodes = cluster.nodes.iter().map(|((_, name), node)| NodeShape::real(cluster, name, node));
        let trial = Scheduler::new(cluster, nodes.collect());
        Self { nominees: trial.nominees(), trial, templates: Vec::new() }
    }

    /// Why kube-scheduler would not put the pod `namespace/name` on this node. `None` if it fits.
    pub fn on_node(&mut self, pod: &str, node: &str) -> Result<Option<Reason>, NotFound> {
        let slot = self.trial.slot_named(&Sym::of(node)).ok_or_else(|| NotFound::node(node))?;
        self.judge(pod, self.trial.target(slot))
    }

    /// Why the pod would not fit a node launched from this template, however its doubts turn out. `None` if it fits.
    pub fn on_template(&mut self, pod: &str, template: &Template) -> Result<Option<Reason>, NotFound> {
        let site = match self.templates.iter().find(|(known, _)| known == template) {
            Some((_, site)) => *site,
            None => {
                let site = self.trial.add_site(template.site(&Daemons::of(self.trial.cluster)));
                self.trial.reset();
                self.templates.push((template.clone(), site));
                site
            }
        };
        self.judge(pod, Target::template(site))
    }

    fn judge(&mut self, pod: &str, target: Target) -> Result<Option<Reason>, NotFound> {
        let id = find_pod(self.trial.cluster, pod)?;
        Ok(self.trial.alone(id, |trial, class| trial.verdict(class, id, target, &self.nominees)))
    }
}

impl std::fmt::Debug for Fit<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Fit").finish_non_exhaustive()
    }
}
