//! The instance types of an eksctl group.

use regex::Regex;

use super::config::{Group, Selector};
use crate::catalog::{Catalog, InstanceType};

const DEFAULT_TYPE: &str = "m5.large";

/// Empty if only the group's launch template can tell.
pub(super) fn of(group: &Group) -> Result<Vec<String>, String> {
    let listed = [&group.instance_types, &group.instances_distribution.instance_types];
    if let Some(listed) = listed.into_iter().find(|types| !types.is_empty()) {
        return Ok(listed.clone());
    }
    // "mixed" only says that the types are given elsewhere.
    if let Some(name) = group.instance_type.as_ref().filter(|name| !["", "mixed"].contains(&name.as_str())) {
        return Ok(vec![name.clone()]);
    }
    match &group.instance_selector {
        Some(selector) if !is_blank(selector) => {
            selected(selector).map_err(|cause| format!("instanceSelector: {cause}"))
        }
        _ if group.launch_template.is_some() => Ok(Vec::new()),
        _ => Ok(vec![DEFAULT_TYPE.to_owned()]),
    }
}

/// `eksctl create cluster --dry-run` writes `instanceSelector: {}` into every group.
fn is_blank(selector: &Selector) -> bool {
    let Selector { vcpus, memory, gpus, neuron_devices, cpu_architecture, allow, deny } = selector;
    *vcpus == 0
        && [gpus, neuron_devices].iter().all(|count| count.is_none())
        && [memory, cpu_architecture, allow, deny].iter().all(|text| text.is_none())
}

/// eksctl asks EC2 for the types that the region offers, which are among these.
fn selected(selector: &Selector) -> Result<Vec<String>, String> {
    let memory_mib = selector.memory.as_deref().map(mebibytes).transpose()?;
    let pattern = |text: &Option<String>| {
        text.as_deref().map(Regex::new).transpose().map_err(|_| "allow or deny is not a regular expression".to_owned())
    };
    let allow = pattern(&selector.allow)?;
    let deny = pattern(&selector.deny)?;
    let architecture = match selector.cpu_architecture.as_deref() {
        None | Some("amd64") => "x86_64",
        Some(other) => other,
    };
    let devices = |kind: &InstanceType, is_neuron: bool| {
        kind.device.as_ref().filter(|device| (device.cores > 0) == is_neuron).map_or(0, |device| device.count)
    };
    let suits = |kind: InstanceType| {
        kind.architecture == architecture
            && (selector.vcpus == 0 || kind.vcpus == selector.vcpus)
            && memory_mib.is_none_or(|memory| kind.memory_mib == memory)
            && selector.gpus.is_none_or(|count| devices(&kind, false) == count)
            && selector.neuron_devices.is_none_or(|count| devices(&kind, true) == count)
    };
    let catalog = Catalog::default();
    let types: Vec<String> = catalog
        .names()
        .filter(|name| allow.as_ref().is_none_or(|allow| allow.is_match(name)))
        .filter(|name| !deny.as_ref().is_some_and(|deny| deny.is_match(name)))
        .filter(|name| catalog.get(name).is_some_and(suits))
        .map(str::to_owned)
        .collect();
    if types.is_empty() { Err("no instance type in the catalog matches it".to_owned()) } else { Ok(types) }
}

/// `4`, `4GiB`, `4 gb` and `4096MiB` are all the same.
fn mebibytes(text: &str) -> Result<u32, String> {
    let unit_at = text.find(|c: char| c.is_ascii_alphabetic()).unwrap_or(text.len());
    let (number, unit) = text.split_at(unit_at);
    let scale = match unit.to_ascii_lowercase().as_str() {
        "m" | "mb" | "mi" | "mib" => Some(1.0),
        "" | "g" | "gb" | "gi" | "gib" => Some(1024.0),
        "t" | "tb" | "ti" | "tib" => Some(1024.0 * 1024.0),
        _ => None,
    };
    let amount = number.trim().parse::<f64>().ok().zip(scale).map(|(number, scale)| (number * scale) as u32);
    amount.ok_or_else(|| format!("memory {text:?} is not an amount such as 4 or 16GiB"))
}
