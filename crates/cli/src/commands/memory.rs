//! `nodecast memory`: what the controller has learnt, and how to make it forget.

use std::time::SystemTime;

use nodecast_core::{GroupSummary, Memory, RememberedNode, describe_amount, find_name};
use serde::Serialize;

use crate::args::{Common, MemoryAction, MemoryArgs};
use crate::failure::Failure;
use crate::flags::Settings;
use crate::input::Files;
use crate::live;
use crate::output::words::{counted, listed, relative};
use crate::output::{Answer, Page, Tone};

#[derive(Serialize)]
struct Summary<'a> {
    groups: &'a [GroupSummary],
    #[serde(skip_serializing_if = "Option::is_none")]
    forgotten: Option<&'a String>,
}

pub(crate) fn run(args: &MemoryArgs, settings: &Settings) -> Result<(), Failure> {
    let (answer, (mut memory, now)) = Answer::after(&args.common, || read(&args.common, settings))?;
    let is_live = args.common.files.is_empty() && !settings.dry_run;
    let typed = args.action.as_ref().map(|MemoryAction::Forget { group }| group);
    let forgotten = typed.map(|typed| forget(&mut memory, typed, is_live, now)).transpose()?;
    let forgotten = forgotten.as_ref();
    if is_live && let Some(group) = forgotten {
        live::forget(settings, group)?;
    }
    let groups = memory.summary(now);
    answer.print(&Summary { groups: &groups, forgotten }, |page| match forgotten {
        Some(group) if is_live => {
            page.heading(format!("The controller is asked to forget {group}, and does so in its next loop."))
        }
        Some(group) => {
            page.heading(format!("Nothing was changed. Without {group}, the memory would be as follows."));
            write_memory(page, &groups, now);
        }
        None => write_memory(page, &groups, now),
    })
}

/// Returns the group's whole name.
fn forget(memory: &mut Memory, typed: &str, is_live: bool, now: SystemTime) -> Result<String, Failure> {
    let known: Vec<String> = memory.summary(now).into_iter().map(|summary| summary.group).collect();
    let group = find_name("group", known.iter().map(String::as_str), typed).unwrap_or(typed);
    // `web` may be a group of which nothing is remembered. Forgetting `web-spot` in its place could not be undone.
    if is_live && group != typed {
        return Err(Failure::input(format!("nothing is remembered of {typed}; did you mean {group}? Give it in full")));
    }
    if !memory.forget(group) {
        let hint = if known.is_empty() { "is empty".to_owned() } else { format!("holds {}", listed(&known, 20)) };
        return Err(Failure::input(format!("nothing is remembered of {typed}; the memory {hint}")));
    }
    Ok(group.to_owned())
}

fn read(common: &Common, settings: &Settings) -> Result<(Memory, SystemTime), Failure> {
    if common.files.is_empty() {
        return Ok((live::read_memory(settings)?, common.now.unwrap_or_else(SystemTime::now)));
    }
    let files = Files::read(&common.files, settings)?;
    let memory = files.memory().map_err(Failure::input)?.ok_or_else(|| {
        let name = &settings.status_config_map_name;
        Failure::input(format!("the files hold no snapshot, and no ConfigMap {name} with the key \"memory\""))
    })?;
    Ok((memory, files.time(common.now)))
}

fn write_memory(page: &mut Page, groups: &[GroupSummary], now: SystemTime) {
    let remembered = counted(groups.iter().filter(|group| !group.remembered.is_empty()).count(), "group");
    let disproved = counted(groups.iter().map(|group| group.disproofs.len()).sum::<usize>(), "field");
    let backed_off = counted(groups.iter().filter(|group| group.backoff.is_some()).count(), "group");
    page.heading(format!("{remembered} remembered, {disproved} disproved, {backed_off} backed off."));
    for group in groups {
        page.heading(&group.group);
        if let Some(backoff) = &group.backoff {
            page.item(
                2,
                Tone::Bad,
                "backed off",
                format!("may be tried {}: {}", relative(backoff.until, now), backoff.message),
            );
        }
        for disproof in &group.disproofs {
            let end = relative(disproof.until, now);
            page.item(
                2,
                Tone::Warning,
                "disproved",
                format!("{}, by {}; tried again {end}", disproof.field, disproof.by_node),
            );
        }
        if let Some((from, to)) = group.order {
            page.item(2, Tone::Plain, "ordered", format!("{from} → {to}"));
        }
        group.remembered.iter().for_each(|node| write_node(page, node, now));
    }
}

fn write_node(page: &mut Page, seen: &RememberedNode, now: SystemTime) {
    let age = relative(seen.last_seen, now);
    page.item(2, Tone::Good, "remembered", format!("{} in {}, last seen {age}", seen.instance_type, seen.zone));
    let offered = seen.node.allocatable.iter().filter(|(_, amount)| **amount > 0);
    let lists: [(&str, Vec<String>); 3] = [
        ("allocatable", offered.map(|(name, amount)| format!("{name}={}", describe_amount(name, *amount))).collect()),
        ("taints", seen.node.taints.iter().map(ToString::to_string).collect()),
        ("labels", seen.node.labels.iter().map(|(key, value)| format!("{key}={value}")).collect()),
    ];
    for (name, list) in lists.iter().filter(|(_, list)| !list.is_empty()) {
        page.item(4, Tone::Quiet, name, list.join(", "));
    }
}
