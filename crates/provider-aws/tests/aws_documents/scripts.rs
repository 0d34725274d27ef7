//! Shell scripts that call bootstrap.sh.

use crate::support::*;

const CALL: &str = "/etc/eks/bootstrap.sh prod";

fn script(lines: &str) -> String {
    format!("#!/bin/bash\nset -ex\n{}\n", lines.replace("CALL", CALL))
}

#[track_caller]
fn gives(lines: &str, expected: &str) {
    assert_eq!(boots(script(lines)), expected, "{lines}");
}

#[test]
fn flags_are_read_in_each_spelling() {
    gives(
        "CALL --kubelet-extra-args '--node-labels=a=1,b= --register-with-taints=t=x:NoSchedule,u:NoExecute'",
        "a=1 b= t=x:NoSchedule u:NoExecute",
    );
    gives(
        "sudo CALL \\\n  --b64-cluster-ca $CA \\\n\
         --kubelet-extra-args \"--node-labels a=1 \\\n --node-labels=\\\"b=2\\\"\" >log 2>&1",
        "a=1 b=2",
    );
    gives("CALL --kubelet-extra-args '--node-labels= --register-with-taints --v=2'", "");
    gives(
        "CALL --kubelet-extra-args '--register-with-taints=a:NoSchedule --register-with-taints=b:NoSchedule'",
        "b:NoSchedule",
    );
    gives("bash -c \"CALL --kubelet-extra-args --node-labels=a=1\" | tee log", "a=1");
    assert_eq!(boots(bootstrap("--node-labels=a=1").replace('\n', "\r\n")), "a=1");
}

#[test]
fn what_is_only_mentioned_does_not_count() {
    gives("# CALL --kubelet-extra-args '--node-labels=old=1'\nCALL # it's --node-labels=b=2", "");
    gives("echo \"CALL --kubelet-extra-args '--node-labels=a=1'\"", "...");
    gives("cat <<EOF >/tmp/notes\nCALL --kubelet-extra-args --node-labels=a=1\nit's not run\nEOF\nCALL", "");
}

#[test]
fn variables_are_followed() {
    gives("T=ml; L=\"team=$T\"\nL+=,b=${B:-2}\nCALL --kubelet-extra-args \"--node-labels=${L}\"", "b=2 team=ml");
    gives(
        "A=(--node-labels=a=1\n  # none\n)\nA+=('--node-labels=b=2')\nCALL --kubelet-extra-args \"${A[*]}\"",
        "a=1 b=2",
    );
    gives("A=(--kubelet-extra-args '--v=2 --node-labels=a=1')\nCALL \"${A[@]}\"", "a=1");
    gives("cat >/etc/env <<-'EOF'\n\tL=a=1\n\tEOF\n. /etc/env\nCALL --kubelet-extra-args --node-labels=$L", "a=1");
}

#[test]
fn the_environment_counts_only_if_it_is_exported_and_no_option_replaces_it() {
    gives("export KUBELET_EXTRA_ARGS=--node-labels=a=1\nCALL", "a=1");
    gives("KUBELET_EXTRA_ARGS='--node-labels=a=1' CALL", "a=1");
    gives("KUBELET_EXTRA_ARGS=--node-labels=a=1\nCALL", "");
    gives("export KUBELET_EXTRA_ARGS=--node-labels=a=1\nCALL --kubelet-extra-args --node-labels=b=2", "b=2");
}

#[test]
fn what_is_fetched_at_boot_is_a_known_key_with_an_unknown_value() {
    gives(
        "ID=$(ec2-metadata -i | cut -d ' ' -f2 | tr -d \")\")\n\
         CALL --kubelet-extra-args \"--node-labels=id=$ID,a=1,z=`zone`\"",
        "a=1 id=? z=?",
    );
    gives("CALL --kubelet-extra-args \"--node-labels=a=1,$MORE\"", "a=1 ...");
    gives("CALL --kubelet-extra-args \"--node-labels=a=1 $(more-flags)\"", "a=1 ...");
    gives("CALL $OPTIONS", "...");
    gives("CALL --kubelet-extra-args \"--register-with-taints=t=$X:NoSchedule\"", "t:NoSchedule ...");
}

