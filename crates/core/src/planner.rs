//! The entry point: pure, synchronous functions of the cluster, the inventory, the memory and the time.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

use crate::balancing::SimilarGroups;
use crate::binpacking::expander::Expander;
use crate::change::FixWording;
use crate::cluster::Cluster;
use crate::cluster::intern::Sym;
use crate::explain::{self, NodeExplanation, PodExplanation, StrandedPod};
use crate::fit::{NotFound, find_pod};
use crate::inventory::Inventory;
use crate::memory::Memory;
use crate::node_spec::Size;
use crate::options::Options;
use crate::plan::{ClusterStatus, GroupStatus, Notice, Plan};
use crate::reason::{Blocker, KeepReason};
use crate::scale_down::ScaleDownPlanner;
use crate::scale_up::{ScaleUpResult, grow};
use crate::simulator::Simulator;
use crate::simulator::pending::PendingPods;
use crate::state::{Attempt, ClusterState, brake};
use crate::step::ScaleDown;
use crate::template::Template;
use crate::{Reason, lint};

/// Makes every decision. The same inputs give the same answer, however the objects arrived.
#[derive(Clone)]
pub struct Planner {
    options: Options,
    wording: FixWording,
    expanders: Option<Vec<Arc<dyn Expander>>>,
}

/// A run up to the end of growth.
struct Grown<'s> {
    stage: Simulator<'s>,
    demand: PendingPods,
    kin: SimilarGroups,
    growth: ScaleUpResult,
}

impl Planner {
    /// A planner with these settings.
    pub fn new(options: Options) -> Self {
        Self { options, wording: |_, _| None, expanders: None }
    }

    /// Its settings.
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// Replaces its settings.
    #[must_use]
    pub fn with_options(self, options: Options) -> Self {
        Self { options, ..self }
    }

    /// Words fixes as one cloud's commands. See [`CloudProvider::fix_wording`](crate::CloudProvider::fix_wording).
    #[must_use]
    pub fn with_fix_wording(self, wording: FixWording) -> Self {
        Self { wording, ..self }
    }

    /// Chooses groups with this chain, in place of [`Options::expanders`].
    #[must_use]
    pub fn with_expanders(self, chain: Vec<Arc<dyn Expander>>) -> Self {
        Self { expanders: Some(chain), ..self }
    }

    /// Decides what to add and what to remove.
    pub fn plan(&self, cluster: &Cluster, inventory: &Inventory, memory: &Memory, now: SystemTime) -> Plan {
        let mut survey = self.survey(cluster, inventory, memory, now);
        let upkeep = std::mem::take(&mut survey.cleanup);
        let Grown { mut stage, demand, kin, growth } = self.grow(&survey);
        let findings = lint::findings(&mut stage, &demand, &growth);
        let shrinkage = ScaleDownPlanner::new(&mut stage, &demand, &growth.steps, None).run(&kin);
        drop(stage);
        let (cluster, groups) = (cluster_status(&survey, shrinkage.paused), group_statuses(&survey, &kin, &growth));
        let is_halted = survey.halt.is_some();
        remember_timers(&mut survey, &shrinkage.steps);
        for &(group, pod) in &growth.ordered_for {
            let attempts = &mut survey.fleets[group].attempts;
            let next = Attempt::after(attempts.remove(&pod), growth.passed_over[group], now.into());
            attempts.insert(pod, next);
        }
        Plan {
            returned: std::mem::take(&mut survey.returns.still_marked),
            scale_up: growth.steps,
            scale_down: shrinkage.steps,
            cancel: upkeep.cancels,
            terminate: if is_halted { Vec::new() } else { upkeep.terminations },
            pods: growth.pods,
            findings,
            notices: upkeep
                .notices
                .into_iter()
                .chain(growth.caps.into_iter().map(|cap| Notice::CapReached { cap }))
                .collect(),
            cluster,
            groups,
            kept: shrinkage.kept,
            retry_at: demand.retry_at.map(Into::into),
            memory: survey.into_memory(),
        }
    }

