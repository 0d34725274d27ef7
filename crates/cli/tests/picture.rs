//! `plan -o html`.

mod support;

use regex::Regex;
use serde_json::json;
use support::group::{Asg, pair};
use support::objects::pod;
use support::{folder, repository, run_in};

/// The classes and descriptions of the tiles. Those of the legend have no description.
fn tiles(page: &str) -> Vec<(String, String)> {
    let tile = Regex::new(r#"<span class="node (\w+)" title="([^"]*)">"#).unwrap();
    tile.captures_iter(page).map(|found| (found[1].to_owned(), found[2].to_owned())).collect()
}

#[test]
fn it_shows_what_comes_what_goes_and_what_waits() {
    let page = run_in(repository("examples/sample-cluster"), "plan -f . --balance-similar-node-groups -o html").out;
    let tiles = tiles(&page);
    let of_class = |wanted: &str| Vec::from_iter(tiles.iter().filter(|(class, _)| class == wanted).map(|tile| &tile.1));
    assert_eq!([of_class("ready").len(), of_class("new").len(), of_class("going").len()], [2, 5, 1]);
    assert!(of_class("going")[0].starts_with("ip-10-0-1-21.ec2.internal"));
    assert_eq!(of_class("new").iter().filter(|tile| tile.contains(", and 1200m pending")).count(), 4);
    assert!(of_class("ready").iter().any(|tile| tile.contains("cpu: 1500m of 1930m")));
    for shown in ["us-east-1c", "shop/report-0", "create-or-update-tags", "tag-misspelt"] {
        assert!(page.contains(shown), "{shown}");
    }
    assert!(!Regex::new(r##"src=|href="[^#]|url\(|@import|https?:"##).unwrap().is_match(&page));
}

#[test]
fn names_stay_text() {
    let name = "</script></style>\"'><img src=x>\u{202e}";
    let group = Asg { tags: pair("k8s.io/cluster-autoscaler/node_template/label/team", name), ..Asg::new(name, 'a') };
    let node = json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": {
        "topology.kubernetes.io/zone": name, "node.kubernetes.io/instance-type": name,
    }}});
    let objects = [pod(name, 0, &json!({"team": name})), pod(name, 1, &json!({})), node];
    let page = run_in(folder(&[("aws", &group.documents()), ("cluster", &objects)]), "plan -f . -o html").out;
    assert!(page.matches("&lt;img").count() >= 8, "{page}");
    assert!(!page.contains("<img") && !page.contains('\u{202e}'));
    assert_eq!([page.matches("</script>").count(), page.matches("</style>").count()], [1, 1]);
}

#[test]
fn five_thousand_nodes_each_get_a_tile_in_two_megabytes() {
    let node = |index: usize| {
        json!({
            "apiVersion": "v1", "kind": "Node", "metadata": {"name": format!("ip-10-0-{index}.ec2.internal")},
            "status": {"allocatable": {"cpu": "8", "memory": "30Gi", "pods": "58"}},
        })
    };
    let page = run_in(folder(&[("nodes", &Vec::from_iter((0..5000).map(node)))]), "plan -f . -o html").out;
    assert_eq!(tiles(&page).len(), 5000);
    assert!(page.len() < 2 << 20, "{}", page.len());
}

#[test]
fn only_a_plan_has_a_picture() {
    for line in ["lint -o html", "diff --after . -o html"] {
        let run = run_in(repository("examples/sample-cluster"), &format!("{line} -f ."));
        assert!(run.status == 2 && run.err.contains("only for plan"), "{line}: {}", run.err);
    }
}
