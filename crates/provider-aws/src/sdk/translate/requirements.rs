//! Instance attributes, which come in one type from each service and are asked about in a third.
//!
//! Performance baselines are left out: they only narrow the choice. EC2 cannot be asked about price protection.

use aws_sdk_ec2::types as ec2;

use super::{count, word, words};
use crate::records::{Range, Requirements};

macro_rules! range {
    ($bounds:expr) => {
        $bounds.map_or(Range::default(), |it| Range { min: it.min.map(f64::from), max: it.max.map(f64::from) })
    };
}

macro_rules! requirements {
    ($given:expr) => {
        Requirements {
            v_cpu_count: range!($given.v_cpu_count()),
            memory_mib: range!($given.memory_mib()),
            memory_gib_per_v_cpu: range!($given.memory_gib_per_v_cpu()),
            cpu_manufacturers: words($given.cpu_manufacturers()),
            allowed_instance_types: words($given.allowed_instance_types()),
            excluded_instance_types: words($given.excluded_instance_types()),
            instance_generations: words($given.instance_generations()),
            bare_metal: word($given.bare_metal()),
            burstable_performance: word($given.burstable_performance()),
            require_hibernate_support: $given.require_hibernate_support(),
            network_interface_count: range!($given.network_interface_count()),
            network_bandwidth_gbps: range!($given.network_bandwidth_gbps()),
            baseline_ebs_bandwidth_mbps: range!($given.baseline_ebs_bandwidth_mbps()),
            local_storage: word($given.local_storage()),
            local_storage_types: words($given.local_storage_types()),
            total_local_storage_gb: range!($given.total_local_storage_gb()),
            accelerator_types: words($given.accelerator_types()),
            accelerator_count: range!($given.accelerator_count()),
            accelerator_manufacturers: words($given.accelerator_manufacturers()),
            accelerator_names: words($given.accelerator_names()),
            accelerator_total_memory_mib: range!($given.accelerator_total_memory_mib()),
            on_demand_price_threshold: count($given.on_demand_max_price_percentage_over_lowest_price()),
            spot_price_threshold: count($given.spot_max_price_percentage_over_lowest_price()),
            spot_share_of_on_demand: count($given.max_spot_price_as_percentage_of_optimal_on_demand_price()),
        }
    };
}

pub(super) fn of_override(given: &aws_sdk_autoscaling::types::InstanceRequirements) -> Requirements {
    requirements!(given)
}

pub(super) fn of_template(given: &ec2::InstanceRequirements) -> Requirements {
    requirements!(given)
}

pub(in crate::sdk) fn requirements_request(wanted: &Requirements) -> ec2::InstanceRequirementsRequest {
    macro_rules! bounds {
        ($request:ident, $range:expr) => {{
            let Range { min, max } = $range;
            let bounds = ec2::$request::builder().set_min(min.map(|it| it as _)).set_max(max.map(|it| it as _));
            (min.is_some() || max.is_some()).then(|| bounds.build())
        }};
    }
    fn list<'a, T: From<&'a str>>(words: &'a [String]) -> Option<Vec<T>> {
        (!words.is_empty()).then(|| words.iter().map(|word| word.as_str().into()).collect())
    }
    // EC2 insists on these two minimums.
    let from_zero = |range: Range| Range { min: range.min.or(Some(0.0)), ..range };
    ec2::InstanceRequirementsRequest::builder()
        .set_v_cpu_count(bounds!(VCpuCountRangeRequest, from_zero(wanted.v_cpu_count)))
        .set_memory_mib(bounds!(MemoryMiBRequest, from_zero(wanted.memory_mib)))
        .set_memory_gib_per_v_cpu(bounds!(MemoryGiBPerVCpuRequest, wanted.memory_gib_per_v_cpu))
        .set_cpu_manufacturers(list(&wanted.cpu_manufacturers))
        .set_allowed_instance_types(list(&wanted.allowed_instance_types))
        .set_excluded_instance_types(list(&wanted.excluded_instance_types))
        .set_instance_generations(list(&wanted.instance_generations))
        .set_bare_metal(wanted.bare_metal.as_deref().map(Into::into))
        .set_burstable_performance(wanted.burstable_performance.as_deref().map(Into::into))
        .set_require_hibernate_support(wanted.require_hibernate_support)
        .set_network_interface_count(bounds!(NetworkInterfaceCountRequest, wanted.network_interface_count))
        .set_network_bandwidth_gbps(bounds!(NetworkBandwidthGbpsRequest, wanted.network_bandwidth_gbps))
        .set_baseline_ebs_bandwidth_mbps(bounds!(BaselineEbsBandwidthMbpsRequest, wanted.baseline_ebs_bandwidth_mbps))
        .set_local_storage(wanted.local_storage.as_deref().map(Into::into))
        .set_local_storage_types(list(&wanted.local_storage_types))
        .set_total_local_storage_gb(bounds!(TotalLocalStorageGbRequest, wanted.total_local_storage_gb))
        .set_accelerator_types(list(&wanted.accelerator_types))
        .set_accelerator_count(bounds!(AcceleratorCountRequest, wanted.accelerator_count))
        .set_accelerator_manufacturers(list(&wanted.accelerator_manufacturers))
        .set_accelerator_names(list(&wanted.accelerator_names))
        .set_accelerator_total_memory_mib(bounds!(
            AcceleratorTotalMemoryMiBRequest,
            wanted.accelerator_total_memory_mib
        ))
        .build()
}
