//! The formats of user data other than a plain script.

use nodecast_core::Source;
use serde_json::json;

use crate::support::*;

const NODE_CONFIG: &str = "application/node.eks.aws";
const SCRIPT: &str = "text/x-shellscript; charset=\"us-ascii\"";

fn flags(list: &str) -> String {
    node_config(&format!("{{kubelet: {{flags: [{list}]}}}}"))
}

#[test]
fn later_node_configs_win_and_flags_outrank_them() {
    let first = node_config(
        "{kubelet: {config: {maxPods: 42, registerWithTaints: [{key: old, effect: NoSchedule}]}, \
         flags: ['--node-labels=a=1,b=1']}}",
    );
    let second = node_config(
        "{kubelet: {config: {maxPods: 50, registerWithTaints: [{key: new, effect: NoExecute}]}, \
         flags: ['--node-labels=\"b=2\"']}}",
    );
    let message = mime(&[(NODE_CONFIG, &first), (SCRIPT, "#!/bin/bash\necho hello"), (NODE_CONFIG, &second)]);
    assert_eq!(boots(&message), "a=1 b=2 new:NoExecute");
    assert_eq!(Web::new().booting(message).allocatable("pods"), 50);
    assert_eq!(Web::new().booting(format!("{}---\n{second}", flags("--max-pods=20"))).allocatable("pods"), 20);
}

#[test]
fn mime_is_read_as_people_write_it() {
    let config = flags("--node-labels=a=1");
    let message = mime(&[(NODE_CONFIG, &config)]);
    for variant in [
        message.replace("aws\n\n", "aws\n"),
        message.replace("--//\n", "--//\n\n"),
        message.replace("--//--\n", ""),
        message.replace('\n', "\r\n"),
        message.replace("; boundary=\"//\"", ";\n boundary=//"),
        format!("\u{feff}\n{message}"),
        mime(&[(NODE_CONFIG, &base64(gzip(&config)))]),
        mime(&[(&format!("{NODE_CONFIG}\nContent-Transfer-Encoding: base64"), &base64(&config))]),
        mime(&[(
            "multipart/mixed; boundary=inner",
            &format!("--inner\nContent-Type: {NODE_CONFIG}\n\n{config}--inner--"),
        )]),
    ] {
        assert_eq!(boots(&variant), "a=1", "{variant}");
    }
    assert_eq!(boots(gzip(message)), "a=1");
}

#[test]
fn drop_in_files_outrank_the_user_data() {
    let drop_in = flags("'--node-labels=a=2,id=$ID'");
    let script =
        format!("#!/bin/bash\nID=$(ec2-metadata -i)\ncat <<EOF | sudo tee /etc/eks/nodeadm.d/own.yaml\n{drop_in}EOF");
    assert_eq!(boots(mime(&[(SCRIPT, &script), (NODE_CONFIG, &flags("--node-labels=a=1"))])), "a=2 id=?");
    let own_call =
        format!("#!/bin/bash\ncat > /tmp/c <<EOF\n{}EOF\nnodeadm init -c file:///tmp/c", flags("--node-labels=a=1"));
    assert_eq!(boots(own_call), "a=1");
}

#[test]
fn a_pod_expression_moves_the_limit_and_the_reservation() {
    let with = |expression: &str| {
        Web::new().booting(node_config(&format!("{{kubelet: {{maxPodsExpression: '{expression}'}}}}")))
    };
    let web = with("((default_enis - 1) * (ips_per_eni - 1)) + 2");
    assert_eq!((web.allocatable("pods"), web.machine().reserved["memory"]), (20, (355 + 11 * 20) * MIB));
    assert_eq!(with("max_pods * 16 > 110 && default_enis != 1 ? 110 : max_pods").allocatable("pods"), 110);
    let unknown = with("size(foo)");
    unknown.finding("user-data-unreadable");
    assert_eq!(unknown.allocatable("pods"), 29);
}

