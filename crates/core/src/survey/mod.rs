//! The state that every question starts from: nodes matched to groups, launches in flight, and templates.

mod launches;
mod member;
mod priorities;
mod taints;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use foldhash::HashMap;

pub(crate) use self::launches::Upkeep;
pub(crate) use self::member::{Going, Member, Phase};
use crate::cluster::{Cluster, Kind};
use crate::finding::{Finding, Fix, FixWording};
use crate::inventory::{Group, Instance, InstanceState, Inventory};
use crate::memory::Memory;
use crate::memory::records::GroupMemory;
use crate::options::Options;
use crate::plan::NodeCounts;
use crate::reason::Reason;
use crate::template::{Forecaster, Template};
use crate::time::Time;

/// How long a group that has left the inventory is remembered.
const VANISHED_GROUP_LIFETIME: Duration = Duration::from_secs(30 * 24 * 3600);

const JUST_CANCELLED: &str = "its failed launches were just taken back, and its size has to be read again";

/// The circumstances of one planning run.
#[derive(Clone, Copy)]
pub(crate) struct Setting<'c> {
    pub(crate) cluster: &'c Cluster,
    pub(crate) options: &'c Options,
    pub(crate) wording: FixWording,
    pub(crate) now: Time,
    read_at: Time,
    /// False if some instance that seems to have no node may have one after all.
    every_node_is_known: bool,
}

/// A group, with its nodes and what is on its way.
pub(crate) struct Fleet<'c> {
    pub(crate) group: &'c Group,
    pub(crate) memory: GroupMemory,
    /// Positions among the survey's members.
    pub(crate) member_ids: Vec<usize>,
    /// With the orders and terminations that the inventory does not show yet.
    pub(crate) desired: u32,
    /// The size that was read, if an order above it has had no clear answer.
    pub(crate) retry_from: Option<u32>,
    /// Instances whose nodes are expected.
    pub(crate) booting: Vec<&'c Instance>,
    /// Launches whose instances are expected.
    pub(crate) awaited: u32,
    pub(crate) counts: NodeCounts,
    /// One for each zone, by name. None if its size is unknown.
    pub(crate) templates: Vec<Template>,
    /// Zones in which it has lately failed to launch.
    pub(crate) failing_zones: BTreeSet<String>,
    pub(crate) priority: Option<i64>,
    /// Why it does not grow for any pod.
    pub(crate) hold: Option<Reason>,
}

impl<'c> Fleet<'c> {
    fn new(group: &'c Group, memory: GroupMemory) -> Self {
        Self {
            group,
            memory,
            member_ids: Vec::new(),
            desired: group.desired,
            retry_from: None,
            booting: Vec::new(),
            awaited: 0,
            counts: NodeCounts::default(),
            templates: Vec::new(),
            failing_zones: BTreeSet::new(),
            priority: None,
            hold: None,
        }
    }

    pub(crate) fn members<'m>(&self, members: &'m [Member<'c>]) -> impl Iterator<Item = &'m Member<'c>> + Clone {
        self.member_ids.iter().map(|id| &members[*id])
    }

    /// Nodes on their way that have not registered.
    pub(crate) fn yet_to_register(&self) -> u32 {
        self.awaited.saturating_add(self.booting.len() as u32)
    }

    /// Nodes on their way, registered or not.
    pub(crate) fn upcoming(&self, members: &[Member<'c>]) -> u32 {
        self.yet_to_register()
            .saturating_add(self.members(members).filter(|member| member.is_upcoming()).count() as u32)
    }

    /// The position of a zone's template.
    pub(crate) fn zone_of(&self, zone: &str) -> Option<usize> {
        if self.templates.len() == 1 {
            Some(0)
        } else {
            self.templates.iter().position(|template| template.zone() == Some(zone))
        }
    }

    fn find_hold(&self, setting: &Setting<'_>) -> Option<Reason> {
        let unknown = || {
            self.templates.is_empty().then(|| "neither its settings nor a node tell the size of its nodes".to_owned())
        };
        (self.group.unsupported.clone().or_else(unknown).map(Reason::Unsupported))
            .or_else(|| self.group.cannot_grow.clone().map(Reason::Held))
            .or_else(|| self.memory.backoff.as_ref()?.holding(setting.now).map(Reason::Backoff))
            .or_else(|| (self.memory.unfilled > 0).then_some(Reason::Unfilled(self.memory.unfilled)))
            .or_else(|| self.may_miss_cancellation(setting).then(|| Reason::Held(JUST_CANCELLED.to_owned())))
            .or_else(|| brake(&self.counts, setting.options))
    }
}

/// Holds when too many of these nodes are unready.
pub(crate) fn brake(&NodeCounts { unready, registered: total, .. }: &NodeCounts, options: &Options) -> Option<Reason> {
    let too_many = unready > options.ok_unready_count
        && f64::from(unready) * 100.0 > options.max_unready_percentage * f64::from(total);
    too_many.then_some(Reason::Unhealthy { unready, total })
}

pub(crate) struct Survey<'c> {
    pub(crate) setting: Setting<'c>,
    /// All nodes, by name.
    pub(crate) members: Vec<Member<'c>>,
    /// All groups, by name.
    pub(crate) fleets: Vec<Fleet<'c>>,
    pub(crate) forecaster: Forecaster<'c>,
    pub(crate) counts: NodeCounts,
    /// Why nothing at all is scaled.
    pub(crate) halt: Option<Reason>,
    pub(crate) upkeep: Upkeep,
    pub(crate) findings: Vec<Finding>,
    pub(crate) last_planned: Option<Time>,
    vanished: BTreeMap<String, GroupMemory>,
}

