//! What the VPC CNI adds to a node, depending on settings that are kept in the cluster.

use nodecast_core::{Adjustment, ClusterSetting};

use crate::catalog::InstanceType;
use crate::user_data::Family;

pub(super) const DAEMON_SET: &str = "aws-node";
pub(super) const WINDOWS_ADDRESSES: &str = "vpc.amazonaws.com/PrivateIPv4Address";
/// A prefix is a /28.
pub(super) const ADDRESSES_PER_PREFIX: u32 = 16;

pub(super) fn adjustment(family: Family, kind: &InstanceType) -> Option<Adjustment> {
    // Prefixes and trunk interfaces both need Nitro.
    if kind.xen || kind.addresses == 0 {
        return None;
    }
    if family == Family::Windows {
        let prefixes = ClusterSetting::ConfigMapKey("amazon-vpc-cni".into(), "enable-windows-prefix-delegation".into());
        let addresses = u32::from(kind.addresses - 1) * ADDRESSES_PER_PREFIX;
        return Some(Adjustment::new(prefixes).resource(WINDOWS_ADDRESSES, addresses.into()));
    }
    let trunking = ClusterSetting::DaemonSetVariable(DAEMON_SET.into(), "ENABLE_POD_ENI".into());
    Some(Adjustment::new(trunking).resource("vpc.amazonaws.com/pod-eni", branch_interfaces(kind)?))
}

/// How many pods may have an interface of their own. No T type can trunk.
///
/// The EC2 API does not give the number. These are the usual ones for each size in the VPC resource controller's table.
fn branch_interfaces(kind: &InstanceType) -> Option<i64> {
    let count = match kind.vcpus {
        _ if kind.burstable => return None,
        ..=1 => 4,
        2..=3 => 9,
        4..=7 => 18,
        8..=15 => 38,
        16..=63 => 62 - i64::from(kind.interfaces),
        _ => 122 - i64::from(kind.interfaces),
    };
    (count > 0).then_some(count)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Catalog;

    fn amount(family: Family, name: &str) -> Option<i64> {
        adjustment(family, &Catalog::default().get(name).unwrap())?.capacity.into_values().next()
    }

    #[test]
    fn pod_interfaces_follow_the_size_of_a_type_that_can_trunk() {
        let sizes = ["c8g.medium", "m5.large", "m5.xlarge", "c7i.2xlarge", "c8gn.12xlarge", "c7i.16xlarge"];
        assert_eq!(sizes.map(|name| amount(Family::Al2023, name).unwrap()), [4, 9, 18, 38, 50, 107]);
        assert_eq!(["t3.large", "m4.large"].map(|name| amount(Family::Al2023, name)), [None, None]);
    }

    #[test]
    fn each_spare_address_of_a_windows_node_becomes_a_prefix() {
        assert_eq!(amount(Family::Windows, "m5.large"), Some(144));
        assert_eq!(amount(Family::Windows, "m4.large"), None);
    }
}
