//! Which groups could take a pod if it had to start again. No node comes into it.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

use super::StrandedPod;
use crate::binpacking::refusals::{GroupCheck, Maximums, RefusalBuilder, Verdict};
use crate::cluster::pods::PodId;
use crate::node_spec::Field;
use crate::nodes::GroupId;
use crate::reason::{Reason, Refusal};
use crate::scheduler::{Assume, ClassId, NodeShape, Scheduler, Target};
use crate::simulator::{ResourceLimiter, TemplateShapes, why_ignored};
use crate::state::ClusterState;
use crate::template::DoubtCause;

/// The running pods for which no group would wake. Only those that `needs_refusals`, by name, are given any.
pub(crate) fn stranded<'s>(state: &'s ClusterState<'s>, needs_refusals: &dyn Fn(&str) -> bool) -> Vec<StrandedPod> {
    let pods = state.input.cluster.pods.iter();
    let running = pods.filter(|(_, pod)| pod.node.is_some() && !pod.finished && pod.is_workload());
    Groups::new(state, Vec::new()).refusing(running.map(|(id, _)| id), needs_refusals, lasting_refusal)
}

/// The same of the pending pods, for which no group would grow now.
pub(crate) fn without_group<'s>(
    state: &'s ClusterState<'s>,
    needs_refusals: &dyn Fn(&str) -> bool,
) -> Vec<StrandedPod> {
    let pods = &state.input.cluster.pods;
    let pending = pods.unbound.iter().copied().filter(|id| why_ignored(&pods[*id], &state.input).is_none());
    let limiter = ResourceLimiter::new(state);
    Groups::among_nodes(state).refusing(pending, needs_refusals, |check, group| match check.verdict(group, &limiter) {
        Verdict::Refused(reason) => Some(reason),
        Verdict::Fits | Verdict::Doubt(_) => None,
    })
}

/// By pod, the groups that would grow for it, or that refuse it only for a reason that `passes`.
pub(crate) fn groups_for<'s>(
    state: &'s ClusterState<'s>,
    ids: &[PodId],
    passes: impl Fn(&Reason) -> bool,
) -> BTreeMap<String, Vec<String>> {
    let Groups { mut scheduler, shapes, .. } = Groups::among_nodes(state);
    let limiter = ResourceLimiter::new(state);
    let mut by_class = HashMap::<ClassId, Vec<String>>::default();
    let mut by_pod = BTreeMap::new();
    for &pod in ids {
        let class = scheduler.class_of(pod);
        let groups = by_class.entry(class.id).or_insert_with(|| {
            let mut check = GroupCheck { state, scheduler: &mut scheduler, shapes: &shapes, class: &class, pod };
            let is_able = |group: &GroupId| {
                !is_out_of_the_question(&mut check, *group)
                    && !matches!(check.verdict(*group, &limiter), Verdict::Refused(reason) if !passes(&reason))
            };
            state.groups.indices().filter(is_able).map(|group| state.groups[group].name().to_owned()).collect()
        });
        by_pod.insert(state.input.pods.get(pod).full_name(), groups.clone());
    }
    by_pod
}

struct Groups<'s> {
    state: &'s ClusterState<'s>,
    scheduler: Scheduler<'s>,
    shapes: TemplateShapes,
}

impl<'s> Groups<'s> {
    fn new(state: &'s ClusterState<'s>, nodes: Vec<NodeShape<'s>>) -> Self {
        let mut scheduler = Scheduler::new(state.input.cluster, state.input.pods, state.input.filters, nodes);
        Self { state, shapes: TemplateShapes::add_to(&mut scheduler, state), scheduler }
    }

    /// Spread and affinity then go by where the pods are now.
    fn among_nodes(state: &'s ClusterState<'s>) -> Self {
        let nodes = state.nodes.iter().map(|node| NodeShape::real(state.input.cluster, node.name, node.object));
        Self::new(state, nodes.collect())
    }

    /// The pods for which every group has a `refusal`, by name.
    fn refusing(
        self,
        ids: impl Iterator<Item = PodId>,
        needs_refusals: &dyn Fn(&str) -> bool,
        refusal: impl Fn(&mut GroupCheck<'_, 's>, GroupId) -> Option<Reason>,
    ) -> Vec<StrandedPod> {
        let Self { state, mut scheduler, shapes } = self;
        let mut builder = RefusalBuilder::new(state);
        let mut is_refused = HashMap::<ClassId, bool>::default();
        let mut worded = HashMap::<ClassId, Arc<[Refusal]>>::default();
        let mut refused = Vec::new();
        for pod in ids {
            let class = scheduler.class_of(pod);
            let mut check = GroupCheck { state, scheduler: &mut scheduler, shapes: &shapes, class: &class, pod };
            let refuses = |group| is_out_of_the_question(&mut check, group) || refusal(&mut check, group).is_some();
            if !*is_refused.entry(class.id).or_insert_with(|| state.groups.indices().all(refuses)) {
                continue;
            }
            let name = state.input.pods.get(pod).full_name();
            let mut refusals = Arc::default();
            if needs_refusals(&name) {
                refusals = Arc::clone(worded.entry(class.id).or_insert_with(|| {
                    let misses = builder.nearest(&mut check, usize::MAX, &refusal);
                    builder.blanket(&class).unwrap_or_else(|| builder.refusals(misses, &Maximums::default()))
                }));
            }
            refused.push(StrandedPod { pod: name, refusals });
        }
        refused.sort_by(|a, b| a.pod.cmp(&b.pod));
        refused
    }
}

/// A quick test that words nothing: whether the group's node refuses the pod in every zone, whatever else runs.
fn is_out_of_the_question(check: &mut GroupCheck<'_, '_>, group: GroupId) -> bool {
    let GroupCheck { scheduler, shapes, class, pod, .. } = check;
    let mut targets = shapes.of(group).iter().copied().map(Target::template);
    targets.len() > 0 && targets.all(|target| scheduler.check_alone(class, *pod, target, Assume::Best).is_err())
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
