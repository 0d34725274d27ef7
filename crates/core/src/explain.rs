//! Answers about one pod or one node.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use serde::Serialize;

use crate::binpacking::refusals::{RefusalBuilder, Verdict, fit, verdict};
use crate::cluster::pods::PodId;
use crate::node_spec::{Amounts, Field};
use crate::plan::Ignored;
use crate::reason::Blocker;
use crate::reason::{Reason, Refusal};
use crate::scheduler::{Assume, Class, NodeId, NodeShape, Scheduler, ShapeId, Target};
use crate::simulator::add_templates;
use crate::simulator::limiter::ResourceLimiter;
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

pub(crate) fn pods<'s>(survey: &'s ClusterState<'s>, ids: &[PodId]) -> Vec<PodExplanation> {
    let cluster = survey.input.cluster;
    let mut trial = Scheduler::new(
        cluster,
        survey.members.iter().map(|member| NodeShape::real(cluster, member.name, member.node)).collect(),
    );
    let (sites, nominees) = (add_templates(survey, &mut trial), trial.nominees());
    let (ledger, adviser, mut known) = (ResourceLimiter::new(survey), RefusalBuilder::new(survey), HashMap::default());
    let explain = |&id: &PodId| {
        let pod = &cluster.pods[id];
        let stands_apart = pod.node.is_some() || pod.state().nominated.is_some();
        let key = (trial.classes.of(pod).id, stands_apart.then_some(id), pod.priority());
        let class = known.len() as u32;
        let shared = known.entry(key).or_insert_with(|| PodExplanation {
            class,
            ..trial.alone(id, |trial, class| judge(trial, (&ledger, &adviser, &sites), &nominees, class, id))
        });
        let (node, ignored) =
            (pod.node.as_ref().map(ToString::to_string), survey.input.ignores(pod).filter(|_| pod.node.is_none()));
        PodExplanation { pod: pod.full_name(), node, ignored, ..shared.clone() }
    };
    ids.iter().map(explain).collect()
}

fn judge<'s>(
    trial: &mut Scheduler<'s>,
    (ledger, adviser, sites): (&ResourceLimiter<'s>, &RefusalBuilder<'s>, &[Range<ShapeId>]),
    nominees: &[(PodId, NodeId)],
    class: &Class<'s>,
    pod: PodId,
) -> PodExplanation {
    let (mut fits_groups, mut fits_upcoming, mut doubts, mut reasons) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for (id, fleet) in ledger.survey.fleets.iter().enumerate() {
        let group = || fleet.group.name.clone();
        fits_upcoming
            .extend((ledger.has_node_in_flight(id) && fit(trial, sites[id].clone(), class, pod).is_ok()).then(group));
        match verdict(trial, ledger, (id, sites[id].clone()), class, pod) {
            Verdict::Fits => fits_groups.push(group()),
            Verdict::Doubt(fields) => {
                fits_groups.push(group());
                doubts.push(GroupDoubt { group: group(), fields });
            }
            Verdict::Refused(reason) => reasons.push((id, reason)),
        }
    }
    let mut fits_nodes = Vec::new();
    let mut refusing = BTreeMap::<String, (Reason, Vec<String>)>::new();
    for (slot, member) in ledger.survey.members.iter().enumerate() {
        let Some(reason) = trial.verdict(class, pod, trial.target(slot), nominees) else {
            fits_nodes.push(member.name.to_string());
            continue;
        };
        let key = if let Reason::Resources { resource, .. } = &reason { resource.clone() } else { reason.to_string() };
        let (nearest, nodes) = refusing.entry(key).or_insert_with(|| (reason.clone(), Vec::new()));
        nodes.push(member.name.to_string());
        if let (Reason::Resources { free: most, .. }, Reason::Resources { free, .. }) = (nearest, reason) {
            *most = free.max(*most);
        }
    }
    let mut node_refusals: Vec<_> = refusing
        .into_values()
        .map(|(reason, nodes)| NodeRefusal { code: reason.code(), message: reason.to_string(), nodes })
        .collect();
    node_refusals.sort_by_key(|refusal| std::cmp::Reverse(refusal.nodes.len()));
    PodExplanation {
        requests: class.spec.requests.amounts(),
        fits_nodes: fits_nodes.into(),
        fits_upcoming: fits_upcoming.into(),
        fits_groups: fits_groups.into(),
        doubts: doubts.into(),
        refusals: adviser.blanket(class).filter(|_| reasons.is_empty()).unwrap_or_else(|| adviser.refusals(reasons)),
        node_refusals: node_refusals.into(),
        ..PodExplanation::default()
    }
}

/// Spread and affinity are left out: they depend on where other pods are at the time.
pub(crate) fn stranded<'s>(survey: &'s ClusterState<'s>) -> Vec<StrandedPod> {
    let pods = &survey.input.cluster.pods;
    let mut trial = Scheduler::new(survey.input.cluster, Vec::new());
    let (sites, adviser, mut known) =
        (add_templates(survey, &mut trial), RefusalBuilder::new(survey), HashMap::default());
    let running =
        pods.iter().filter(|(_, pod)| pod.node.is_some() && !pod.finished && pod.is_workload()).map(|(id, _)| id);
    let judge = |id: PodId| {
        let class = trial.classes.of(&pods[id]);
        let refusals = known.entry(class.id).or_insert_with(|| {
            let mut reasons = Vec::new();
            for (group, fleet) in survey.fleets.iter().enumerate() {
                let unfit = match fit(&mut trial, sites[group].clone(), &class, id) {
                    Err(refusal) => refusal,
                    Ok(zones) => {
                        // A tag that the user data does not bear out will not wake the group.
                        let unsure = trial.refusal(
                            &class,
                            id,
                            Target::template(sites[group].start + zones[0]),
                            Assume::Worst,
                        )?;
                        let field = unsure.field().filter(|field| matches!(field, Field::Label(_)))?;
                        (fleet.templates[zones[0]].doubt_on(&field)? == DoubtCause::Contradicted)
                            .then_some(Some(unsure))?
                    }
                };
                let refusal = match unfit {
                    Some(Reason::Spread(_) | Reason::PodAffinity(_) | Reason::PodAntiAffinity(_)) => return None,
                    refusal => refusal.or_else(|| fleet.hold.clone()),
                };
                reasons.extend(refusal.map(|reason| (group, reason)));
            }
            adviser.blanket(&class).or_else(|| Some(adviser.refusals(reasons)))
        });
        Some(StrandedPod { pod: pods[id].full_name(), refusals: refusals.clone()? })
    };
    pods.by_name(running).into_iter().filter_map(judge).collect()
}
