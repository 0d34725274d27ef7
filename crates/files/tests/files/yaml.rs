//! YAML as people type it.

use serde_json::{Value, json};

use crate::sample::*;

/// What the reader is given for a hand-written document.
#[track_caller]
fn as_json(body: &str) -> Value {
    let indented: String = body.lines().map(|line| format!("  {line}\n")).collect();
    try_read(format!("nodegroup:\n{indented}")).unwrap().1.taken[0]["nodegroup"].clone()
}

#[test]
fn scalars_keep_their_spelling_where_it_could_be_lost() {
    assert_eq!(
        as_json("[3, -1, 0.5, 1.10, 007, 1e3, 123456789012345678901234, .inf, no, True, ~, '3', !!str 4, 2026-01-01]"),
        json!([
            3,
            -1,
            0.5,
            "1.10",
            "007",
            "1e3",
            "123456789012345678901234",
            ".inf",
            "no",
            true,
            null,
            "3",
            "4",
            "2026-01-01"
        ]),
    );
    assert_eq!(
        as_json("{status: True, labels: {spot: False}, unschedulable: True, 80: \"a\\t\\\"\"}"),
        json!({"status": "True", "labels": {"spot": "False"}, "unschedulable": true, "80": "a\t\""}),
    );
}

#[test]
fn own_keys_win_over_merged_ones_and_the_last_of_two_wins() {
    let value = as_json("a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {x: 0, <<: [*a, *b]}\nd: {x: 1, x: 2}");
    assert_eq!(value["c"], json!({"x": 0, "y": 1, "z": 2}));
    assert_eq!(value["d"], json!({"x": 2}));
}

#[test]
fn aliases_reach_across_items() {
    let objects = format!(
        "- {}\n- &a {}\n- {{<<: *a, metadata: {{name: b, namespace: shop}}}}\n- <<: *a\n  metadata: {{name: c, namespace: shop}}\n",
        node("n1"),
        pod("a"),
    );
    assert_is_the_sample(&read(&objects));
    assert_is_the_sample(&read(format!("kind: List\nitems:\n{objects}")));
    assert_is_the_sample(&read(format!("kind: List\nshared: &all\n{objects}items: *all\n")));
}

#[test]
fn flow_style_and_indented_documents_are_yaml() {
    let flow = format!("{{\n  apiVersion: \"v1\", # kyaml\n  kind: \"List\",\n  items: {},\n}}\n", json!(objects()));
    assert_is_the_sample(&read(&flow));
    assert_is_the_sample(&read(format!("---\n{flow}")));
    assert_is_the_sample(&read(yaml(&list(objects())).lines().map(|line| format!("\n    {line}")).collect::<String>()));
}

#[test]
fn a_long_line_may_be_cut_inside_a_character() {
    for padding in ["", "a", "aa"] {
        let text = format!("{padding}{}", "€".repeat(5000));
        assert_eq!(as_json(&text), json!(text));
    }
}
