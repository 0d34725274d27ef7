//! Files as people save them give the same plan as clean ones.

use nodecast_core::Kind;
use serde_json::{Value, json};

use crate::sample::*;

fn both_formats(value: &Value) -> [String; 3] {
    [value.to_string(), format!("{value:#}\n"), yaml(value)]
}

fn kind_first(kind: &str, items: Vec<Value>) -> String {
    format!(r#"{{"kind":"{kind}","apiVersion":"v1","items":{}}}"#, json!(without_kinds(items)))
}

fn kind_last(kind: &str, items: Vec<Value>) -> Value {
    json!({"apiVersion": "v1", "items": without_kinds(items), "kind": kind})
}

#[test]
fn any_line_end_and_unicode_encoding() {
    for text in both_formats(&list(objects())) {
        for line_end in ["\n", "\r\n", "\r"] {
            let text = text.replace('\n', line_end);
            let marked = format!("\u{feff}{text}");
            assert_is_the_sample(&read(&text));
            assert_is_the_sample(&read(&marked));
            for order in [u16::to_le_bytes, u16::to_be_bytes] {
                assert_is_the_sample(&read(marked.encode_utf16().flat_map(order).collect::<Vec<_>>()));
            }
        }
    }
}

#[test]
fn lists_one_after_another_in_any_mix_of_formats() {
    for first in both_formats(&list(nodes())) {
        for second in both_formats(&list(pods())) {
            for joint in ["", "\n\n", "\n---\n", "\u{feff}"] {
                assert_is_the_sample(&read(format!("{first}{joint}{second}")));
            }
        }
    }
}

#[test]
fn single_objects_one_after_another() {
    assert_is_the_sample(&read(objects().iter().map(|object| format!("{object}\n")).collect::<String>()));
    for joint in ["", "---\n", "...\n", "---\n# nothing\n---\n"] {
        assert_is_the_sample(&read(objects().iter().map(|object| yaml(object) + joint).collect::<String>()));
    }
}

#[test]
fn bare_arrays_and_lists_within_lists() {
    let pages = vec![list(nodes()), kind_last("PodList", pods())];
    for value in [json!(objects()), json!([nodes(), null, pods()]), json!(pages), list(pages)] {
        both_formats(&value).iter().for_each(|text| assert_is_the_sample(&read(text)));
    }
}

#[test]
fn items_take_their_kind_from_the_list_wherever_it_says_so() {
    assert_is_the_sample(&read(kind_first("NodeList", nodes()) + &kind_first("PodList", pods())));
    // Nothing in their shape says what these are.
    let bare = vec![json!({"metadata": {"name": "shop"}})];
    for text in both_formats(&kind_last("NamespaceList", bare)) {
        assert_eq!(read(text).cluster.count(Kind::Namespace), 1);
    }
}

#[test]
fn items_that_wait_for_their_kind_may_outgrow_memory() {
    let padded = |index| json!({"metadata": {"name": format!("n{index}")}, "padding": "x".repeat(1 << 20)});
    let text = kind_last("NamespaceList", (0..9).map(padded).collect()).to_string();
    assert_eq!(read(text).cluster.count(Kind::Namespace), 9);
}

#[test]
fn objects_with_no_kind_anywhere_are_known_by_shape() {
    for value in [kind_last("List", objects()), json!(without_kinds(objects()))] {
        assert_is_the_sample(&read(value.to_string()));
    }
    let input = read(kind_last("List", vec![json!({"metadata": {"name": "riddle"}})]).to_string());
    assert!(input.findings[0].message.ends_with("have no kind and are left out: 1, starting with riddle"));
}

#[test]
fn other_kinds_and_null_lists_are_passed_over() {
    let others = [
        json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"}}),
        json!({"apiVersion": "v1", "kind": "PodList", "items": null}),
        json!({"apiVersion": "longhorn.io/v1beta2", "kind": "NodeList", "items": without_kinds(vec![node("n2")])}),
        kind_last("PodMetricsList", vec![pod("d")]),
        list(vec![Value::Null]),
    ];
    for other in others {
        assert_is_the_sample(&read(format!("{other}{}", list(objects()))));
        assert_eq!(read(yaml(&other)).cluster.count(Kind::Pod), 0);
    }
}

#[test]
fn a_cluster_info_dump_has_logs_between_its_lists() {
    let log = "==== START logs for container a of pod shop/a ====\n{\"kind\n\0\n==== END logs for container a ====\n";
    for (first, second) in both_formats(&list(nodes())).iter().zip(both_formats(&list(pods()))) {
        assert_is_the_sample(&read(format!("{first}\n{log}{log}{second}")));
    }
}

#[test]
fn of_two_copies_the_newer_wins() {
    let copy = |version: &str| {
        let mut node = node("n1");
        node["metadata"]["resourceVersion"] = version.into();
        node["metadata"]["labels"]["version"] = version.into();
        node
    };
    for copies in [vec![copy("9"), copy("10")], vec![copy("10"), copy("9")]] {
        assert_eq!(read(list(copies).to_string()).cluster.node("n1").unwrap().label("version"), Some("10"));
    }
}

#[test]
fn a_list_whose_last_page_is_missing_is_a_finding() {
    let mut first = kind_last("PodList", pods());
    first["metadata"] = json!({"continue": "more"});
    let findings = read(first.to_string()).findings;
    assert!(findings[0].message.contains("last page is missing"), "{findings:?}");
    assert_eq!(read(format!("{}{first}", kind_last("PodList", vec![]))).findings, []);
}

#[test]
fn the_reader_gets_each_output_whole() {
    let group = json!({"AutoScalingGroupName": "web", "MaxSize": 3});
    let outputs = [
        json!({"AutoScalingGroups": [group], "NextToken": "2"}),
        json!({"AutoScalingGroups": []}),
        json!({"nodegroup": {"labels": {}}}),
    ];
    for format in 0..3 {
        let saved = |value: &Value| both_formats(value)[format].clone();
        let clouds: String = outputs.iter().map(saved).collect();
        let (input, groups) = try_read(saved(&list(nodes())) + &clouds + &saved(&list(pods()))).unwrap();
        assert_is_the_sample(&input);
        assert_eq!(groups.taken, outputs);
        assert_eq!(try_read(saved(&json!([group, group]))).unwrap().1.taken, [group.clone(), group.clone()]);
        assert!(try_read(saved(&json!([]))).unwrap().1.taken.is_empty());
    }
}

#[test]
fn a_deployment_stands_for_its_replicas_and_is_shown_to_the_reader() {
    let template = json!({"metadata": {"labels": {"app": "web"}}, "spec": pod("web")["spec"]});
    let deployment = json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"},
        "spec": {"replicas": 4, "selector": {"matchLabels": {"app": "web"}}, "template": template},
    });
    let mut typed = kind_last("DeploymentList", vec![deployment.clone()]);
    typed["apiVersion"] = "apps/v1".into();
    for text in [yaml(&deployment), typed.to_string()] {
        let (input, groups) = try_read(text).unwrap();
        assert_eq!(plan(&input)["scaleUp"][0]["add"], 4);
        assert_eq!(groups.declined, std::slice::from_ref(&deployment));
    }
}

#[test]
fn a_config_map_is_shown_to_the_reader_with_its_kind() {
    let status = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "status"}, "data": {"a": "b"}});
    for text in [yaml(&status), kind_first("ConfigMapList", vec![status.clone()])] {
        assert_eq!(try_read(text).unwrap().1.declined, std::slice::from_ref(&status));
    }
}
