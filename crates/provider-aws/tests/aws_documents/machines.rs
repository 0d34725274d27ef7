//! The size of the node that a group would launch.

use nodecast_aws::Selection;
use nodecast_core::{ClusterSetting, Severity, Source, parse_amount};
use serde_json::{Value, json};

use crate::support::*;

#[test]
fn forecasts_match_real_nodes() {
    let json = |text| serde_json::from_str::<Value>(text).unwrap();
    let documents =
        [include_str!("../data/real-nodes/groups.json"), include_str!("../data/real-nodes/launch-templates.json")];
    let inventory = read(&documents.map(json), &Selection::default());
    let case = json(include_str!("../data/real-nodes/case.json"));
    let mut memory_errors = Vec::new();
    for group in &inventory.groups {
        for (resource, real) in case["expect"]["allocatable"][&group.name].as_object().unwrap() {
            let real = parse_amount(resource, real.as_str().unwrap()).unwrap();
            let error = (allocatable(&group.machines[0], resource) as f64 / real as f64 - 1.0).abs();
            assert!(
                error <= if resource == "memory" { 0.07 } else { 0.0 },
                "{}: {resource} is off by {error}",
                group.name
            );
            if resource == "memory" {
                memory_errors.push(error);
            }
        }
    }
    memory_errors.sort_by(f64::total_cmp);
    let median = memory_errors[6].midpoint(memory_errors[7]);
    let worst = memory_errors[13];
    println!("memory error: median {:.2}%, worst {:.2}%", median * 100.0, worst * 100.0);
    assert!(median <= 0.015);
}

#[test]
fn memory_is_a_range_around_the_estimate() {
    let machine = Web::new().machine();
    let (least, most) = machine.memory_range.unwrap();
    assert!(least < 7_824_344 * 1024 && 7_951_036 * 1024 < most, "real m5.large nodes lie within it");
    assert!((least..most).contains(&machine.capacity["memory"]));
    assert_eq!(machine.nominal.unwrap().memory_bytes, 8 * GIB);
}

#[test]
fn the_pod_limit_follows_the_image_and_its_flags() {
    let pods = |web: Web| web.allocatable("pods");
    let calculator = |options: &str| {
        let flags = format!("--max-pods=$(/etc/eks/max-pods-calculator.sh --instance-type-from-imds {options})");
        Web::new().booting(bootstrap(&flags).replace('\'', "\""))
    };
    assert_eq!(pods(Web::new().of_type("p5.48xlarge")), 100, "only the default network card counts");
    assert_eq!(pods(Web::new().booting("#!/bin/sh\n/etc/eks/bootstrap.sh prod --use-max-pods false")), 110);
    assert_eq!(pods(calculator("--cni-prefix-delegation-enabled")), 110);
    assert_eq!(pods(calculator("--cni-prefix-delegation-enabled").of_type("m4.large")), 20);
    assert_eq!(pods(calculator("--cni-custom-networking-enabled")), 20);
    assert_eq!(pods(Web::new().of_type("m5.4xlarge").managed(json!({"amiType": "AL2_x86_64"}))), 110);
    assert_eq!(pods(Web::new().of_type("m5.16xlarge").managed(json!({"amiType": "AL2_x86_64"}))), 250);
    assert_eq!(pods(Web::new().of_type("m5.4xlarge").managed(json!({"amiType": "CUSTOM"}))), 234);
}

#[test]
fn a_reservation_flag_replaces_the_images_and_a_configuration_merges_with_it() {
    let reserved = |user_data: String| {
        let machine = Web::new().booting(user_data).machine();
        assert_eq!(machine.sources["cpu"], Source::UserData);
        (machine.reserved["cpu"], machine.reserved["memory"] / MIB)
    };
    assert_eq!(reserved(bootstrap("--kube-reserved=cpu=250m")), (250, 100));
    assert_eq!(reserved(node_config("{kubelet: {config: {kubeReserved: {cpu: 250m}}}}")), (250, 674));
    assert_eq!(
        reserved(bootstrap("--system-reserved cpu=1,memory=0.5Gi --eviction-hard memory.available<200Mi")),
        (1070, 1286)
    );
    assert_eq!(reserved(bootstrap("--reserved-cpus=0")), (1000, 674));
    assert_eq!(Web::new().booting(bootstrap("--kube-reserved=memory=1Ti")).allocatable("memory"), 0);
}

#[test]
fn huge_pages_and_disabled_threads_come_off() {
    let plain = Web::new().allocatable("memory");
    let web = Web::new().booting("#!/bin/sh\nsysctl -w vm.nr_hugepages=512");
    assert_eq!((web.allocatable("hugepages-2Mi"), web.allocatable("memory")), (GIB, plain - GIB));
    assert_eq!(
        Web::new().launching("CpuOptions", json!({"CoreCount": 1, "ThreadsPerCore": 1})).allocatable("cpu"),
        940
    );
}

