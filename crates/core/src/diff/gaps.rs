//! What a side's input leaves unknown.
//!
//! An unknown value is neither absent nor anything. So a pod is judged as if every unknown turned out well, and again
//! as if it turned out badly. If the two verdicts differ, the pod could not be checked.

use std::collections::BTreeMap;

use super::{Side, subject};
use crate::{Finding, Inventory, Reason, Refusal, Zone};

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

/// Some of a side's gaps.
pub(super) struct Gaps<'a>(Vec<&'a (Gap, Finding)>);

impl<'a> Gaps<'a> {
    pub(super) fn all(side: &'a Side<'_>) -> Self {
        Self(side.gaps.iter().collect())
    }

    /// The gaps of `side` that `other` has too, and the rest.
    pub(super) fn shared_and_own(side: &'a Side<'_>, other: &Side<'_>) -> (Self, Self) {
        let is_shared =
            |(_, own): &&(Gap, Finding)| other.gaps.iter().any(|(_, finding)| subject(finding) == subject(own));
        let (shared, own) = side.gaps.iter().partition(is_shared);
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
    pub(super) fn at_best(&self, side: &Side<'_>) -> Inventory {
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
            if self.of(&group.name).any(|gap| *gap == Gap::Zones) {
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
