//! A dry run's log: what it would do, and where the real groups move otherwise.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use nodecast_core::{Group, InstanceState, Outcome, Plan, PodPlan, ScaleUp, printable};
use tokio::time::Instant;

use crate::context::{Context, State};
use crate::node_marks::TO_BE_DELETED;

/// How long a wish may take to come true: the other autoscaler's loop, then our next read of the groups.
const PATIENCE: Duration = Duration::from_secs(150);

#[derive(Default)]
pub(crate) struct DryRun {
    groups: BTreeMap<String, Track>,
    /// What was last planned for the pending pods, for when a group grows that we would not have grown.
    pods: Option<(String, Instant)>,
    /// The cancellations and terminations of the last plan, so that each is logged once.
    cleanups: BTreeSet<String>,
}

struct Track {
    desired: u32,
    wish: Option<ExpectedScaleUp>,
    /// By provider id, the latest word on each node from before the other autoscaler began to remove it.
    nodes: BTreeMap<String, Verdict>,
}

/// Growth that we would have ordered.
struct ExpectedScaleUp {
    to: u32,
    reason: String,
    since: Instant,
    /// Whether it has been reported as unmet.
    told: bool,
}

struct Verdict {
    node: String,
    /// Why we would keep it.
    kept: Option<String>,
}

impl DryRun {
    pub(crate) fn compare(&mut self, context: &Context, plan: &Plan) {
        self.tell_of_cleanups(plan);
        for (group, difference) in self.differences(&context.state.lock(), plan) {
            tracing::warn!(group = %printable(&group), "dry run differs: {}", printable(&difference));
            context.metrics.differed(&group);
        }
    }

    fn tell_of_cleanups(&mut self, plan: &Plan) {
        let ends =
            plan.terminations().iter().map(|it| format!("end {} of {}, which never joined", it.instance, it.group));
        let cancels = plan
            .cancels()
            .iter()
            .map(|it| format!("take back the failed launches of {}: {}->{}", it.group, it.from, it.to));
        let cleanups: BTreeSet<String> = ends.chain(cancels).collect();
        for cleanup in cleanups.difference(&self.cleanups) {
            tracing::info!("dry run: would {}", printable(cleanup));
        }
        self.cleanups = cleanups;
    }

    fn differences(&mut self, state: &State, plan: &Plan) -> Vec<(String, String)> {
        self.groups.retain(|name, _| state.group(name).is_some());
        self.pods.take_if(|(_, since)| since.elapsed() > PATIENCE);
        let pods = self.pods.as_ref().map_or("no pod was waiting", |(pods, _)| pods);
        let mut differences = Vec::new();
        // Another cluster's groups are not in the plan.
        for group in plan.groups().iter().filter_map(|group| state.group(&group.name)) {
            let new = || Track { desired: group.desired, wish: None, nodes: BTreeMap::new() };
            let track = self.groups.entry(group.name.clone()).or_insert_with(new);
            let step = plan.scale_ups().iter().find(|step| step.group == group.name);
            let found = track.moved(state, group, pods).into_iter().chain(track.wish_for(step, plan));
            differences.extend(found.map(|difference| (group.name.clone(), format!("{} {difference}", group.name))));
        }
        self.note_nodes(state, plan);
        self.pods = describe_pods(plan).map(|pods| (pods, Instant::now())).or(self.pods.take());
        differences
    }

    fn note_nodes(&mut self, state: &State, plan: &Plan) {
        let unneeded = plan.scale_downs().iter().map(|step| (step.node.as_str(), None));
        let verdicts: BTreeMap<_, _> = unneeded.chain(plan.kept().map(|(node, why)| (node, Some(why)))).collect();
        let groups: BTreeMap<&str, &str> = (state.inventory.groups.iter())
            .flat_map(|group| group.instances.iter().map(|instance| (instance.id.as_str(), group.name.as_str())))
            .collect();
        for node in state.cluster.nodes().filter(|node| !node.has_taint(TO_BE_DELETED)) {
            let id = node.provider_id();
            let group = groups.get(id).or_else(|| groups.get(id.rsplit('/').next()?));
            if let Some((track, kept)) = group.and_then(|it| self.groups.get_mut(*it)).zip(verdicts.get(node.name())) {
                let verdict = Verdict { node: node.name().to_owned(), kept: kept.map(ToString::to_string) };
                track.nodes.insert(id.to_owned(), verdict);
            }
        }
    }
}