#[test]
fn only_what_holds_on_every_branch_is_known() {
    let call = "CALL --kubelet-extra-args \"--node-labels=$L\"";
    gives(&format!("if spot; then\n L=a=1,life=spot\nelse\n L=a=1,life=normal\nfi\n{call}"), "a=1 life=?");
    gives(&format!("L=a=1\nif [ -e /dev/gpu ]; then L=$L,gpu=yes; fi\n{call}"), "a=1 ...");
    gives(&format!("L=a=1\n[[ -n $X ]] && L=a=2\n{call}"), "a=?");
    gives(&format!("L=a=1\ncase $X in\n x) L=a=2;;\n *) true;;\nesac\n{call}"), "a=?");
    gives(&format!("main() {{\n if true; then\n L=a=1\n {call}\n fi\n}}\nmain"), "a=1");
    gives(
        "if spot; then CALL --kubelet-extra-args '--node-labels=a=1,b=1 --register-with-taints=s:NoSchedule'\n\
         else CALL --kubelet-extra-args '--node-labels=a=1,b=2'; fi",
        "a=1 b=? ...",
    );
}

#[test]
fn patches_to_the_script_are_applied() {
    let profile = "cat <<-EOF > /etc/profile.d/bootstrap.sh\nexport KUBELET_EXTRA_ARGS=\"--node-labels=a=1\"\nEOF\n\
                   sed -i '/^set -o errexit/a\\\\nsource /etc/profile.d/bootstrap.sh' /etc/eks/bootstrap.sh";
    let keep = "sed -i 's/KUBELET_EXTRA_ARGS=$2/KUBELET_EXTRA_ARGS=\"$2 $KUBELET_EXTRA_ARGS\"/' /etc/eks/bootstrap.sh";
    gives(&format!("{profile}\nCALL"), "a=1");
    gives(profile, "a=1 ...");
    gives(&format!("{profile}\n{keep}\nCALL --kubelet-extra-args --node-labels=b=2"), "a=1 b=2");
    gives(
        "sed -i '/^KUBELET_EXTRA_ARGS=/a KUBELET_EXTRA_ARGS+=\" --node-labels=a=1\"' /etc/eks/bootstrap.sh\nCALL",
        "a=1",
    );
    gives("sed -i 's|--node-ip|--node-labels=a=1 --node-ip|' /etc/eks/bootstrap.sh\nCALL", "a=1 ...");

    let more_pods = "sed -i 's/KUBELET_EXTRA_ARGS=$2/KUBELET_EXTRA_ARGS=\"$2 --max-pods=64\"/' /etc/eks/bootstrap.sh";
    let eks = script("CALL --kubelet-extra-args '--node-labels=a=1 --max-pods=29' --use-max-pods false");
    let web = Web::new().booting(mime(&[("text/x-shellscript", &script(more_pods)), ("text/x-shellscript", &eks)]));
    assert_eq!(web.allocatable("pods"), 64);
}

#[test]
fn what_may_label_the_node_unseen_leaves_the_evidence_incomplete() {
    gives("yum install -y htop\nCALL\nsystemctl restart kubelet", "");
    gives("CALL\nkubectl label node $HOSTNAME a=1", "...");
    gives("fetch-script | bash\nCALL", "...");
    gives("/opt/prepare.sh\nCALL", "...");
    gives("echo '[Service]' > /etc/systemd/system/kubelet.service.d/90-own.conf\nCALL", "...");
}

#[test]
fn a_label_that_a_kubelet_may_not_set_is_a_finding() {
    let user_data = bootstrap("--node-labels=node-role.kubernetes.io/worker=,node.kubernetes.io/lifecycle=spot");
    assert_eq!(boots(&user_data), "node.kubernetes.io/lifecycle=spot");
    Web::new().booting(user_data).finding("label-not-allowed");
}

