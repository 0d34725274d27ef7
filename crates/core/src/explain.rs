//! Answers about one pod or one node.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use serde::Serialize;

use crate::binpacking::refusals::{GroupCheck, RefusalBuilder, Verdict};
use crate::cluster::pods::PodId;
use crate::node_spec::{Amounts, Field};
use crate::nodes::GroupId;
use crate::plan::Ignored;
use crate::reason::{Blocker, Reason, Refusal};
use crate::scheduler::{Assume, Class, NodeShape, Nominees, Scheduler};
use crate::simulator::{ResourceLimiter, TemplateShapes, why_ignored};
use crate::state::ClusterState;
use crate::step::ScaleDown;
use crate::template::DoubtCause;

/// One pod, judged alone against the cluster as it stands.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PodExplanation {
    /// `namespace/name`.
    pub pod: String,
    /// Pods of one answer with the same number have the same verdicts.
    pub class: u32,
    /// The node that it is bound to already.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
    /// Why it causes no growth, whatever it fits.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ignored: Option<Ignored>,
    /// What it requests in all.
    pub requests: Amounts,
    /// The nodes on which kube-scheduler's filters would pass it.
    pub fits_nodes: Arc<[String]>,
    /// The groups that fit it and have a node on its way.
    pub fits_upcoming: Arc<[String]>,
    /// The groups that could grow for it.
    pub fits_groups: Arc<[String]>,
    /// Those of them that would get just one trial node.
    pub doubts: Arc<[GroupDoubt]>,
    /// Why each other group would not, nearest miss first.
    pub refusals: Arc<[Refusal]>,
    /// Why the other nodes do not take it, most common first.
    pub node_refusals: Arc<[NodeRefusal]>,
}

/// A group whose node may or may not fit.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct GroupDoubt {
    /// The group.
    pub group: String,
    /// What the fit depends on.
    pub fields: Vec<Field>,
}

/// The nodes that refuse a pod for one reason.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct NodeRefusal {
    /// The reason's [code](Reason::code).
    pub code: &'static str,
    /// The reason. Of a shortage, it gives the most that any of these nodes has free.
    pub message: String,
    /// The nodes, by name.
    pub nodes: Vec<String>,
}

/// Why a node is still there.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct NodeExplanation {
    /// Its name.
    pub node: String,
    /// Its group, if that is managed.
    pub group: Option<String>,
    /// The share of it that is requested, from 0 to 1.
    pub utilization: f64,
    /// All that keeps it.
    pub blockers: Vec<Blocker>,
    /// Its removal, if nothing does.
    pub removal: Option<ScaleDown>,
}

/// A running pod that no group's new node could take.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct StrandedPod {
    /// `namespace/name`.
    pub pod: String,
    /// Each group's refusal, nearest miss first.
    pub refusals: Arc<[Refusal]>,
}

/// The cluster as it stands, in which pods are judged one at a time.
struct Explainer<'s> {
    state: &'s ClusterState<'s>,
    scheduler: Scheduler<'s>,
    shapes: TemplateShapes,
    nominees: Nominees,
    limiter: ResourceLimiter<'s>,
    builder: RefusalBuilder<'s>,
}

impl<'s> Explainer<'s> {
    fn new(state: &'s ClusterState<'s>, nodes: Vec<NodeShape<'s>>) -> Self {
        let mut scheduler = Scheduler::new(state.input.cluster, state.input.pods, state.input.filters, nodes);
        Self {
            state,
            shapes: TemplateShapes::add_to(&mut scheduler, state),
            nominees: Nominees::of(scheduler.snapshot()),
            scheduler,
            limiter: ResourceLimiter::new(state),
            builder: RefusalBuilder::new(state),
        }
    }

    fn explain(&mut self, class: &Class<'s>, pod: PodId) -> PodExplanation {
        self.scheduler.fork();
        // A pod that is running must not be in its own way.
        self.scheduler.move_pod(pod, None);
        let mut explanation = self.on_groups(class, pod);
        self.add_nodes(&mut explanation, class, pod);
        self.scheduler.revert();
        explanation
    }

    fn on_groups(&mut self, class: &Class<'s>, pod: PodId) -> PodExplanation {
        let mut check =
            GroupCheck { state: self.state, scheduler: &mut self.scheduler, shapes: &self.shapes, class, pod };
        let mut fits_groups = Vec::new();
        let mut fits_upcoming = Vec::new();
        let mut doubts = Vec::new();
        let mut reasons = Vec::new();
        for (id, group) in self.state.groups.iter_enumerated() {
            let name = || group.name().to_owned();
            if self.limiter.has_node_in_flight(id) && check.fitting_zones(id).is_ok() {
                fits_upcoming.push(name());
            }
            match check.verdict(id, &self.limiter) {
                Verdict::Fits => fits_groups.push(name()),
                Verdict::Doubt(fields) => {
                    fits_groups.push(name());
                    doubts.push(GroupDoubt { group: name(), fields });
                }
                Verdict::Refused(reason) => reasons.push((id, reason)),
            }
        }
        let blanket = self.builder.blanket(class).filter(|_| reasons.is_empty());
        PodExplanation {
            requests: class.spec.requests.amounts(),
            fits_upcoming: fits_upcoming.into(),
            fits_groups: fits_groups.into(),
            doubts: doubts.into(),
            refusals: blanket.unwrap_or_else(|| self.builder.refusals(reasons)),
            ..PodExplanation::default()
        }
    }

