//! The trial that a plan works in: every node as it will be, and a site for every template.

mod empty_nodes;
pub(crate) mod limiter;
pub(crate) mod pending;

use std::cmp::Reverse;
use std::ops::Range;

use foldhash::HashMap;

use crate::cluster::pods::PodId;
use crate::nodes::{NodeState, Phase, PlanInput};
use crate::scheduler::{ClassId, NodeId, NodeShape, Scheduler, ShapeId, Stopped};
use crate::state::{ClusterState, GroupState};

pub(crate) struct Simulator<'s> {
    pub(crate) survey: &'s ClusterState<'s>,
    pub(crate) trial: Scheduler<'s>,
    /// The registered nodes, by slot.
    pub(crate) members: Vec<&'s NodeState<'s>>,
    /// For each group, the site of each zone.
    pub(crate) sites: Vec<Range<ShapeId>>,
    /// Pods that are not where the cluster has them: expendable ones take no room, and nominated ones do.
    displaced: Vec<(PodId, Option<NodeId>)>,
}

impl<'s> Simulator<'s> {
    /// Pods try busy nodes first, then vacant ones, then upcoming ones. Vacant nodes come in the order that they had
    /// while they were launches, so that a plan still holds once they have arrived.
    pub(crate) fn new(survey: &'s ClusterState<'s>, by_tier: bool) -> Self {
        let (input, daemons) = (&survey.input, &survey.forecaster.daemons);
        let is_fresh =
            |member: &NodeState<'_>| member.managed.is_some() && (member.is_upcoming() || !member.has_workloads());
        let mut members: Vec<_> = survey.members.iter().filter(|member| !is_fresh(member)).collect();
        let mut fresh = Vec::new();
        for (id, fleet) in survey.fleets.iter().enumerate() {
            let mut own: Vec<_> = fleet.members(&survey.members).filter(|member| is_fresh(member)).collect();
            own.sort_by_key(|member| member.is_upcoming());
            let ranks = fleet.member_ids.len() - own.len()..;
            fresh.extend(own.into_iter().zip(ranks).map(|(member, rank)| {
                ((member.is_upcoming(), Reverse(fleet.priority.filter(|_| by_tier)), rank, id), member)
            }));
        }
        fresh.sort_by_key(|(place, _)| *place);
        members.extend(fresh.into_iter().map(|(_, member)| member));

        let site = |member: &&'s NodeState<'s>| {
            let fleet = member.group().filter(|_| member.is_upcoming()).map(|group| &survey.fleets[group]);
            match fleet.and_then(|fleet| fleet.templates.get(fleet.zone_of(member.zone).unwrap_or(0))) {
                Some(template) => template.site_of_upcoming(member, daemons, input),
                None => NodeShape::real(input.cluster, member.name, member.node),
            }
        };
        let mut trial = Scheduler::new(input.cluster, members.iter().map(site).collect());
        for (slot, member) in members.iter().enumerate() {
            let is_usable = member.phase == Phase::Settled || trial.sites[slot].forecast.is_some();
            trial.set_open(slot, is_usable && member.deletion.is_none());
        }
        let sites = add_templates(survey, &mut trial);
        let pods = &input.cluster.pods;
        let cutoff = input.options.expendable_priority_cutoff;
        let mut displaced = Vec::new();
        if pods.lowest_priority().is_some_and(|lowest| lowest < cutoff) {
            displaced.extend(
                pods.iter()
                    .filter(|(_, pod)| pod.priority() < cutoff && pod.node.is_some() && !pod.finished)
                    .map(|(id, _)| (id, None)),
            );
        }
        displaced.extend(
            trial
                .nominees()
                .into_iter()
                .filter(|(id, _)| pods[*id].priority() >= cutoff)
                .map(|(id, slot)| (id, Some(slot))),
        );
        let mut stage = Self { survey, trial, members, sites, displaced };
        stage.reset();
        stage
    }

    pub(crate) fn reset(&mut self) {
        self.trial.reset();
        self.displaced.iter().for_each(|(pod, slot)| self.trial.shift(*pod, *slot));
    }
}

pub(crate) fn add_templates<'s>(survey: &'s ClusterState<'s>, trial: &mut Scheduler<'s>) -> Vec<Range<ShapeId>> {
    let mut sites = Vec::new();
    for fleet in &survey.fleets {
        let start = trial.sites.len();
        let stopped = stopped_classes(fleet, &survey.input, trial);
        for template in &fleet.templates {
            let mut site = template.site(&survey.forecaster.daemons);
            if let Some(forecast) = &mut site.forecast {
                forecast.empty_nodes = empty_nodes::of(template, fleet, survey);
                forecast.stopped.clone_from(&stopped);
            }
            trial.add_site(site);
        }
        sites.push(start..trial.sites.len());
    }
    sites
}

/// The classes for which a group has launched nodes in vain too often.
fn stopped_classes<'s>(
    fleet: &GroupState<'_>,
    input: &PlanInput<'s>,
    trial: &mut Scheduler<'s>,
) -> HashMap<ClassId, Stopped> {
    let pods = &input.cluster.pods;
    let stopped = |id: &PodId| {
        let attempt = &fleet.attempts[id];
        let until = attempt.stopped_until(input.options.backoff_reset).filter(|until| input.now < *until)?;
        Some(Stopped { orders: attempt.fruitless(), until })
    };
    let ids = pods.by_name(fleet.attempts.keys().copied().filter(|id| stopped(id).is_some()));
    ids.iter().filter_map(|id| Some((trial.classes.of(&pods[*id]).id, stopped(id)?))).collect()
}
