//! Turns a predicate's refusal into the public value that says why.

use super::check::{Miss, Target};
use super::class::Class;
use super::rules::Bar;
use super::site::{Outlook, Site, Stopped};
use super::trial::Trial;
use crate::cluster::pods::PodId;
use crate::cluster::selector::{Operator, Requirement, UNKNOWN_VALUE};
use crate::reason::{LabelMismatch, Reason};

impl<'c> Trial<'c> {
    /// `None` if the pod fits.
    pub(crate) fn refusal(
        &mut self,
        class: &Class<'c>,
        pod: PodId,
        target: Target,
        outlook: Outlook,
    ) -> Option<Reason> {
        let miss = self.check(class, pod, target, outlook).err()?;
        let site = &self.sites[target.site];
        Some(match miss {
            Miss::Blocked => class.blocked.clone()?,
            Miss::Barred => {
                let unmet =
                    class.needs.rules.musts().filter(|requirement| !requirement.matches(&site.face.labels)).count();
                barred(class.filter.check(site, outlook).err()?, site, unmet.saturating_sub(1) as u32)
            }
            Miss::Resources => Reason::shortage(&class.needs.requests, &self.free(target, outlook))?,
            Miss::EmptyNode => {
                let node = site.forecast.as_ref()?.empty_nodes.first()?;
                Reason::EmptyNodeRefuses { node: node.name.to_string(), cause: Box::new(self.refusal_by(node, pod)?) }
            }
            Miss::Stopped(Stopped { orders, until }) => Reason::GrowthStopped { orders, until: until.into() },
            Miss::Port(port) => Reason::HostPort(port),
            Miss::ClaimInUse(claim) => {
                Reason::Claim { claim: claim.to_string(), problem: "is ReadWriteOncePod, and another pod has it" }
            }
            Miss::DiskConflict => Reason::DiskConflict,
            Miss::AttachLimit(driver, limit) => Reason::VolumeLimit { driver: driver.to_string(), limit },
            Miss::Binding => Reason::VolumeBinding,
            Miss::SpreadKey(key) => Reason::SpreadKey(key.to_string()),
            Miss::Skew(skew) => Reason::Spread(class.needs.spread[skew.constraint].term.key.to_string()),
            Miss::Affinity(key) => Reason::PodAffinity(key.to_string()),
            Miss::AntiAffinity(key) => Reason::PodAntiAffinity(key.to_string()),
        })
    }
}

fn barred(bar: Bar<'_>, site: &Site<'_>, others: u32) -> Reason {
    match bar {
        Bar::Cordoned => Reason::Cordoned,
        Bar::Taint(taint) => Reason::Taint(taint.public()),
        Bar::Selector(unmet) => Reason::NodeSelector(LabelMismatch { others, ..mismatch(Some(unmet), site) }),
        Bar::Affinity(unmet) => Reason::NodeAffinity(LabelMismatch { others, ..mismatch(unmet, site) }),
        Bar::Reach(unmet) => Reason::VolumeZone(mismatch(unmet, site)),
        Bar::Driver(driver) => Reason::VolumeDriver(driver.to_string()),
    }
}

fn mismatch(unmet: Option<&Requirement>, site: &Site<'_>) -> LabelMismatch {
    let Some(unmet) = unmet else {
        return LabelMismatch { key: String::new(), wanted: String::new(), values: Vec::new(), found: None, others: 0 };
    };
    let fewest = site.forecast.as_ref().and_then(|forecast| forecast.fewest_labels.as_ref());
    let labels = fewest.filter(|_| unmet.matches(&site.face.labels)).unwrap_or(&site.face.labels);
    let found = if unmet.key.as_str() == "metadata.name" { Some(&site.name) } else { labels.get(&unmet.key) };
    LabelMismatch {
        others: 0,
        key: unmet.key.to_string(),
        wanted: unmet.to_string(),
        values: unmet.values.iter().filter(|_| unmet.operator == Operator::In).map(ToString::to_string).collect(),
        found: found.map(|value| if *value == *UNKNOWN_VALUE { "?".to_owned() } else { value.to_string() }),
    }
}
