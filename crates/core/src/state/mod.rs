//! The state that every question starts from: nodes matched to groups, launches in flight, and templates.

mod attempts;
mod cleanup;
mod launches;
mod matching;
mod ownership;
mod priorities;
mod returns;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use foldhash::HashMap;

pub(crate) use self::attempts::Attempt;
use self::cleanup::{Evidence, LaunchCleanup};
use self::matching::{Matches, UnmatchedNode};
use self::ownership::{ClusterNames, Presence};
use self::returns::Returns;
use crate::change::FixWording;
use crate::cluster::pods::PodId;
use crate::cluster::{Cluster, Kind};
use crate::finding::{Finding, Fix};
use crate::inventory::{Group, Instance, InstanceState, Inventory};
use crate::memory::Memory;
use crate::memory::launches::Read;
use crate::memory::records::GroupMemory;
use crate::nodes::PlanInput;
use crate::nodes::{Deletion, NodeState, Phase};
use crate::options::Options;
use crate::plan::NodeCounts;
use crate::reason::Reason;
use crate::template::{Forecaster, Template};
use crate::time::Time;

/// How long a group that has left the inventory is remembered.
const VANISHED_GROUP_LIFETIME: Duration = Duration::from_secs(30 * 24 * 3600);

const JUST_CANCELLED: &str = "its failed launches were just taken back, and its size has to be read again";

const MAY_JOIN_ELSEWHERE: &str =
    "it has never had a node here, and its instances match none, so the next may join another cluster";

/// A group, with its nodes and what is on its way.
pub(crate) struct GroupState<'c> {
    pub(crate) group: &'c Group,
    pub(crate) memory: GroupMemory,
    /// Positions among the survey's members.
    pub(crate) member_ids: Vec<usize>,
    /// With the orders and terminations that the inventory does not show yet.
    pub(crate) desired: u32,
    /// Its instances that are in service, less those that we have asked to end.
    pub(crate) running: u32,
    /// The size that was read, if an order above it has had no clear answer.
    pub(crate) retry_from: Option<u32>,
    /// Instances whose nodes are expected.
    pub(crate) booting: Vec<&'c Instance>,
    /// Launches whose instances are expected.
    pub(crate) awaited: u32,
    /// Launches that were written off, and that the cloud is still trying to make.
    pub(crate) unfilled: u32,
    /// Instances of such launches, which may yet join.
    late: u32,
    /// Whether its instances are surely this cluster's.
    is_owned: bool,
    /// Why it is another cluster's, although it still has nodes here.
    foreign: Option<String>,
    may_join_elsewhere: bool,
    /// When the newest instance was listed that has not joined in time and cannot be ended.
    stranded_since: Option<Time>,
    /// A digest of its settings and of the DaemonSets.
    context: String,
    /// The pending pods that it has been grown for.
    pub(crate) attempts: HashMap<PodId, Attempt>,
    pub(crate) counts: NodeCounts,
    /// One for each zone, by name. None if its size is unknown.
    pub(crate) templates: Vec<Template>,
    /// Zones in which it has lately failed to launch.
    pub(crate) failing_zones: BTreeSet<String>,
    pub(crate) priority: Option<i64>,
    /// Why it does not grow for any pod.
    pub(crate) hold: Option<Reason>,
}

impl<'c> GroupState<'c> {
    fn new(group: &'c Group, memory: GroupMemory) -> Self {
        Self {
            group,
            memory,
            member_ids: Vec::new(),
            desired: group.desired,
            retry_from: None,
            booting: Vec::new(),
            running: 0,
            awaited: 0,
            unfilled: 0,
            late: 0,
            is_owned: false,
            foreign: None,
            may_join_elsewhere: false,
            stranded_since: None,
            context: String::new(),
            attempts: HashMap::default(),
            counts: NodeCounts::default(),
            templates: Vec::new(),
            failing_zones: BTreeSet::new(),
            priority: None,
            hold: None,
        }
    }

    pub(crate) fn members<'m>(&self, members: &'m [NodeState<'c>]) -> impl Iterator<Item = &'m NodeState<'c>> + Clone {
        self.member_ids.iter().map(|id| &members[*id])
    }

    /// The size that growth counts from. A cloud launches nothing until the desired size passes what runs.
    pub(crate) fn size(&self) -> u32 {
        self.desired.max(self.running)
    }

    /// Nodes on their way that have not registered.
    pub(crate) fn yet_to_register(&self) -> u32 {
        self.awaited.saturating_add(self.booting.len() as u32)
    }

