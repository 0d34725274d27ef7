//! Dumps that are packed, partial or at odds with themselves.

use std::io::Write;

use flate2::write::GzEncoder;
use nodecast_core::Severity;
use nodecast_files::Input;
use serde_json::{Value, json};

use crate::sample::*;

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

fn codes(input: &Input) -> Vec<&str> {
    input.findings.iter().map(|finding| finding.code.as_str()).collect()
}

#[test]
fn gzip_is_read_whatever_the_file_is_called() {
    assert_is_the_sample(&read(gzip(&list(objects()).to_string())));
    assert_is_the_sample(&read([gzip(&list(nodes()).to_string()), gzip(&list(pods()).to_string())].concat()));
    let files = folder(&[("nodes", &gzip(&yaml(&list(nodes())))), ("pods.json.gz", &gzip(&list(pods()).to_string()))]);
    assert_is_the_sample(&read_path(files.path()).unwrap());
}

#[test]
fn a_packed_file_that_is_cut_short_is_an_error_even_in_a_folder() {
    let packed = gzip(&list(pods()).to_string());
    for length in [12, packed.len() / 2, packed.len() - 4] {
        let files = folder(&[("nodes", list(nodes()).to_string().as_bytes()), ("pods.json.gz", &packed[..length])]);
        let message = read_path(files.path()).unwrap_err().to_string();
        assert!(message.contains("pods.json.gz") && message.contains("cut short"), "{length}: {message}");
    }
}

#[test]
fn an_empty_file_in_a_dump_is_an_error_finding() {
    let all = list(objects()).to_string();
    for (name, content) in [("pdb.json", b"".as_slice()), ("pdb.yaml", b"\r\n"), ("pdb", b""), ("pdb.gz", &gzip(""))] {
        let input = read_path(folder(&[("all", all.as_bytes()), (name, content)]).path()).unwrap();
        assert_eq!(codes(&input), ["input-empty"], "{name}");
        assert!(input.findings[0].severity == Severity::Error && input.findings[0].message.contains(name));
    }
}

#[test]
fn nodes_without_pods_are_a_finding_unless_the_pods_were_listed() {
    let nodes = list(nodes());
    assert_eq!(codes(&read(nodes.to_string())), ["pods-missing"]);
    let no_pods = json!({"apiVersion": "v1", "kind": "PodList", "items": []});
    assert!(read(format!("{nodes}\n{no_pods}")).findings.is_empty());
}

#[test]
fn copies_that_differ_are_named_unless_one_is_newer() {
    let with_copy = |edit: fn(&mut Value)| {
        let mut copy = pod("a");
        edit(&mut copy);
        let files = folder(&[("base", list(objects()).to_string().as_bytes()), ("prod", copy.to_string().as_bytes())]);
        read_path(files.path()).unwrap()
    };
    let differing = with_copy(|pod| pod["spec"]["nodeSelector"] = json!({"team": "ml"}));
    assert_eq!(codes(&differing), ["copies-differ"]);
    let message = &differing.findings[0].message;
    assert!(["shop/a", "base", "prod"].iter().all(|word| message.contains(word)), "{message}");

    assert!(with_copy(|_| {}).findings.is_empty());
    let newer = with_copy(|pod| {
        pod["spec"]["nodeSelector"] = json!({"team": "ml"});
        pod["metadata"]["resourceVersion"] = "999999".into();
    });
    assert!(newer.findings.is_empty(), "{:?}", newer.findings);
}

#[test]
fn a_whole_number_may_have_a_point_or_quotes() {
    let planned = |number: &dyn Fn(u32) -> Value| {
        let mut spec = pod("any")["spec"].clone();
        spec["priority"] = number(10);
        spec["terminationGracePeriodSeconds"] = number(30);
        spec["containers"][0]["ports"] = json!([{"containerPort": number(80), "hostPort": number(80)}]);
        spec["topologySpreadConstraints"] = json!([{
            "maxSkew": number(9), "topologyKey": "kubernetes.io/hostname", "whenUnsatisfiable": "DoNotSchedule",
        }]);
        let deployment = json!({
            "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"},
            "spec": {"replicas": number(3), "template": {"spec": spec}},
        });
        try_read(deployment.to_string()).map(|(input, _)| plan(&input))
    };
    let plain = planned(&|number| json!(number)).unwrap();
    assert_eq!(plain["scaleUp"][0]["add"], 3);
    assert_eq!(planned(&|number| json!(f64::from(number))).unwrap(), plain);
    assert_eq!(planned(&|number| json!(number.to_string())).unwrap(), plain);
    assert!(planned(&|number| json!(f64::from(number) + 0.5)).is_err());
}
