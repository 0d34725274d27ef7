use std::time::Duration;

use nodecast_aws::{Selection, fix_wording};
use nodecast_core::{Change, Effect, Field, Severity, Source, Taint};
use serde_json::{Value, json};

use crate::support::*;

const ENABLED: &str = "k8s.io/cluster-autoscaler/enabled";

fn tagged(suffix: &str, value: &str) -> Web {
    Web::new().tag(&format!("{TEMPLATE}/{suffix}"), value)
}

#[test]
fn template_tags_declare_labels_taints_and_resources() {
    let web = tagged("label/example.com/app", "web")
        .tag(&format!("{TEMPLATE}/taint/batch"), ":NoExecute")
        .tag(&format!("{TEMPLATE}/resources/cpu"), "1500m")
        .tag(&format!("{TEMPLATE}/resources/ephemeral-storage"), "100Gi");
    let evidence = web.evidence(Source::Tag);
    assert_eq!(summary(&evidence), "example.com/app=web batch:NoExecute ...");
    assert_eq!((evidence.resources["cpu"], evidence.resources["ephemeral-storage"]), (1500, 100 * GIB));
    assert!(web.inventory().findings.is_empty());
}

#[test]
fn options_override_the_flags_and_a_bad_one_leaves_its_flag() {
    let option = |name: &str| format!("{TEMPLATE}/autoscaling-options/{name}");
    let web = Web::new()
        .tag(&option("scaledownutilizationthreshold"), "0.7")
        .tag(&option("scaledowngpuutilizationthreshold"), "NaN")
        .tag(&option("scaledownunneededtime"), "1h30m")
        .tag(&option("scaledownunreadytime"), "0")
        .tag(&option("ignoredaemonsetsutilization"), "True");
    let overrides = web.get().overrides;
    assert_eq!((overrides.utilization_threshold, overrides.gpu_utilization_threshold), (Some(0.7), None));
    assert_eq!(
        (overrides.unneeded_time, overrides.unready_time),
        (Some(Duration::from_secs(5400)), Some(Duration::ZERO))
    );
    assert_eq!(overrides.ignore_daemon_set_utilization, Some(true));
    assert_eq!(web.finding("tag-invalid").severity, Severity::Warning);
}

#[test]
fn a_threshold_outside_0_to_1_is_invalid() {
    for name in ["scaledownutilizationthreshold", "scaledowngpuutilizationthreshold"] {
        let tagged = |value| Web::new().tag(&format!("{TEMPLATE}/autoscaling-options/{name}"), value);
        for (value, meant) in [
            ("50", Some("0.5")),
            ("50%", Some("0.5")),
            ("7 %", Some("0.07")),
            ("1.5", None),
            ("150", None),
            ("-0.1", None),
        ] {
            assert_eq!(tagged(value).get().overrides, Default::default(), "{value}");
            let fix = tagged(value).finding("tag-invalid").fix.unwrap();
            assert_eq!(fix.tag.as_ref().map(|tag| tag.value.as_str()), meant, "{value}");
        }
        for value in ["0", "1"] {
            assert_eq!(tagged(value).inventory().findings, []);
        }
    }
}

#[test]
fn a_near_miss_is_reported_with_its_fix_and_not_obeyed() {
    let right = format!("{TEMPLATE}/label/example.com/App");
    for prefix in [
        "k8s.io/cluster_autoscaler/node_template/label/",
        "K8S.IO/Cluster-Autoscaler/Node-Template/Label/",
        "k8s.io/clusterAutoscaler/nodeTemplate/label/",
        "k8s.io/cluster-autoscaler/node-templates/labels/",
        "k8s.io/cluster-autoscalar/node-tempalte/lable/",
        "k8s.io/cluster-autoscaler/node/template/label:",
        "k8s.io_cluster-autoscaler_node-template_label_",
        "k8s.io/cluster-autoscaler/node-template/label//",
        " k8s.io/cluster-autoscaler/node-template/label/",
        "kubernetes.io/cluster-autoscaler/node-template/label/",
        "cluster-autoscaler/node-template/label/",
    ] {
        let key = format!("{prefix}example.com/App");
        let web = Web::new().tag(&key, "web");
        assert!(web.evidence(Source::Tag).labels.is_empty(), "{key}");
        let finding = web.finding("tag-misspelt");
        assert!(finding.message.contains(&key));
        assert_eq!(
            (finding.severity, finding.withholds),
            (Severity::Error, Some(Field::Label("example.com/App".into())))
        );
        let tag = finding.fix.unwrap().tag.unwrap();
        assert_eq!((&tag.key, &*tag.value), (&right, "web"));
        assert!(web.tag(&tag.key, &tag.value).inventory().findings.is_empty(), "the fix clears it");
    }
}

