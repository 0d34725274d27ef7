//! No input makes a parser panic, and order changes nothing.

use nodecast_aws::{Documents, Selection};
use nodecast_core::Inventory;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::support::*;

const STARTS: &[&str] = &[
    "#!/bin/bash\n",
    "#!/bin/bash\n/etc/eks/bootstrap.sh a --kubelet-extra-args \"",
    "#!/bin/bash\nsed -i ",
    "#cloud-config\nruncmd:\n- ",
    "<powershell>\n& $a -KubeletExtraArgs ",
    "[settings.kubernetes]\n",
    "kind: NodeConfig\nspec:\n  kubelet:\n    maxPodsExpression: ",
    "Content-Type: multipart/mixed; boundary=b\n\n--b\n",
];
/// What the parsers look for, divided by `~`.
const PIECES: &str = " ~ ~\n~\n~\\~'~\"~`~$~${~}~$(~(~)~A~A=~A+=~$A~[@]~:-~<<~<<-~>~|~&&~;~;;~\
    #~=~,~:~/~é~\u{fffd}~0~-~*~%~?~9223372036854775807~if ~else~fi~case ~esac~eval ~source ~\
    echo ~tee ~bash -c ~/etc/eks/bootstrap.sh~s/~max_pods~--b\n~Content-Type: ~--node-labels=~\
    --register-with-taints=~NoSchedule~--max-pods=~--kube-reserved=~memory=~--eviction-hard=~\
    memory.available<~--reserved-cpus=~max-pods = ~env:";
const KEY_PIECES: &str = "k8s.io~/~/~-~_~ ~cluster-autoscaler~k8s.io/cluster-autoscaler/~node-template/~\
    label~taint~resources~autoscaling-options~scaledownunneededtime~enabled~s~é~İ~:NoSchedule~1e99~\u{1b}";

fn text_of(pieces: &'static str, most: usize) -> impl Strategy<Value = String> {
    vec(select(pieces.split('~').collect::<Vec<_>>()), 0..most).prop_map(|pieces| pieces.concat())
}

fn odd_value() -> impl Strategy<Value = Value> {
    let numbers = [0, 1, u64::from(u16::MAX), u64::from(u32::MAX), u64::MAX].map(Value::from);
    select(
        [
            &numbers[..],
            &[json!(null), json!(-1), json!(1e300), json!(""), json!("é"), json!([]), json!({}), json!([null])],
        ]
        .concat(),
    )
}

fn pointers(value: &Value, at: String, all: &mut Vec<String>) {
    value.as_object().into_iter().flatten().for_each(|(key, field)| pointers(field, format!("{at}/{key}"), all));
    value
        .as_array()
        .into_iter()
        .flatten()
        .enumerate()
        .for_each(|(index, it)| pointers(it, format!("{at}/{index}"), all));
    all.push(at);
}

/// Documents of every kind, with copies that differ.
fn account() -> Vec<Value> {
    let kind = |vcpus: u32| {
        json!({
            "InstanceType": "m5.large", "VCpuInfo": {"DefaultVCpus": vcpus}, "MemoryInfo": {"SizeInMiB": 8192},
            "NetworkInfo": {"MaximumNetworkInterfaces": 3, "Ipv4AddressesPerInterface": 10},
            "EbsInfo": {"MaximumEbsAttachments": 27}, "InstanceStorageInfo": {"TotalSizeInGB": 75},
        })
    };
    let web = Web::new()
        .tag("Name", "web")
        .set("Instances", json!([instance("i-1", "m5.large", "1", "InService")]))
        .launching("BlockDeviceMappings", json!([{"DeviceName": "/dev/xvda", "Ebs": {"VolumeSize": 20}}]))
        .launching("CpuOptions", json!({"CoreCount": 1, "ThreadsPerCore": 2}))
        .managed(json!({"labels": {"a": "1"}, "diskSize": 20, "taints": [{"key": "a", "effect": "NO_SCHEDULE"}]}));
    let other =
        web.clone().set("MaxSize", json!(3)).booting(node_config("{instance: {localStorage: {strategy: RAID0}}}"));
    let page = json!({"AutoScalingGroups": [], "NextToken": "more"});
    [web.documents(), other.documents(), vec![kind(2), kind(4), page]].concat()
}

fn is_sane(inventory: &Inventory) -> bool {
    let mut machines = inventory.groups.iter().flat_map(|group| &group.machines);
    let mut fixes = inventory.findings.iter().filter_map(|finding| finding.fix.as_ref());
    machines.all(|machine| machine.capacity.keys().all(|name| allocatable(machine, name) >= 0))
        && fixes.all(|fix| !fix.is_command || !fix.text.contains(char::is_control))
}

fn seeded() -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn no_user_data_panics(body in text_of(PIECES, 30), bytes in vec(any::<u8>(), 0..40)) {
        for start in STARTS {
            let inventory = Web::new().booting(format!("{start}{body}")).inventory();
            prop_assert!(inventory.groups.len() == 1 && is_sane(&inventory));
        }
        for start in [&[][..], &[0x1f, 0x8b, 8]] {
            prop_assert!(is_sane(&Web::new().booting([start, &bytes].concat()).inventory()));
        }
    }

    #[test]
    fn no_tag_or_selection_panics(key in text_of(KEY_PIECES, 8), value in text_of(KEY_PIECES, 3)) {
        let web = Web::new().tag(&key, &value).tag(&format!("{TEMPLATE}/{key}"), &value);
        prop_assert!(is_sane(&web.inventory()));
        let discovery = Selection::default().discovery(&format!("asg:tag={value}"));
        for selection in [discovery, Selection::default().nodes(&key)].into_iter().flatten() {
            prop_assert!(is_sane(&read(&web.documents(), &selection)));
        }
    }

    #[test]
    fn no_odd_field_panics(changes in vec((any::<Index>(), odd_value()), 1..4)) {
        let mut all = json!(account());
        for (place, value) in changes {
            let mut places = Vec::new();
            pointers(&all, String::new(), &mut places);
            *all.pointer_mut(&places[place.index(places.len())]).unwrap() = value;
        }
        let mut documents = Documents::default();
        match documents.add(&all) {
            Ok(_) => prop_assert!(is_sane(&documents.inventory(&Selection::default()))),
            Err(error) => prop_assert!(error.to_string().contains(": ")),
        }
    }

    #[test]
    fn the_order_of_documents_changes_nothing(shuffled in Just(account()).prop_shuffle()) {
        prop_assert_eq!(read(&shuffled, &Selection::default()), read(&account(), &Selection::default()));
    }
}
