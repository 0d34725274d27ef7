//! The text that a person on call reads. `usage.rs` checks the plan that the manual shows.
//!
//! After a change of wording, `INSTA_UPDATE=always cargo test` rewrites `snapshots/`.

mod support;

use std::process::Command;

use insta::assert_snapshot;
use serde_json::json;
use support::group::{Asg, LABEL_TAG, pair};
use support::objects::pod;
use support::{Run, each, folder, list, nodecast, repository, run_in};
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

#[test]
fn explain_folds_pods() {
    assert_snapshot!(on_sample("explain").out);
}

#[test]
fn explain_gives_every_reason_on_request() {
    assert_snapshot!(on_sample("explain --all").out);
}

#[test]
fn explain_takes_a_namespace_a_workload_or_a_part_of_a_name() {
    let pods = |line: &str| each(&on_sample(&format!("explain -o json {line}")).json()["pods"], "pod").join(" ");
    assert_eq!(pods("-n shop web"), "shop/web-0 shop/web-1 shop/web-2 shop/web-3");
    assert_eq!(pods("epor"), "shop/report-0");
    assert_eq!(pods("-n shop"), pods(""));
    assert_eq!(pods("-n tools"), "");
    assert!(on_sample("explain -n tools").out.starts_with("No pod is pending."));
    assert_eq!(on_sample("explain -o json --node 1-21").json()["node"], "ip-10-0-1-21.ec2.internal");
    let unclear = on_sample("explain --node 1-2");
    assert!(unclear.status == 2 && unclear.err.contains("ip-10-0-1-20.ec2.internal, ip-10-0-1-21"), "{}", unclear.err);
}

#[test]
fn a_long_list_is_cut_short_unless_all_is_asked_for() {
    let pods: Vec<_> = (0..700).map(|app| pod(&format!("app{app}"), 0, &json!({"app": format!("{app}")}))).collect();
    let files = folder(&[("aws", &Asg::new("web", 'a').documents()), ("pods", &pods)]);
    for command in ["plan", "explain"] {
        let shown = |line: String| run_in(&files, &line).out.matches("default/app").count();
        assert_eq!(shown(format!("{command} -f .")), 20);
        assert_eq!(shown(format!("{command} -f . --all")), 700);
    }
}

#[test]
fn explain_lists_every_blocker() {
    assert_snapshot!(on_sample("explain --node ip-10-0-1-20.ec2.internal").out);
}

#[test]
fn explain_says_when_a_node_goes() {
    assert_snapshot!(on_sample("explain --node ip-10-0-1-21.ec2.internal --now 2026-01-02T15:00:00Z").out);
}

#[test]
fn text_fits_100_columns_even_with_long_names() {
    let name = format!("eks-{}", "long-".repeat(12));
    let group = Asg { user_data_labels: pair("team", &"x".repeat(63)), ..Asg::new(&name, 'a') };
    let files = folder(&[
        ("aws", &group.documents()),
        ("pods", &[pod(&name, 0, &json!({})), pod(&name, 1, &json!({"a": "b"}))]),
    ]);
    for command in ["plan", "explain", "explain --all", "template", "lint", "lint --for-cluster-autoscaler"] {
        assert_fits(&on_sample(command).out);
        let text = run_in(&files, &format!("{command} -f .")).out;
        assert_fits(&text);
        assert!(text.split(' ').all(|word| !word.contains("long-") || word.contains(&name)), "a name is cut: {text}");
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
    assert!(demo.words().contains("15 of 15 pods have a node"));
    assert_snapshot!(demo.out);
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