#[test]
fn runaway_scripts_are_cut_short() {
    for (lines, cause) in [
        (format!("A=a\n{}", "A=$A$A\n".repeat(64)), "8 MiB"),
        ("echo 'source /a; source /a' > /a\nsource /a".to_owned(), "32 deep"),
        ("if a; then\n".repeat(100), "32 deep"),
        (format!("echo {}x{}", "${A:-".repeat(1000), "}".repeat(1000)), "32 deep"),
        ("CALL --kubelet-extra-args '--node-labels=a=1".to_owned(), "cannot tell where a quote"),
    ] {
        let finding = Web::new().booting(script(&lines)).finding("user-data-unreadable");
        assert!(finding.message.contains(cause), "{finding:?}");
        assert!(!format!("{finding:?}").contains("correct"), "the script may be valid");
    }
}

#[test]
fn the_first_call_that_is_surely_made_starts_the_kubelet() {
    let first = "CALL --kubelet-extra-args '--node-labels=a=1 --register-with-taints=t:NoSchedule'";
    let second = "CALL --kubelet-extra-args '--node-labels=b=2 --max-pods=17' --use-max-pods false";
    gives(&format!("{first}\n{second}"), "a=1 t:NoSchedule");
    gives(&format!("{first} || {second}"), "a=1 t:NoSchedule");
    gives(&format!("gpu && {first}\n{second}"), "...");
    let web = Web::new().booting(script(&format!("{first}\n{second}")));
    assert_eq!(web.allocatable("pods"), 29);
    assert_eq!(web.inventory().findings, []);
}

#[test]
fn a_patch_may_end_inside_the_scripts_own_quotes() {
    let more =
        "printf 'export %s=%s\\n' MORE --node-labels=a=1 > /more\nsed -i '2a source /more' /etc/eks/bootstrap.sh";
    let old = r#"^KUBELET_EXTRA_ARGS="${KUBELET_EXTRA_ARGS:-}"#;
    for new in [r#"KUBELET_EXTRA_ARGS="${KUBELET_EXTRA_ARGS:-} ${MORE}"#, "& $MORE"] {
        let patch = format!("sed -i 's/{old}/{new}/' /etc/eks/bootstrap.sh");
        gives(&format!("{more}\n{patch}\nCALL --kubelet-extra-args --node-labels=b=2"), "a=1 b=2");
    }
}

#[test]
fn a_setting_that_is_named_and_not_followed_is_a_finding() {
    for (lines, flag) in [
        ("echo KUBELET_EXTRA_ARGS=--node-labels=a=1 > /etc/default/kubelet", "--node-labels"),
        ("join-cluster --register-with-taints=t:NoSchedule", "--register-with-taints"),
        ("CALL --kubelet-extra-args \"--node-labels=$(tags-as-labels)\"", "--node-labels"),
        ("CALL --kubelet-extra-args \"--max-pods=$(count)\"", "--max-pods"),
        ("jq '.kubeReserved.cpu=\"1\"' $CONFIG | sponge $CONFIG\nCALL", "--kube-reserved"),
        (
            "cat >/j <<E\nkubeletExtraArgs:\n- name: node-labels\n  value: a=1\nE\nkubeadm join --config /j",
            "--node-labels",
        ),
    ] {
        let finding = Web::new().booting(script(lines)).finding("user-data-unreadable");
        assert!(finding.message.ends_with(flag), "{finding:?}");
    }
    for lines in [
        "# --node-labels=old=1\nCALL --use-max-pods false # not --max-pods",
        "L=a=1\nCALL --kubelet-extra-args \"--node-labels=$L,id=$(id) --max-pods=$(max-pods-calculator.sh)\"",
    ] {
        assert_eq!(Web::new().booting(script(lines)).inventory().findings, [], "{lines}");
    }
}

#[test]
fn labels_and_taints_that_cannot_be_followed_are_unsure_evidence() {
    let lines = "/opt/join --node-labels=team=ml --register-with-taints=ml=1:NoSchedule";
    let evidence = Web::new().booting(script(lines)).get().evidence.pop().unwrap();
    assert!(evidence.unsure);
    assert_eq!(summary(&evidence), "team=ml ml=1:NoSchedule ...");
}
