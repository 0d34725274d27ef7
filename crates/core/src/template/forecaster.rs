//! Builds a group's templates from its settings, its nodes and its memory, and tells which young nodes have settled.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use super::daemons::{Daemon, Daemons};
use super::disproof::Disproofs;
use super::draft::{View, by_strength};
use super::observe::observe_all;
use super::peers::Peers;
use super::{Template, context};
use crate::cluster::Kind;
use crate::cluster::intern::Sym;
use crate::cluster::resources::Resources;
use crate::cluster::selector::Requirement;
use crate::finding::Finding;
use crate::inventory::{Group, Zone};
use crate::memory::records::{Disproof, GroupMemory, Newest, ObservedNode};
use crate::node_spec::{Field, Source};
use crate::nodes::{NodeState, Nodes, Phase, PlanInput};

pub(crate) struct Forecaster<'c> {
    pub(super) input: PlanInput<'c>,
    pub(crate) daemons: Daemons<'c>,
    daemon_digest: String,
    pub(super) drivers_with_daemon_sets: BTreeSet<&'c str>,
    pub(super) peers: Peers<'c>,
    /// What pods require of each label key.
    pub(super) selectors: HashMap<&'c str, Vec<&'c Requirement>>,
}

/// A group's templates, and what is to be remembered of it from now on.
pub(crate) struct GroupForecast {
    /// One for each zone, by name. Empty if the size of its nodes is unknown.
    pub(crate) templates: Vec<Template>,
    /// The young nodes that have settled.
    pub(crate) settled: BTreeSet<String>,
    pub(crate) seen: Vec<ObservedNode>,
    pub(crate) newest: Option<Newest>,
    pub(crate) disproofs: Vec<Disproof>,
    pub(crate) findings: Vec<Finding>,
}

/// A trial node that was ordered for one zone, and landed in another.
pub(crate) struct MissedZone {
    pub(crate) zone: String,
    pub(crate) node: String,
}

/// What one set of settled nodes gives.
pub(super) struct Outcome {
    /// What the settings alone give in each zone.
    pub(super) declared: Vec<Template>,
    pub(super) templates: Vec<Template>,
    pub(super) disproofs: Disproofs,
    pub(super) seen: Vec<ObservedNode>,
    pub(super) newest: Option<Newest>,
}

/// All that user data, tags and a node group declare, each field with its value.
pub(super) fn declarations(group: &Group) -> BTreeMap<Field, String> {
    let mut all = BTreeMap::<Field, String>::new();
    for evidence in by_strength(group).into_iter().filter(|evidence| evidence.source >= Source::UserData) {
        all.extend(evidence.labels.iter().map(|(key, value)| (Field::Label(key.clone()), value.clone())));
        all.extend(evidence.resources.iter().map(|(name, amount)| (Field::Resource(name.clone()), amount.to_string())));
        all.extend(evidence.taints.iter().map(|taint| (Field::Taint(taint.key.clone()), taint.to_string())));
    }
    all
}

impl Newest {
    fn declared(&self, field: &Field) -> Option<&String> {
        self.declared.iter().find(|(known, _)| known == field).map(|(_, value)| value)
    }

    /// What was declared then, and is no longer.
    fn withdrawn<'n>(&'n self, now: &'n BTreeMap<Field, String>) -> impl Iterator<Item = &'n Field> {
        self.declared.iter().map(|(field, _)| field).filter(|field| !now.contains_key(field))
    }
}

