//! Finds what an annotation's key was meant to be. Letter case and separators do not count.

use super::Setting;

/// Slips allowed in the domain, and in a long name. One is allowed in a short name.
const MAX_EDITS: usize = 2;
const SHORT_NAME: usize = 8;
/// Kubernetes allows no longer key.
const MAX_KEY_BYTES: usize = 317;

/// Names that people write from memory of other tools.
const OTHER_NAMES: [(&str, Setting); 6] = [
    ("ephemeralstorage", Setting::Disk),
    ("pods", Setting::MaxPods),
    ("nodegroupminsize", Setting::MinSize),
    ("nodegroupmaxsize", Setting::MaxSize),
    ("clusterautoscalernodegroupminsize", Setting::MinSize),
    ("clusterautoscalernodegroupmaxsize", Setting::MaxSize),
];

fn squashed(text: &str) -> String {
    text.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

pub(super) fn meant_by<'k>(key: &str, known: &'k [(Setting, String)]) -> Option<&'k (Setting, String)> {
    if key.len() > MAX_KEY_BYTES {
        return None;
    }
    let (domain, name) = key.split_once('/').unwrap_or(("", key));
    let domain = squashed(domain);
    let name = squashed(name);
    let edits = |(setting, known): &(Setting, String)| {
        let (known_domain, known_name) = known.split_once('/')?;
        let known_name = squashed(known_name);
        let is_short = known_name.len() < SHORT_NAME;
        let is_other_name = OTHER_NAMES.contains(&(name.as_str(), *setting));
        let edits = if is_other_name { 0 } else { strsim::osa_distance(&name, &known_name) };
        if edits > if is_short { 1 } else { MAX_EDITS } {
            return None;
        }
        let is_near_domain = strsim::osa_distance(&domain, &squashed(known_domain)) <= MAX_EDITS;
        // No other tool has these names, or the autoscaler's own name in its domain.
        let is_unmistakable = name.contains("autoscal") || domain.contains("clusterautoscaler");
        (is_near_domain || is_unmistakable).then_some(edits)
    };
    known
        .iter()
        .filter_map(|entry| Some((edits(entry)?, entry)))
        .min_by_key(|(edits, _)| *edits)
        .map(|(_, entry)| entry)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn meant(key: &str) -> Option<Setting> {
        let known = Setting::ALL.map(|setting| (setting, setting.key("cluster.x-k8s.io")));
        meant_by(key, &known).map(|(setting, _)| *setting)
    }

    #[test]
    fn a_slip_finds_the_nearest_annotation() {
        for (key, setting) in [
            ("cluster.x-k8s.io/cluster-api-autoscaler-nodegroup-max-size", Setting::MaxSize),
            ("cluster.k8s.io/cluster-api-autoscaler-node-group-min-size", Setting::MinSize),
            ("cluster.x-k8s.io/cluster-autoscaler-node-group-max-size", Setting::MaxSize),
            ("capacity.cluster_autoscaler.kubernetes.io/cpu", Setting::Cpu),
            ("cluster-autoscaler.kubernetes.io/label", Setting::Labels),
            ("capacity.cluster-autoscaler.kubernetes.io/max-pods", Setting::MaxPods),
            ("capacity.cluster-autoscaler.kubernetes.io/ephemeral-storage", Setting::Disk),
            ("cluster.x-k8s.io/autoscaling-options-scale-down-unneeded-time", Setting::UnneededTime),
        ] {
            assert_eq!(meant(key), Some(setting), "{key}");
        }
    }

    #[test]
    fn other_tools_annotations_are_no_slips() {
        for key in ["example.com/cpu", "labels", "cluster.x-k8s.io/paused", "machine.openshift.io/memoryMb", ""] {
            assert_eq!(meant(key), None, "{key}");
        }
    }
}
