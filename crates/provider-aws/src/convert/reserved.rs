//! What the kubelet keeps back from pods.

use nodecast_core::{Machine, Source, parse_amount};

use super::machine::{MIB, Setup};
use crate::labels::{CPU, DISK, MEMORY};
use crate::user_data::{Family, Overlay};

/// Sets the reservations of a machine whose capacity is known.
///
/// An EKS image reserves memory for so many `pods`. With `None` the kubelet has its defaults, and reserves nothing.
pub(super) fn set(machine: &mut Machine, setup: &Setup<'_>, pods: Option<u32>, huge_pages: i64) {
    let kubelet = &setup.boot.kubelet;
    let is_windows = setup.family == Family::Windows;
    for (resource, signal) in [(CPU, ""), (MEMORY, "memory.available"), (DISK, "nodefs.available")] {
        let Some(&capacity) = machine.capacity.get(resource) else { continue };
        let (by_image, threshold) = match resource {
            CPU => (cpu_by_image(capacity / 1000), 0),
            MEMORY => ((255 + 11 * i64::from(pods.unwrap_or(0))) * MIB, if is_windows { 500 * MIB } else { 100 * MIB }),
            _ => (1024 * MIB, share(capacity, 10.0)),
        };
        let quantity = |text: &str| parse_amount(resource, text).ok();
        let quantity_or_share = |text: &str| match text.strip_suffix('%') {
            // The kubelet takes 100% to mean no threshold.
            Some("100") => Some(0),
            Some(percent) => percent.parse().ok().filter(|it| (0.0..=100.0).contains(it)).map(|it| share(capacity, it)),
            None => quantity(text),
        };
        // Each part is what the user data gives, if anything, and the image's default.
        let parts = [
            (
                overlaid(&kubelet.kube_reserved, resource, quantity),
                if is_windows || pods.is_none() { 0 } else { by_image },
            ),
            (overlaid(&kubelet.system_reserved, resource, quantity), 0),
            (overlaid(&kubelet.eviction_hard, signal, quantity_or_share).filter(|_| resource != CPU), threshold),
        ];
        let by_number = kubelet.reserved_cpus.filter(|_| resource == CPU).map(|cpus| i64::from(cpus) * 1000);
        let pages = if resource == MEMORY { huge_pages } else { 0 };
        let sum = parts.iter().fold(pages, |sum, (given, default)| sum.saturating_add(given.unwrap_or(*default)));
        machine.reserved.insert(resource.to_owned(), by_number.unwrap_or(sum).min(capacity));
        if by_number.is_some() || parts.iter().any(|(given, _)| given.is_some()) {
            machine.sources.insert(resource.to_owned(), Source::UserData);
        }
    }
}

/// The amount that user data gives. `None` leaves the image's own, also in place of one that is known only at boot.
fn overlaid(overlay: &Overlay, name: &str, parse: impl Fn(&str) -> Option<i64>) -> Option<i64> {
    match overlay.values.get(name) {
        Some(text) => parse(text),
        None => overlay.drops_the_rest.then_some(0),
    }
}

/// In millicores: 6% of the first vCPU, 1% of the second, 0.5% of the next two, and 0.25% of the rest.
fn cpu_by_image(vcpus: i64) -> i64 {
    60 + 10 * (vcpus - 1).clamp(0, 1) + 5 * (vcpus - 2).clamp(0, 2) + 5 * (vcpus - 4).max(0) / 2
}

/// A share of a capacity, as the kubelet rounds it: it holds the share as an `f32`.
fn share(capacity: i64, percent: f32) -> i64 {
    (capacity as f64 * f64::from(percent / 100.0)) as i64
}
