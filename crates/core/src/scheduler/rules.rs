//! The predicates that depend on the node alone: taints, selectors and the reach of volumes.

use std::sync::LazyLock;

use super::site::{Assume, NodeShape};
use crate::cluster::intern::{Interned, Sym};
use crate::cluster::model::{CsiNode, NodeRules, NodeTaint, Toleration, VolumeTopology};
use crate::cluster::selector::{Labels, NodeAffinity, Requirement};
use crate::node_spec::Effect;
use crate::well_known::{BETA_REGION, BETA_ZONE, REGION, UNSCHEDULABLE, ZONE};

static CORDON: LazyLock<NodeTaint> =
    LazyLock::new(|| NodeTaint { key: Sym::of(UNSCHEDULABLE), value: Sym::of(""), effect: Effect::NoSchedule });

/// Why a node is out of the question for a pod, whatever runs on it.
pub(crate) enum NodeFilterError<'a> {
    Cordoned,
    Taint(&'a NodeTaint),
    Selector(&'a Requirement),
    Affinity(Option<&'a Requirement>),
    VolumeTopology(Option<&'a Requirement>),
    Driver(&'a Sym),
}

impl Toleration {
    pub(crate) fn tolerates(&self, taint: &NodeTaint) -> bool {
        self.effect.is_none_or(|effect| effect == taint.effect)
            && self.key.as_ref().is_none_or(|key| *key == taint.key)
            && self.value.as_ref().is_none_or(|value| *value == taint.value)
    }
}

impl NodeRules {
    pub(crate) fn tolerates(&self, taint: &NodeTaint) -> bool {
        taint.effect == Effect::PreferNoSchedule
            || self.tolerations.iter().any(|toleration| toleration.tolerates(taint))
    }

    pub(crate) fn tolerates_drain(&self) -> bool {
        self.tolerates(&super::scope::DRAINING) && self.tolerates(&CORDON)
    }

    pub(crate) fn untolerated<'t>(&self, taints: &'t [NodeTaint]) -> Option<&'t NodeTaint> {
        taints.iter().find(|taint| !self.tolerates(taint))
    }

    pub(crate) fn select(&self, name: &Sym, labels: &Labels) -> Result<(), NodeFilterError<'_>> {
        if let Some(unmet) = self.selector.unmet(labels) {
            return Err(NodeFilterError::Selector(unmet));
        }
        self.affinity
            .as_ref()
            .map_or(Ok(()), |affinity| affinity.check(Some(name), labels).map_err(NodeFilterError::Affinity))
    }
}

impl VolumeTopology {
    pub(super) fn affinity_on(&self, csi: Option<&CsiNode>) -> Option<&NodeAffinity> {
        let migrated =
            self.migrated.as_ref().filter(|(plugin, _)| csi.is_some_and(|csi| csi.migrated.contains(plugin)));
        migrated.map(|(_, affinity)| affinity).or(self.affinity.as_ref())
    }

    fn check(&self, labels: &Labels, csi: Option<&CsiNode>) -> Result<(), Option<&Requirement>> {
        self.affinity_on(csi).map_or(Ok(()), |affinity| affinity.check(None, labels))?;
        let unmet = self.zones.iter().find(|zones| {
            let stable =
                || labels.iter().find(|(key, _)| Some(key.as_str()) == stable_key(&zones.key)).map(|(_, value)| value);
            !zones.admits(labels.get(&zones.key).or_else(stable))
        });
        // A node with no zone or region at all is taken to be in a cluster of one zone.
        let has_place = || [ZONE, REGION, BETA_ZONE, BETA_REGION].iter().any(|key| labels.value(key).is_some());
        if unmet.is_some() && has_place() { Err(unmet) } else { Ok(()) }
    }
}

fn stable_key(beta: &str) -> Option<&'static str> {
    match beta {
        BETA_ZONE => Some(ZONE),
        BETA_REGION => Some(REGION),
        _ => None,
    }
}

/// All that a pod asks of a node itself. Many classes share one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct NodeFilter {
    pub(crate) rules: Interned<NodeRules>,
    pub(crate) topologies: Vec<Interned<VolumeTopology>>,
    pub(crate) drivers: Vec<Sym>,
}

impl NodeFilter {
    pub(crate) fn check<'a>(&'a self, site: &'a NodeShape<'_>, outlook: Assume) -> Result<(), NodeFilterError<'a>> {
        let forecast = site.forecast.as_deref();
        if site.attributes.cordoned && !self.rules.tolerates(&CORDON) {
            return Err(NodeFilterError::Cordoned);
        }
        let selected = self.check_labels(site, &site.attributes.labels);
        match (forecast.and_then(|forecast| forecast.fewest_labels.as_ref()), outlook) {
            (None, _) => selected?,
            (Some(fewest), Assume::Worst) => selected.and_then(|()| self.check_labels(site, fewest))?,
            (Some(fewest), Assume::Best) => selected.or_else(|bar| self.check_labels(site, fewest).or(Err(bar)))?,
        }
        let fewest = forecast.and_then(|forecast| forecast.fewest_taints.as_ref()).filter(|_| outlook == Assume::Best);
        if let Some(taint) = self.rules.untolerated(fewest.unwrap_or(&site.attributes.taints)) {
            return Err(NodeFilterError::Taint(taint));
        }
        let doubted =
            forecast.filter(|_| outlook == Assume::Worst).map_or(&[][..], |forecast| &forecast.doubted_drivers);
        let unsure = || self.drivers.iter().find(|driver| doubted.contains(driver)).map(NodeFilterError::Driver);
        self.lacking_driver(site).or_else(unsure).map_or(Ok(()), Err)
    }

    fn check_labels<'a>(&'a self, site: &NodeShape<'_>, labels: &Labels) -> Result<(), NodeFilterError<'a>> {
        self.rules.select(&site.name, labels)?;
        let unreached = self.topologies.iter().find_map(|topology| topology.check(labels, site.csi.as_deref()).err());
        // A driver that is missing explains the missing label.
        unreached
            .map_or(Ok(()), |unmet| Err(self.lacking_driver(site).unwrap_or(NodeFilterError::VolumeTopology(unmet))))
    }

    pub(crate) fn topologies(&self, site: &NodeShape<'_>) -> bool {
        self.topologies.iter().all(|topology| topology.check(&site.attributes.labels, site.csi.as_deref()).is_ok())
    }

    /// The scheduler would bind such a pod, but it would never start. No node is ordered for that.
    fn lacking_driver(&self, site: &NodeShape<'_>) -> Option<NodeFilterError<'_>> {
        let lacks = &site.forecast.as_ref()?.lacks_drivers;
        self.drivers.iter().find(|driver| lacks.contains(driver)).map(NodeFilterError::Driver)
    }

    /// What every node that passes has to meet.
    pub(super) fn musts(&self) -> impl Iterator<Item = &Requirement> {
        let unmigrated = self.topologies.iter().filter(|topology| topology.migrated.is_none());
        self.rules.musts().chain(unmigrated.flat_map(|topology| &topology.affinity).flat_map(NodeAffinity::musts))
    }
}