impl Track {
    /// How the group's size has moved since the last plan, if not as we would have moved it.
    fn moved(&mut self, state: &State, group: &Group, pods: &str) -> Option<String> {
        let (from, to) = (std::mem::replace(&mut self.desired, group.desired), group.desired);
        let left = |id: &String, _: &mut Verdict| {
            let mut active = group.instances.iter().filter(|instance| instance.state == InstanceState::Active);
            !active.any(|instance| instance.is_named_by(id))
        };
        // An instance may be listed for a while after the size was lowered, and its taint tells that it is going.
        let going =
            |verdict: &Verdict| state.cluster.node(&verdict.node).is_none_or(|node| node.has_taint(TO_BE_DELETED));
        let gone: Vec<_> = self.nodes.extract_if(.., |id, it| left(id, it) || to < from && going(it)).collect();
        if to < from {
            let kept = gone.iter().filter_map(|(_, it)| Some(format!("{}: {}", it.node, it.kept.as_ref()?)));
            let kept = kept.collect::<Vec<_>>().join("; ");
            return match (gone.is_empty(), kept.is_empty()) {
                (true, _) => Some(format!("shrank {from}->{to}, and nodecast had no node of it to remove")),
                (false, false) => Some(format!("shrank {from}->{to}, and nodecast would have kept {kept}")),
                (false, true) => None,
            };
        }
        match self.wish.take_if(|_| to > from) {
            Some(wish) if wish.to == to => None,
            Some(ExpectedScaleUp { to: ours, reason, .. }) => {
                Some(format!("grew {from}->{to}, and nodecast planned {ours} {reason}"))
            }
            None => (to > from).then(|| format!("grew {from}->{to}, and nodecast planned no growth for it: {pods}")),
        }
    }

    /// Takes note of our own step. Returns the difference once a wish has gone unmet for too long.
    fn wish_for(&mut self, step: Option<&ScaleUp>, plan: &Plan) -> Option<String> {
        if let Some(step) = step.filter(|step| self.wish.as_ref().is_none_or(|wish| wish.to != step.to)) {
            let served = |pod: &&PodPlan| pod.outcome == Outcome::ScaleUp && pod.group.as_ref() == Some(&step.group);
            let mut pods = plan.pods().iter().filter(served);
            let reason = match (pods.next(), pods.count()) {
                (Some(first), 0) => format!("for {}", first.pod),
                (Some(first), others) => format!("for {} and {others} more", first.pod),
                (None, _) => "to reach its minimum size".to_owned(),
            };
            tracing::info!("dry run: would grow {}", printable(&format!("{step} {reason}")));
            let (since, told) = self.wish.as_ref().map_or((Instant::now(), false), |wish| (wish.since, wish.told));
            self.wish = Some(ExpectedScaleUp { to: step.to, reason, since, told });
        }
        let wish = self.wish.as_mut().filter(|wish| wish.since.elapsed() > PATIENCE)?;
        let unmet = format!("stayed at {}, and nodecast planned {} {}", self.desired, wish.to, wish.reason);
        let told = std::mem::replace(&mut wish.told, true);
        self.wish.take_if(|_| step.is_none());
        (!told).then_some(unmet)
    }
}

/// What the plan does for the first few kinds of pending pod.
fn describe_pods(plan: &Plan) -> Option<String> {
    let mut classes = BTreeSet::new();
    let kinds = plan.pods().iter().filter(|pod| classes.insert(pod.class)).take(3).map(|pod| {
        let (name, group) = (&pod.pod, pod.group.as_deref().unwrap_or_default());
        match (pod.outcome, pod.ignored) {
            (_, Some(ignored)) => format!("{name} was ignored, as {ignored}"),
            (Outcome::ScaleUp, _) => format!("{name} would get a node of {group}"),
            (Outcome::FitsUpcoming, _) => format!("{name} fits a node of {group} that is on its way"),
            (Outcome::FitsExisting, _) => format!("{name} fits {}", pod.node.as_deref().unwrap_or_default()),
            _ => format!("{name} fits no group: {}", pod.why_not()),
        }
    });
    Some(kinds.collect::<Vec<_>>().join("; ")).filter(|text| !text.is_empty())
}
