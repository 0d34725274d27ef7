//! Whether one pod fits one node, asked without a planner.

use std::fmt;

use crate::cluster::Cluster;
use crate::cluster::intern::Sym;
use crate::cluster::pods::PodSet;
use crate::not_found::{NotFound, find_pod};
use crate::reason::Reason;
use crate::scheduler::{NodeShape, Nominees, Scheduler, ShapeId, Target};
use crate::template::{Daemons, Template};

/// Judges pods, each alone, against the cluster as it stands.
///
/// Keep one for many questions, since it builds its indexes once. It is `Send`, so it can be held across an `await`.
///
/// ```
/// use nodecast_core::{Cluster, Fit};
///
/// let mut cluster = Cluster::new();
/// cluster.apply_json(
///     r#"{"kind": "Node", "metadata": {"name": "small"}, "status": {"allocatable": {"cpu": "1", "pods": "10"}}}"#,
///     None,
/// )?;
/// cluster.apply_json(
///     r#"{"kind": "Pod", "metadata": {"name": "web"},
///         "spec": {"containers": [{"resources": {"requests": {"cpu": "2"}}}]}}"#,
///     None,
/// )?;
/// let refusal = Fit::new(&cluster).on_node("default/web", "small")?;
/// assert_eq!(refusal.map(|reason| reason.code()), Some("resources"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Fit<'c> {
    scheduler: Scheduler<'c>,
    nominees: Nominees,
    templates: Vec<(Template, ShapeId)>,
}

impl<'c> Fit<'c> {
    /// A judge for this cluster, which must hold the pods to be judged.
    pub fn new(cluster: &'c Cluster) -> Self {
        let nodes = cluster.nodes.iter().map(|((_, name), node)| NodeShape::real(cluster, name, node));
        let scheduler = Scheduler::new(cluster, PodSet::new(&cluster.pods, &[]), &[], nodes.collect());
        Self { nominees: Nominees::of(scheduler.snapshot()), scheduler, templates: Vec::new() }
    }

    /// Why kube-scheduler would not put the pod `namespace/name` on this node. `None` if it fits.
    pub fn on_node(&mut self, pod: &str, node: &str) -> Result<Option<Reason>, NotFound> {
        let snapshot = self.scheduler.snapshot();
        let id = snapshot.node_named(&Sym::of(node)).ok_or_else(|| NotFound::node(node))?;
        self.judge(pod, snapshot.target(id))
    }

    /// Why the pod would not fit a node launched from this template, however its doubts turn out. `None` if it fits.
    pub fn on_template(&mut self, pod: &str, template: &Template) -> Result<Option<Reason>, NotFound> {
        let shape = match self.templates.iter().find(|(known, _)| known == template) {
            Some((_, shape)) => *shape,
            None => {
                let daemons = Daemons::of(self.scheduler.snapshot().cluster());
                let shape = self.scheduler.add_shape(template.shape(&daemons));
                self.templates.push((template.clone(), shape));
                shape
            }
        };
        self.judge(pod, Target::template(shape))
    }

    fn judge(&mut self, pod: &str, target: Target) -> Result<Option<Reason>, NotFound> {
        let id = find_pod(self.scheduler.snapshot().cluster(), pod)?;
        let class = self.scheduler.class_of(id);
        if self.scheduler.snapshot().node_of(id).is_none() {
            return Ok(self.nominees.refusal(&mut self.scheduler, &class, id, target));
        }
        // A pod that is running must not be in its own way.
        self.scheduler.fork();
        self.scheduler.move_pod(id, None);
        let refusal = self.nominees.refusal(&mut self.scheduler, &class, id, target);
        self.scheduler.revert();
        Ok(refusal)
    }
}

impl fmt::Debug for Fit<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Fit").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{cluster, node, pod};

    #[test]
    fn a_running_pod_is_judged_as_if_it_had_no_node_and_then_put_back() {
        let cluster = cluster([node("n"), pod("big").cpu("2").on("n"), pod("other")]);
        let mut fit = Fit::new(&cluster);
        assert_eq!(fit.on_node("big", "n"), Ok(None));
        assert!(fit.on_node("other", "n").unwrap().is_some());
    }

    #[test]
    fn a_finished_pod_frees_no_room() {
        let finished = pod("finished").cpu("2").on("n").status(serde_json::json!({ "phase": "Succeeded" }));
        let cluster = cluster([node("n"), pod("big").cpu("2").on("n"), finished]);
        assert!(Fit::new(&cluster).on_node("finished", "n").unwrap().is_some());
    }

    #[test]
    fn it_can_move_to_another_thread() {
        let cluster = cluster([node("n"), pod("p")]);
        let mut fit = Fit::new(&cluster);
        let verdict = std::thread::scope(|scope| scope.spawn(move || fit.on_node("p", "n")).join());
        assert_eq!(verdict.unwrap(), Ok(None));
    }
}