    /// The node that each group would launch in each of its zones, by name. A group of unknown size has none.
    pub fn templates(
        &self,
        cluster: &Cluster,
        inventory: &Inventory,
        memory: &Memory,
        now: SystemTime,
    ) -> Vec<Template> {
        self.survey(cluster, inventory, memory, now).fleets.into_iter().flat_map(|fleet| fleet.templates).collect()
    }

    /// Judges each of these pods, named `namespace/name`, alone. With none named, it judges every pod without a node.
    pub fn explain(
        &self,
        cluster: &Cluster,
        inventory: &Inventory,
        memory: &Memory,
        now: SystemTime,
        pods: &[String],
    ) -> Result<Vec<PodExplanation>, NotFound> {
        let ids = match pods {
            [] => cluster.pods.by_name(cluster.pods.unbound.iter().copied()),
            named => named.iter().map(|pod| find_pod(cluster, pod)).collect::<Result<_, _>>()?,
        };
        Ok(explain::pods(&self.survey(cluster, inventory, memory, now), &ids))
    }

    /// Gives all that keeps a node, or else its removal.
    pub fn explain_node(
        &self,
        cluster: &Cluster,
        inventory: &Inventory,
        memory: &Memory,
        now: SystemTime,
        node: &str,
    ) -> Result<NodeExplanation, NotFound> {
        let survey = self.survey(cluster, inventory, memory, now);
        let Grown { mut stage, demand, kin, growth } = self.grow(&survey);
        let slot = stage.trial.slot_named(&Sym::of(node)).ok_or_else(|| NotFound::node(node))?;
        let group = stage.members[slot].group().map(|group| survey.fleets[group].group.name.clone());
        let mut shrinker = ScaleDownPlanner::new(&mut stage, &demand, &growth.steps, None);
        let mut reasons = shrinker.every_reason(slot);
        let shrinkage = shrinker.run(&kin);
        let removal = shrinkage.steps.into_iter().find(|step| step.node == node);
        if removal.is_some() || reasons.is_empty() {
            reasons = shrinkage.kept.into_iter().filter(|(kept, _)| kept == node).map(|(_, reason)| reason).collect();
        }
        Ok(NodeExplanation {
            node: node.to_owned(),
            group,
            utilization: shrinker.utilization(slot),
            blockers: shrinker.blockers(slot, reasons),
            removal,
        })
    }

    /// Takes a second look, on fresh state, at a node whose removal has begun, and gives the pods to evict now.
    ///
    /// Its taint, its timers and its utilisation are not held against it. An operator's pause, its annotation, minimum
    /// sizes, its pods, their budgets and the room for them are.
    pub fn recheck(
        &self,
        cluster: &Cluster,
        inventory: &Inventory,
        memory: &Memory,
        now: SystemTime,
        node: &str,
    ) -> Result<ScaleDown, Vec<Blocker>> {
        let survey = self.survey(cluster, inventory, memory, now);
        let Grown { mut stage, demand, growth, .. } = self.grow(&survey);
        let slot = stage
            .trial
            .slot_named(&Sym::of(node))
            .ok_or_else(|| vec![Blocker { reason: KeepReason::Unmanaged, fix: None }])?;
        ScaleDownPlanner::new(&mut stage, &demand, &growth.steps, Some(slot)).second_look(slot)
    }

    /// The running pods that could wake no group if they had to start again, whatever the groups' size limits.
    ///
    /// With [`Options::forecast_from_settings`], this shows what a change of settings would strand at zero.
    pub fn stranded_pods(
        &self,
        cluster: &Cluster,
        inventory: &Inventory,
        memory: &Memory,
        now: SystemTime,
    ) -> Vec<StrandedPod> {
        explain::stranded(&self.survey(cluster, inventory, memory, now))
    }