#[test]
fn the_disk_is_the_root_volume_the_node_groups_or_the_local_disks() {
    let gib = |web: Web| (web.machine().capacity["ephemeral-storage"] as f64 / GIB as f64).round();
    let disks = disks(&[("/dev/sdf", 500), ("/dev/sda1", 64)]);
    let raid = node_config("{instance: {localStorage: {strategy: RAID0}}}");
    assert_eq!(gib(Web::new()), 20.0);
    assert_eq!(gib(Web::new().launching("BlockDeviceMappings", disks)), 64.0);
    assert_eq!(gib(Web::new().managed(json!({"diskSize": 100}))), 100.0);
    assert_eq!(gib(Web::new().booting(&raid).of_type("m5d.large")), 70.0);
    assert_eq!(gib(Web::new().booting(&raid)), 20.0);
}

#[test]
fn attach_limits_follow_the_hypervisor() {
    let limit = |name| Web::new().of_type(name).machine().attach_limits["ebs.csi.aws.com"];
    assert_eq!(["m5.large", "m7i.large", "m4.large", "i7i.metal-24xl"].map(limit), [25, 31, 38, 38]);
}

#[test]
fn accelerators_are_forecast() {
    for (name, resource, count) in [
        ("g4dn.12xlarge", "nvidia.com/gpu", 4),
        ("g6f.large", "nvidia.com/gpu", 1),
        ("inf2.24xlarge", "aws.amazon.com/neuron", 6),
        ("inf2.24xlarge", "aws.amazon.com/neuroncore", 12),
    ] {
        let machine = Web::new().of_type(name).machine();
        assert_eq!((machine.capacity[resource], machine.sources[resource]), (count, Source::Catalog));
        assert!(machine.accelerators.contains(resource));
    }
    assert!(Web::new().machine().capacity.keys().eq(["cpu", "ephemeral-storage", "memory", "pods"]));
}

#[test]
fn efa_counts_only_where_interfaces_are_attached() {
    let web = Web::new().of_type("p5.48xlarge");
    assert!(!web.machine().capacity.contains_key("vpc.amazonaws.com/efa"));
    let machine =
        web.launching("NetworkInterfaces", json!([{"InterfaceType": "efa"}, {"InterfaceType": "efa-only"}])).machine();
    assert_eq!((machine.capacity["vpc.amazonaws.com/efa"], machine.capacity["hugepages-2Mi"]), (2, 10_256 * MIB));
    assert!(!machine.accelerators.contains("vpc.amazonaws.com/efa"));
}

#[test]
fn records_in_the_input_override_the_catalog() {
    let web = Web::new().of_type("z9.large");
    assert_eq!(web.finding("unknown-instance-type").severity, Severity::Error);
    assert_eq!(web.machine().nominal, None);
    let record = json!({
        "InstanceType": "z9.large", "VCpuInfo": {"DefaultVCpus": 4}, "MemoryInfo": {"SizeInMiB": 4096},
        "ProcessorInfo": {"SupportedArchitectures": ["arm64"]},
        "NetworkInfo": {"MaximumNetworkInterfaces": 2, "Ipv4AddressesPerInterface": 5},
        "GpuInfo": {"Gpus": [{"Manufacturer": "AMD", "Count": 2}]},
    });
    let web = web.with(json!({"InstanceTypes": [record]}));
    assert_eq!(["cpu", "pods", "amd.com/gpu"].map(|name| web.allocatable(name)), [3920, 10, 2]);
    assert_eq!(web.machine().labels["kubernetes.io/arch"], "arm64");
    let partial = Web::new().with(json!([{"InstanceType": "m5.large", "VCpuInfo": {"DefaultVCpus": 1}}]));
    assert_eq!(["cpu", "pods"].map(|name| partial.allocatable(name)), [940, 29]);
}

#[test]
fn attributes_are_matched_against_the_catalog() {
    let by = |requirements: Value| Web::new().overriding(json!([{"InstanceRequirements": requirements}])).get();
    let narrow = json!({
        "VCpuCount": {"Min": 4, "Max": 4}, "MemoryMiB": {"Min": 16384}, "LocalStorage": "excluded",
        "AllowedInstanceTypes": ["m5*", "t3.*", "c5.*"], "ExcludedInstanceTypes": ["*n.x*"],
    });
    assert_eq!(types(&by(narrow)), ["m5.xlarge", "m5a.xlarge"]);

    let wide = by(json!({"VCpuCount": {"Min": 4}, "MemoryMiB": {"Min": 16384}}));
    assert!((2..20).contains(&wide.machines.len()));
    let least = |resource| wide.machines.iter().map(|machine| allocatable(machine, resource)).min().unwrap();
    assert_eq!(least("cpu"), 3920);
    assert!(least("memory") < 15 * GIB);
    for arch in ["amd64", "arm64"] {
        assert!(wide.machines.iter().any(|machine| machine.labels["kubernetes.io/arch"] == arch));
    }
}

