//! One pod's answer: the verdict, the nearest group and one fix. With `--all`, every group and node too.

use std::collections::BTreeSet;
use std::hash::Hash;

use nodecast_core::{Amounts, Field, Ignored, describe_amount};
use serde::Deserialize;

use crate::commands::refusals::{Cause, write_all, write_brief};
use crate::output::words::{folded, listed, pods_like};
use crate::output::{Page, Tone};

/// A short answer gives so many causes for which a group that fits was passed over.
const MOST_PASSED_OVER: usize = 2;

/// The JSON of an explanation. An older controller sends less of it.
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Pod {
    pod: String,
    class: u32,
    node: Option<String>,
    ignored: Option<Ignored>,
    requests: Amounts,
    planned: Option<Planned>,
    fits_nodes: Vec<String>,
    fits_upcoming: Vec<String>,
    fits_groups: Vec<String>,
    doubts: Vec<Doubt>,
    passed_over: Vec<PassedOver>,
    refusals: Vec<Cause>,
    node_refusals: Vec<NodeRefusal>,
}

/// What the plan does for it, with all the other pending pods.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Planned {
    outcome: String,
    group: Option<String>,
    node: Option<String>,
    refusals: Vec<Cause>,
}

#[derive(Clone, Deserialize)]
struct Doubt {
    group: String,
    fields: Vec<Field>,
}

#[derive(Clone, Deserialize)]
struct PassedOver {
    group: String,
    message: String,
}

#[derive(Clone, Deserialize)]
struct NodeRefusal {
    message: String,
    nodes: Vec<String>,
}

/// Pods that have one answer.
pub(super) struct Alike {
    pub(super) first: Pod,
    pub(super) count: usize,
    /// The groups on whose nodes the plan puts them.
    pub(super) groups: BTreeSet<String>,
}

impl Pod {
    /// It is equal for pods that have one answer.
    pub(super) fn likeness(&self) -> impl Hash + Eq + use<> {
        (self.class, self.node.clone(), self.ignored, self.outcome().map(str::to_owned))
    }

    pub(super) fn planned_group(&self) -> Option<String> {
        self.planned.as_ref()?.group.clone()
    }

    fn outcome(&self) -> Option<&str> {
        self.planned.as_ref().map(|planned| planned.outcome.as_str())
    }

    fn fits_nothing(&self) -> bool {
        self.fits_nodes.is_empty() && self.fits_upcoming.is_empty() && self.fits_groups.is_empty()
    }

    pub(super) fn is_stuck(&self) -> bool {
        match self.outcome() {
            Some(outcome) => outcome == "unschedulable",
            None => self.node.is_none() && self.ignored.is_none() && self.fits_nothing(),
        }
    }

    fn is_in_doubt(&self, group: &str) -> bool {
        self.doubts.iter().any(|doubt| doubt.group == group)
    }
}

impl Alike {
    fn verdict(&self) -> (Tone, String) {
        let pod = &self.first;
        if let Some(node) = &pod.node {
            return (Tone::Good, format!("already on {node}."));
        }
        if let Some(why) = pod.ignored {
            return (Tone::Warning, format!("causes no growth, because {why}."));
        }
        if pod.is_stuck() && pod.fits_nothing() {
            return (Tone::Bad, "fits no node, and no group can grow for it.".to_owned());
        }
        if pod.is_stuck() {
            return (Tone::Bad, "would fit alone, but other pending pods take all the room that there is.".to_owned());
        }
        let Some(planned) = &pod.planned else { return self.verdict_alone() };
        let groups = listed(&Vec::from_iter(&self.groups), 3);
        match planned.outcome.as_str() {
            "fits-existing" => {
                let node = planned.node.as_deref().unwrap_or("an existing node");
                let others = if self.count > 1 { " and other existing nodes" } else { "" };
                (Tone::Good, format!("needs no new node: there is room on {node}{others}."))
            }
            "fits-upcoming" => (Tone::Good, format!("fits a node that is on its way in {groups}.")),
            _ if self.groups.iter().all(|group| pod.is_in_doubt(group)) => {
                (Tone::Warning, format!("may fit a new node of {groups}, and one trial node will tell."))
            }
            _ => (Tone::Good, format!("needs a new node, and gets one from {groups}.")),
        }
    }

