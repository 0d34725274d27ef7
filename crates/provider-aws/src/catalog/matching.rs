//! Judges an instance type by a group's attributes, where AWS cannot be asked.

use wildmatch::WildMatch;

use super::InstanceType;
use crate::records::Requirements;

/// Attributes that the table lacks, such as bandwidth, rule nothing out.
pub(super) fn meets(name: &str, kind: &InstanceType, wanted: &Requirements) -> bool {
    let named_by = |patterns: &[String]| patterns.iter().any(|pattern| WildMatch::new(pattern).matches(name));
    let gib_per_vcpu = f64::from(kind.memory_mib) / 1024.0 / f64::from(kind.vcpus);
    wanted.v_cpu_count.holds(kind.vcpus)
        && wanted.memory_mib.holds(kind.memory_mib)
        && wanted.memory_gib_per_v_cpu.holds(gib_per_vcpu)
        && wanted.total_local_storage_gb.holds(kind.local_gb)
        && (wanted.allowed_instance_types.is_empty() || named_by(&wanted.allowed_instance_types))
        && !named_by(&wanted.excluded_instance_types)
        && allows(&wanted.cpu_manufacturers, &kind.maker)
        && allows(&wanted.instance_generations, if kind.current { "current" } else { "previous" })
        && admits(wanted.bare_metal.as_deref().unwrap_or("excluded"), kind.metal)
        && admits(wanted.burstable_performance.as_deref().unwrap_or("excluded"), kind.burstable)
        && admits(wanted.local_storage.as_deref().unwrap_or("included"), kind.local_gb > 0)
        && has_accelerators(kind, wanted)
}

fn has_accelerators(kind: &InstanceType, wanted: &Requirements) -> bool {
    let (class, maker, name, count) = match &kind.device {
        Some(device) => {
            (if device.cores > 0 { "inference" } else { "gpu" }, &*device.maker, &*device.name, device.count)
        }
        None => ("", "", "", 0),
    };
    wanted.accelerator_count.holds(count)
        && allows(&wanted.accelerator_types, class)
        && allows(&wanted.accelerator_manufacturers, maker)
        && allows(&wanted.accelerator_names, name)
}

/// Whether a list of choices, empty for any, has the catalog's word for one.
fn allows(choices: &[String], word: &str) -> bool {
    let word = if word == "AWS" { "amazon-web-services".to_owned() } else { word.replace(' ', "-") };
    choices.is_empty() || choices.iter().any(|choice| choice.eq_ignore_ascii_case(&word))
}

fn admits(policy: &str, has_it: bool) -> bool {
    match policy {
        "excluded" => !has_it,
        "required" => has_it,
        _ => true,
    }
}