#[test]
fn every_kind_of_tag_has_near_misses() {
    for (typed, value, right, mended) in [
        ("taints/gpu", "true:NO_SCHEDULE", "taint/gpu", "true:NoSchedule"),
        ("resource/nvidia.com/gpu", "1", "resources/nvidia.com/gpu", "1"),
        ("autoscaling-option/scaledownunneededtime", "5m", "autoscaling-options/scaledownunneededtime", "5m"),
        ("autoscaling-options/scale-down-unready-time", "5m", "autoscaling-options/scaledownunreadytime", "5m"),
    ] {
        let tag = tagged(typed, value).finding("tag-misspelt").fix.unwrap().tag.unwrap();
        assert_eq!((tag.key, &*tag.value), (format!("{TEMPLATE}/{right}"), mended));
    }
    tagged("annotation/team", "a").finding("tag-ignored");
}

#[test]
fn a_near_miss_that_user_data_makes_up_for_is_a_warning() {
    let finding = tagged("labels/app", "web").booting(bootstrap("--node-labels=app=web")).finding("tag-misspelt");
    assert_eq!((finding.severity, finding.withholds), (Severity::Warning, None));
}

#[test]
fn other_tags_are_left_in_peace() {
    for (key, value) in [
        (ENABLED, "true"),
        ("k8s.io/cluster-autoscaler/prod", "owned"),
        ("k8s.io/cluster-autoscaler/enabler", "owned"),
        ("k8s.io/cluster-autoscaler/disabled", "true"),
        ("kubernetes.io/cluster/autoscaler-test", "owned"),
        ("example.com/cluster-autoscaler/owner", "platform"),
        ("k8s.io/cluster-scheduler/node-template/label/app", "web"),
        ("cluster-autoscaler", "true"),
        ("Name", "web"),
    ] {
        assert_eq!(Web::new().tag(key, value).inventory().findings, [], "{key}");
    }
}

#[test]
fn a_value_that_does_not_parse_is_mended_where_its_meaning_is_plain() {
    for (suffix, value, mended) in [
        ("taint/gpu", "NoSchedule", Some(":NoSchedule")),
        ("taint/gpu", "true:NO_EXECUTE", Some("true:NoExecute")),
        ("taint/gpu", "gpu=true:NoSchedule", Some("true:NoSchedule")),
        ("taint/gpu", "true", None),
        ("label/app", "web ", Some("web")),
        ("label/app", "web, api", None),
        ("resources/ephemeral-storage", "100GiB", Some("100Gi")),
        ("resources/memory", "-1", None),
        ("label/", "web", None),
    ] {
        let web = tagged(suffix, value);
        let finding = web.finding("tag-invalid");
        assert_eq!(finding.severity, Severity::Error);
        assert_eq!(finding.fix.unwrap().tag.map(|tag| tag.value).as_deref(), mended, "{suffix}={value}");
        assert_eq!(web.evidence(Source::Tag), Web::new().evidence(Source::Tag));
    }
}

#[test]
fn a_misspelt_discovery_tag_is_found_on_a_group_that_it_keeps_out() {
    let selection =
        Selection::default().discovery(&format!("asg:tag={ENABLED},k8s.io/cluster-autoscaler/prod")).unwrap();
    let mends = |enabled: &str, cluster: &str| {
        let inventory = read(&Web::new().tag(enabled, "true").tag(cluster, "owned").documents(), &selection);
        assert!(inventory.groups.is_empty());
        assert!(codes(&inventory).contains(&"discovery-empty"));
        let on_groups = inventory.findings.into_iter().filter(|finding| finding.code != "discovery-empty");
        on_groups.map(|finding| finding.fix.unwrap().tag.unwrap().key).collect::<Vec<_>>()
    };
    assert_eq!(mends("k8s.io/cluster-autoscaler/enable", "k8s.io/cluster-autoscaler/prod"), [ENABLED]);
    assert_eq!(mends(ENABLED, "k8s.io/cluster_autoscaler/prod"), ["k8s.io/cluster-autoscaler/prod"]);
    for other_cluster in ["prod2", "Prod", "prods"] {
        let cluster = format!("k8s.io/cluster-autoscaler/{other_cluster}");
        assert!(mends(ENABLED, &cluster).is_empty());
        assert!(mends("k8s.io/cluster-autoscaler/enable", &cluster).is_empty());
    }
}

