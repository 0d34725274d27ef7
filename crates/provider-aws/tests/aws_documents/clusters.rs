//! Whose a group is, and which nodes can be its instances.

use regex::Regex;
use serde_json::json;

use crate::support::*;

const SCRIPT: &str = "text/x-shellscript";
const NODE_CONFIG: &str = "application/node.eks.aws";

fn tagged(tags: &[(&str, &str)]) -> Vec<String> {
    let web = tags.iter().fold(Web::new(), |web, (key, value)| web.tag(key, value));
    web.get().cluster_tags.into_iter().collect()
}

fn joins(user_data: &str) -> Option<String> {
    Web::new().booting(user_data).get().joins_cluster
}

fn script(lines: &str) -> String {
    format!("#!/bin/bash\n{}\n", lines.replace("BOOT", "/etc/eks/bootstrap.sh"))
}

fn named(cluster: &str) -> String {
    node_config(&format!("{{cluster: {{name: {cluster}}}}}"))
}

#[test]
fn each_tool_has_a_tag_that_names_the_cluster() {
    for tag in [
        ("kubernetes.io/cluster/prod", "owned"),
        ("kubernetes.io/cluster/prod", "shared"),
        ("eks:cluster-name", "prod"),
        ("aws:eks:cluster-name", "prod"),
        ("KubernetesCluster", "prod"),
        ("alpha.eksctl.io/cluster-name", "prod"),
        ("eksctl.cluster.k8s.io/v1alpha1/cluster-name", "prod"),
    ] {
        assert_eq!(tagged(&[tag, ("k8s.io/cluster-autoscaler/copied", "owned")]), ["prod"], "{tag:?}");
    }
    assert_eq!(tagged(&[("kubernetes.io/cluster/a", "shared"), ("kubernetes.io/cluster/b", "owned")]), ["b"]);
    assert_eq!(tagged(&[("kubernetes.io/cluster/a", "owned"), ("eks:cluster-name", "b")]), ["a", "b"]);
}

#[test]
fn a_discovery_tag_names_the_cluster_only_as_its_owner() {
    assert_eq!(tagged(&[("k8s.io/cluster-autoscaler/prod", "owned"), ("KubernetesCluster", "")]), ["prod"]);
    for tag in [
        ("k8s.io/cluster-autoscaler/prod", "true"),
        ("k8s.io/cluster-autoscaler/enabled", "owned"),
        ("k8s.io/cluster-autoscaler/Enable", "owned"),
        ("k8s.io/cluster-autoscaler/node-template/label/hardware", "owned"),
        ("kubernetes.io/cluster/", "owned"),
    ] {
        assert!(tagged(&[tag]).is_empty(), "{tag:?}");
    }
}

#[test]
fn each_kind_of_user_data_names_its_cluster() {
    let eksctl = "#cloud-config\nwrite_files:\n- {path: /etc/eksctl/kubelet.env, content: \"CLUSTER_NAME=prod\\n\"}\n";
    let helper = "source /var/lib/cloud/scripts/eksctl/bootstrap.helper.sh";
    let kops = "function fetch() {\n  case \"$(uname -m)\" in\n  x86_64*|amd64*) URL=a ;;\n  esac\n  \
                ( cd /opt/kops/bin; ./nodeup --conf=/opt/kops/conf/kube_env.yaml )\n}\n\
                cat > conf/kube_env.yaml << '__EOF_KUBE_ENV'\nCloudProvider: aws\nClusterName: prod\n__EOF_KUBE_ENV\nfetch";
    for user_data in [
        script("BOOT prod"),
        script("BOOT prod --b64-cluster-ca $CA $(more-options)"),
        script("BOOT --use-max-pods false --kubelet-extra-args '--node-labels=a=1' 'prod'"),
        script("STAGE=pr\nBOOT ${STAGE}od"),
        script("if test -e /gpu; then BOOT prod --use-max-pods false; else BOOT prod; fi"),
        named("prod"),
        mime(&[(NODE_CONFIG, &named("prod")), (NODE_CONFIG, &node_config("{kubelet: {flags: []}}"))]),
        "[settings.kubernetes]\ncluster-name = \"prod\"\n".to_owned(),
        eksctl.to_owned(),
        eksctl.replace("CLUSTER_NAME=prod", "MAX_PODS=29")
            + "- {path: /etc/eksctl/metadata.env, content: AWS_EKS_CLUSTER_NAME=prod}\n",
        format!("{eksctl}runcmd: ['{helper}', '/etc/eks/bootstrap.sh $CLUSTER_NAME']\n"),
        "<powershell>\n& $Script -EKSClusterName prod -KubeletExtraArgs '--v=2'\n</powershell>".to_owned(),
        "<powershell>\n$Name = 'prod'\n& $Script -eksclustername:\"$Name\" 3>&1\n</powershell>".to_owned(),
        script(kops),
    ] {
        assert_eq!(joins(&user_data).as_deref(), Some("prod"), "{user_data}");
    }
}

