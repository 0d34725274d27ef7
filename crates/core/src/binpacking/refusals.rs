//! Whether a group would grow for a pod, and if not, why and what to change.

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;

use crate::change::Change;
use crate::cluster::pods::PodId;
use crate::finding::{Finding, Fix};
use crate::node_spec::Field;
use crate::reason::{Reason, Refusal};
use crate::scheduler::{Assume, Class, Scheduler, ShapeId, Target};
use crate::simulator::limiter::ResourceLimiter;
use crate::state::{ClusterState, GroupState};

pub(crate) enum Verdict {
    Fits,
    /// It would get one node, to settle these fields.
    Doubt(Vec<Field>),
    Refused(Reason),
}

/// Lower is nearer to fitting.
fn distance(reason: &Reason) -> u32 {
    match reason {
        Reason::Resources { .. } | Reason::HostPort(_) | Reason::VolumeLimit { .. } => 2,
        Reason::Spread(_) | Reason::PodAffinity(_) | Reason::PodAntiAffinity(_) => 1,
        Reason::VolumeDriver(_) | Reason::Taint(_) | Reason::SpreadKey(_) => 3,
        Reason::VolumeZone(_) | Reason::VolumeBinding => 4,
        Reason::NodeSelector(label) | Reason::NodeAffinity(label) => {
            5 + u32::from(label.found.is_some()) + 2 * label.others
        }
        Reason::Unsupported(_) => u32::MAX,
        _ => 0,
    }
}

/// Whether a group's node fits, whatever its limits.
pub(crate) fn fit<'s>(
    trial: &mut Scheduler<'s>,
    sites: Range<ShapeId>,
    class: &Class<'s>,
    pod: PodId,
) -> Result<Vec<usize>, Option<Reason>> {
    let refusals: Vec<_> = sites.map(|site| trial.refusal(class, pod, Target::template(site), Assume::Best)).collect();
    let zones: Vec<usize> = (0..refusals.len()).filter(|zone| refusals[*zone].is_none()).collect();
    if zones.is_empty() { Err(refusals.into_iter().flatten().min_by_key(distance)) } else { Ok(zones) }
}

pub(crate) fn verdict<'s>(
    trial: &mut Scheduler<'s>,
    ledger: &ResourceLimiter<'s>,
    (group, sites): (usize, Range<ShapeId>),
    class: &Class<'s>,
    pod: PodId,
) -> Verdict {
    let zones = match (fit(trial, sites.clone(), class, pod), ledger.limit(group)) {
        (Err(Some(reason)), _) | (_, Some(reason)) => return Verdict::Refused(reason),
        (zones, None) => zones.unwrap_or_default(),
    };
    let Some(zone) = ledger.emptiest(group).into_iter().find(|zone| zones.contains(zone)) else {
        return Verdict::Refused(Reason::ZoneNotNext);
    };
    if sites.clone().all(|site| trial.check_alone(class, pod, Target::template(site), Assume::Worst).is_ok()) {
        return Verdict::Fits;
    }
    if ledger.has_node_in_flight(group) {
        return Verdict::Refused(Reason::TrialInFlight);
    }
    let field = trial
        .refusal(class, pod, Target::template(sites.start + zone), Assume::Worst)
        .and_then(|reason| reason.field());
    let place =
        ledger.survey.fleets[group].templates[zone].zone().filter(|_| zones.len() < sites.len() || field.is_none());
    Verdict::Doubt(field.into_iter().chain(place.map(|zone| Field::Zone(zone.to_owned()))).collect())
}

/// Gives reasons their findings and fixes.
pub(crate) struct RefusalBuilder<'s> {
    survey: &'s ClusterState<'s>,
    withheld: HashMap<(&'s str, &'s Field), &'s Finding>,
}

impl<'s> RefusalBuilder<'s> {
    pub(crate) fn new(survey: &'s ClusterState<'s>) -> Self {
        let cited = survey
            .findings
            .iter()
            .rev()
            .filter_map(|finding| Some(((finding.group.as_deref()?, finding.withholds.as_ref()?), finding)));
        Self { survey, withheld: cited.collect() }
    }

    /// The one refusal that holds for every group, if there is such a one.
    pub(crate) fn blanket(&self, class: &Class<'_>) -> Option<Arc<[Refusal]>> {
        let reason = class.blocked.clone().or_else(|| self.survey.fleets.is_empty().then_some(Reason::NoGroups))?;
        Some([Refusal { group: None, fix: Some(Fix::advice(advice(&reason))), reason, cites: None }].into())
    }

    /// Nearest miss first.
    pub(crate) fn refusals(&self, reasons: impl IntoIterator<Item = (usize, Reason)>) -> Arc<[Refusal]> {
        let mut all: Vec<_> =
            reasons.into_iter().map(|(group, reason)| self.refusal(&self.survey.fleets[group], reason)).collect();
        all.sort_by_key(|refusal| {
            (refusal.cites.is_none() && distance(&refusal.reason) > 0, distance(&refusal.reason))
        });
        all.into()
    }

