//! The text that a person on call reads.

mod support;

use std::process::Command;

use serde_json::json;
use support::group::{Asg, LABEL_TAG, pair};
use support::objects::pod;
use support::{Run, folder, list, nodecast, repository, run_in};
use unicode_width::UnicodeWidthStr;

fn on_sample(line: &str) -> Run {
    run_in(repository("examples/sample-cluster"), &format!("{line} -f . --balance-similar-node-groups"))
}

/// Only the line after "fix:", which is a command, may be longer.
fn assert_fits(text: &str) {
    assert!(!text.is_empty());
    for (previous, line) in std::iter::once("").chain(text.lines()).zip(text.lines()) {
        assert!(line.width() <= 100 || previous.trim() == "fix:", "{line}");
    }
}

fn assert_in_order(text: &str, parts: &[&str]) {
    parts.iter().fold(text, |rest, part| {
        rest.split_once(part).unwrap_or_else(|| panic!("no {part:?} in its place in:\n{text}")).1
    });
}

#[test]
fn a_plan_gives_the_answer_then_the_cause_then_the_fix() {
    let text = on_sample("plan").words();
    assert!(text.starts_with("Add 5 nodes across 3 groups. Remove 1 node after a wait."), "{text}");
    assert_in_order(
        &text,
        &["shop/report-0", "node_template", "fix: aws autoscaling", "WASTE", "█", "us-east-1c", "░"],
    );
    assert_in_order(&text, &["shop/web-0 and 3 like it", "Nodes that would go", "in 10m"]);
}

#[test]
fn explain_folds_pods_and_lists_every_blocker() {
    assert_in_order(
        &on_sample("explain").words(),
        &["shop/report-0: fits no node", "fix:", "shop/web-0 and 3 like it: needs a new node"],
    );
    let node = on_sample("explain --node ip-10-0-1-20.ec2.internal").words();
    assert!(node.contains("stays, for 2 reasons") && node.matches("fix:").count() == 2, "{node}");
    assert_in_order(
        &on_sample("explain --node ip-10-0-1-21.ec2.internal").words(),
        &["due to go in 10m", "tools/wiki-0 →"],
    );
}

#[test]
fn text_fits_100_columns_even_with_long_names() {
    let name = format!("eks-{}", "long-".repeat(12));
    let group = Asg { user_data_labels: pair("team", &"x".repeat(63)), ..Asg::new(&name, 'a') };
    let files = folder(&[
        ("aws", &group.documents()),
        ("pods", &[pod(&name, 0, &json!({})), pod(&name, 1, &json!({"a": "b"}))]),
    ]);
    for command in ["plan", "explain", "template", "lint", "lint --for-cluster-autoscaler"] {
        assert_fits(&on_sample(command).out);
        assert_fits(&run_in(&files, &format!("{command} -f .")).out);
    }
}

#[test]
fn colour_is_for_terminals() {
    assert!(!on_sample("plan").out.contains('\u{1b}'));
    let mut forced = nodecast();
    forced.env("CLICOLOR_FORCE", "1").args(["plan", "-f"]).arg(repository("examples/sample-cluster"));
    assert!(Run::from(forced.output().unwrap()).out.contains("\u{1b}[1m"));
}

#[test]
fn the_demo_finds_each_fault_and_places_every_pod() {
    let demo = run_in(".", "demo");
    assert_fits(&demo.out);
    #[rustfmt::skip]
    assert_in_order(&demo.words(), &[
        "1. ", "(source: user-data)", "batch 0 → 1", "node_template", "fix:", "reports 0 → 1",
        "2. ", "(source: remembered)", "Still pending", "(source: tag)", "ml 0 → 1",
        "3. ", "sourceLaunchTemplateId", "count: none", "web-1a 1 → 3", "web-1b 1 → 3", "web-1c 1 → 3",
        "4. ", "api-1b 0 → 1",
        "5. ", "(source: daemonset)", "db-1b 0 → 1",
        "15 of 15 pods have a node",
    ]);
}

const HOSTILE: &str = "x\u{1b}[2J\r\u{9b}1A\u{202e}\n'\"; echo broke out; $(echo broke out) `echo broke out`";

fn hostile_files() -> tempfile::TempDir {
    let mut tags = pair("k8s.io/cluster-autoscaler/node_template/label/team", HOSTILE);
    tags.extend(pair(format!("{LABEL_TAG}note"), HOSTILE));
    let pods = [pod(HOSTILE, 0, &json!({"team": HOSTILE})), pod(HOSTILE, 1, &json!({}))];
    folder(&[
        ("aws", &Asg { tags, ..Asg::new(HOSTILE, 'a') }.documents()),
        ("pods", &pods),
        ("plain", &Asg::new("plain", 'a').documents()),
    ])
}

#[test]
fn hostile_names_cannot_move_the_cursor() {
    let files = hostile_files();
    let commands = ["plan", "explain", "template", "template absent", "lint", "lint --for-cluster-autoscaler"];
    let lines = commands.map(|command| format!("{command} -f aws -f pods"));
    for line in lines.iter().map(String::as_str).chain(["diff -f pods --before plain --after aws"]) {
        for format in ["text", "json"] {
            let run = run_in(&files, &format!("{line} -o {format}"));
            let all = run.out + &run.err;
            assert!(all.contains("broke out"), "{line}: {all}");
            assert!(!all.contains(|c: char| c.is_control() && c != '\n' || c == '\u{202e}'), "{line}: {all:?}");
            assert!(!all.contains("\n'"), "{line}: {all:?}");
        }
    }
    assert_eq!(run_in(&files, "template -f aws -o json").json()["templates"][0]["group"], HOSTILE);
}

#[test]
fn hostile_names_cannot_break_out_of_a_fix() {
    let files = hostile_files();
    let report = run_in(&files, "lint -f aws -f pods -o json").json();
    let fix = list(&report["findings"]).iter().find(|finding| finding["code"] == "tag-misspelt").unwrap()["fix"]
        .as_str()
        .unwrap();
    assert!(run_in(&files, "lint -f aws -f pods").out.lines().any(|line| line.trim() == fix));

    // `aws` is a shell function here, which only counts its calls.
    let script = format!("aws() {{ echo called; }}; {fix}");
    let shell = Run::from(Command::new("bash").args(["-c", &script]).current_dir(&files).output().unwrap());
    assert!(shell.status == 0 && shell.err.is_empty(), "{fix}: {}", shell.err);
    assert!(!shell.out.is_empty() && shell.out.lines().all(|line| line == "called"), "{fix}: {}", shell.out);
}
