//! Anything else is refused, with the file, the object and the cause.

use nodecast_core::Kind;
use serde_json::json;

use crate::sample::*;

#[test]
fn json_that_is_cut_short_anywhere() {
    let text = list(vec![pod("a")]).to_string();
    for length in 1..text.len() {
        assert_refused(&text.as_bytes()[..length], &["cut short"]);
    }
    assert_refused(&text[..text.find("containers").unwrap()], &["Pod shop/a"]);
}

#[test]
fn a_yaml_list_that_is_cut_short_after_any_line() {
    let text = yaml(&list(objects()));
    let items = text.find("items:").unwrap();
    let kind = text.find("\nkind: List").unwrap();
    for (length, _) in text[..=kind].match_indices('\n').filter(|(length, _)| *length > items) {
        assert_refused(&text[..length], &["cut short"]);
    }
    assert_refused(format!("{}\n{text}", &text[..kind]), &["cut short"]);
}

#[test]
fn a_list_without_a_kind() {
    assert_refused(json!({"apiVersion": "v1", "items": objects()}).to_string(), &["cut short", "no `kind`"]);
}

#[test]
fn broken_json_is_pointed_at() {
    let text = format!("\n\n{:#}", list(objects()));
    let line = text[..text.find("\"1500m\"").unwrap()].lines().count();
    for broken in ["1500m", "\"1500m", "\"1500m\"]", "[\"1500m\"}"] {
        let message = refusal(text.replacen("\"1500m\"", broken, 1));
        let near = [line, line + 1].iter().any(|line| message.starts_with(&format!("line {line},")));
        assert!(near && message.contains("Pod shop/a: not valid JSON"), "{message}");
    }
    assert_eq!(refusal("{\"kind\": \"List\",\n \"items\": [],\n}"), "line 3, column 1: not valid JSON: trailing comma");
}

#[test]
fn broken_yaml_is_pointed_at() {
    let manifest = "\n\napiVersion: v1\nkind: Pod\nmetadata:\n  name: web\nspec:\n";
    assert_refused(format!("{manifest}  a: 1\n\tb: 2\n"), &["line 8,", "Pod web: not valid YAML", "tab"]);
    assert_refused(format!("{manifest}  a: \"b"), &["Pod web", "cut short"]);
    assert_refused(format!("{manifest}  image: {{{{ .Values.image }}}}\n"), &["line 8,", "render it first"]);
    assert_refused(format!("{manifest}spec: {{}}\n"), &["line 8,", "\"spec\" comes twice"]);
    assert_refused(format!("{manifest}  a: &a [*a]\n"), &["line 8,", "alias"]);
    assert_refused(manifest.replace("Pod", "pod"), &["pod web", "write apiVersion: v1, kind: Pod"]);
    assert_refused(manifest.replace("Pod", "Job"), &["Job web", "write apiVersion: batch/v1, kind: Job"]);
}

#[test]
fn a_mistyped_kind_is_not_passed_over() {
    let manifest = |kind| format!("apiVersion: apps/v1\nkind: {kind}\nmetadata: {{name: web}}");
    assert_refused(manifest("DeamonSet"), &["web", "kind: DaemonSet"]);
    assert_refused(manifest("Deployments"), &["web", "kind: Deployment"]);
    assert_refused(manifest("\u{ff24}\u{ff45}ployment"), &["web", "ASCII"]);
}

#[test]
fn a_no_break_space_is_named_unless_it_is_in_a_value() {
    let manifest = "apiVersion: v1\nkind: Namespace\nmetadata:\n  name: web\n  annotations: {a: b\u{a0}c}\n";
    assert_eq!(read(manifest).cluster.count(Kind::Namespace), 1);
    for (plain, pasted) in [(": v1", ":\u{a0}v1"), (": Name", ":\u{a0}Name"), ("  ann", "\u{a0}\u{a0}ann")] {
        assert_refused(manifest.replace(plain, pasted), &["no-break space"]);
    }
}

#[test]
fn useless_files() {
    assert_refused("", &["empty"]);
    assert_refused("\n# nothing\n---\n", &["empty"]);
    assert_refused("{\"name\": \"web\"}", &["holds no Kubernetes object"]);
    assert_refused("[\"web\", \"batch\"]", &["holds no Kubernetes object"]);
    assert_refused("NAME   STATUS\nn1     Ready\n", &["-o json"]);
    assert_refused(b"\x1f\x8b\x08\0\0\0", &["cut short"]);
    assert_refused(b"kind: List\n# caf\xe9\nitems: []", &["line 2, column 6", "UTF-8"]);
    assert_refused("kind: List\n\0items: []", &["line 2, column 1", "UTF-8"]);
    assert_refused("kind: List\nitems: [web]", &["not a list of objects"]);
    assert_refused("kind: List\nitems: {a: b}", &["not a list of objects"]);
    assert!(read_path("no/such/file").unwrap_err().to_string().starts_with("no/such/file: cannot be read: "));
}

#[test]
fn an_unreadable_node_is_an_error_and_an_unreadable_pod_a_finding() {
    let text = list([objects(), vec![pod("d")]].concat()).to_string();
    assert_refused(text.replace("8Gi", "8 GB"), &["n1", "8 GB"]);

    let input = read(text.replacen("1500m", "lots", 1));
    assert_eq!(input.cluster.count(Kind::Node), 1);
    let planned = plan(&input);
    assert_eq!(planned["scaleUp"][0]["add"], 2);
    assert!(planned["findings"].to_string().contains("shop/a"), "{planned}");
}

#[test]
fn the_readers_error_gets_a_place() {
    assert_eq!(refusal("\nAutoScalingGroups: web"), "line 2, column 1: AutoScalingGroups is not a list");
}

#[test]
fn a_name_cannot_move_the_cursor() {
    let message = refusal(node("n\u{1b}[2J\n").to_string().replace("8Gi", "lots"));
    assert!(message.contains("[2J") && !message.contains(char::is_control), "{message:?}");
}