#[test]
fn bottlerocket_settings_are_read() {
    let settings = r#"
        [settings.kubernetes]
        max-pods = 110
        [settings.kubernetes.node-labels]
        "example.com/team" = "ml"
        [settings.kubernetes.node-taints]
        one = "x:NoSchedule"
        two = [":NoExecute", "y:PreferNoSchedule"]
        [settings.kubernetes.kube-reserved]
        cpu = "200m"
        [settings.kubernetes.eviction-hard]
        "memory.available" = "12.5%"
    "#;
    assert_eq!(boots(settings), "example.com/team=ml one=x:NoSchedule two:NoExecute two=y:PreferNoSchedule");
    let disks = disks(&[("/dev/xvda", 4), ("/dev/xvdb", 20)]);
    let machine = Web::new().booting(settings).launching("BlockDeviceMappings", disks).machine();
    assert_eq!((machine.capacity["pods"], machine.reserved["cpu"]), (110, 200));
    assert_eq!(machine.reserved["memory"], (255 + 11 * 110) * MIB + machine.capacity["memory"] / 8);
    assert_eq!(machine.capacity["ephemeral-storage"], 20_624_592 * 1024);
    assert_eq!(machine.attach_limits["ebs.csi.aws.com"], 24);
    assert!(boots(format!("{settings}\n[settings.bootstrap-containers.setup]\nmode = 'once'")).ends_with("..."));
}

#[test]
fn cloud_config_commands_and_files_are_followed() {
    let listed =
        "#cloud-config\nruncmd:\n- [/etc/eks/bootstrap.sh, prod, --kubelet-extra-args, '--v=2 --node-labels=a=1']";
    assert_eq!(boots(listed), "a=1");
    let lines = "#cloud-config\nruncmd:\n- L=a=1\n- /etc/eks/bootstrap.sh prod --kubelet-extra-args --node-labels=$L";
    assert_eq!(boots(lines), "a=1");
    let content = base64(gzip(bootstrap("--node-labels=a=1")));
    let written = format!(
        "#cloud-config\nruncmd: [bash /join]\nwrite_files:\n- {{path: /join, encoding: gz+b64, content: '{content}'}}"
    );
    assert_eq!(boots(written), "a=1");
}