    /// An older controller does not say what it plans.
    fn verdict_alone(&self) -> (Tone, String) {
        let pod = &self.first;
        if !pod.fits_nodes.is_empty() {
            (Tone::Good, "fits an existing node, so no group has to grow for one such pod.".to_owned())
        } else if !pod.fits_upcoming.is_empty() {
            (Tone::Good, format!("fits a node that is on its way in {}.", listed(&pod.fits_upcoming, 3)))
        } else if pod.doubts.len() == pod.fits_groups.len() {
            (Tone::Warning, "may fit a new node, and one trial node will tell.".to_owned())
        } else {
            (Tone::Good, format!("needs a new node, and can get one from {}.", listed(&pod.fits_groups, 3)))
        }
    }

    fn passed_over(&self) -> Vec<Vec<&PassedOver>> {
        let others = self.first.passed_over.iter().filter(|other| !self.groups.contains(&other.group));
        folded(others, |other| other.message.clone())
    }
}

pub(super) fn write(page: &mut Page, alike: &Alike) {
    let (tone, verdict) = alike.verdict();
    page.gap();
    page.item(0, tone, pods_like(&alike.first.pod, alike.count), verdict);
    if page.is_full() {
        write_groups(page, alike);
        write_nodes(page, &alike.first);
    } else {
        write_short(page, alike);
    }
}

fn write_short(page: &mut Page, alike: &Alike) {
    let pod = &alike.first;
    if let Some(planned) = pod.planned.as_ref().filter(|_| pod.is_stuck() && !pod.fits_nothing()) {
        write_brief(page, 2, &planned.refusals);
    } else if pod.fits_nothing() {
        write_brief(page, 2, &pod.refusals);
    } else if pod.outcome() == Some("scale-up") {
        write_doubts(page, 2, pod.doubts.iter().filter(|doubt| alike.groups.contains(&doubt.group)));
        let passed_over = alike.passed_over();
        write_passed_over(page, 2, &passed_over[..passed_over.len().min(MOST_PASSED_OVER)]);
    }
}

fn write_doubts<'p>(page: &mut Page, indent: usize, doubts: impl Iterator<Item = &'p Doubt>) {
    for Doubt { group, fields } in doubts {
        let fields: Vec<String> = fields.iter().map(ToString::to_string).collect();
        page.item(indent, Tone::Warning, group, format!("a new node may fit; in doubt: {}", fields.join(", ")));
    }
}

fn write_passed_over(page: &mut Page, indent: usize, folds: &[Vec<&PassedOver>]) {
    for same in folds {
        let groups: Vec<&String> = same.iter().map(|other| &other.group).collect();
        let most = if page.is_full() { groups.len() } else { 3 };
        page.item(indent, Tone::Strong, listed(&groups, most), format!("would fit too, but {}", same[0].message));
    }
}

fn write_groups(page: &mut Page, alike: &Alike) {
    let pod = &alike.first;
    let requests = pod.requests.iter().filter(|(name, amount)| *name != "pods" && **amount > 0);
    let requests: Vec<String> =
        requests.map(|(name, amount)| format!("{name} {}", describe_amount(name, *amount))).collect();
    page.note(2, format!("Requests {}.", if requests.is_empty() { "nothing".to_owned() } else { requests.join(", ") }));
    if let Some(planned) = pod.planned.as_ref().filter(|_| pod.is_stuck() && !pod.fits_nothing()) {
        page.say(2, Tone::Quiet, "With the other pending pods");
        write_all(page, 4, &planned.refusals[..planned.refusals.len().min(1)], true);
    }
    if !pod.fits_groups.is_empty() || !pod.refusals.is_empty() {
        page.say(2, Tone::Quiet, "Groups");
    }
    let passed_over = alike.passed_over();
    let is_passed_over = |group: &str| passed_over.iter().flatten().any(|other| other.group == group);
    let sure: Vec<&String> =
        pod.fits_groups.iter().filter(|group| !pod.is_in_doubt(group) && !is_passed_over(group)).collect();
    if !sure.is_empty() {
        page.item(4, Tone::Good, listed(&sure, sure.len()), "a new node fits");
    }
    write_doubts(page, 4, pod.doubts.iter());
    write_passed_over(page, 4, &passed_over);
    write_all(page, 4, &pod.refusals, pod.doubts.len() == pod.fits_groups.len());
}

fn write_nodes(page: &mut Page, pod: &Pod) {
    if !pod.fits_nodes.is_empty() || !pod.node_refusals.is_empty() {
        page.say(2, Tone::Quiet, "Nodes");
    }
    if !pod.fits_nodes.is_empty() {
        page.item(4, Tone::Good, listed(&pod.fits_nodes, 1), "fits");
    }
    for refusal in &pod.node_refusals {
        page.item(4, Tone::Strong, listed(&refusal.nodes, 1), &refusal.message);
    }
}