    fn add_nodes(&mut self, explanation: &mut PodExplanation, class: &Class<'s>, pod: PodId) {
        let mut fitting = Vec::new();
        let mut refusing = BTreeMap::<String, (Reason, Vec<String>)>::new();
        for (id, node) in self.state.nodes.iter_enumerated() {
            let target = self.scheduler.snapshot().target(id);
            let Some(reason) = self.nominees.refusal(&mut self.scheduler, class, pod, target) else {
                fitting.push(node.name.to_string());
                continue;
            };
            // Nodes that are short of one resource are told of together, however much each has free.
            let key = match &reason {
                Reason::Resources { resource, .. } => resource.clone(),
                reason => reason.to_string(),
            };
            let (nearest, nodes) = refusing.entry(key).or_insert_with(|| (reason.clone(), Vec::new()));
            nodes.push(node.name.to_string());
            if let (Reason::Resources { free: most, .. }, Reason::Resources { free, .. }) = (nearest, reason) {
                *most = free.max(*most);
            }
        }
        let refusal =
            |(reason, nodes): (Reason, _)| NodeRefusal { code: reason.code(), message: reason.to_string(), nodes };
        let mut refusals: Vec<_> = refusing.into_values().map(refusal).collect();
        refusals.sort_by_key(|refusal| Reverse(refusal.nodes.len()));
        explanation.fits_nodes = fitting.into();
        explanation.node_refusals = refusals.into();
    }

    /// Every group's refusal. `None` if some group would wake for the pod.
    fn refusals_of_all(&mut self, class: &Class<'s>, pod: PodId) -> Option<Arc<[Refusal]>> {
        let mut check =
            GroupCheck { state: self.state, scheduler: &mut self.scheduler, shapes: &self.shapes, class, pod };
        let reasons = self.state.groups.indices().map(|group| Some((group, lasting_refusal(&mut check, group)?)));
        let reasons: Vec<_> = reasons.collect::<Option<_>>()?;
        Some(self.builder.blanket(class).unwrap_or_else(|| self.builder.refusals(reasons)))
    }
}

/// Why a group would never wake for a pod. Spread and affinity depend on where other pods are then, and do not count.
fn lasting_refusal(check: &mut GroupCheck<'_, '_>, id: GroupId) -> Option<Reason> {
    let group = &check.state.groups[id];
    match check.fitting_zones(id) {
        Err(Some(Reason::Spread(_) | Reason::PodAffinity(_) | Reason::PodAntiAffinity(_))) => None,
        Err(refusal) => refusal.or_else(|| group.hold.clone()),
        Ok(zones) => {
            // A tag that the user data does not bear out will not wake the group.
            let refusal = check.refusal(id, zones[0], Assume::Worst)?;
            let label = refusal.field().filter(|field| matches!(field, Field::Label(_)))?;
            (group.templates[zones[0]].doubt_on(&label)? == DoubtCause::Contradicted).then_some(refusal)
        }
    }
}

pub(crate) fn pods<'s>(state: &'s ClusterState<'s>, ids: &[PodId]) -> Vec<PodExplanation> {
    let cluster = state.input.cluster;
    let nodes = state.nodes.iter().map(|node| NodeShape::real(cluster, node.name, node.object));
    let mut explainer = Explainer::new(state, nodes.collect());
    let mut known = HashMap::default();
    let explain = |&id: &PodId| {
        let pod = &cluster.pods[id];
        let class = explainer.scheduler.class_of(id);
        // A pod that holds room somewhere sees another cluster than the rest of its class do.
        let holds_room = pod.node.is_some() || pod.state().nominated.is_some();
        let number = known.len() as u32;
        let shared = known
            .entry((class.id, holds_room.then_some(id), pod.priority()))
            .or_insert_with(|| PodExplanation { class: number, ..explainer.explain(&class, id) });
        PodExplanation {
            pod: pod.full_name(),
            node: pod.node.as_ref().map(ToString::to_string),
            ignored: why_ignored(pod, &state.input).filter(|_| pod.node.is_none()),
            ..shared.clone()
        }
    };
    ids.iter().map(explain).collect()
}

/// The running pods for which no group would wake.
pub(crate) fn stranded<'s>(state: &'s ClusterState<'s>) -> Vec<StrandedPod> {
    let pods = &state.input.cluster.pods;
    let mut explainer = Explainer::new(state, Vec::new());
    let mut known = HashMap::default();
    let running = pods.iter().filter(|(_, pod)| pod.node.is_some() && !pod.finished && pod.is_workload());
    let judge = |id: PodId| {
        let class = explainer.scheduler.class_of(id);
        let refusals = known.entry(class.id).or_insert_with(|| explainer.refusals_of_all(&class, id)).clone()?;
        Some(StrandedPod { pod: pods[id].full_name(), refusals })
    };
    pods.by_name(running.map(|(id, _)| id)).into_iter().filter_map(judge).collect()
}