fn eksctl(command: &str) -> Vec<u8> {
    let config = json!({
        "runcmd": [command],
        "write_files": [
            {"path": "/etc/eksctl/kubelet.env", "content": "NODE_LABELS=a=1,b=2\nNODE_TAINTS=t=x:NoSchedule\n\
                MAX_PODS=40"},
            {"path": "/etc/eksctl/kubelet-extra.json", "content": r#"{"kubeReserved": {"cpu": "300m"}}"#},
            {"path": "/var/lib/cloud/scripts/eksctl/bootstrap.helper.sh", "content": "L=$L,node-lifecycle=$LIFE"},
        ],
    });
    gzip(format!("#cloud-config\n{config}"))
}

#[test]
fn eksctl_files_are_read() {
    let usual = eksctl("/var/lib/cloud/scripts/eksctl/bootstrap.al2.sh");
    assert_eq!(boots(&usual), "a=1 b=2 node-lifecycle=? t=x:NoSchedule");
    let web = Web::new().booting(usual);
    assert_eq!((web.allocatable("pods"), web.allocatable("cpu")), (40, 1700));

    let own = "source /var/lib/cloud/scripts/eksctl/bootstrap.helper.sh\n\
               /etc/eks/bootstrap.sh prod --kubelet-extra-args \"--node-labels=${NODE_LABELS}\"";
    assert_eq!(
        boots(eksctl(own)),
        "a=1 b=2 node-lifecycle=?",
        "a command of the user's own passes on only what it names"
    );
}

#[test]
fn windows_nodes_are_recognised() {
    let user_data = "<powershell>\n\
        [string]$Script = \"$env:ProgramFiles\\Amazon\\EKS\\Start-EKSBootstrap.ps1\"\n\
        $Team = 'ml'\n\
        [string]$Flags = \"--node-labels=team=$team,id=$(Get-Id (1)) --register-with-taints=os=windows:NoSchedule\"\n\
        & $Script -EKSClusterName prod `\n -KubeletExtraArgs $Flags 3>&1 4>&1\n\
        </powershell>";
    assert_eq!(boots(user_data), "team=ml id=? os=windows:NoSchedule");
    assert_eq!(
        boots("<powershell>\n& $S -EKSClusterName a -KubeletExtraArgs '--node-labels=a=1'\n</powershell>"),
        "a=1"
    );
    let web = Web::new().booting(user_data);
    assert_eq!(web.evidence(Source::Synthesized).labels["kubernetes.io/os"], "windows");
    let amounts = ["pods", "cpu", "vpc.amazonaws.com/PrivateIPv4Address"].map(|name| web.allocatable(name));
    assert_eq!(amounts, [110, 2000, 9]);
    assert_eq!(web.machine().capacity["ephemeral-storage"], 50 * GIB);
}

#[test]
fn user_data_that_does_not_start_the_kubelet_contradicts_nothing() {
    let kops = "#!/bin/bash\ncat > conf/kube_env.yaml << '__EOF'\n\
        InstanceGroupName: nodes\nNodeupConfigHash: x\n__EOF\ndownload-release";
    for user_data in ["", kops, "#include\nhttps://example.com/more", "#!/usr/bin/python3\nprint('it\\'s')"] {
        assert_eq!(boots(user_data), "...");
        assert_eq!(Web::new().booting(user_data).inventory().findings, []);
    }
}

#[test]
fn a_managed_groups_user_data_is_complete_only_if_it_has_what_eks_adds() {
    let complete = |web: Web| web.booting(bootstrap("--node-labels=a=1")).evidence(Source::UserData).complete;
    assert!(complete(Web::new().managed(json!({"labels": {"a": "1"}}))));
    assert!(!complete(Web::new().managed(json!({"labels": {"a": "1", "later": "1"}}))));
    assert!(!complete(Web::new().tag("eks:cluster-name", "prod").tag("eks:nodegroup-name", "unread")));
}

#[test]
fn what_cannot_be_read_is_unknown_and_a_finding_that_quotes_none_of_it() {
    let cut = gzip(bootstrap("--node-labels=a=1"));
    let aliases = node_config(&format!("[&a {}{}]", "x".repeat(10_000), ", *a".repeat(90)));
    for (encoded, cause) in [
        (base64(mime(&[(NODE_CONFIG, aliases.as_str()); 20])), "8 MiB"),
        ("#!/bin/bash hunter2".to_owned(), "not base64"),
        (base64(&cut[..cut.len() - 12]), "gzip"),
        (base64(gzip(vec![b'#'; 2 << 20])), "more than 1 MiB"),
        (base64("kind: NodeConfig\nspec: [hunter2"), "NodeConfig does not parse at line"),
        (base64("[settings.kubernetes]\ntoken = hunter2"), "TOML does not parse at line 2"),
        (base64("Content-Type: multipart/mixed; boundary=a\n\n--b\nhunter2"), "MIME boundary"),
        (base64("{\"ignition\": \"hunter2\"}"), "not a script"),
        (base64("Content-Type: a\n\n".repeat(100)), "32 deep"),
    ] {
        let web = Web::new().launching("UserData", json!(encoded));
        assert!(web.finding("user-data-unreadable").message.contains(cause), "{cause}");
        assert!(!web.evidence(Source::UserData).complete);
        assert_eq!(web.allocatable("cpu"), 1930);
        assert!(!serde_json::to_string(&web.inventory()).unwrap().contains("hunter2"));
    }
}

#[test]
fn a_jinja_template_gives_what_it_spells_out() {
    let template = |flags: &str| format!("## template: jinja\n{}", bootstrap(flags));
    assert_eq!(boots(template("--node-labels=a=1,z={{ v1.availability_zone }}{# b=2 #}")), "a=1 z=?");
    let branching = template("{% if spot %}--node-labels=a=1 {% endif %}");
    assert_eq!(boots(&branching), "...");
    Web::new().booting(branching).finding("user-data-unreadable");
}

#[test]
fn a_bare_powershell_argument_is_a_string() {
    let with =
        |argument| boots(format!("<powershell>\n$T = 'ml'\n& $S -KubeletExtraArgs {argument} 3>&1\n</powershell>"));
    assert_eq!(with("--node-labels=team=$T"), "team=ml");
    assert_eq!(with("(Get-Flags)"), "...");
}

#[test]
fn bottlerockets_eviction_table_replaces_the_default_one() {
    let web = Web::new().booting("[settings.kubernetes.eviction-hard]\n\"memory.available\" = \"300Mi\"");
    assert_eq!(web.machine().reserved["ephemeral-storage"], GIB);
}

#[test]
fn a_node_groups_label_that_a_kubelet_may_not_set_is_one_finding() {
    let web = Web::new().managed(json!({"labels": {"node-role.kubernetes.io/etl": "true"}}));
    let web = web.booting(flags("--node-labels=node-role.kubernetes.io/etl=true"));
    assert!(web.finding("label-not-allowed").message.starts_with("its node group"));
}
