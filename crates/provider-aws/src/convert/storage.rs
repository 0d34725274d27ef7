//! The kubelet's disk, and how many EBS volumes a node can attach.

use std::collections::BTreeSet;

use super::machine::Setup;
use crate::catalog::InstanceType;
use crate::records::Mapping;
use crate::user_data::{Family, Raid};

pub(super) const EBS_DRIVER: &str = "ebs.csi.aws.com";
const BOTTLEROCKET_DATA: &str = "/dev/xvdb";
const KIB_PER_GIB: i64 = 1 << 20;

/// The capacity of `ephemeral-storage`, in bytes. `None` if nothing tells the disk's size.
pub(super) fn disk_capacity(setup: &Setup<'_>, kind: &InstanceType) -> Option<i64> {
    let local_gb = match setup.boot.local_raid {
        Some(Raid::Striped) => kind.local_gb,
        // RAID 10 takes four disks. With fewer, the root volume is the safe guess.
        Some(Raid::Mirrored) if kind.local_disks >= 4 => kind.local_gb / 2,
        _ => 0,
    };
    if local_gb > 0 {
        // The array and its file system take about 0.15%.
        return Some(i64::from(local_gb) * 998_500_000 / 1024 * 1024);
    }
    let kib = i64::from(disk_gib(setup)?) * KIB_PER_GIB;
    // What partitions and the file system take, in KiB, from the published figures of real nodes.
    let overhead = match setup.family {
        Family::Al2 => 12_308,
        Family::Al2023 => 77_844,
        // Measured on 20 GiB. Its file system's tables grow with the disk.
        Family::Bottlerocket => kib / KIB_PER_GIB * 346_928 / 20,
        Family::Windows => 0,
    };
    Some((kib - overhead).max(0) * 1024)
}

/// The devices that may be the root, likeliest first. A mapping for any other device is a further volume.
fn root_devices<'a>(setup: &Setup<'a>) -> Vec<&'a str> {
    let of_image = setup.launch.image.as_ref().map(|image| image.root_device.as_str());
    if let Some(device) = of_image.filter(|device| !device.is_empty()) {
        return vec![device];
    }
    match setup.family {
        Family::Windows => vec!["/dev/sda1"],
        _ if setup.is_amazons_image => vec!["/dev/xvda"],
        // Ubuntu, whose root is the second, has a bootstrap.sh too.
        _ => vec!["/dev/xvda", "/dev/sda1"],
    }
}

/// The devices that may hold the kubelet's files, likeliest first.
fn kubelet_devices<'a>(setup: &Setup<'a>) -> Vec<&'a str> {
    if setup.family == Family::Bottlerocket { vec![BOTTLEROCKET_DATA] } else { root_devices(setup) }
}

fn disk_gib(setup: &Setup<'_>) -> Option<u32> {
    let size_in = |mappings: &[Mapping]| {
        let size_of = |device| mappings.iter().find(|it| it.device_name == device)?.ebs.as_ref()?.volume_size;
        kubelet_devices(setup).into_iter().find_map(size_of)
    };
    let of_template = setup.launch.data.and_then(|data| size_in(&data.block_device_mappings));
    let of_node_group = setup.node_group.and_then(|node_group| node_group.disk_size);
    let of_image = setup.launch.image.as_ref().and_then(|image| size_in(&image.mappings));
    let size = of_template.or(of_node_group).or(of_image);
    // The usual size holds only if the launch template was read, and so is known to set none.
    if size.is_none() && setup.launch.data.is_some() {
        return Some(if setup.family == Family::Windows { 50 } else { 20 });
    }
    size
}

/// The limit that the EBS driver will report, unless its flags say otherwise.
pub(super) fn attach_limit(setup: &Setup<'_>, name: &str, kind: &InstanceType) -> u32 {
    let (slots, shared) = match kind.ebs_attachments {
        _ if kind.xen => (39, false),
        0 => (27, true),
        // The API calls some of the newer metal types shared. None of them is.
        slots => (slots, kind.ebs_shared && !name.contains(".metal-")),
    };
    let mappings = setup.launch.data.iter().flat_map(|data| &data.block_device_mappings);
    let mut extra: BTreeSet<&str> = mappings.filter(|it| it.ebs.is_some()).map(|it| it.device_name.as_str()).collect();
    if let Some(root) = root_devices(setup).into_iter().find(|device| extra.contains(device)) {
        extra.remove(root);
    }
    if setup.family == Family::Bottlerocket {
        extra.insert(BOTTLEROCKET_DATA);
    }
    // The VPC CNI keeps a spare interface from the first pod on, and the driver's is such a pod.
    let interfaces = setup.launch.data.map_or(0, |data| data.network_interfaces.len()).max(2);
    let taken = 1 + extra.len() + if shared { interfaces - 1 } else { 0 };
    usize::from(slots).saturating_sub(taken).max(1) as u32
}
