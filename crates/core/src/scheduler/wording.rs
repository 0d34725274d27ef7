//! Turns a predicate's refusal into the public value that says why.

use super::check::{FilterError, Target};
use super::class::Class;
use super::rules::NodeFilterError;
use super::site::{Assume, NodeShape, Stopped};
use super::trial::Scheduler;
use crate::cluster::pods::PodId;
use crate::cluster::selector::{Operator, Requirement, UNKNOWN_VALUE};
use crate::reason::{LabelMismatch, Reason};

impl<'c> Scheduler<'c> {
    /// `None` if the pod fits.
    pub(crate) fn refusal(&mut self, class: &Class<'c>, pod: PodId, target: Target, outlook: Assume) -> Option<Reason> {
        let miss = self.check(class, pod, target, outlook).err()?;
        let site = &self.sites[target.site];
        Some(match miss {
            FilterError::Blocked => class.blocked.clone()?,
            FilterError::Barred => {
                let unmet = class
                    .spec
                    .rules
                    .musts()
                    .filter(|requirement| !requirement.matches(&site.attributes.labels))
                    .count();
                barred(class.filter.check(site, outlook).err()?, site, unmet.saturating_sub(1) as u32)
            }
            FilterError::Resources => Reason::shortage(&class.spec.requests, &self.free(target, outlook))?,
            FilterError::EmptyNode => {
                let node = site.forecast.as_ref()?.empty_nodes.first()?;
                Reason::EmptyNodeRefuses { node: node.name.to_string(), cause: Box::new(self.refusal_by(node, pod)?) }
            }
            FilterError::Stopped(Stopped { orders, until }) => Reason::GrowthStopped { orders, until: until.into() },
            FilterError::Port(port) => Reason::HostPort(port),
            FilterError::ClaimInUse(claim) => {
                Reason::Claim { claim: claim.to_string(), problem: "is ReadWriteOncePod, and another pod has it" }
            }
            FilterError::DiskConflict => Reason::DiskConflict,
            FilterError::AttachLimit(driver, limit) => Reason::VolumeLimit { driver: driver.to_string(), limit },
            FilterError::Binding => Reason::VolumeBinding,
            FilterError::SpreadKey(key) => Reason::SpreadKey(key.to_string()),
            FilterError::Skew(skew) => Reason::Spread(class.spec.spread[skew.constraint].term.key.to_string()),
            FilterError::Affinity(key) => Reason::PodAffinity(key.to_string()),
            FilterError::AntiAffinity(key) => Reason::PodAntiAffinity(key.to_string()),
        })
    }
}

fn barred(bar: NodeFilterError<'_>, site: &NodeShape<'_>, others: u32) -> Reason {
    match bar {
        NodeFilterError::Cordoned => Reason::Cordoned,
        NodeFilterError::Taint(taint) => Reason::Taint(taint.public()),
        NodeFilterError::Selector(unmet) => {
            Reason::NodeSelector(LabelMismatch { others, ..mismatch(Some(unmet), site) })
        }
        NodeFilterError::Affinity(unmet) => Reason::NodeAffinity(LabelMismatch { others, ..mismatch(unmet, site) }),
        NodeFilterError::VolumeTopology(unmet) => Reason::VolumeZone(mismatch(unmet, site)),
        NodeFilterError::Driver(driver) => Reason::VolumeDriver(driver.to_string()),
    }
}

fn mismatch(unmet: Option<&Requirement>, site: &NodeShape<'_>) -> LabelMismatch {
    let Some(unmet) = unmet else {
        return LabelMismatch { key: String::new(), wanted: String::new(), values: Vec::new(), found: None, others: 0 };
    };
    let fewest = site.forecast.as_ref().and_then(|forecast| forecast.fewest_labels.as_ref());
    let labels = fewest.filter(|_| unmet.matches(&site.attributes.labels)).unwrap_or(&site.attributes.labels);
    let found = if unmet.key.as_str() == "metadata.name" { Some(&site.name) } else { labels.get(&unmet.key) };
    LabelMismatch {
        others: 0,
        key: unmet.key.to_string(),
        wanted: unmet.to_string(),
        values: unmet.values.iter().filter(|_| unmet.operator == Operator::In).map(ToString::to_string).collect(),
        found: found.map(|value| if *value == *UNKNOWN_VALUE { "?".to_owned() } else { value.to_string() }),
    }
}
