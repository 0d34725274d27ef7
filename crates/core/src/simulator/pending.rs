//! The pods that want a node, in batches of one class, in the order in which they are placed.

use std::cmp::Reverse;
use std::rc::Rc;
use std::time::Duration;

use foldhash::HashMap;

use crate::cluster::model::Pod;
use crate::cluster::pods::PodId;
use crate::nodes::PlanInput;
use crate::plan::Ignored;
use crate::scheduler::{Assume, Class, Search, Target};
use crate::simulator::Simulator;
use crate::time::Time;
use crate::well_known::{HOSTNAME, is_accelerator};

/// How long a burst of pods gets to gather. Accelerators cost more to get wrong.
const GATHER: Duration = Duration::from_secs(2);
const GATHER_FOR_ACCELERATORS: Duration = Duration::from_secs(30);
/// Bytes that weigh as much as a millicore, as on a general-purpose machine.
const BYTES_PER_MILLICORE: i64 = 4 << 20;

pub(crate) struct EquivalentPods<'s> {
    pub(crate) class: Rc<Class<'s>>,
    pub(crate) pods: Vec<PodId>,
    /// The groups that surely fit it, in whichever zone they launch; spread and affinity aside.
    pub(crate) sure: Vec<usize>,
    /// The groups that may.
    pub(crate) doubtful: Vec<usize>,
    /// The groups that failed to launch while its pods were waiting, earliest first.
    pub(crate) failed: Vec<usize>,
    /// The most that one node can take, whatever its size.
    pub(crate) per_node: u32,
}

impl EquivalentPods<'_> {
    /// Keeps the groups that have not failed its pods, or else the one that did so longest ago.
    ///
    /// Left to the expanders, two broken groups could take turns for ever while a third had recovered.
    pub(crate) fn prefer_unfailed(&self, groups: &mut Vec<usize>) {
        let recency = |group: &usize| self.failed.iter().position(|failed| failed == group);
        let least = groups.iter().map(recency).min();
        groups.retain(|group| Some(recency(group)) == least);
    }
}

/// The pods without a node.
pub(crate) struct PendingPods {
    pub(crate) pending: Vec<PodId>,
    pub(crate) ignored: Vec<(PodId, Ignored)>,
    pub(crate) retry_at: Option<Time>,
}

impl PlanInput<'_> {
    pub(crate) fn ignores(&self, pod: &Pod) -> Option<Ignored> {
        let (state, options) = (pod.state(), self.options);
        let scheduler = pod.policy.scheduler.as_ref().map_or("default-scheduler", |name| name.as_str());
        let is_among = |names: &[String]| names.iter().any(|name| name == scheduler);
        let causes = [
            (state.deleted.is_some(), Ignored::Terminating),
            (pod.policy.daemon, Ignored::DaemonSet),
            (state.gated, Ignored::Gated),
            (state.nominated.is_some(), Ignored::Nominated),
            (pod.priority() < options.expendable_priority_cutoff, Ignored::Expendable),
            (!options.allowed_schedulers.is_empty() && !is_among(&options.allowed_schedulers), Ignored::OtherScheduler),
            (
                options.wait_for_scheduler && state.marked.is_none() && !is_among(&options.bypassed_schedulers),
                Ignored::Unmarked,
            ),
            (self.old_enough_at(pod).is_some(), Ignored::TooNew),
        ];
        causes.into_iter().find(|(holds, _)| *holds && state.unreadable.is_none()).map(|(_, cause)| cause)
    }

    fn old_enough_at(&self, pod: &Pod) -> Option<Time> {
        let delay = self.options.new_pod_delay.max(pod.policy.scale_up_delay);
        pod.created.filter(|_| !delay.is_zero()).map(|created| created + delay).filter(|at| self.now < *at)
    }
}

