//! Lays a template's labels, taints and drivers over one another, weakest source first.

use std::collections::{BTreeMap, BTreeSet};

use super::daemons::Daemon;
use super::disproof::Disproofs;
use super::peers::{KeyValue, Peers};
use super::{Doubt, DoubtCause, Template, sourced};
use crate::inventory::{Evidence, Group, Zone};
use crate::memory::records::ObservedNode;
use crate::node_spec::{Field, Source, Taint};
use crate::options::Options;
use crate::well_known::{HOSTNAME, ZONE};

/// A sighting that a template is made from.
#[derive(Clone, Copy)]
pub(super) struct View<'s> {
    pub(super) seen: &'s ObservedNode,
    pub(super) source: Source,
    pub(super) current: bool,
}

pub(super) fn by_strength(group: &Group) -> Vec<&Evidence> {
    let mut evidence: Vec<_> = group.evidence.iter().collect();
    evidence.sort_by_key(|evidence| evidence.source);
    evidence
}

impl Template {
    /// The labels and taints that the settings give.
    pub(super) fn declared(group: &Group, zone: Option<&Zone>, peers: &Peers<'_>, options: &Options) -> Self {
        let mut template =
            Self { group: group.name.clone(), zone: zone.map(|zone| zone.name.clone()), ..Self::default() };
        template.provenance.names = group.aliases.iter().chain([&group.name]).cloned().collect();
        template.provenance.plain_names = group.plain_names.clone();
        template.provenance.identity_keys = group.identity_keys.clone();
        template.provenance.complete = group.evidence.iter().any(|evidence| evidence.complete);
        template.declare_label(HOSTNAME, None, Source::Synthesized);
        for (key, value) in group.machines.iter().take(1).flat_map(|machine| &machine.labels) {
            if group.machines.iter().all(|machine| machine.labels.contains_key(key)) {
                let shared = group.machines.iter().all(|machine| machine.labels.get(key) == Some(value));
                template.declare_label(key, shared.then_some(value), Source::Synthesized);
            }
        }
        if let Some(zone) = zone {
            template.declare_label(ZONE, Some(&zone.name), Source::Synthesized);
            zone.labels.iter().for_each(|(key, value)| template.declare_label(key, Some(value), Source::Synthesized));
            let id = peers.zone_ids.get(zone.name.as_str()).map(|id| (*id).to_owned());
            if let Some((key, id)) = group.zone_id_label.as_ref().zip(id.as_ref()) {
                template.declare_label(
                    key,
                    Some(id),
                    if zone.id.is_some() { Source::Synthesized } else { Source::Peer },
                );
            }
            template.provenance.zone_id = id;
        }
        for evidence in by_strength(group).into_iter().filter(|evidence| !evidence.unsure) {
            template.declare(group, evidence, options);
        }
        template
    }

    fn declare(&mut self, group: &Group, evidence: &Evidence, options: &Options) {
        let may_be_contradicted = evidence.source == Source::Tag && self.provenance.complete;
        let causes = || group.evidence.iter().filter(|other| other.source == Source::NodeGroup);
        for (key, value) in &evidence.labels {
            let is_place =
                |known: &str| self.zone.as_deref() == Some(known) || self.provenance.zone_id.as_deref() == Some(known);
            let known = self.labels.get(key);
            // A tag cannot move a group's nodes to another zone.
            if known
                .is_some_and(|known| known.source <= Source::Peer && is_place(&known.value) && known.value != *value)
            {
                continue;
            }
            let borne_out = known.is_some_and(|known| known.value == *value && known.source != Source::Tag)
                || self.unknown_labels.contains_key(key);
            if may_be_contradicted && !borne_out && !causes().any(|cause| cause.labels.contains_key(key)) {
                self.alternatives.extend(
                    known.filter(|known| known.source != Source::Tag).map(|known| (key.clone(), known.value.clone())),
                );
                self.doubt(Field::Label(key.clone()), DoubtCause::Contradicted);
            }
            self.declare_label(key, Some(value), evidence.source);
        }
        evidence.unknown_labels.iter().for_each(|key| self.declare_label(key, None, evidence.source));
        for taint in evidence.taints.iter().filter(|taint| !options.is_passing_taint(&taint.key)) {
            let on_node = self.taints.iter().any(|known| known.value.key == taint.key)
                || causes().any(|cause| cause.taints.contains(taint));
            if may_be_contradicted && !on_node {
                self.doubt(Field::Taint(taint.key.clone()), DoubtCause::Contradicted);
            }
            self.set_taint(taint.clone(), evidence.source);
            self.provenance.declared.insert(Field::Taint(taint.key.clone()), evidence.source);
        }
    }

