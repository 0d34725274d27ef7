//! Whether a group would grow for a pod, and if not, why and what to change.

use std::sync::Arc;

use foldhash::HashMap;

use crate::change::Change;
use crate::cluster::pods::PodId;
use crate::finding::{Finding, Fix};
use crate::node_spec::Field;
use crate::nodes::GroupId;
use crate::reason::{Reason, Refusal};
use crate::scheduler::{Assume, Class, Scheduler, Target};
use crate::simulator::{ResourceLimiter, TemplateShapes};
use crate::state::{ClusterState, GroupState, ZoneId};
use crate::well_known::{is_accelerator, is_native};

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
        Reason::VolumeDriver(_) | Reason::Taint(_) | Reason::SpreadKey(_) | Reason::Filter(_) => 3,
        Reason::VolumeZone(_) | Reason::VolumeBinding | Reason::DeclaredFeature(_) => 4,
        Reason::NodeSelector(label) | Reason::NodeAffinity(label) => {
            5 + u32::from(label.found.is_some()) + 2 * label.others
        }
        Reason::Unsupported(_) => u32::MAX,
        _ => 0,
    }
}

/// Asks the groups about one pod, without changing anything.
pub(crate) struct GroupCheck<'a, 's> {
    pub(crate) state: &'s ClusterState<'s>,
    pub(crate) scheduler: &'a mut Scheduler<'s>,
    pub(crate) shapes: &'a TemplateShapes,
    pub(crate) class: &'a Class<'s>,
    pub(crate) pod: PodId,
}

impl<'s> GroupCheck<'_, 's> {
    pub(crate) fn refusal(&mut self, group: GroupId, zone: ZoneId, assume: Assume) -> Option<Reason> {
        self.scheduler.refusal(self.class, self.pod, Target::template(self.shapes.of(group)[zone]), assume)
    }

    /// The zones in which a group's node may fit, whatever its limits. With none, the nearest refusal, if it has zones.
    pub(crate) fn fitting_zones(&mut self, group: GroupId) -> Result<Vec<ZoneId>, Option<Reason>> {
        let mut zones = Vec::new();
        let mut refusals = Vec::new();
        for zone in self.shapes.of(group).indices() {
            match self.refusal(group, zone, Assume::Best) {
                Some(reason) => refusals.push(reason),
                None => zones.push(zone),
            }
        }
        if zones.is_empty() { Err(refusals.into_iter().min_by_key(distance)) } else { Ok(zones) }
    }

    pub(crate) fn verdict(&mut self, group: GroupId, limiter: &ResourceLimiter<'s>) -> Verdict {
        let zones = match self.fitting_zones(group) {
            Err(Some(reason)) => return Verdict::Refused(reason),
            zones => zones.unwrap_or_default(),
        };
        if let Some(reason) = limiter.limit(group) {
            return Verdict::Refused(reason);
        }
        let Some(zone) = limiter.emptiest_zones(group).into_iter().find(|zone| zones.contains(zone)) else {
            return Verdict::Refused(Reason::ZoneNotNext);
        };
        let shapes = self.shapes.of(group);
        let mut surely_fits = |target| self.scheduler.check_alone(self.class, self.pod, target, Assume::Worst).is_ok();
        if shapes.iter().all(|shape| surely_fits(Target::template(*shape))) {
            return Verdict::Fits;
        }
        if limiter.has_node_in_flight(group) {
            return Verdict::Refused(Reason::TrialInFlight);
        }

        let mut fields = Vec::from_iter(self.refusal(group, zone, Assume::Worst).and_then(|reason| reason.field()));
        if let Some(name) = self.state.groups[group].templates[zone].zone()
            && (zones.len() < shapes.len() || fields.is_empty())
        {
            fields.push(Field::Zone(name.to_owned()));
        }
        Verdict::Doubt(fields)
    }
}

/// Gives reasons their findings and fixes.
pub(crate) struct RefusalBuilder<'s> {
    state: &'s ClusterState<'s>,
    /// By group and field, the finding that explains why the group's template lacks that field.
    withheld: HashMap<(&'s str, &'s Field), &'s Finding>,
}

impl<'s> RefusalBuilder<'s> {
    pub(crate) fn new(state: &'s ClusterState<'s>) -> Self {
        let cited = state
            .findings
            .iter()
            .rev()
            .filter_map(|finding| Some(((finding.group.as_deref()?, finding.withholds.as_ref()?), finding)));
        Self { state, withheld: cited.collect() }
    }

    /// The one refusal that holds for every group, if there is such a one.
    pub(crate) fn blanket(&self, class: &Class<'_>) -> Option<Arc<[Refusal]>> {
        let reason = class.blocked.clone().or_else(|| self.state.groups.is_empty().then_some(Reason::NoGroups))?;
        Some([Refusal { group: None, fix: Some(Fix::advice(advice(&reason))), reason, cites: None }].into())
    }

    /// Nearest miss first.
    pub(crate) fn refusals(&self, reasons: impl IntoIterator<Item = (GroupId, Reason)>) -> Arc<[Refusal]> {
        let mut all: Vec<_> =
            reasons.into_iter().map(|(group, reason)| self.refusal(&self.state.groups[group], reason)).collect();
        all.sort_by_key(|refusal| {
            (refusal.cites.is_none() && distance(&refusal.reason) > 0, distance(&refusal.reason))
        });
        all.into()
    }

    fn refusal(&self, group: &GroupState<'_>, reason: Reason) -> Refusal {
        let field = reason.field().filter(|_| !self.withheld.is_empty());
        let cites = field
            .and_then(|field| self.withheld.get(&(group.spec.name.as_str(), &field)).map(|finding| (*finding).clone()));
        let cites = cites.filter(|finding| would_help(finding, &reason));
        // A tag helps only where the node may have the field after all.
        let is_unknown =
            group.templates.first().is_some_and(|template| !template.provenance.seen && !template.provenance.complete);
        let change = match &reason {
            Reason::NodeSelector(label) | Reason::NodeAffinity(label) if is_unknown && label.found.is_none() => {
                label.values.first().cloned().map(|value| Change::DeclareLabel(label.key.clone(), value))
            }
            Reason::Resources { resource, requested, free: 0 }
                if is_unknown && !is_native(resource) && !is_accelerator(resource) =>
            {
                Some(Change::DeclareResource(resource.clone(), *requested))
            }
            Reason::MaxSize(max) => Some(Change::SetMaximum(max.saturating_add(1).max(group.size().saturating_add(1)))),
            _ => None,
        };
        let fix = (cites.as_ref().and_then(|finding| finding.fix.clone()))
            .or_else(|| change.map(|change| change.worded(group.spec, self.state.input.wording)))
            .unwrap_or_else(|| Fix::advice(advice(&reason)));
        Refusal { group: Some(group.spec.name.clone()), reason, cites, fix: Some(fix) }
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
        Reason::Filter(_) => "change the pod's labels, or add a group whose nodes the filter allows",
        Reason::DeclaredFeature(_) => "upgrade the group's kubelet, or turn the feature's gate on",
        Reason::Unsupported(_) => "provide its nodes by other means",
        _ => "correct the pod's spec",
    }
    .to_owned()
}
