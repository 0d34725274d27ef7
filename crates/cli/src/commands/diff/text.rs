//! A difference as text: stranded pods first, since they fail the check.

use crate::commands::refusals::write_refused;
use crate::output::words::{counted, folded, listed};
use crate::output::{Page, Table, Tone};
use nodecast_core::Outcome;
use nodecast_core::diff::{Changed, Diff};

pub(super) fn write(page: &mut Page, difference: &Diff) {
    match difference.stranded.len() {
        0 => page.say(0, Tone::Good, "No pod loses its last group."),
        count => page.say(0, Tone::Bad, format!("{} could no longer wake any group.", counted(count, "pod"))),
    }
    let groups = difference.templates.len() + difference.groups_added.len() + difference.groups_removed.len();
    let steps = difference.scale_up.len() + difference.scale_down.len() + difference.pods.len();
    let verdict = |changed: bool| if changed { "changes" } else { "is the same" };
    let balancing = verdict(!difference.balancing.is_empty());
    let plan = verdict(steps > 0);
    page.line(0, format!("{} changed, balancing {balancing}, and the plan {plan}.", counted(groups, "group")));

    if !difference.stranded.is_empty() {
        page.heading("Stranded pods");
        write_refused(page, difference.stranded.iter().map(|pod| (pod.pod.as_str(), &*pod.refusals)));
    }
    write_groups(page, difference);
    if steps > 0 {
        write_plan(page, difference);
    }
    if !difference.findings_added.is_empty() {
        page.heading("New findings");
        difference.findings_added.iter().for_each(|finding| page.finding(2, finding));
    }
    if !difference.findings_removed.is_empty() {
        page.heading("Findings that are gone");
        difference.findings_removed.iter().for_each(|finding| page.line(2, finding));
    }
}

fn write_groups(page: &mut Page, difference: &Diff) {
    for (title, groups) in [("New groups", &difference.groups_added), ("Removed groups", &difference.groups_removed)] {
        if !groups.is_empty() {
            page.heading(title);
            page.line(2, groups.join(", "));
        }
    }
    for change in &difference.templates {
        page.heading(format!("New nodes of {}", change.group));
        let shown = |value: &Option<String>| value.clone().unwrap_or_else(|| "(none)".to_owned());
        let rows = change.fields.iter().map(|field| [field.name.clone(), shown(&field.before), shown(&field.after)]);
        page.table(2, &Table::new(["FIELD", "BEFORE", "AFTER"], rows));
    }
    if !difference.balancing.is_empty() {
        page.heading("Balancing, under --balance-similar-node-groups");
    }
    page.some_of(&difference.balancing, "pair", |page, changes| {
        for change in changes {
            let pair = listed(&change.groups, 2);
            match &change.difference {
                _ if change.similar => page.item(2, Tone::Good, pair, "now balanced"),
                Some(cause) => page.item(2, Tone::Warning, pair, format!("no longer balanced: {cause}")),
                None => page.item(2, Tone::Warning, pair, "no longer balanced"),
            }
        }
    });
}

fn write_plan(page: &mut Page, difference: &Diff) {
    fn row<T: Copy>(name: String, change: &Changed<T>, word: impl Fn(Option<T>) -> String) -> [String; 3] {
        [name, word(change.before), word(change.after)]
    }
    let growth = |added: Option<u32>| {
        added.map_or("does not grow".to_owned(), |added| format!("adds {}", counted(added, "node")))
    };
    let removal = |goes: Option<bool>| if goes.is_some() { "would go" } else { "stays" }.to_owned();
    let outcome = |outcome: Option<Outcome>| {
        match outcome {
            None => "not pending",
            Some(Outcome::ScaleUp) => "gets a new node",
            Some(Outcome::FitsExisting) => "fits an existing node",
            Some(Outcome::FitsUpcoming) => "fits an ordered node",
            Some(Outcome::Unschedulable) => "nowhere to go",
            Some(_) => "ignored",
        }
        .to_owned()
    };
    let mut rows: Vec<_> = difference.scale_up.iter().map(|group| row(group.name.clone(), group, growth)).collect();
    let pods = folded(&difference.pods, |pod| (pod.before, pod.after));
    rows.extend(
        pods.iter().map(|same| row(listed(&Vec::from_iter(same.iter().map(|pod| &pod.name)), 1), same[0], outcome)),
    );
    rows.extend(difference.scale_down.iter().map(|node| row(node.name.clone(), node, removal)));
    page.heading("The plan");
    page.some_of(&rows, "change", |page, rows| page.table(2, &Table::new(["", "BEFORE", "AFTER"], rows.to_vec())));
}