    fn declare_label(&mut self, key: &str, value: Option<&String>, source: Source) {
        self.set_label(key, value.map(String::as_str), source);
        self.provenance.declared.insert(Field::Label(key.to_owned()), source);
    }

    fn set_label(&mut self, key: &str, value: Option<&str>, source: Source) {
        match value {
            Some(value) => drop((
                self.unknown_labels.remove(key),
                self.labels.insert(key.to_owned(), sourced(value.to_owned(), source)),
            )),
            None => drop((self.labels.remove(key), self.unknown_labels.insert(key.to_owned(), source))),
        }
    }

    fn set_taint(&mut self, taint: Taint, source: Source) {
        self.taints.retain(|known| (&known.value.key, known.value.effect) != (&taint.key, taint.effect));
        self.taints.push(sourced(taint, source));
        self.taints.sort_by(|a, b| a.value.cmp(&b.value));
    }

    pub(super) fn doubt(&mut self, field: Field, cause: DoubtCause) {
        self.believe(&field);
        self.doubts.push(Doubt { field, cause });
        self.doubts.sort();
    }

    fn believe(&mut self, field: &Field) {
        self.doubts.retain(|doubt| doubt.field != *field);
    }

    /// Takes out what is disproved, and doubts what was. Once nodes have given their own values, only what they
    /// lacked altogether is taken out.
    pub(super) fn apply_disproofs(&mut self, disproofs: &Disproofs, only_absent: bool) {
        for disproof in disproofs.all.iter().filter(|disproof| disproof.absent || !only_absent) {
            let field = &disproof.field;
            let is_forecast = match field {
                Field::Label(key) => self.labels.contains_key(key),
                Field::Taint(key) => self.taints.iter().any(|taint| taint.value.key == *key),
                Field::Resource(name) => self.allocatable.contains_key(name),
                Field::CsiDriver(name) => self.csi_drivers.contains_key(name),
                Field::Zone(_) => false,
            };
            if !is_forecast {
                continue;
            }
            if !disproofs.holds(disproof) {
                self.doubt(field.clone(), DoubtCause::DisproofExpired);
                continue;
            }
            self.believe(field);
            match field {
                Field::Label(key) => drop(self.labels.remove(key)),
                Field::Taint(key) => self.taints.retain(|taint| taint.value.key != *key),
                Field::Resource(name) => {
                    self.capacity.retain(|known, _| known != name || self.allocatable.remove(name).is_none())
                }
                Field::CsiDriver(name) => self.lacks_drivers.extend(
                    self.csi_drivers.remove_entry(name).map(|(name, _)| name).filter(|_| !self.guessed.contains(field)),
                ),
                Field::Zone(_) => {}
            }
        }
    }

