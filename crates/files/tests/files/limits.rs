//! The limits that the manual states.

use nodecast_core::Kind;

use crate::sample::*;

fn brackets(levels: usize) -> String {
    "[".repeat(levels) + &"]".repeat(levels)
}

#[test]
fn an_object_nests_a_hundred_levels_and_no_more() {
    let forms: [fn(String) -> String; 3] = [
        |deep| format!(r#"{{"kind":"List","items":[{{"kind":"Other","deep":{deep}}}]}}"#),
        |deep| format!("kind: List\nitems:\n- deep: {deep}\n  kind: Other"),
        |deep| format!("nodegroup: {deep}"),
    ];
    for form in forms {
        read(form(brackets(99)));
        assert_refused(form(brackets(100)), &["limit of 100 levels"]);
        assert_refused(form(brackets(100_000)), &["limit of 100 levels"]);
    }
    for opener in ["[", "{\"a\":", "{a: ", "- ", "{\"items\":["] {
        assert_refused(opener.repeat(100_000), &["limit of 100 levels"]);
    }
}

#[test]
fn aliases_count_towards_the_nesting() {
    let chain: String = (1..200).map(|level| format!("a{level}: &a{level} [*a{}]\n", level - 1)).collect();
    assert_refused(format!("a0: &a0 []\n{chain}"), &["limit of 100 levels"]);
}

#[test]
fn aliases_that_multiply_are_refused() {
    let tenfold = |level: usize| format!("a{level}: &a{level} [{}]\n", format!("*a{}, ", level - 1).repeat(10));
    let text = format!("apiVersion: v1\na0: &a0 lol\n{}", (1..30).map(tenfold).collect::<String>());
    assert_refused(text, &["aliases", "2 MiB in one object"]);
}

#[test]
fn aliases_that_multiply_across_items_are_refused() {
    let item = format!("{{kind: Namespace, metadata: {{name: a}}, padding: {}}}", "x".repeat(50_000));
    assert_refused(
        format!("kind: List\nitems:\n- &a {item}\n{}", "- *a\n".repeat(1000)),
        &["aliases", "4 MiB plus 100 times"],
    );
}

#[test]
fn thousands_of_objects_may_share_an_anchor() {
    let pod_of = |name| format!("- {{apiVersion: v1, kind: Pod, metadata: {{name: p{name}}}, spec: *spec}}\n");
    let items: String = (0..2000).map(pod_of).collect();
    let input = read(format!("kind: List\nshared: &spec {}\nitems:\n{items}", pod("a")["spec"]));
    assert_eq!(input.cluster.count(Kind::Pod), 2000);
}
