//! `nodecast diff` as a check in CI: on Terraform's own output, on manifests, and on input that was not read.

mod support;

use insta::assert_snapshot;
use serde_json::{Value, json};
use support::group::{Asg, pair};
use support::objects::pod;
use support::world::World;
use support::{Run, each, folder, list, repository, run_in};

const PLANS: [&str; 8] = ["first", "noop", "role", "delete", "team", "target", "late", "size"];

fn on_terraform(line: &str) -> Run {
    run_in(repository("crates/cli/tests/terraform"), line)
}

/// The exit status, and the pods that are stranded or could not be checked.
fn verdict(run: &Run) -> String {
    let report = run.json();
    format!("{} {:?} {:?}", run.status, each(&report["stranded"], "pod"), each(&report["unchecked"], "pod"))
}

#[test]
fn a_plan_gives_the_same_verdict_alone_as_after_its_state() {
    for (plan, expected) in [
        ("noop", "0 [] []"),
        ("size", "0 [] []"),
        ("role", r#"1 ["data/postgres-0"] []"#),
        ("delete", r#"1 ["data/postgres-0"] []"#),
        ("team", r#"1 ["shop/sitemap (CronJob)"] []"#),
        ("target", r#"1 ["shop/sitemap (CronJob)"] []"#),
        ("late", r#"1 [] ["shop/sitemap (CronJob)"]"#),
    ] {
        for sides in ["-f", "--after", "--before state.json.gz --after", "-f state.json.gz --after"] {
            let run = on_terraform(&format!("diff -o json -f apps.yaml {sides} {plan}.json.gz"));
            assert_eq!(verdict(&run), expected, "{sides} {plan}");
        }
    }
}

#[test]
fn a_plan_with_no_change_shows_none() {
    let mut report = on_terraform("diff -o json -f apps.yaml -f noop.json.gz").json();
    assert_eq!(each(&report["unknown"].take(), "code"), ["value-unknown"; 2]);
    assert!(report.as_object().unwrap().values().all(|changes| changes.is_null() || list(changes).is_empty()));
}

#[test]
fn a_first_plan_links_new_groups_to_their_templates_and_subnets() {
    let report = on_terraform("template -o json -f first.json.gz").json();
    let template = |group: &str| list(&report["templates"]).iter().find(|it| it["group"] == group).unwrap();
    let db = template(r#"module.pool["db"].aws_eks_node_group.this"#);
    assert_eq!(db["zone"], "us-east-1b");
    assert!(db["node"]["status"]["capacity"]["ephemeral-storage"].as_str().unwrap().starts_with("104"), "{db}");
    assert_eq!(template("aws_autoscaling_group.web")["node"]["metadata"]["labels"]["team"], "web");

    // A variable picks this group's subnet from a list, and a plan does not show which.
    let findings = on_terraform("lint -o json -f first.json.gz").json()["findings"].take();
    let unknown = list(&findings).iter().filter(|finding| finding["code"] == "zones-unknown");
    assert_eq!(Vec::from_iter(unknown.map(|finding| &finding["group"])), ["aws_autoscaling_group.web"]);
}

#[test]
fn what_terraform_gets_wrong_is_found() {
    for (plan, code) in [("noop", "all-spot"), ("size", "desired-size-reset"), ("team", "template-version-old")] {
        let report = on_terraform(&format!("lint -o json -f {plan}.json.gz")).json();
        assert!(each(&report["findings"], "code").contains(&code), "{plan}: {report}");
    }
}

#[test]
fn no_command_prints_a_secret() {
    // The second is how the user data starts, in base64.
    let secrets = ["hunter2", "IyEvYmlu"];
    for plan in PLANS {
        for command in ["plan -o json", "explain -o json", "template -o json", "lint -o json", "diff -o json"] {
            let run = on_terraform(&format!("{command} -f apps.yaml -f {plan}.json.gz"));
            assert!(run.status < 2 && run.err.is_empty(), "{command} on {plan}: {}", run.err);
            assert!(!secrets.iter().any(|secret| run.out.contains(secret)), "{command} on {plan}");
        }
    }
}

#[test]
fn the_comment_on_a_renamed_label() {
    assert_snapshot!(on_terraform("diff -o markdown -f apps.yaml -f role.json.gz").out);
}

#[test]
fn the_text_on_a_removed_group() {
    assert_snapshot!(on_terraform("diff -f apps.yaml -f delete.json.gz --ignore value-unknown").out);
}

fn group(team: &str) -> Asg {
    Asg { user_data_labels: pair("team", team), ..Asg::new("pool", 'a') }
}

fn workload(kind: &str, replicas: u32, team: &str) -> Value {
    let template = json!({"spec": pod("job", 0, &json!({"team": team}))["spec"]});
    let api_version = if kind == "Rollout" { "argoproj.io/v1alpha1" } else { "apps/v1" };
    let spec = json!({"replicas": replicas, "template": template});
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "job"}, "spec": spec})
}

#[test]
fn a_label_may_be_renamed_on_a_group_and_its_workload_together() {
    for kind in ["Deployment", "StatefulSet", "Rollout"] {
        for replicas in [0, 1] {
            let files = folder(&[
                ("old-group", &group("ml").documents()),
                ("new-group", &group("ai").documents()),
                ("old-app", &[workload(kind, replicas, "ml")]),
                ("new-app", &[workload(kind, replicas, "ai")]),
            ]);
            let status = |after| run_in(&files, &format!("diff -f old-group -f old-app {after}")).status;
            let statuses = ["--after new-group", "--after new-app", "--after new-group --after new-app"].map(status);
            assert_eq!(statuses, [1, 1, 0], "{kind} at {replicas}");
        }
    }
}

#[test]
fn manifests_count_beside_a_snapshot() {
    let files = folder(&[
        ("new-group", &group("ai").documents()),
        ("app", &[workload("Deployment", 2, "ml")]),
        ("typo", &[workload("Deployment", 2, "mk")]),
    ]);
    World::new(vec![group("ml")]).unwrap().save(&files.path().join("saved"));
    let status = |sides| run_in(&files, &format!("diff -f saved {sides}")).status;
    assert_eq!(["--after app", "--after typo", "-f app --after new-group"].map(status), [0, 1, 1]);
}

#[test]
fn a_side_that_yields_nothing_is_an_error_that_says_what_to_run() {
    let settings = [json!({"region": "us-east-1"})];
    let raw_state = [json!({"version": 4, "terraform_version": "1.11.4", "resources": []})];
    let files = folder(&[("aws", &group("ml").documents()), ("settings", &settings), ("raw", &raw_state)]);
    std::fs::create_dir(files.path().join("source")).unwrap();
    std::fs::write(files.path().join("source/main.tf"), "resource \"aws_eks_node_group\" \"db\" {}\n").unwrap();
    for path in ["settings", "raw", "source", "source/main.tf"] {
        for sides in [format!("--before aws --after {path}"), format!("--before {path} --after aws")] {
            let run = run_in(&files, &format!("diff {sides}"));
            assert!(run.status == 2 && run.err.contains("terraform show -json"), "{sides}: {}", run.err);
        }
    }
}

#[test]
fn input_that_was_not_read_fails_until_it_is_waived() {
    let mut node_group = Asg { managed_labels: Some(pair("team", "ml")), ..Asg::new("other", 'a') }.documents();
    node_group.retain(|document| document.get("nodegroup").is_some());
    node_group[0]["nodegroup"]["resources"] = json!({"autoScalingGroups": [{"name": "other"}]});
    let node = [json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n1"}})];
    let copies = [workload("Deployment", 1, "ml"), workload("Deployment", 2, "ml")];
    let extras: [(&str, &[Value]); 4] =
        [("input-empty", &[]), ("pods-missing", &node), ("copies-differ", &copies), ("group-missing", &node_group)];
    for (code, extra) in extras {
        let files = folder(&[("aws", &group("ml").documents()), ("extra", extra)]);
        let run = run_in(&files, "diff -o json -f . --after aws");
        assert_eq!(each(&run.json()["unread"], "code"), [code]);
        assert_eq!(run.status, 1);
        assert_eq!(run_in(&files, &format!("diff -f . --after aws --ignore {code}")).status, 0, "{code}");
    }
}