    fn survey<'c>(
        &'c self,
        cluster: &'c Cluster,
        inventory: &'c Inventory,
        memory: &Memory,
        now: SystemTime,
    ) -> ClusterState<'c> {
        ClusterState::new(cluster, inventory, memory, (&self.options, self.wording), now.into())
    }

    fn grow<'s>(&self, survey: &'s ClusterState<'s>) -> Grown<'s> {
        let chain: Vec<&dyn Expander> = match &self.expanders {
            Some(chain) => chain.iter().map(|expander| &**expander).collect(),
            None => self.options.expanders.iter().map(|strategy| strategy as _).collect(),
        };
        let by_tier = chain.iter().any(|expander| expander.uses_priorities());
        let (mut stage, demand, kin) =
            (Simulator::new(survey, by_tier), PendingPods::new(&survey.input), SimilarGroups::new(survey, by_tier));
        let growth = grow(&mut stage, &demand, &kin, &chain);
        Grown { stage, demand, kin, growth }
    }
}

impl Default for Planner {
    fn default() -> Self {
        Self::new(Options::default())
    }
}

impl fmt::Debug for Planner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Planner").field("options", &self.options).finish_non_exhaustive()
    }
}

/// A node's timer lasts only while it is unneeded in every plan.
fn remember_timers(survey: &mut ClusterState<'_>, unneeded: &[ScaleDown]) {
    let mut timers = BTreeMap::<&str, BTreeMap<_, _>>::new();
    for step in unneeded {
        timers.entry(&step.termination.group).or_default().insert(step.node.clone(), step.since.into());
    }
    let input = survey.input;
    for fleet in &mut survey.fleets {
        fleet.memory.unneeded = timers.remove(fleet.group.name.as_str()).unwrap_or_default();
        fleet.memory.failed_removals.retain(|node, _| input.cluster.node(node).is_some());
        fleet.memory.removal_failures.retain(|node, _| input.cluster.node(node).is_some());
    }
}

fn cluster_status(survey: &ClusterState<'_>, scale_down_paused: bool) -> ClusterStatus {
    let total = |of: fn(&Size) -> i64| {
        survey.members.iter().map(|member| of(&member.node.capacity.size())).fold(0, i64::saturating_add)
    };
    let capacity = Size::new(total(|size| size.cpu_millis), total(|size| size.memory_bytes));
    ClusterStatus {
        nodes: survey.counts,
        capacity,
        healthy: !matches!(survey.halt, Some(Reason::Unhealthy { .. })),
        scale_down_paused,
        has_priorities: survey.has_priorities,
    }
}

fn group_statuses(survey: &ClusterState<'_>, kin: &SimilarGroups, growth: &ScaleUpResult) -> Vec<GroupStatus> {
    let status = |(id, fleet): (usize, &crate::state::GroupState<'_>)| {
        let zones = || {
            fleet
                .templates
                .iter()
                .zip(&growth.zones[id])
                .filter_map(|(template, counts)| Some((template.zone()?.to_owned(), *counts)))
        };
        GroupStatus {
            name: fleet.group.name.clone(),
            min: fleet.group.min,
            max: fleet.group.max,
            desired: fleet.desired,
            nodes: fleet.counts,
            upcoming: fleet.upcoming(&survey.members),
            unfilled: fleet.unfilled,
            priority: fleet.priority,
            healthy: brake(&fleet.counts, survey.input.options).is_none(),
            backoff: fleet.memory.launches.backoff(survey.input.now),
            zones: zones().map(|(zone, (present, _))| (zone, present)).collect(),
            added: zones().map(|(zone, (_, added))| (zone, added)).filter(|(_, added)| *added > 0).collect(),
            similar: kin.similar[id]
                .iter()
                .filter(|other| **other != id)
                .map(|other| survey.fleets[*other].group.name.clone())
                .collect(),
            doubts: fleet
                .templates
                .iter()
                .take(1)
                .flat_map(Template::doubts)
                .map(|doubt| doubt.field.clone())
                .collect(),
        }
    };
    survey.fleets.iter().enumerate().map(status).collect()
}
