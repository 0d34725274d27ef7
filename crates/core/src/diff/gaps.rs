//! What a side's input leaves unknown.
//!
//! An unknown value is neither absent nor anything. So a pod is judged as if every unknown turned out well, and again
//! as if it turned out badly. If the two verdicts differ, the pod could not be checked.

use std::collections::{BTreeMap, BTreeSet};

use super::{Side, subject};
use crate::{Finding, Inventory, Reason, Refusal, Severity, Zone};

const ZONE: &str = "topology.kubernetes.io/zone";
/// The other labels that follow from a node's zone.
const PLACE_LABELS: [&str; 3] = [
    "topology.kubernetes.io/region",
    "failure-domain.beta.kubernetes.io/region",
    "failure-domain.beta.kubernetes.io/zone",
];

/// What a finding says is not known. All but [`Input`](Self::Input) are about the finding's group.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Gap {
    /// Some of the input was not read, so any pod or group may be missing.
    Input,
    /// Something that may change all of the group's nodes, such as its user data or its instance type.
    Launch,
    /// The group's zones.
    Zones,
    /// The value of this label.
    Label(String),
    /// A value that is taken to stay as it is. It is reported, and fails nothing.
    Assumed,
}

impl Gap {
    /// Whether the refusal might not hold if the value were known.
    fn may_explain(&self, reason: &Reason) -> bool {
        match (self, reason) {
            (Self::Launch, _) | (Self::Zones, Reason::VolumeZone(_) | Reason::VolumeBinding | Reason::SpreadKey(_)) => {
                true
            }
            (Self::Zones, Reason::NodeSelector(label) | Reason::NodeAffinity(label)) => {
                label.key.contains("zone") || label.key.contains("region")
            }
            (Self::Label(key), Reason::NodeSelector(label) | Reason::NodeAffinity(label)) => label.key == *key,
            _ => false,
        }
    }
}

/// Says what a finding leaves unknown, if anything. A provider or a file reader has one for its own findings.
pub type GapReader = fn(&Finding) -> Option<Gap>;

/// The findings of one side that say that something is not known.
pub(super) struct Gaps<'a>(Vec<(Gap, &'a Finding)>);

impl<'a> Gaps<'a> {
    pub(super) fn among(findings: &'a [Finding], side: &Side<'_>) -> Self {
        let gap_of = |finding: &Finding| {
            if finding.code == "unreadable" && finding.severity == Severity::Error {
                return Some(Gap::Input);
            }
            side.gap_readers.iter().find_map(|read| read(finding))
        };
        Self(findings.iter().filter_map(|finding| Some((gap_of(finding)?, finding))).collect())
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &(Gap, &'a Finding)> {
        self.0.iter()
    }

    /// The gaps that `other` has too, and the rest.
    pub(super) fn shared_and_own(&self, other: &Self) -> (Self, Self) {
        let known: BTreeSet<_> = other.0.iter().map(|(_, finding)| subject(finding)).collect();
        let (shared, own) = self.0.iter().cloned().partition(|(_, finding)| known.contains(&subject(finding)));
        (Self(shared), Self(own))
    }

    fn of(&self, group: &str) -> impl Iterator<Item = &Gap> {
        let on_group = self.0.iter().filter(move |(_, finding)| finding.group.as_deref() == Some(group));
        on_group.map(|(gap, _)| gap)
    }

    /// Whether something that may decide a pod's fit is not known of the group.
    pub(super) fn is_unsure_of(&self, group: &str) -> bool {
        self.of(group).any(|gap| matches!(gap, Gap::Launch | Gap::Zones | Gap::Label(_)))
    }

    /// The groups whose refusals may be due to what is not known of them.
    pub(super) fn unsure_refusers(&self, refusals: &[Refusal]) -> Vec<String> {
        let mut groups = Vec::new();
        for refusal in refusals {
            if let Some(group) = &refusal.group
                && self.of(group).any(|gap| gap.may_explain(&refusal.reason))
            {
                groups.push(group.clone());
            }
        }
        groups
    }

    /// The side's groups, where one with unknown zones is in every zone that the cluster uses.
    ///
    /// Without that, a pod with a volume would fit it on neither side, and a lost label would go unnoticed.
    pub(super) fn at_best(side: &Side<'_>) -> Inventory {
        // A waiver accepts the gap. It does not close it, so this reads the findings from before waivers.
        let gaps = Gaps::among(&side.inventory.findings, side);
        let mut zones = BTreeMap::new();
        for node in side.cluster.nodes() {
            let Some(name) = node.label(ZONE) else { continue };
            let zone = zones.entry(name).or_insert_with(|| Zone::new(name));
            zone.labels
                .extend(PLACE_LABELS.iter().filter_map(|key| Some((key.to_string(), node.label(key)?.to_owned()))));
        }
        for zone in side.inventory.groups.iter().flat_map(|group| &group.zones) {
            zones.insert(&zone.name, zone.clone());
        }
        let mut inventory = side.inventory.clone();
        for group in &mut inventory.groups {
            if gaps.of(&group.name).any(|gap| *gap == Gap::Zones) {
                group.zones = zones.values().cloned().collect();
            }
        }
        inventory
    }

    /// The groups, less all that is not known of them.
    pub(super) fn at_worst(&self, inventory: &Inventory) -> Inventory {
        let mut inventory = inventory.clone();
        inventory.groups.retain(|group| self.of(&group.name).all(|gap| *gap != Gap::Launch));
        for group in &mut inventory.groups {
            for gap in self.of(&group.name) {
                match gap {
                    Gap::Zones => group.zones = vec![Zone::new("unknown")],
                    Gap::Label(key) => {
                        for evidence in &mut group.evidence {
                            evidence.labels.remove(key);
                        }
                    }
                    Gap::Input | Gap::Launch | Gap::Assumed => {}
                }
            }
        }
        inventory
    }
}
