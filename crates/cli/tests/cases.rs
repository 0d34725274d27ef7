//! Runs the binary on each folder of `cases/` and `e2e/oracle-cases/`, and compares its answers with the case's.
//!
//! The expected outcomes are model-labelled, but for `scheduler-*`, which hold kube-scheduler's own verdicts, and
//! `real-nodes`, which holds published figures. `CASE=name cargo test --test cases` runs the cases whose names contain it.

mod support;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use nodecast_core::parse_amount;
use regex::Regex;
use serde::Deserialize;
use serde_json::Value;
use support::{Run, each, list, nodecast, repository, run_in};

#[derive(Deserialize)]
struct Case {
    #[serde(default)]
    flags: Vec<String>,
    #[serde(default)]
    before: BTreeMap<String, u64>,
    expect: Expected,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Expected {
    sizes: Option<BTreeMap<String, u64>>,
    total: Option<u64>,
    removes: Option<usize>,
    removable: Option<BTreeSet<String>>,
    /// How many instances are ended without a drain.
    ends: Option<usize>,
    #[serde(default)]
    commands: Vec<ExpectedRun>,
    findings: Option<BTreeMap<String, BTreeSet<String>>>,
    clean: Option<bool>,
    allocatable: Option<BTreeMap<String, BTreeMap<String, String>>>,
    median_memory_error: Option<f64>,
    fits_nodes: Option<BTreeMap<String, BTreeSet<String>>>,
}

/// A command line that is run in the case's folder, and patterns for what it prints.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct ExpectedRun {
    run: String,
    exits: Option<Vec<i32>>,
    #[serde(default)]
    says: Vec<String>,
    #[serde(default)]
    omits: Vec<String>,
    most_lines: Option<usize>,
}

#[derive(Default)]
struct Faults(Vec<String>);

impl Faults {
    fn unless(&mut self, holds: bool, fault: String) {
        if !holds {
            self.0.push(fault);
        }
    }
}

#[test]
fn cases() {
    let wanted = std::env::var("CASE").unwrap_or_default();
    let folders = ["crates/cli/tests/cases", "e2e/oracle-cases"].map(|path| fs::read_dir(repository(path)).unwrap());
    let mut checked = 0;
    let mut faults = Vec::new();
    for folder in folders.into_iter().flatten().map(Result::unwrap) {
        let name = folder.file_name().into_string().unwrap();
        if name.contains(&wanted) {
            checked += 1;
            faults.extend(check(&folder.path()).0.iter().map(|fault| format!("{name}: {fault}")));
        }
    }
    faults.sort();
    assert!(checked > 0 && faults.is_empty(), "of {checked} cases:\n{}", faults.join("\n"));
}

fn check(folder: &Path) -> Faults {
    let case: Case = serde_json::from_slice(&fs::read(folder.join("case.json")).unwrap()).unwrap();
    let ask = |verb: &str| {
        let run = run_in(folder, &format!("{verb} -f input -o json {}", case.flags.join(" ")));
        let answer = run.json();
        let has_error = verb == "lint" && each(&answer["findings"], "severity").contains(&"error");
        assert_eq!(run.status, i32::from(has_error), "{verb} on {}", folder.display());
        answer
    };
    let mut faults = Faults::default();
    let expect = &case.expect;
    if expect.sizes.is_some() || expect.total.is_some() || expect.removes.is_some() || expect.ends.is_some() {
        check_plan(&mut faults, &case, &ask("plan"));
    }
    for command in &expect.commands {
        check_command(&mut faults, command, folder);
    }
    if expect.findings.is_some() || expect.clean.is_some() {
        check_findings(&mut faults, expect, list(&ask("lint")["findings"]));
    }
    if let Some(real) = &expect.allocatable {
        check_forecasts(&mut faults, real, expect.median_memory_error, list(&ask("template")["templates"]));
    }
    if let Some(verdicts) = &expect.fits_nodes {
        let answer = ask("explain");
        for (pod, nodes) in verdicts {
            let explained = list(&answer["pods"]).iter().find(|explained| explained["pod"] == *pod);
            let fits = explained.map(|pod| BTreeSet::<String>::deserialize(&pod["fitsNodes"]).unwrap());
            let differing = fits.as_ref().map(|fits| Vec::from_iter(fits.symmetric_difference(nodes)));
            faults.unless(fits.as_ref() == Some(nodes), format!("{pod} differs from the scheduler on {differing:?}"));
        }
    }
    faults
}