impl<'c> Survey<'c> {
    pub(crate) fn new(
        cluster: &'c Cluster,
        inventory: &'c Inventory,
        memory: &Memory,
        (options, wording): (&'c Options, FixWording),
        now: Time,
    ) -> Self {
        let nodes = cluster.nodes.sorted();
        let every_node_is_known =
            cluster.unreadable.get(&Kind::Node).is_none_or(|errors| errors.iter().next().is_none())
                && nodes.iter().all(|(_, node)| !node.provider_id.is_empty());
        let setting = Setting {
            cluster,
            options,
            wording,
            now,
            read_at: inventory.read_at.map_or(now, Time::from),
            every_node_is_known,
        };
        let mut members: Vec<_> =
            nodes.into_iter().map(|((_, name), node)| Member::new(cluster, (name, node), options, now)).collect();

        let mut vanished = memory.groups.clone();
        let groups: BTreeMap<_, _> = inventory.groups.iter().map(|group| (&group.name, group)).collect();
        let mut fleets: Vec<_> = groups
            .into_values()
            .map(|group| Fleet::new(group, vanished.remove(&group.name).unwrap_or_default()))
            .collect();
        vanished.retain(|_, group| now < *group.listed_at.get_or_insert(now) + VANISHED_GROUP_LIFETIME);
        enrol(&mut members, &mut fleets, &setting);

        let (mut upkeep, mut findings) = (Upkeep::default(), inventory.findings.clone());
        let forecaster = Forecaster::new(setting, &members, &fleets);
        for fleet in &mut fleets {
            fleet.square(&members, &setting, &mut upkeep);
            forecaster.forecast(fleet, &mut members, &mut findings);
            let missed_zone = fleet.close_order(&members, &setting, &mut upkeep);
            forecaster.judge_zones(fleet, missed_zone);
            fleet.member_ids.iter().for_each(|id| members[*id].count_in(&mut fleet.counts));
            fleet.hold = fleet.find_hold(&setting);
            fleet.memory.listed_at = Some(now);
            if let Some(Reason::Unsupported(cause)) = &fleet.hold {
                let fix = Fix::advice("size the group in nodes of known types, or take it out of discovery");
                findings.push(
                    Finding::error("unsupported", format!("the group is left alone: {cause}"))
                        .on_group(&fleet.group.name)
                        .fixed_by(fix),
                );
            }
        }
        priorities::rank(cluster, options, &mut fleets, &mut findings);

        let (mut counts, mut managed) = (NodeCounts::default(), NodeCounts::default());
        for fleet in &fleets {
            counts.unregistered += fleet.counts.unregistered;
            counts.long_unregistered += fleet.counts.long_unregistered;
        }
        members.iter().for_each(|member| member.count_in(&mut counts));
        members.iter().filter(|member| member.managed.is_some()).for_each(|member| member.count_in(&mut managed));
        let halt = brake(&managed, options)
            .or_else(|| (!options.scale_up_from_zero && counts.ready == 0).then_some(Reason::NoReadyNode));
        Self {
            setting,
            members,
            fleets,
            forecaster,
            counts,
            halt,
            upkeep,
            findings,
            last_planned: memory.planned_at,
            vanished,
        }
    }

    pub(crate) fn into_memory(self) -> Memory {
        let listed = self.fleets.into_iter().map(|fleet| (fleet.group.name.clone(), fleet.memory));
        Memory::new(self.setting.now, self.vanished.into_iter().chain(listed).collect())
    }
}

/// Matches nodes to instances.
fn enrol<'c>(members: &mut [Member<'c>], fleets: &mut [Fleet<'c>], setting: &Setting<'c>) {
    let mut instances = HashMap::default();
    instances.reserve(members.len());
    for (id, fleet) in fleets.iter_mut().enumerate() {
        launches::prune_endings(&mut fleet.memory, &fleet.group.instances, setting);
        instances.extend(fleet.group.instances.iter().map(|instance| (instance.id.as_str(), (id, instance))));
    }
    for (position, member) in members.iter_mut().enumerate() {
        let provider_id = &*member.node.provider_id;
        let known =
            provider_id.rsplit('/').next().and_then(|id| instances.get(id)).or_else(|| instances.get(provider_id));
        member.managed = known.copied().filter(|_| !provider_id.is_empty());
        if member.phase == Phase::Arriving && member.managed.is_none_or(|(_, instance)| instance.outdated) {
            member.phase = Phase::Settled;
        }
        let Some((id, instance)) = member.managed else { continue };
        let fleet = &mut fleets[id];
        fleet.member_ids.push(position);
        if member.zone.is_empty() {
            member.zone = instance.zone.as_deref().unwrap_or_default();
        }
        if member.instance_type.is_empty() {
            member.instance_type = instance.instance_type.as_deref().unwrap_or_default();
        }
        if instance.state == InstanceState::Parked {
            member.phase = Phase::Parked;
        } else if instance.state == InstanceState::Leaving || fleet.memory.endings.contains_key(&instance.id) {
            member.going = Some(Going::Ending);
        } else if fleet.memory.removals.contains_key(member.name.as_str()) {
            member.going = Some(Going::Draining);
        }
    }
}
