//! One node, as a tile with a bar for each of CPU, memory and any device.

use maud::{Markup, html};
use nodecast_core::{Amounts, NodeLoad, NodeStage, describe_amount, printable};

/// What the plan says of a registered node.
pub(crate) enum Fate {
    Goes(String),
    Stays(String),
}

pub(crate) fn tile(node: &NodeLoad, fate: Option<&Fate>) -> Markup {
    html! {
        span class={ "node " (class(node, fate)) } title=(description(node, fate)) {
            @for resource in drawn(node) {
                @let present = percent(node, resource, amount(&node.requested, resource));
                i style={ "--now:" (present) "%;--then:" (percent(node, resource, total(node, resource))) "%" } {}
            }
        }
    }
}

/// Nodes that go come first, then the fullest, and those to come last.
pub(crate) fn order(node: &NodeLoad, fate: Option<&Fate>) -> impl Ord + use<> {
    let fullest = drawn(node).map(|resource| percent(node, resource, total(node, resource))).max();
    (!matches!(fate, Some(Fate::Goes(_))), node.stage, std::cmp::Reverse(fullest))
}

pub(crate) fn legend() -> Markup {
    let kinds = [
        ("ready", "stays"),
        ("new", "added"),
        ("upcoming", "on its way"),
        ("going", "removed"),
        ("unready", "unready"),
        ("parked", "parked"),
    ];
    html! {
        p.legend {
            @for (class, words) in kinds {
                span { span class={ "node " (class) } { i style="--now:70%;--then:70%" {} i style="--now:40%;--then:40%" {} } (words) }
            }
        }
        p.quiet { "A tile's bars are its requested CPU, memory and any device. Green is pending pods. Click a tile for more." }
    }
}

fn class(node: &NodeLoad, fate: Option<&Fate>) -> &'static str {
    match node.stage {
        _ if matches!(fate, Some(Fate::Goes(_))) => "going",
        NodeStage::Leaving => "going",
        NodeStage::New => "new",
        NodeStage::Upcoming => "upcoming",
        NodeStage::Unready => "unready",
        NodeStage::Parked => "parked",
        _ => "ready",
    }
}

/// CPU, memory, and the extended resource that is most in demand.
fn drawn(node: &NodeLoad) -> impl Iterator<Item = &str> {
    let offered = node.allocatable.iter().filter(|(name, amount)| name.contains('/') && **amount > 0);
    let wanted = offered.map(|(name, _)| name.as_str()).filter(|name| name.ends_with("/gpu") || total(node, name) > 0);
    ["cpu", "memory"].into_iter().chain(wanted.max_by_key(|name| percent(node, name, total(node, name))))
}

fn amount(amounts: &Amounts, resource: &str) -> i64 {
    amounts.get(resource).copied().unwrap_or(0)
}

fn total(node: &NodeLoad, resource: &str) -> i64 {
    amount(&node.requested, resource).saturating_add(amount(&node.incoming, resource))
}

fn percent(node: &NodeLoad, resource: &str, used: i64) -> u32 {
    match amount(&node.allocatable, resource) {
        offered if offered > 0 => (100.0 * used as f64 / offered as f64).round().clamp(0.0, 100.0) as u32,
        _ => 0,
    }
}

fn description(node: &NodeLoad, fate: Option<&Fate>) -> String {
    let title = match (&node.name, node.stage) {
        (Some(name), _) => name,
        (None, NodeStage::New) => "A node that this plan adds",
        (None, _) => "A node that is on its way",
    };
    let mut lines = vec![title.to_owned(), node.instance_type.clone()];
    for resource in drawn(node).chain(["pods"]) {
        let show = |amounts| describe_amount(resource, amount(amounts, resource));
        let mut line = format!("{resource}: {} of {}", show(&node.requested), show(&node.allocatable));
        if amount(&node.incoming, resource) > 0 {
            line += &format!(", and {} pending", show(&node.incoming));
        }
        lines.push(line);
    }
    match fate {
        Some(Fate::Goes(when)) => lines.push(format!("Goes {when}")),
        Some(Fate::Stays(why)) => lines.push(format!("Stays: {why}")),
        None => {}
    }
    let lines: Vec<_> = lines.iter().filter(|line| !line.is_empty()).map(|line| printable(line)).collect();
    lines.join("\n")
}