    /// Nodes on their way, registered or not.
    pub(crate) fn upcoming(&self, members: &[NodeState<'c>]) -> u32 {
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

    fn find_hold(&self, input: &PlanInput<'_>) -> Option<Reason> {
        let unknown = || {
            self.templates.is_empty().then(|| "neither its settings nor a node tell the size of its nodes".to_owned())
        };
        (self.group.unsupported.clone().or_else(unknown).map(Reason::Unsupported))
            .or_else(|| self.group.cannot_grow.clone().or_else(|| self.foreign.clone()).map(Reason::Held))
            .or_else(|| self.memory.launches.backoff(input.now).map(Reason::Backoff))
            .or_else(|| self.may_join_elsewhere.then(|| Reason::Held(MAY_JOIN_ELSEWHERE.to_owned())))
            .or_else(|| (self.unfilled + self.late > 0).then_some(Reason::Unfilled(self.unfilled + self.late)))
            .or_else(|| self.may_miss_cancellation(input).then(|| Reason::Held(JUST_CANCELLED.to_owned())))
            .or_else(|| brake(&self.counts, input.options))
    }

    /// An order is an absolute size, so one made from a read that misses a cancellation would undo it.
    fn may_miss_cancellation(&self, input: &PlanInput<'_>) -> bool {
        self.memory.launches.cancelled_at().is_some_and(|at| input.read.may_miss(at))
    }
}

fn count_in(member: &NodeState<'_>, counts: &mut NodeCounts) {
    if member.node.uncounted {
        return;
    }
    counts.registered += 1;
    *match member.phase {
        _ if member.deletion.is_some() => &mut counts.being_deleted,
        Phase::Settled | Phase::Arriving => &mut counts.ready,
        Phase::Upcoming => &mut counts.not_started,
        Phase::Unready => &mut counts.unready,
        Phase::Parked => &mut counts.suspended,
    } += 1;
    counts.resource_unready +=
        u32::from(member.phase == Phase::Unready && member.lacks_gpu && member.deletion.is_none());
}

/// Holds when too many of these nodes are unready.
pub(crate) fn brake(&NodeCounts { unready, registered: total, .. }: &NodeCounts, options: &Options) -> Option<Reason> {
    let too_many = unready > options.ok_unready_count
        && f64::from(unready) * 100.0 > options.max_unready_percentage * f64::from(total);
    too_many.then_some(Reason::Unhealthy { unready, total })
}

pub(crate) struct ClusterState<'c> {
    pub(crate) input: PlanInput<'c>,
    /// All nodes, by name.
    pub(crate) members: Vec<NodeState<'c>>,
    /// All groups, by name.
    pub(crate) fleets: Vec<GroupState<'c>>,
    pub(crate) forecaster: Forecaster<'c>,
    pub(crate) counts: NodeCounts,
    /// Why nothing at all is scaled.
    pub(crate) halt: Option<Reason>,
    pub(crate) has_priorities: bool,
    pub(crate) cleanup: LaunchCleanup,
    pub(crate) returns: Returns,
    pub(crate) findings: Vec<Finding>,
    pub(crate) last_planned: Option<Time>,
    pub(crate) last_interval: Duration,
    vanished: BTreeMap<String, GroupMemory>,
}

impl<'c> ClusterState<'c> {
    pub(crate) fn new(
        cluster: &'c Cluster,
        inventory: &'c Inventory,
        memory: &Memory,
        (options, wording): (&'c Options, FixWording),
        now: Time,
    ) -> Self {
        let read = Read { began: inventory.read_at.map_or(now, Time::from) };
        let input = PlanInput { cluster, options, wording, now, read };
        let nodes: Vec<_> = cluster.nodes.sorted().into_iter().map(|((_, name), node)| (name, node)).collect();
        let groups: BTreeMap<_, _> = inventory.groups.iter().map(|group| (&group.name, group)).collect();
        let groups: Vec<&Group> = groups.into_values().collect();
        let matches = Matches::new(&nodes, &groups, inventory.provider_id_pattern.as_deref());

        let mut vanished = memory.groups.clone();
        vanished.values_mut().for_each(|group| group.clamp_to(now));
        let mut findings = inventory.findings.clone();
        let (mut fleets, positions) = own_groups(&groups, &matches, &mut vanished, &mut findings);
        vanished.retain(|_, group| now < *group.listed_at.get_or_insert(now) + VANISHED_GROUP_LIFETIME);
        let mut members = Vec::with_capacity(nodes.len());
        for (node, found) in nodes.iter().zip(&matches.of_node) {
            let mut member = NodeState::new(cluster, *node, options, now);
            member.managed = found.and_then(|(group, instance)| Some((positions[group]?, instance)));
            members.push(member);
        }
        match_instances(&mut members, &mut fleets, &input);
        let returns = Returns::find(&mut members, &mut fleets, &memory.away, &input);
        for member in &mut members {
            // No forecast says what to expect of these.
            if member.phase == Phase::Arriving && member.managed.is_none_or(|(_, instance)| instance.outdated) {
                member.phase = Phase::Settled;
            }
        }

        let unreadable = cluster.unreadable.get(&Kind::Node).map(|errors| errors.sorted()).unwrap_or_default();
        let mut unmatched = matches.unmatched.clone();
        unmatched.extend(unreadable.into_iter().map(|((_, name), _)| UnmatchedNode { name, ready_since: None }));
        let is_starting = |node: &&UnmatchedNode<'_>| {
            let position = members.binary_search_by(|member| member.name.as_str().cmp(node.name));
            position.is_ok_and(|position| members[position].phase == Phase::Upcoming)
        };
        let settled_unmatched = unmatched.len() - unmatched.iter().filter(is_starting).count();
        let evidence = Evidence { matches: &matches, unmatched: &unmatched, settled_unmatched };
        let has_attempts = fleets.iter().any(|fleet| !fleet.memory.attempts.is_empty());
        let unbound = if has_attempts { attempts::unbound_by_key(&cluster.pods) } else { HashMap::default() };

        let mut cleanup = LaunchCleanup::default();
        let forecaster = Forecaster::new(input, &members, &fleets);
        for fleet in &mut fleets {
            let without_node = fleet.reconcile(&members, &input, &mut cleanup);
            fleet.clean_up(&without_node, &members, &evidence, &input, &mut cleanup);
            forecaster.forecast(fleet, &mut members, &mut findings);
            let missed_zone = fleet.close_order(&members, &input, &mut cleanup);
            forecaster.judge_zones(fleet, missed_zone);
            fleet.context = forecaster.context(fleet.group);
            fleet.judge_attempts(&unbound, &members, &input);
            fleet.member_ids.iter().for_each(|id| count_in(&members[*id], &mut fleet.counts));
            fleet.hold = fleet.find_hold(&input);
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
        findings.append(&mut cleanup.findings);
        let has_priorities = priorities::rank(cluster, options, &mut fleets, &mut findings);

        let (mut counts, mut managed) = (NodeCounts::default(), NodeCounts::default());
        for fleet in &fleets {
            counts.unregistered += fleet.counts.unregistered;
            counts.long_unregistered += fleet.counts.long_unregistered;
        }
        members.iter().for_each(|member| count_in(member, &mut counts));
        members.iter().filter(|member| member.managed.is_some()).for_each(|member| count_in(member, &mut managed));
        let halt = brake(&managed, options)
            .or_else(|| (!options.scale_up_from_zero && counts.ready == 0).then_some(Reason::NoReadyNode));
        Self {
            input,
            members,
            fleets,
            forecaster,
            counts,
            halt,
            has_priorities,
            cleanup,
            returns,
            findings,
            last_planned: memory.planned_at.map(|at| at.min(now)),
            last_interval: memory.last_interval,
            vanished,
        }
    }

    pub(crate) fn into_memory(self) -> Memory {
        let mut memory = Memory::default();
        memory.planned_at = Some(self.input.now);
        memory.last_interval = self.last_planned.map(|last| self.input.now.since(last)).unwrap_or_default();
        memory.away = self.returns.away;
        memory.groups = self.vanished;
        for mut fleet in self.fleets {
            fleet.store_attempts(&self.input.cluster.pods);
            memory.groups.insert(fleet.group.name.clone(), fleet.memory);
        }
        memory
    }
}

/// The groups to plan with, and the position among them of each listed one. Another cluster's are left out.
fn own_groups<'c>(
    groups: &[&'c Group],
    matches: &Matches<'c>,
    memories: &mut BTreeMap<String, GroupMemory>,
    findings: &mut Vec<Finding>,
) -> (Vec<GroupState<'c>>, Vec<Option<usize>>) {
    let had_a_node = |group: &&Group| memories.get(&group.name).is_some_and(GroupMemory::has_had_a_node);
    let mut presences: Vec<_> =
        groups.iter().map(|group| if had_a_node(group) { Presence::Formerly } else { Presence::Never }).collect();
    for (group, instance) in matches.of_node.iter().flatten() {
        let presence = if instance.outdated { Presence::Outdated } else { Presence::Current };
        presences[*group] = presences[*group].max(presence);
    }
    let mut names = ClusterNames::default();
    groups.iter().zip(&presences).for_each(|(group, presence)| names.learn(group, *presence));

    let mut fleets = Vec::new();
    let mut positions = Vec::new();
    for (group, presence) in groups.iter().zip(presences) {
        let foreign = names.foreign(group);
        if foreign.is_some() && presence < Presence::Outdated {
            // What is wrong with it is for its own cluster to hear.
            findings.retain(|finding| finding.group.as_ref() != Some(&group.name));
            positions.push(None);
        } else {
            let mut fleet = GroupState::new(group, memories.remove(&group.name).unwrap_or_default());
            fleet.memory.had_node = presence > Presence::Never;
            fleet.is_owned = names.owns(group, presence);
            fleet.foreign = foreign.as_ref().map(|finding| finding.message.clone());
            positions.push(Some(fleets.len()));
            fleets.push(fleet);
        }
        findings.extend(foreign);
    }
    (fleets, positions)
}

/// Gives each group its nodes, and each node what its instance says of it.
fn match_instances<'c>(members: &mut [NodeState<'c>], fleets: &mut [GroupState<'c>], input: &PlanInput<'c>) {
    for fleet in fleets.iter_mut() {
        fleet.memory.launches.reconcile_terminations(&fleet.group.instances, input.read, input.now);
    }
    for (position, member) in members.iter_mut().enumerate() {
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
        } else if instance.state == InstanceState::Leaving || fleet.memory.launches.is_terminating(&instance.id) {
            member.deletion = Some(Deletion::Ending);
        } else if fleet.memory.removals.contains_key(member.name.as_str()) {
            member.deletion = Some(Deletion::Draining);
        }
    }
}