impl<'c> Forecaster<'c> {
    pub(crate) fn new<'m>(
        input: PlanInput<'c>,
        nodes: &Nodes<'c>,
        groups: impl Iterator<Item = (&'c Group, &'m GroupMemory)>,
    ) -> Self {
        let daemons = Daemons::of(input.cluster);
        let mut selectors = HashMap::<_, Vec<_>>::default();
        for requirement in input.cluster.pods.rules.keys().flat_map(|rules| rules.requirements()) {
            selectors.entry(requirement.key.as_str()).or_default().push(requirement);
        }
        let peers = Peers::new(input.cluster, nodes, &Vec::from_iter(groups));
        Self {
            input,
            drivers_with_daemon_sets: daemons.drivers(),
            daemon_digest: context::of_daemons(&daemons),
            daemons,
            peers,
            selectors,
        }
    }

    /// Young nodes are held to the forecast that the others give. Those that meet it then become evidence themselves.
    pub(crate) fn forecast(&self, group: &Group, memory: &GroupMemory, nodes: &[&NodeState<'c>]) -> GroupForecast {
        let young = || nodes.iter().filter(|node| node.phase == Phase::Arriving);
        // A node that has settled stays so when the forecast changes.
        let mut settled: BTreeSet<String> =
            young().map(|node| node.name.to_string()).filter(|name| memory.settled.contains(name)).collect();
        let build = |settled: &BTreeSet<String>| {
            let is_evidence =
                |node: &&NodeState<'_>| node.phase == Phase::Settled || settled.contains(node.name.as_str());
            self.build(group, memory, &Vec::from_iter(nodes.iter().copied().filter(is_evidence)))
        };

        let mut outcome = build(&settled);
        let settled_before = settled.len();
        settled.extend(
            young().filter(|node| self.has_settled(node, &outcome.templates)).map(|node| node.name.to_string()),
        );
        if settled.len() > settled_before {
            outcome = build(&settled);
        }

        let mut findings = Vec::new();
        self.report(group, &outcome, &mut findings);
        let Outcome { templates, seen, newest, disproofs, .. } = outcome;
        GroupForecast { templates, settled, seen, newest, disproofs: disproofs.all, findings }
    }

    fn has_settled(&self, node: &NodeState<'_>, templates: &[Template]) -> bool {
        let template = templates.iter().find(|template| template.zone() == Some(node.zone)).or(templates.first());
        template.is_none_or(|template| template.is_met_by(node, self.input.cluster.knows(Kind::CsiNode)))
    }

    /// A group's disproofs, with one more for a zone in which it did not launch.
    pub(crate) fn disprove_zone(&self, group: &Group, memory: &GroupMemory, missed: MissedZone) -> Vec<Disproof> {
        let mut disproofs = self.disproofs(group, memory, &declarations(group));
        disproofs.raise(Field::Zone(missed.zone), &missed.node, true);
        disproofs.all
    }

    pub(super) fn disproofs(
        &self,
        group: &Group,
        memory: &GroupMemory,
        declared: &BTreeMap<Field, String>,
    ) -> Disproofs {
        let context = context::of_group(&group.fingerprint, &self.daemon_digest, declared);
        let settings_are_unchanged = memory.newest.as_ref().is_some_and(|newest| {
            newest.declared.iter().map(|(field, value)| (field, value)).eq(declared)
                && memory.seen.iter().any(|seen| seen.is_current(&group.fingerprint))
        });
        Disproofs::new(&memory.disproofs, context, settings_are_unchanged, self.input.now)
    }

    /// A digest that changes whenever the group's settings or a DaemonSet do.
    pub(crate) fn context(&self, group: &Group) -> String {
        context::of_group(&group.fingerprint, &self.daemon_digest, &declarations(group))
    }

    fn build(&self, group: &Group, memory: &GroupMemory, settled: &[&NodeState<'c>]) -> Outcome {
        let PlanInput { options, now, .. } = self.input;
        let blank = GroupMemory::default();
        let memory = if options.forecast_from_settings { &blank } else { memory };
        let settled = if options.forecast_from_settings { &[] } else { settled };
        let declared_now = declarations(group);
        let mut zones: Vec<Option<&Zone>> = group.zones.iter().map(Some).collect();
        zones.sort_by_key(|zone| zone.map(|zone| &zone.name));
        zones.dedup_by_key(|zone| zone.map(|zone| &zone.name));
        zones.extend(zones.is_empty().then_some(None));
        let mut outcome = Outcome {
            declared: zones.into_iter().map(|zone| Template::declared(group, zone, &self.peers, options)).collect(),
            templates: Vec::new(),
            disproofs: self.disproofs(group, memory, &declared_now),
            seen: memory.seen.clone(),
            newest: memory.newest.clone(),
        };
        let mut live = observe_all(settled, &group.fingerprint, &self.input);
        let newest_node = settled.iter().copied().max_by_key(|node| node.birth());
        let arrival = newest_node.filter(|newest_node| {
            memory.newest.as_ref().is_none_or(|newest| newest_node.birth() > (newest.created, newest.node.as_str()))
        });
        if let Some(arrival) = arrival {
            for field in memory.newest.iter().flat_map(|newest| newest.withdrawn(&declared_now)) {
                outcome.seen.iter_mut().for_each(|seen| seen.forget(field));
            }
            let declared = declared_now.clone().into_iter().collect();
            outcome.newest = Some(Newest {
                node: arrival.name.to_string(),
                created: arrival.object.created,
                watched: memory.listed_at.is_some(),
                declared,
            });
        }
        self.remember(&mut outcome, &mut live, settled, arrival, &group.fingerprint);
        outcome.seen.retain(|seen| seen.last_live.is_some_and(|last| now <= last + options.remembered_node_lifetime));

        let newest = outcome.newest.clone().unwrap_or_default();
        let is_newer =
            |field: &Field| declared_now.get(field).is_some_and(|value| newest.declared(field) != Some(value));
        if let Some(newest_node) =
            newest_node.filter(|newest_node| newest_node.name.as_str() == newest.node && !newest_node.is_outdated())
        {
            self.judge(&mut outcome, group, newest_node, is_newer);
            if arrival.is_some() && newest.watched {
                self.judge_undeclared(&mut outcome.disproofs, newest_node, settled);
            }
        }

        let mut remembered = outcome.seen.clone();
        remembered.retain(|seen| {
            !live.iter().any(|live| live.is_of(seen) && (!live.outdated || !seen.is_current(&group.fingerprint)))
        });
        for field in newest.withdrawn(&declared_now) {
            live.iter_mut().chain(&mut remembered).for_each(|seen| seen.forget(field));
        }
        let observed = live.iter().map(|seen| View { seen, source: Source::Observed, current: !seen.outdated });
        let recalled = remembered.iter().map(|seen| View {
            seen,
            source: Source::Remembered,
            current: seen.is_current(&group.fingerprint),
        });
        let views: Vec<_> = observed.chain(recalled).collect();
        let complete = |declared: &Template| {
            self.complete(declared.clone(), (group, settled), &views, &outcome.disproofs, &is_newer)
        };
        outcome.templates = outcome.declared.iter().map(complete).collect::<Option<_>>().unwrap_or_default();
        outcome
    }

    fn complete(
        &self,
        mut template: Template,
        (group, settled): (&Group, &[&NodeState<'c>]),
        views: &[View<'_>],
        disproofs: &Disproofs,
        is_newer: &dyn Fn(&Field) -> bool,
    ) -> Option<Template> {
        let PlanInput { cluster, options, .. } = self.input;
        // Labels come from the best evidence that there is: current before old, and in each zone live before remembered.
        let current = views.iter().any(|view| view.current);
        let is_live_in = |zone: &str| {
            views
                .iter()
                .any(|view| view.current == current && view.source == Source::Observed && view.seen.zone == zone)
        };
        let best: Vec<_> = views
            .iter()
            .filter(|view| view.current == current && (view.source == Source::Observed || !is_live_in(&view.seen.zone)))
            .copied()
            .collect();
        let varies = |key: &&String| {
            group.machines.iter().any(|machine| machine.labels.get(*key) != group.machines[0].labels.get(*key))
        };
        let keys: BTreeSet<_> = group.machines.iter().flat_map(|machine| machine.labels.keys()).collect();
        let by_type = keys.into_iter().filter(varies).map(String::as_str).collect();

        template.apply_disproofs(disproofs, false);
        template.observe(&best, &by_type, &self.peers);
        template.apply_disproofs(disproofs, true);
        let attributes = template.attributes();
        let fewest_taints = template.fewest_taints(&attributes).unwrap_or_else(|| attributes.taints.clone());
        let runs = |daemon: &Daemon<'_>| {
            daemon.runs_on(&attributes.labels, &fewest_taints)
                && (options.force_daemon_sets || !daemon.shuns(cluster, settled))
        };
        let (names, running): (Vec<_>, Vec<_>) = self
            .daemons
            .all
            .iter()
            .filter(|(_, daemon)| runs(daemon))
            .map(|(name, daemon)| (name.clone(), daemon))
            .unzip();
        template.add_drivers(&running, &self.drivers_with_daemon_sets, &self.peers);
        template.size(group, views, &self.peers, is_newer).then_some(())?;
        template.apply_disproofs(disproofs, true);

        let residents = best.first().into_iter().flat_map(|view| &view.seen.residents);
        let mut requests = Resources::of(residents.map(|(name, amount)| (name.as_str(), *amount)), Sym::of);
        running.iter().for_each(|daemon| requests.add(&daemon.pod.spec.requests, 1));
        (template.daemon_sets, template.daemon_requests) = (names, requests.amounts());
        Some(template)
    }
}