    /// Adds what nodes have shown. A node overrules the settings only through a disproof, which has been heeded by now.
    /// `by_type` are the label keys that depend on which type is launched.
    pub(super) fn observe(&mut self, views: &[View<'_>], by_type: &BTreeSet<&str>, peers: &Peers<'_>) {
        let here: Vec<_> = views.iter().filter(|view| Some(view.seen.zone.as_str()) == self.zone()).copied().collect();
        let views = if here.is_empty() { views } else { &here };
        let Some(&View { seen: first, source, current }) = views.first() else { return };
        self.provenance.seen = true;
        // Old nodes may owe a field to old user data, so it needs a trial if today's is known and lacks it.
        let cause = |field: &Field, complete: bool| {
            let is_lone = views.iter().all(|view| view.seen.on_one_node.contains(field));
            (!current && complete).then_some(DoubtCause::Contradicted).or(is_lone.then_some(DoubtCause::OneNode))
        };
        for key in first.labels.keys().chain(first.varying.keys()).filter(|key| !by_type.contains(key.as_str())) {
            let Some(values) =
                views.iter().map(|view| self.relocated(view.seen, key, peers)).collect::<Option<Vec<_>>>()
            else {
                continue;
            };
            let value = values[0].as_deref().filter(|_| values.iter().all(|value| *value == values[0]));
            let field = Field::Label(key.clone());
            if views.iter().any(|view| view.seen.varying.get(key) == Some(&true)) {
                self.provenance.identity_keys.insert(key.clone());
            }
            match self.labels.get_mut(key) {
                Some(known) if current && Some(known.value.as_str()) == value => {
                    known.source = source;
                    self.doubts.retain(|doubt| doubt.field != field || doubt.cause != DoubtCause::Contradicted);
                }
                Some(_) => {
                    self.alternatives.extend(value.filter(|_| current).map(|value| (key.clone(), value.to_owned())))
                }
                None if self.unknown_labels.contains_key(key) && !current => {}
                None => {
                    let is_only_seen = value.is_some() && !self.provenance.declared.contains_key(&field);
                    self.set_label(key, value, source);
                    if let Some(cause) = cause(&field, self.provenance.complete).filter(|_| is_only_seen) {
                        self.doubt(field, cause);
                    }
                }
            }
        }
        for taint in first.taints.iter().filter(|taint| views.iter().all(|view| view.seen.taints.contains(taint))) {
            let field = Field::Taint(taint.key.clone());
            let known: Vec<_> =
                self.taints.iter().filter(|known| known.value.key == taint.key).map(|known| &known.value).collect();
            let is_declared = self.provenance.declared.contains_key(&field);
            if known.is_empty() || !is_declared || (current && known.iter().all(|known| first.taints.contains(known))) {
                self.set_taint(taint.clone(), source);
                // If today's settings have dropped it, no node would ever be launched to show that.
                let cause = cause(&field, self.provenance.complete).or((!current).then_some(DoubtCause::OlderSettings));
                match cause.filter(|_| !is_declared) {
                    Some(cause) => self.doubt(field, cause),
                    None => self.believe(&field),
                }
            }
        }
    }

    /// A sighting's value for a key, moved to this zone. `Some(None)` if it has the key, and the value is unknown.
    fn relocated(&self, seen: &ObservedNode, key: &str, peers: &Peers<'_>) -> Option<Option<String>> {
        let Some(value) = seen.labels.get(key) else { return seen.varying.contains_key(key).then_some(None) };
        Some(match self.zone() {
            Some(zone) if zone != seen.zone && !seen.zone.is_empty() => match peers.zone_ids.get(seen.zone.as_str()) {
                Some(id) if id == value => self.provenance.zone_id.clone(),
                _ => Some(value.replace(&seen.zone, zone)),
            },
            _ => Some(value.clone()),
        })
    }

    /// Adds the CSI drivers and their topology labels, but for those whose DaemonSets are known not to run here.
    pub(super) fn add_drivers(
        &mut self,
        running: &[&Daemon<'_>],
        with_daemon_sets: &BTreeSet<&str>,
        peers: &Peers<'_>,
    ) {
        let registered: BTreeMap<&str, Option<u32>> = running
            .iter()
            .flat_map(|daemon| &daemon.pod.policy.csi_drivers)
            .map(|(driver, limit)| (driver.as_str(), *limit))
            .collect();
        for name in with_daemon_sets.iter().chain(peers.drivers.keys()).copied().collect::<BTreeSet<&str>>() {
            let (driver, limit) = (peers.drivers.get(name), registered.get(name));
            if limit.is_none() && with_daemon_sets.contains(name) {
                self.lacks_drivers.push(name.to_owned());
                continue;
            }
            let source = if limit.is_some() { Source::DaemonSet } else { Source::Peer };
            self.csi_drivers.insert(name.to_owned(), sourced(limit.copied().flatten(), source));
            let mut fields = vec![Field::CsiDriver(name.to_owned())];
            self.provenance.declared.extend(limit.copied().flatten().map(|_| (fields[0].clone(), source)));
            for (&key, kind) in driver.iter().flat_map(|driver| &driver.keys) {
                let value = match kind {
                    KeyValue::ZoneName => self.zone.clone(),
                    KeyValue::ZoneId => self.provenance.zone_id.clone(),
                    KeyValue::Always(value) => Some((*value).to_owned()),
                    KeyValue::Unknown => None,
                };
                let field = Field::Label(key.to_owned());
                if self.label(key) == value.as_deref() && self.doubt_on(&field) != Some(DoubtCause::DisproofExpired) {
                    self.believe(&field);
                }
                if !self.labels.contains_key(key) && !self.unknown_labels.contains_key(key) {
                    self.set_label(key, value.as_deref(), source);
                    fields.push(field.clone());
                }
                self.provenance.declared.entry(field).or_insert(source);
            }
            if limit.is_none() {
                self.guessed.extend(fields);
            }
        }
    }
}
