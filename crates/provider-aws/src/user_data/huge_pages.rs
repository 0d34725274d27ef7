//! The huge pages that user data sets aside, through `sysctl`, `/sys` or the kernel's command line.

use std::collections::BTreeMap;

const DEFAULT_KIB: u32 = 2048;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct HugePages {
    /// By page size in KiB, and by NUMA node where user data names one.
    counts: BTreeMap<(u32, Option<u16>), u32>,
}

impl HugePages {
    /// Takes the value of `vm.nr_hugepages`.
    pub(super) fn set_default(&mut self, count: &str) {
        self.set(DEFAULT_KIB, None, count);
    }

    /// Takes what is written to a file, if it is one of the kernel's counts.
    pub(super) fn note_write(&mut self, path: &str, content: &str) {
        if !path.ends_with("/nr_hugepages") {
            return;
        }
        let kib = path.split('/').find_map(|part| part.strip_prefix("hugepages-")?.strip_suffix("kB")?.parse().ok());
        let numa_node = path.split('/').find_map(|part| part.strip_prefix("node")?.parse().ok());
        if kib.is_some() || path.ends_with("vm/nr_hugepages") {
            self.set(kib.unwrap_or(DEFAULT_KIB), numa_node, content);
        }
    }

    /// Takes kernel parameters, such as `hugepagesz=1G hugepages=4`. A count is of the size before it.
    pub(super) fn note_kernel_parameters(&mut self, line: &str) {
        let mut kib = DEFAULT_KIB;
        for word in line.split(|c: char| c.is_whitespace() || "\"'".contains(c)) {
            match word.trim_start_matches("--args=").split_once('=') {
                Some(("hugepagesz" | "default_hugepagesz", size)) => kib = size_in_kib(size).unwrap_or(kib),
                Some(("hugepages", count)) => self.set(kib, None, count),
                _ => {}
            }
        }
    }

    fn set(&mut self, kib: u32, numa_node: Option<u16>, count: &str) {
        // A count for the whole machine replaces those for its NUMA nodes, and the reverse.
        self.counts
            .retain(|(size, node), _| *size != kib || node.is_some() && numa_node.is_some() && *node != numa_node);
        if let Ok(count) = count.trim().parse() {
            self.counts.insert((kib, numa_node), count);
        }
    }

    /// Bytes by the resource's name, such as `hugepages-2Mi`.
    pub(crate) fn bytes_by_resource(&self) -> BTreeMap<String, i64> {
        // More than any machine has, and little enough that sums cannot overflow.
        const MOST_BYTES: i64 = 1 << 48;
        let mut amounts = BTreeMap::new();
        for (&(kib, _), &count) in &self.counts {
            let name = match kib {
                2048 => "hugepages-2Mi",
                32_768 => "hugepages-32Mi",
                1_048_576 => "hugepages-1Gi",
                _ => continue,
            };
            let bytes: &mut i64 = amounts.entry(name.to_owned()).or_default();
            *bytes = (*bytes + i64::from(kib) * 1024 * i64::from(count)).min(MOST_BYTES);
        }
        amounts
    }
}

fn size_in_kib(size: &str) -> Option<u32> {
    let digits = size.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let factor = match size[digits.len()..].chars().next()?.to_ascii_uppercase() {
        'K' => 1,
        'M' => 1 << 10,
        'G' => 1 << 20,
        _ => return None,
    };
    digits.parse::<u32>().ok()?.checked_mul(factor)
}
