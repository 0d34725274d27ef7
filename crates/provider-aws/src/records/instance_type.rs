//! A record of `describe-instance-types`. Every part is optional, as `--query` may have cut it down.

use serde::Deserialize;

use super::number;

/// Declares structs whose fields are in PascalCase and may be absent. The fields after a `;` are numbers.
macro_rules! parts {
    ($($name:ident { $($field:ident: $kind:ty),* $(,)? $(; $($(#[$meta:meta])* $count:ident: $number:ty),+ $(,)?)? })+) => {$(
        #[derive(Clone, Debug, Default, PartialEq, Deserialize)]
        #[serde(default, rename_all = "PascalCase")]
        pub(crate) struct $name {
            $(pub $field: $kind,)*
            $($($(#[$meta])* #[serde(deserialize_with = "number")] pub $count: $number,)+)?
        }
    )+};
}

parts! {
    TypeRecord {
        instance_type: String,
        v_cpu_info: VCpuInfo,
        memory_info: MemoryInfo,
        processor_info: ProcessorInfo,
        network_info: NetworkInfo,
        ebs_info: EbsInfo,
        instance_storage_info: StorageInfo,
        gpu_info: GpuInfo,
        neuron_info: NeuronInfo,
        hypervisor: Option<String>,
        bare_metal: Option<bool>,
        burstable_performance_supported: Option<bool>,
        current_generation: Option<bool>,
    }
    VCpuInfo { ; default_v_cpus: Option<u32> }
    MemoryInfo { ; #[serde(rename = "SizeInMiB")] size_in_mib: Option<u32> }
    ProcessorInfo { supported_architectures: Vec<String>, manufacturer: Option<String> }
    NetworkInfo {
        network_cards: Vec<NetworkCard>,
        efa_info: EfaInfo;
        maximum_network_interfaces: Option<u16>,
        ipv4_addresses_per_interface: Option<u16>,
        default_network_card_index: u16,
    }
    NetworkCard { ; network_card_index: u16, maximum_network_interfaces: Option<u16> }
    EfaInfo { ; maximum_efa_interfaces: Option<u16> }
    EbsInfo { attachment_limit_type: Option<String>; maximum_ebs_attachments: Option<u16> }
    LocalDisk { ; count: u16 }
    StorageInfo { disks: Vec<LocalDisk>; #[serde(rename = "TotalSizeInGB")] total_size_in_gb: Option<u32> }
    GpuInfo { gpus: Vec<Gpu> }
    Gpu { manufacturer: String, name: String; count: u16, logical_gpu_count: u16 }
    NeuronInfo { neuron_devices: Vec<NeuronDevice> }
    NeuronDevice { name: String, core_info: CoreInfo; count: u16 }
    CoreInfo { ; count: u16 }
}