fn check_plan(faults: &mut Faults, Case { before, expect, .. }: &Case, plan: &Value) {
    let mut sizes = before.clone();
    for step in list(&plan["scaleUp"]) {
        let size = sizes.get_mut(step["group"].as_str().unwrap()).unwrap();
        let to = *size + step["add"].as_u64().unwrap();
        faults
            .unless(step["from"] == *size && step["to"] == to, format!("{step} does not start from {size} and add up"));
        *size = to;
    }
    // Without a total, a group that is not named keeps its size.
    let mut wanted = if expect.total.is_some() { BTreeMap::new() } else { before.clone() };
    wanted.extend(expect.sizes.clone().unwrap_or_default());
    for (group, size) in wanted {
        faults.unless(sizes[&group] == size, format!("{group} has size {}, not {size}", sizes[&group]));
    }
    let total = sizes.iter().filter(|(group, _)| *group != "system").map(|(_, size)| size).sum::<u64>();
    faults.unless(
        expect.total.is_none_or(|wanted| wanted == total),
        format!("the groups hold {total} nodes, not {:?}", expect.total),
    );
    let going = each(&plan["scaleDown"], "node");
    faults.unless(
        expect.removes.is_none_or(|count| count == going.len()),
        format!("{going:?} would go, not {:?}", expect.removes),
    );
    for node in going {
        faults.unless(expect.removable.as_ref().is_none_or(|nodes| nodes.contains(node)), format!("{node} must stay"));
    }
    let ending = each(&plan["terminate"], "instance");
    faults.unless(
        expect.ends.is_none_or(|count| count == ending.len()),
        format!("{ending:?} would end undrained, not {:?}", expect.ends),
    );
}

fn check_command(faults: &mut Faults, expect: &ExpectedRun, folder: &Path) {
    let line = &expect.run;
    let run = Run::from(nodecast().current_dir(folder).args(shlex::split(line).unwrap()).output().unwrap());
    let exits = expect.exits.as_deref().unwrap_or(&[0]);
    faults.unless(exits.contains(&run.status), format!("`{line}` exits with {}, not {exits:?}", run.status));
    let text = format!("{}{}", run.out, run.err).split_whitespace().collect::<Vec<_>>().join(" ");
    let says = |pattern: &str| Regex::new(pattern).unwrap().is_match(&text);
    for pattern in &expect.says {
        faults.unless(says(pattern), format!("`{line}` does not say /{pattern}/"));
    }
    for pattern in &expect.omits {
        faults.unless(!says(pattern), format!("`{line}` says /{pattern}/"));
    }
    let lines = run.out.lines().count();
    faults.unless(expect.most_lines.is_none_or(|most| lines <= most), format!("`{line}` prints {lines} lines"));
}

fn check_findings(faults: &mut Faults, expect: &Expected, findings: &[Value]) {
    for (code, groups) in expect.findings.iter().flatten() {
        let raised = findings.iter().filter(|finding| finding["code"] == *code);
        let raised: BTreeSet<String> =
            raised.map(|finding| finding["group"].as_str().unwrap_or_default().to_owned()).collect();
        faults.unless(raised == *groups, format!("{code} is raised on {raised:?}, not {groups:?}"));
    }
    for finding in findings.iter().filter(|_| expect.clean == Some(true)) {
        let is_alarm = finding["severity"] == "error"
            || ["tag-misspelt", "tag-invalid", "not-balanced"].iter().any(|code| finding["code"] == *code);
        faults.unless(!is_alarm, format!("a sound set-up has {finding}"));
    }
}

fn check_forecasts(
    faults: &mut Faults,
    real: &BTreeMap<String, BTreeMap<String, String>>,
    median_limit: Option<f64>,
    templates: &[Value],
) {
    let mut memory_errors = Vec::new();
    for (group, amounts) in real {
        let template = templates.iter().rfind(|template| template["group"] == *group).unwrap();
        for (resource, was) in amounts {
            let forecast = template["node"]["status"]["allocatable"][resource].as_str().unwrap_or("0");
            let amount = |quantity| parse_amount(resource, quantity).unwrap() as f64;
            let error = (amount(forecast) / amount(was) - 1.0).abs();
            let tolerance = match resource.as_str() {
                "memory" => 0.07,
                "ephemeral-storage" => 0.005,
                _ => 0.0,
            };
            if resource == "memory" {
                memory_errors.push(error);
            }
            faults.unless(error <= tolerance, format!("{group}: {resource} is forecast as {forecast}, and was {was}"));
        }
    }
    memory_errors.sort_by(f64::total_cmp);
    let median = memory_errors[memory_errors.len() / 2].midpoint(memory_errors[(memory_errors.len() - 1) / 2]);
    faults.unless(median <= median_limit.unwrap_or(0.015), format!("the median memory error is {median:.4}"));
}
