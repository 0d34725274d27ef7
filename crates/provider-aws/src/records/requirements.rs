//! The attributes by which a group may choose its instance types.

use serde::{Deserialize, Serialize};

use super::number;

/// Bounds, both included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub(crate) struct Range {
    #[serde(deserialize_with = "number")]
    pub min: Option<f64>,
    #[serde(deserialize_with = "number")]
    pub max: Option<f64>,
}

impl Range {
    pub(crate) fn holds(self, amount: impl Into<f64>) -> bool {
        let amount = amount.into();
        self.min.is_none_or(|min| amount >= min) && self.max.is_none_or(|max| amount <= max)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub(crate) struct Requirements {
    pub v_cpu_count: Range,
    #[serde(rename = "MemoryMiB")]
    pub memory_mib: Range,
    #[serde(rename = "MemoryGiBPerVCpu")]
    pub memory_gib_per_v_cpu: Range,
    pub cpu_manufacturers: Vec<String>,
    pub allowed_instance_types: Vec<String>,
    pub excluded_instance_types: Vec<String>,
    pub instance_generations: Vec<String>,
    pub bare_metal: Option<String>,
    pub burstable_performance: Option<String>,
    pub require_hibernate_support: Option<bool>,
    pub network_interface_count: Range,
    pub network_bandwidth_gbps: Range,
    pub baseline_ebs_bandwidth_mbps: Range,
    pub local_storage: Option<String>,
    pub local_storage_types: Vec<String>,
    #[serde(rename = "TotalLocalStorageGB")]
    pub total_local_storage_gb: Range,
    pub accelerator_types: Vec<String>,
    pub accelerator_count: Range,
    pub accelerator_manufacturers: Vec<String>,
    pub accelerator_names: Vec<String>,
    #[serde(rename = "AcceleratorTotalMemoryMiB")]
    pub accelerator_total_memory_mib: Range,
    // Price protection, in percent. These stay out of the canonical form, on which stored fingerprints rest.
    #[serde(rename = "OnDemandMaxPricePercentageOverLowestPrice", deserialize_with = "number", skip_serializing)]
    pub on_demand_price_threshold: Option<u32>,
    #[serde(rename = "SpotMaxPricePercentageOverLowestPrice", deserialize_with = "number", skip_serializing)]
    pub spot_price_threshold: Option<u32>,
    #[serde(rename = "MaxSpotPriceAsPercentageOfOptimalOnDemandPrice", deserialize_with = "number", skip_serializing)]
    pub spot_share_of_on_demand: Option<u32>,
}

impl Requirements {
    /// The loosest of its price limits, in percent over the cheapest matching type.
    pub(crate) fn price_threshold(&self) -> Option<u32> {
        // Spot costs about a third of On-Demand, so 100% of the On-Demand price admits a type that is 200% dearer.
        let by_share = self.spot_share_of_on_demand.map(|share| share.saturating_mul(3).saturating_sub(100));
        self.on_demand_price_threshold.max(self.spot_price_threshold).max(by_share)
    }
    /// The attributes that are set, in a form that a new field does not alter.
    pub(crate) fn canonical(&self) -> String {
        let all = serde_json::to_value(self).unwrap_or_default();
        let unset = serde_json::to_value(Self::default()).unwrap_or_default();
        let fields = all.as_object().into_iter().flatten().filter(|(name, value)| unset.get(name) != Some(value));
        let mut set: Vec<String> = fields
            .map(|(name, value)| match value.is_object() {
                true => format!("{name}={}..{}", value["Min"], value["Max"]),
                false => format!("{name}={value}"),
            })
            .collect();
        set.sort();
        set.join(" ")
    }
}
