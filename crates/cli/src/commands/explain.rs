//! `nodecast explain`. The text is made from the JSON, so a controller's answer reads like a local one.

use std::time::SystemTime;

use nodecast_core::{Amounts, Field, Ignored, PodExplanation, describe_amount};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::refusals::{Cause, write_all};
use crate::args::{ExplainArgs, Format};
use crate::failure::Failure;
use crate::flags::Settings;
use crate::loaded::Loaded;
use crate::output::words::{counted, folded, listed, pods_like, relative, share_bar};
use crate::output::{Answer, Page, Tone};
use crate::{input, live};

#[derive(Serialize, Deserialize)]
struct Pods<T> {
    pods: Vec<T>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Pod {
    pod: String,
    node: Option<String>,
    ignored: Option<Ignored>,
    requests: Amounts,
    fits_nodes: Vec<String>,
    fits_upcoming: Vec<String>,
    fits_groups: Vec<String>,
    doubts: Vec<Doubt>,
    refusals: Vec<Cause>,
    node_refusals: Vec<NodeRefusal>,
}

#[derive(Deserialize)]
struct Doubt {
    group: String,
    fields: Vec<Field>,
}

#[derive(Deserialize)]
struct NodeRefusal {
    message: String,
    nodes: Vec<String>,
}

#[derive(Deserialize)]
struct Node {
    node: String,
    group: Option<String>,
    utilization: f64,
    blockers: Vec<Cause>,
    removal: Option<Removal>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Removal {
    cause: String,
    due: bool,
    due_at: Option<jiff::Timestamp>,
    evictions: Vec<Eviction>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Eviction {
    namespace: String,
    name: String,
    moves_to: Option<String>,
}

pub(crate) fn run(args: &ExplainArgs, settings: &Settings) -> Result<(), Failure> {
    if let Some(url) = &args.controller {
        return ask_controller(args, url);
    }
    let (answer, loaded) = Answer::after(&args.common, || input::load(&args.common, settings, false))?;
    let planner = settings.planner(loaded.options.clone());
    let Loaded { cluster, inventory, memory, .. } = &*loaded;
    let now = loaded.now;
    if let Some(name) = &args.node {
        let explained = planner.explain_node(cluster, inventory, memory, now, name).map_err(Failure::input)?;
        let node = reread(&explained)?;
        return answer.print(&explained, |page| write_node(page, &node, now));
    }
    let pods = planner.explain(cluster, inventory, memory, now, &args.pods).map_err(Failure::input)?;
    let for_text = pods.iter().filter(|_| args.common.output == Format::Text);
    let folds = folded(for_text, |pod: &&PodExplanation| (pod.class, pod.node.clone(), pod.ignored));
    let folds = folds.iter().map(|alike| Ok((reread(alike[0])?, alike.len()))).collect::<Result<_, Failure>>()?;
    answer.print(&Pods { pods }, |page| write_pods(page, folds))
}

fn ask_controller(args: &ExplainArgs, url: &str) -> Result<(), Failure> {
    let (answer, json) = Answer::after(&args.common, || live::explain_remote(url, &args.pods, args.node.as_deref()))?;
    if args.node.is_some() {
        let node = reread(&json)?;
        return answer.print(&json, |page| write_node(page, &node, SystemTime::now()));
    }
    let Pods::<serde_json::Map<String, Value>> { pods } = reread(&json)?;
    let folds = folded(pods, |pod| {
        pod.iter().filter(|(key, _)| *key != "pod").map(|(_, value)| value.to_string()).collect::<String>()
    });
    let folds = folds.iter().map(|alike| Ok((reread(&alike[0])?, alike.len()))).collect::<Result<_, Failure>>()?;
    answer.print(&json, |page| {
        write_pods(page, folds);
        if let Some(omitted) = json["omitted"].as_u64() {
            page.note(0, format!("The controller left out {}: ask about them by name.", counted(omitted, "more pod")));
        }
    })
}

fn reread<T: DeserializeOwned>(answer: &impl Serialize) -> Result<T, Failure> {
    let read = serde_json::to_value(answer).and_then(serde_json::from_value);
    read.map_err(|error| Failure::input(format!("the answer is not one that this version can show: {error}")))
}

impl Pod {
    fn is_stuck(&self) -> bool {
        self.node.is_none()
            && self.ignored.is_none()
            && [&self.fits_nodes, &self.fits_upcoming, &self.fits_groups].iter().all(|fits| fits.is_empty())
    }

    fn verdict(&self) -> (Tone, String) {
        if let Some(node) = &self.node {
            (Tone::Good, format!("already on {node}."))
        } else if let Some(why) = self.ignored {
            (Tone::Warning, format!("causes no growth, because {why}."))
        } else if !self.fits_nodes.is_empty() {
            (Tone::Good, "fits an existing node, so no group has to grow for one such pod.".to_owned())
        } else if !self.fits_upcoming.is_empty() {
            (Tone::Good, format!("fits a node that is on its way in {}.", listed(&self.fits_upcoming, 3)))
        } else if self.is_stuck() {
            (Tone::Bad, "fits no node, and no group can grow for it.".to_owned())
        } else if self.doubts.len() == self.fits_groups.len() {
            (Tone::Warning, "may fit a new node, and one trial node will tell.".to_owned())
        } else {
            (Tone::Good, "needs a new node, and can get one.".to_owned())
        }
    }
}

fn write_pods(page: &mut Page, mut folds: Vec<(Pod, usize)>) {
    if folds.is_empty() {
        page.heading("No pod is pending.");
    }
    folds.sort_by_key(|(pod, _)| !pod.is_stuck());
    for (pod, count) in &folds {
        let (tone, verdict) = pod.verdict();
        page.gap();
        page.item(0, tone, pods_like(&pod.pod, *count), verdict);
        write_pod(page, pod);
    }
}

fn write_pod(page: &mut Page, pod: &Pod) {
    let requests = pod.requests.iter().filter(|(name, amount)| *name != "pods" && **amount > 0);
    let requests: Vec<String> =
        requests.map(|(name, amount)| format!("{name} {}", describe_amount(name, *amount))).collect();
    page.note(2, format!("Requests {}.", if requests.is_empty() { "nothing".to_owned() } else { requests.join(", ") }));
    if !pod.fits_groups.is_empty() || !pod.refusals.is_empty() {
        page.say(2, Tone::Quiet, "Groups");
    }
    let sure: Vec<&String> =
        pod.fits_groups.iter().filter(|group| pod.doubts.iter().all(|doubt| doubt.group != **group)).collect();
    if !sure.is_empty() {
        page.item(4, Tone::Good, listed(&sure, 8), "a new node fits");
    }
    for Doubt { group, fields } in &pod.doubts {
        let fields: Vec<String> = fields.iter().map(ToString::to_string).collect();
        page.item(4, Tone::Warning, group, format!("a new node may fit; in doubt: {}", fields.join(", ")));
    }
    write_all(page, 4, &pod.refusals, sure.is_empty());
    if !pod.fits_nodes.is_empty() || !pod.node_refusals.is_empty() {
        page.say(2, Tone::Quiet, "Nodes");
    }
    if !pod.fits_nodes.is_empty() {
        page.item(4, Tone::Good, listed(&pod.fits_nodes, 1), "fits");
    }
    page.some_of(&pod.node_refusals, "reason", |page, refusals| {
        refusals.iter().for_each(|refusal| page.item(4, Tone::Strong, listed(&refusal.nodes, 1), &refusal.message));
    });
}

fn write_node(page: &mut Page, node: &Node, now: SystemTime) {
    let (tone, verdict) = match &node.removal {
        Some(removal) => {
            let when = match removal.due_at {
                _ if removal.due => "due to go now".to_owned(),
                Some(time) => format!("due to go {}", relative(time.into(), now)),
                None => "due to go once removals are resumed".to_owned(),
            };
            (Tone::Good, format!("{}, and {when}.", removal.cause))
        }
        None => (Tone::Warning, format!("stays, for {}.", counted(node.blockers.len(), "reason"))),
    };
    page.item(0, tone, &node.node, verdict);
    let group = node.group.as_ref().map_or("In no managed group".to_owned(), |group| format!("Group {group}"));
    page.note(2, format!("{group}. Requested: {}", share_bar(node.utilization)));
    for blocker in &node.blockers {
        page.gap();
        page.item(2, Tone::Strong, &blocker.code, &blocker.message);
        page.fix(4, blocker.fix.as_ref());
    }
    let evictions = node.removal.iter().flat_map(|removal| &removal.evictions);
    let moves: Vec<_> = evictions.filter_map(|pod| Some((pod, pod.moves_to.as_ref()?))).collect();
    if !moves.is_empty() {
        page.heading("Its pods have room on other nodes");
        for (pod, node) in moves {
            page.line(2, format!("{}/{} → {node}", pod.namespace, pod.name));
        }
    }
}