impl PendingPods {
    pub(crate) fn new(input: &PlanInput<'_>) -> Self {
        let pods = &input.cluster.pods;
        let mut demand = Self { pending: Vec::new(), ignored: Vec::new(), retry_at: None };
        for id in pods.by_name(pods.unbound.iter().copied()) {
            match input.ignores(&pods[id]) {
                Some(cause) => demand.ignored.push((id, cause)),
                None => demand.pending.push(id),
            }
        }
        let too_new = demand.ignored.iter().filter(|(_, cause)| *cause == Ignored::TooNew);
        demand.retry_at = too_new.filter_map(|(id, _)| input.old_enough_at(&pods[*id])).min();
        if input.options.wait_for_scheduler {
            demand.gather(input, GATHER, |_| true);
            demand.gather(input, GATHER_FOR_ACCELERATORS, |pod| {
                pod.spec.requests.extended().iter().any(|(name, _)| is_accelerator(name))
            });
        }
        demand
    }

    /// Holds some pods back while even the oldest of them is new.
    fn gather(&mut self, input: &PlanInput<'_>, wait: Duration, concerns: impl Fn(&Pod) -> bool) {
        let pods = &input.cluster.pods;
        let oldest =
            self.pending.iter().map(|id| &pods[*id]).filter(|pod| concerns(pod)).map(|pod| pod.created).min().flatten();
        if let Some(until) = oldest.map(|created| created + wait).filter(|until| input.now < *until) {
            self.ignored.extend(self.pending.extract_if(.., |id| concerns(&pods[*id])).map(|id| (id, Ignored::TooNew)));
            self.retry_at = self.retry_at.into_iter().chain([until]).min();
        }
    }
}

/// Higher priority goes first, then the pods with the fewest choices, then the largest.
pub(crate) fn batches<'s>(stage: &mut Simulator<'s>, pending: &[PodId]) -> Vec<EquivalentPods<'s>> {
    let (trial, mut batches, mut known) = (&mut stage.trial, Vec::<EquivalentPods<'s>>::new(), HashMap::default());
    let pods = &trial.cluster.pods;
    let failures = stage.survey.fleets.iter().map(|fleet| fleet.memory.launches.failed_at());
    let mut failures: Vec<(Time, usize)> = failures.zip(0..).filter_map(|(at, group)| Some((at?, group))).collect();
    failures.sort_unstable();
    for &id in pending {
        let class = trial.classes.of(&pods[id]);
        let before_its_time = failures.partition_point(|(at, _)| Some(*at) < pods[id].created);
        let position = *known.entry((class.id, pods[id].priority(), before_its_time)).or_insert(batches.len());
        if position == batches.len() {
            let per_node = if class.avoids_itself(HOSTNAME) || !class.spec.ports.is_empty() { 1 } else { u32::MAX };
            let failed = failures[before_its_time..].iter().map(|(_, group)| *group).collect();
            batches.push(EquivalentPods {
                class,
                pods: Vec::new(),
                sure: Vec::new(),
                doubtful: Vec::new(),
                failed,
                per_node,
            });
        }
        batches[position].pods.push(id);
    }
    for batch in &mut batches {
        let search = Search::new(trial, &batch.class);
        for (group, sites) in stage.sites.iter().enumerate().filter(|(_, sites)| !sites.is_empty()) {
            let mut fits = |site: usize, outlook| {
                let may_be_relabelled =
                    || trial.sites[site].forecast.as_ref().is_some_and(|forecast| forecast.fewest_labels.is_some());
                (search.may_use(trial, site) || may_be_relabelled())
                    && trial.check_alone(&batch.class, batch.pods[0], Target::template(site), outlook).is_ok()
            };
            if sites.clone().all(|site| fits(site, Assume::Worst)) {
                batch.sure.push(group);
            } else if sites.clone().any(|site| fits(site, Assume::Best)) {
                batch.doubtful.push(group);
            }
        }
    }
    batches.sort_by_key(|batch| {
        let requests = &batch.class.spec.requests;
        let weight = requests.cpu().saturating_add(requests.memory() / BYTES_PER_MILLICORE);
        (
            Reverse(pods[batch.pods[0]].priority()),
            requests.extended().is_empty(),
            batch.sure.len(),
            batch.per_node,
            Reverse(weight),
        )
    });
    batches
}