    fn refusal(&self, fleet: &GroupState<'_>, reason: Reason) -> Refusal {
        let field = reason.field().filter(|_| !self.withheld.is_empty());
        let cites = field.and_then(|field| {
            self.withheld.get(&(fleet.group.name.as_str(), &field)).map(|finding| (*finding).clone())
        });
        let cites = cites.filter(|finding| would_help(finding, &reason));
        // A tag helps only where the node may have the field after all.
        let is_unknown =
            fleet.templates.first().is_some_and(|template| !template.provenance.seen && !template.provenance.complete);
        let change = match &reason {
            Reason::NodeSelector(label) | Reason::NodeAffinity(label) if is_unknown && label.found.is_none() => {
                label.values.first().cloned().map(|value| Change::DeclareLabel(label.key.clone(), value))
            }
            Reason::Resources { resource, requested, free: 0 }
                if is_unknown
                    && !crate::well_known::is_native(resource)
                    && !crate::well_known::is_accelerator(resource) =>
            {
                Some(Change::DeclareResource(resource.clone(), *requested))
            }
            Reason::MaxSize(max) => Some(Change::SetMaximum(max.saturating_add(1).max(fleet.size().saturating_add(1)))),
            _ => None,
        };
        let fix = (cites.as_ref().and_then(|finding| finding.fix.clone()))
            .or_else(|| change.map(|change| change.worded(fleet.group, self.survey.input.wording)))
            .unwrap_or_else(|| Fix::advice(advice(&reason)));
        Refusal { group: Some(fleet.group.name.clone()), reason, cites, fix: Some(fix) }
    }
}

/// A finding that withholds one value of a label is nothing to a pod that selects another.
fn would_help(finding: &Finding, reason: &Reason) -> bool {
    match (reason, finding.fix.as_ref().and_then(|fix| fix.tag.as_ref())) {
        (Reason::NodeSelector(label) | Reason::NodeAffinity(label), Some(tag)) if finding.code == "tag-misspelt" => {
            label.values.is_empty() || label.values.contains(&tag.value)
        }
        _ => true,
    }
}

fn advice(reason: &Reason) -> String {
    match reason {
        Reason::Taint(taint) => return format!("tolerate {taint} in the pod, or use another group"),
        Reason::NodeSelector(label) | Reason::NodeAffinity(label) if !label.key.is_empty() => {
            return format!("start the group's nodes with {}, or change what the pod selects", label.wanted);
        }
        Reason::VolumeZone(label) if !label.key.is_empty() => {
            return format!("use or add a group with {}", label.wanted);
        }
        Reason::VolumeDriver(driver) => return format!("let the DaemonSet of {driver} run on the group's nodes"),
        Reason::Resources { resource, .. } => {
            return format!("lower the pod's requests, or add a group with more {resource}");
        }
        Reason::EmptyNodeRefuses { cause, .. } => return advice(cause),
        Reason::GrowthStopped { .. } => {
            "see what kubectl describe says of the pod and the newest node, then run nodecast memory forget on the group"
        }
        Reason::Cap(cap) => return format!("raise {}", cap.flag()),
        Reason::Unreadable(_) => "correct the field that is named",
        Reason::Claim { .. } => "see what kubectl describe says of the claim",
        Reason::HostPort(_) => "use a host port that no DaemonSet takes",
        Reason::VolumeBinding => "make a volume for the claim, or widen the storage class's allowedTopologies",
        Reason::VolumeLimit { .. } => "use fewer volumes, or an instance type that attaches more",
        Reason::SpreadKey(_) => "give the group's nodes that label, or spread over another",
        Reason::Spread(_) => "let a group grow in the emptiest domain, or raise maxSkew",
        Reason::PodAffinity(_) => "make room beside the pods that it must be near, or relax the affinity",
        Reason::PodAntiAffinity(_) => "add a group in another domain, or relax the anti-affinity",
        Reason::Backoff(_) | Reason::Unfilled(_) => {
            "mend what the cloud reports, or add a group of another type to fall back on"
        }
        Reason::Held(_) => "let the group launch again",
        Reason::Unhealthy { .. } => "mend or remove the unready nodes",
        Reason::TrialInFlight => "wait for that node",
        Reason::ZoneNotNext => "add a group for the pod's zone alone",
        Reason::NoReadyNode => "pass --scale-up-from-zero",
        Reason::NoGroups => "check --node-group-auto-discovery and --nodes, or add the groups to the input",
        Reason::Unsupported(_) => "provide its nodes by other means",
        _ => "correct the pod's spec",
    }
    .to_owned()
}