#[test]
fn huge_pages_of_any_size_come_off_however_they_are_set() {
    let plain = Web::new().allocatable("memory");
    let count = |place: &str| format!("/sys/{place}/hugepages/hugepages-1048576kB/nr_hugepages");
    let by_numa_node = [count("devices/system/node/node0"), count("devices/system/node/node1")].join(" ");
    for user_data in [
        format!("#!/bin/sh\nprintf 2 > {}", count("kernel/mm")),
        format!("#!/bin/sh\necho 1 | tee {by_numa_node}"),
        "#!/bin/sh\ngrubby --update-kernel=ALL --args='hugepagesz=1G hugepages=2'".to_owned(),
        "[settings.boot.kernel-parameters]\nhugepagesz = ['1G']\nhugepages = ['2']".to_owned(),
    ] {
        let web = Web::new().booting(format!("{user_data}\n#/etc/eks/bootstrap.sh"));
        assert_eq!(web.allocatable("hugepages-1Gi"), 2 * GIB, "{user_data}");
        assert_eq!(web.allocatable("memory"), plain - 2 * GIB, "{user_data}");
    }
}

#[test]
fn only_the_true_root_or_a_whole_array_holds_the_kubelets_files() {
    let gib = |web: Web| (web.machine().capacity["ephemeral-storage"] as f64 / GIB as f64).round();
    let second = || Web::new().launching("BlockDeviceMappings", disks(&[("/dev/sda1", 200)]));
    assert_eq!(gib(second().booting(node_config("{}"))), 20.0);
    assert_eq!(gib(second().managed(json!({"amiType": "AL2_x86_64"}))), 20.0);
    assert_eq!(gib(second().booting(bootstrap(""))), 200.0, "it may be Ubuntu");
    assert_eq!(second().booting(node_config("{}")).machine().attach_limits["ebs.csi.aws.com"], 24);

    let mirrored = Web::new().booting(node_config("{instance: {localStorage: {strategy: RAID10}}}"));
    assert_eq!(gib(mirrored.clone().of_type("m5d.24xlarge")), 1674.0);
    assert_eq!(gib(mirrored.of_type("m5d.4xlarge")), 20.0);
}

#[test]
fn an_image_parameter_tells_the_architecture_and_price_protection_the_types() {
    let requirements = json!({"VCpuCount": {"Min": 4, "Max": 4}, "MemoryMiB": {"Min": 16384, "Max": 16384}});
    for (path, architecture) in [
        ("/aws/service/eks/optimized-ami/1.34/amazon-linux-2023/arm64/standard/recommended/image_id", "arm64"),
        ("/aws/service/eks/optimized-ami/1.32/amazon-linux-2/recommended/image_id", "amd64"),
        ("/aws/service/bottlerocket/aws-k8s-1.34/x86_64/latest/image_id", "amd64"),
    ] {
        let web = Web::new().launching("ImageId", json!(format!("resolve:ssm:{path}")));
        for machine in web.overriding(json!([{"InstanceRequirements": requirements}])).get().machines {
            assert_eq!(machine.labels["kubernetes.io/arch"], architecture, "{path}");
            assert!(machine.capacity["pods"] >= 44, "{}", machine.instance_type);
        }
    }
}

#[test]
fn types_that_aws_no_longer_lists_are_still_known() {
    assert_eq!(Web::new().of_type("p3.8xlarge").allocatable("nvidia.com/gpu"), 4);
    assert_eq!(Web::new().of_type("g4ad.xlarge").allocatable("amd.com/gpu"), 1);
}

#[test]
fn a_node_that_is_not_ekss_has_the_kubelets_defaults() {
    let kubeadm = Web::new().booting("#cloud-config\nruncmd: ['kubeadm join 10.0.0.1:6443']");
    let kops = Web::new().tag("kops.k8s.io/instancegroup", "nodes");
    for machine in [kubeadm.machine(), kops.machine()] {
        assert_eq!(
            (machine.capacity["pods"], machine.reserved["cpu"], machine.reserved["memory"]),
            (110, 0, 100 * MIB)
        );
        let with_cni = &machine.adjustments[0];
        assert_eq!((&with_cni.when, with_cni.capacity["pods"]), (&ClusterSetting::DaemonSet("aws-node".into()), 29));
    }
    assert_eq!(kubeadm.managed(json!({})).allocatable("pods"), 29);
}

#[test]
fn a_script_that_shows_no_distribution_leaves_it_to_the_clusters_cni() {
    let machine = Web::new().booting("#!/bin/sh\n/opt/join").machine();
    assert_eq!((machine.capacity["pods"], machine.reserved["cpu"]), (29, 70));
    let without_cni = &machine.adjustments[0];
    assert_eq!(without_cni.when, ClusterSetting::NoDaemonSet("aws-node".into()));
    assert_eq!((without_cni.capacity["pods"], without_cni.reserved["cpu"]), (110, 0));
}