#[test]
fn without_flags_the_usual_discovery_tags_are_checked() {
    let odd = "kubernetes.io/cluster-autoscaler/enabled";
    let web = Web::new().tag(odd, "true");
    assert_eq!(web.finding("tag-misspelt").fix.unwrap().tag.unwrap().key, ENABLED);
    let asked_for = Selection::default().discovery(&format!("asg:tag={odd}")).unwrap();
    assert_eq!(read(&web.documents(), &asked_for).findings, []);
}

#[test]
fn a_node_groups_tags_come_after_the_groups_and_are_mended_on_the_node_group() {
    let tags = json!({format!("{TEMPLATE}/resources/pods"): "20", format!("{TEMPLATE}/labels/app"): "web"});
    let web = tagged("resources/pods", "10").managed(json!({"nodegroupArn": "arn:aws:eks:workers", "tags": tags}));
    let evidence = web.get().evidence;
    let pods: Vec<_> = evidence.iter().filter(|it| it.source == Source::Tag).map(|it| it.resources["pods"]).collect();
    assert_eq!(pods, [10, 20]);
    assert!(web.finding("tag-misspelt").fix.unwrap().text.starts_with("aws eks tag-resource --resource-arn arn:"));
}

#[test]
fn names_and_values_stay_inside_their_field_of_the_command() {
    let name = "a'; $(id) `id`,Key=x";
    let value = "b\",Value=[{\\";
    let web = tagged("labels/app", value).set("AutoScalingGroupName", json!(name));
    let words = shlex::split(&web.finding("tag-misspelt").fix.unwrap().text).unwrap();
    assert_eq!(words[..4], ["aws", "autoscaling", "create-or-update-tags", "--tags"]);
    assert_eq!(words[5..], ["--region", "us-east-1"]);
    let tags: Value = serde_json::from_str(&words[4]).unwrap();
    assert_eq!((&tags[0]["ResourceId"], &tags[0]["Value"]), (&json!(name), &json!(value)));

    let text = tagged("labels/app", "\u{1b}[2J\u{9b}\n").finding("tag-misspelt").fix.unwrap().text;
    assert!(!text.contains(char::is_control), "{text:?}");
}

#[test]
fn changes_are_worded_as_commands() {
    let worded = |web: Web, change| fix_wording(&web.get(), &change).unwrap();
    assert_eq!(
        worded(Web::new(), Change::DeclareTaint(Taint::new("gpu", "", Effect::NoSchedule))).text,
        format!(
            "aws autoscaling create-or-update-tags --tags ResourceId=web,ResourceType=auto-scaling-group,\
             Key={TEMPLATE}/taint/gpu,Value=:NoSchedule,PropagateAtLaunch=false --region us-east-1"
        )
    );
    assert_eq!(worded(Web::new(), Change::DeclareResource("memory".into(), 2 * GIB)).tag.unwrap().value, "2Gi");
    assert_eq!(
        worded(Web::new().set("AutoScalingGroupName", json!("--debug")), Change::SetMaximum(12)).text,
        "aws autoscaling update-auto-scaling-group --auto-scaling-group-name=--debug --max-size 12 --region us-east-1"
    );
    assert_eq!(
        worded(Web::new().managed(json!({})), Change::SetMinimum(0)).text,
        "aws eks update-nodegroup-config --cluster-name prod --nodegroup-name workers --scaling-config minSize=0 \
         --region us-east-1"
    );
    for web in [Web::new(), Web::new().managed(json!({}))] {
        assert_eq!(
            worded(web, Change::SetDesired(3)).text,
            "aws autoscaling set-desired-capacity --auto-scaling-group-name web --desired-capacity 3 --region us-east-1"
        );
    }
}