#[test]
fn user_data_in_any_doubt_names_no_cluster() {
    let drop_in = |name: &str| format!("cat > /etc/eks/nodeadm.d/a.yaml <<EOF\n{}EOF\n", named(name));
    let beside_config = |lines: &str| mime(&[(NODE_CONFIG, &named("prod")), (SCRIPT, &script(lines))]);
    for user_data in [
        String::new(),
        script("BOOT"),
        script("BOOT $CLUSTER"),
        script("BOOT prod-$STAGE"),
        script("BOOT '${cluster_name}'"),
        script("BOOT $OPTIONS prod"),
        script("BOOT --verbose prod other"),
        script("BOOT --new-option value prod"),
        script("BOOT --use-max-pods --ip-family ipv4 prod"),
        script("BOOT --b64-cluster-ca $CA prod"),
        script("if test -e /a; then BOOT prod; else BOOT staging; fi"),
        script("BOOT prod || BOOT $FALLBACK"),
        script("NAME=prod\ntest -e /a && NAME=staging\nBOOT $NAME"),
        script("NAME=prod\nsource /etc/site.env\nBOOT $NAME"),
        script("NAME=prod\njoin() {\n BOOT $NAME\n}\nNAME=staging\njoin"),
        script("sed -i 's/^CLUSTER_NAME=.*/CLUSTER_NAME=staging/' BOOT\nBOOT prod"),
        script("/opt/our-bootstrap.sh workers --kubelet-extra-args ''"),
        script(&format!("{}sed -i \"s/NAME/$(lookup)/\" /etc/eks/nodeadm.d/a.yaml", drop_in("NAME"))),
        script(&format!("if test -e /a; then\n{}else\n{}fi", drop_in("prod"), drop_in("staging"))),
        beside_config("curl https://example.com/config > /etc/eks/nodeadm.d/a.yaml"),
        beside_config("BOOT staging"),
        mime(&[(NODE_CONFIG, &named("prod")), (NODE_CONFIG, "kind: NodeConfig\nspec: [")]),
        mime(&[(NODE_CONFIG, &named("prod")), ("text/x-include-url", "https://example.com/more")]),
        "[settings.kubernetes]\ncluster-name = \"prod\"\n[settings.bootstrap-containers.a]\nmode = \"once\"\n"
            .to_owned(),
        "[settings.kubernetes]\ncluster-name = \"prod\"\nauthentication-mode = \"tls\"\n".to_owned(),
        "<powershell>\n& $Script -EKSClusterName $Name\n</powershell>".to_owned(),
        "<powershell>\n$Site = 'prod'\n& $Script -EKSClusterName $Site.Cluster\n</powershell>".to_owned(),
        "<powershell>\n& $Script -EKSClusterName -KubeletExtraArgs ''\n</powershell>".to_owned(),
    ] {
        assert_eq!(joins(&user_data), None, "{user_data}");
    }
}

#[test]
fn every_launch_must_join_the_same_cluster() {
    let own = json!({"LaunchTemplateId": "lt-2", "Version": "1"});
    let overrides =
        json!([{"InstanceType": "m5.large"}, {"InstanceType": "m6g.large", "LaunchTemplateSpecification": own}]);
    let web = Web::new().booting(named("prod")).overriding(overrides);
    let with_second = |cluster| {
        let second = version("lt-2", 1, true, json!({"UserData": base64(named(cluster))}));
        web.clone().with(second).get().joins_cluster
    };
    assert_eq!(with_second("prod").as_deref(), Some("prod"));
    assert_eq!(with_second("staging"), None);
    assert_eq!(web.get().joins_cluster, None, "the second template is not in the input");
}

#[test]
fn only_an_instance_or_fargate_is_a_provider_id_that_says_which_machine() {
    let pattern = Regex::new(&Web::new().inventory().provider_id_pattern.unwrap()).unwrap();
    for id in [
        "aws:///us-east-1a/i-0123456789abcdef0",
        "aws://us-east-1a/i-0123abcd",
        "aws:////i-0123abcd",
        "AWS:///US-EAST-1A/I-0123ABCD",
        "aws:///eu-west-1b/0a1b2c3d4e-5f6a7b8c/fargate-ip-10-0-1-2.eu-west-1.compute.internal",
        "aws:///eu-west-1b/0a1b2c3d4e/5f6a7b8c/Fargate-10.0.1.2",
    ] {
        assert!(pattern.is_match(id), "{id}");
    }
    for id in [
        "",
        "aws:///us-east-1a/",
        "aws:///us-east-1a/i-",
        "aws:///us-east-1a/ip-10-0-1-2.ec2.internal",
        "aws:///us-east-1a/i-0123abcd.ec2.internal",
        "aws:///us-east-1a/i-0123abcd/",
        "k3s://agent/i-0123abcd",
    ] {
        assert!(!pattern.is_match(id), "{id}");
    }
}

#[test]
fn a_pending_instance_is_starting() {
    for (state, starting) in
        [("Pending", true), ("Pending:Wait", true), ("InService", false), ("Warmed:Pending", false)]
    {
        let web = Web::new().set("Instances", json!([instance("i-1", "m5.large", "1", state)]));
        assert_eq!(web.get().instances[0].starting, starting, "{state}");
    }
}
