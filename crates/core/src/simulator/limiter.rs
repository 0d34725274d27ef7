//! How many nodes each group has and may still get, zone by zone, within the cluster's caps.

use std::collections::BTreeMap;

use crate::reason::{Cap, Reason};
use crate::state::ClusterState;
use crate::template::Template;
use crate::well_known::ACCELERATOR;

/// What the cluster's caps and floors count.
#[derive(Clone, Default)]
pub(crate) struct Totals<'s> {
    pub(crate) nodes: i128,
    pub(crate) cpu_millis: i128,
    pub(crate) memory: i128,
    pub(crate) gpus: BTreeMap<&'s str, i128>,
}

impl<'s> Totals<'s> {
    pub(crate) fn add_node(&mut self, member: &crate::nodes::NodeState<'s>, count: i128) {
        self.nodes += count;
        self.cpu_millis += count * i128::from(member.node.capacity.cpu());
        self.memory += count * i128::from(member.node.capacity.memory());
        if let Some((kind, (_, gpus))) = member.gpu_type.and_then(|kind| Some((kind, member.gpus()?))) {
            *self.gpus.entry(kind).or_default() += count * i128::from(gpus);
        }
    }

    fn add_launches(&mut self, template: &'s Template, count: i128) {
        self.nodes += count;
        self.cpu_millis += count * i128::from(template.largest.cpu_millis);
        self.memory += count * i128::from(template.largest.memory_bytes);
        self.add_gpus(template, count);
    }

    fn add_gpus(&mut self, template: &'s Template, count: i128) {
        if let Some(kind) = template.label(ACCELERATOR) {
            *self.gpus.entry(kind).or_default() += count * i128::from(template.gpus());
        }
    }
}

#[derive(Clone, Default)]
pub(crate) struct GroupCounts {
    /// Nodes in each of its zones: registered, booting, and those of the launches that have been given a zone.
    pub(crate) zones: Vec<u32>,
    /// Nodes on their way before this plan.
    pub(crate) upcoming: u32,
    /// Nodes that this plan orders.
    pub(crate) ordered: u32,
    /// Launches that could land in any of several zones. The first pod to need one decides.
    pub(crate) unzoned: u32,
}

#[derive(Clone)]
pub(crate) struct ResourceLimiter<'s> {
    pub(crate) survey: &'s ClusterState<'s>,
    pub(crate) accounts: Vec<GroupCounts>,
    totals: Totals<'s>,
}

impl<'s> ResourceLimiter<'s> {
    pub(crate) fn new(survey: &'s ClusterState<'s>) -> Self {
        let mut totals = Totals::default();
        survey.members.iter().filter(|member| member.is_counted()).for_each(|member| totals.add_node(member, 1));
        let mut accounts = Vec::new();
        for fleet in &survey.fleets {
            let mut account = GroupCounts {
                zones: vec![0; fleet.templates.len()],
                upcoming: fleet.upcoming(&survey.members),
                ..GroupCounts::default()
            };
            let registered =
                fleet.members(&survey.members).filter(|member| member.is_counted()).map(|member| member.zone);
            let booting = fleet.booting.iter().map(|instance| instance.zone.as_deref().unwrap_or_default());
            registered.chain(booting).filter_map(|zone| fleet.zone_of(zone)).for_each(|zone| account.zones[zone] += 1);
            if let Some(template) = fleet.templates.first() {
                totals.add_launches(
                    template,
                    i128::from(fleet.awaited) + i128::from(fleet.unfilled) + fleet.booting.len() as i128,
                );
                let without_gpus =
                    fleet.members(&survey.members).filter(|member| member.is_upcoming() && member.gpus().is_none());
                totals.add_gpus(template, without_gpus.count() as i128);
            }
            accounts.push(account);
        }
        Self { survey, accounts, totals }
    }

    pub(crate) fn size(&self, group: usize) -> u32 {
        self.survey.fleets[group].size().saturating_add(self.accounts[group].ordered)
    }

    /// How many more nodes a group may get, and the cap that says so if its own maximum does not.
    fn allowance(&self, group: usize) -> (u32, Option<Cap>) {
        let (fleet, options) = (&self.survey.fleets[group], self.survey.input.options);
        let Some(template) = fleet.templates.first() else { return (0, None) };
        let mut least = (fleet.group.max.saturating_sub(self.size(group)), None);
        let mut within = |limit: i128, used: i128, each: i64, cap: &dyn Fn() -> Cap| {
            if each > 0 && limit - used < i128::from(least.0) * i128::from(each) {
                least = (((limit - used).max(0) / i128::from(each)) as u32, Some(cap()));
            }
        };
        let (nodes, step, cores, memory) =
            (options.max_nodes_total, options.max_nodes_per_scale_up, options.cores_total.1, options.memory_total.1);
        within(nodes.into(), self.totals.nodes, (nodes > 0).into(), &|| Cap::Nodes(nodes));
        within(i128::from(cores) * 1000, self.totals.cpu_millis, template.largest.cpu_millis, &|| Cap::Cores(cores));
        within(memory.into(), self.totals.memory, template.largest.memory_bytes, &|| Cap::Memory(memory));
        within(step.into(), self.accounts[group].ordered.into(), (step > 0).into(), &|| Cap::PerScaleUp(step));
        for (kind, &(_, most)) in
            options.gpu_totals.iter().filter(|(kind, _)| template.label(ACCELERATOR) == Some(kind))
        {
            within(most.into(), self.totals.gpus.get(kind.as_str()).copied().unwrap_or(0), template.gpus(), &|| {
                Cap::Gpus(kind.clone(), most)
            });
        }
        least
    }

    pub(crate) fn headroom(&self, group: usize) -> u32 {
        if self.survey.halt.is_some() || self.survey.fleets[group].hold.is_some() { 0 } else { self.allowance(group).0 }
    }

    /// Why a group gets no more nodes.
    pub(crate) fn limit(&self, group: usize) -> Option<Reason> {
        let fleet = &self.survey.fleets[group];
        self.survey.halt.clone().or_else(|| fleet.hold.clone()).or_else(|| match self.allowance(group) {
            (0, cap) => Some(cap.map_or(Reason::MaxSize(fleet.group.max), Reason::Cap)),
            _ => None,
        })
    }

    pub(crate) fn order(&mut self, group: usize, nodes: u32) {
        self.accounts[group].ordered += nodes;
        if let Some(template) = self.survey.fleets[group].templates.first() {
            self.totals.add_launches(template, nodes.into());
        }
    }

    /// The zones in which a group's next node may land.
    pub(crate) fn emptiest(&self, group: usize) -> Vec<usize> {
        let (fleet, zones) = (&self.survey.fleets[group], &self.accounts[group].zones);
        let is_failing =
            |zone: usize| fleet.templates[zone].zone().is_some_and(|name| fleet.failing_zones.contains(name));
        let least = (0..zones.len()).map(|zone| (is_failing(zone), zones[zone])).min();
        (0..zones.len()).filter(|zone| Some((is_failing(*zone), zones[*zone])) == least).collect()
    }

    pub(crate) fn has_node_in_flight(&self, group: usize) -> bool {
        self.accounts[group].upcoming > 0 || self.accounts[group].ordered > 0
    }
}
