//! Lays what nodes have shown over what the settings give.
//!
//! A node overrules the settings only through a disproof, which has been heeded before this.

use std::collections::BTreeSet;

use super::peers::Peers;
use super::{DoubtCause, Template};
use crate::memory::records::ObservedNode;
use crate::node_spec::{Field, Source, Taint};

/// A sighting that a template is made from.
#[derive(Clone, Copy)]
pub(super) struct View<'s> {
    pub(super) seen: &'s ObservedNode,
    pub(super) source: Source,
    /// Whether it is of today's settings.
    pub(super) current: bool,
}

impl Template {
    /// `views` are all current, or all not. `arrived_with` are the taints that the newest node was seen to join with.
    pub(super) fn observe(&mut self, views: &[View<'_>], arrived_with: &[Taint], peers: &Peers<'_>) {
        let here: Vec<_> = views.iter().filter(|view| Some(view.seen.zone.as_str()) == self.zone()).copied().collect();
        let views = if here.is_empty() { views } else { &here };
        let Some(first) = views.first() else { return };
        self.provenance.seen = true;
        let by_type: BTreeSet<String> = self.choices.iter().flat_map(|choice| choice.labels.keys()).cloned().collect();
        for key in first.seen.labels.keys().chain(first.seen.varying.keys()).filter(|key| !by_type.contains(*key)) {
            self.observe_label(key, views, peers);
        }
        for taint in first.seen.taints.iter().filter(|taint| views.iter().all(|view| view.seen.taints.contains(taint)))
        {
            self.observe_taint(taint, views, arrived_with.contains(taint));
        }
    }

    fn observe_label(&mut self, key: &str, views: &[View<'_>], peers: &Peers<'_>) {
        let values: Option<Vec<_>> = views.iter().map(|view| self.relocated(view.seen, key, peers)).collect();
        let Some(values) = values else { return };
        let View { source, current, .. } = views[0];
        let shared = values[0].as_deref().filter(|_| values.iter().all(|value| *value == values[0]));
        let field = Field::Label(key.to_owned());
        if views.iter().any(|view| view.seen.varying.get(key) == Some(&true)) {
            self.provenance.identity_keys.insert(key.to_owned());
        }
        match self.labels.get_mut(key) {
            Some(known) if current && Some(known.value.as_str()) == shared => {
                known.source = source;
                if matches!(self.doubt_on(&field), Some(DoubtCause::Contradicted | DoubtCause::Unconfirmed)) {
                    self.believe(&field);
                }
            }
            Some(_) => {
                if let Some(shown) = shared.filter(|_| current) {
                    self.alternatives.insert(key.to_owned(), shown.to_owned());
                }
            }
            None if self.unknown_labels.contains_key(key) && !current => {}
            None => {
                self.set_label(key, shared, source);
                if shared.is_none() {
                    self.observe_by_type(key, views, &values);
                } else if let Some(cause) = self.cause_to_doubt(&field, views) {
                    self.doubt(field, cause);
                }
            }
        }
    }

    /// Gives each of a mixed group's types the value that its nodes agree on.
    fn observe_by_type(&mut self, key: &str, views: &[View<'_>], values: &[Option<String>]) {
        // With one node of each type, a value may as well be that node's own.
        if views.iter().any(|view| view.seen.on_one_node.contains(&Field::Label(key.to_owned()))) {
            return;
        }
        for choice in &mut self.choices {
            let of_its_type =
                views.iter().zip(values).filter(|(view, _)| view.seen.instance_type == choice.instance_type);
            let shown: BTreeSet<_> = of_its_type.map(|(_, value)| value).collect();
            if let [Some(value)] = Vec::from_iter(shown)[..] {
                choice.labels.insert(key.to_owned(), value.clone());
            }
        }
    }

    fn observe_taint(&mut self, taint: &Taint, views: &[View<'_>], was_there_on_arrival: bool) {
        let View { seen, source, current } = views[0];
        let field = Field::Taint(taint.key.clone());
        if self.provenance.declared.contains_key(&field) {
            let mut known = self.taints.iter().filter(|known| known.value.key == taint.key).peekable();
            if known.peek().is_none() || (current && known.all(|known| seen.taints.contains(&known.value))) {
                self.set_taint(taint.clone(), source);
                self.believe(&field);
            }
            return;
        }
        // The kubelet was not started with it, so someone added it.
        if current && self.provenance.complete && !was_there_on_arrival {
            return;
        }
        self.set_taint(taint.clone(), source);
        // If today's settings have dropped it, no node would ever be launched to show that.
        match self.cause_to_doubt(&field, views).or((!current).then_some(DoubtCause::OlderSettings)) {
            Some(cause) => self.doubt(field, cause),
            None => self.believe(&field),
        }
    }

    /// Why a field that only nodes show needs a trial.
    fn cause_to_doubt(&self, field: &Field, views: &[View<'_>]) -> Option<DoubtCause> {
        if self.provenance.declared.contains_key(field) {
            None
        } else if !views[0].current && self.provenance.complete {
            // Old nodes may owe it to old user data.
            Some(DoubtCause::Contradicted)
        } else {
            views.iter().all(|view| view.seen.on_one_node.contains(field)).then_some(DoubtCause::OneNode)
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
}
