//! Why a node stays, or when it goes.

use std::time::SystemTime;

use serde::Deserialize;

use crate::commands::refusals::Cause;
use crate::output::words::{counted, relative, share_bar};
use crate::output::{Page, Tone};

#[derive(Deserialize)]
pub(super) struct Node {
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

pub(super) fn write(page: &mut Page, node: &Node, now: SystemTime) {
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
