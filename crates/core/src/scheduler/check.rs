//! The one place where the predicates are put together. Planning, explaining and scale-down all ask here.

use std::borrow::Cow;

use fixedbitset::FixedBitSet;

use super::class::Class;
use super::index::Domain;
use super::site::{Assume, EmptyNode, Stopped};
use super::trial::{NodeId, Scheduler, ShapeId};
use crate::cluster::intern::Sym;
use crate::cluster::model::{Pod, Port};
use crate::cluster::pods::PodId;
use crate::cluster::resources::Resources;
use crate::reason::Reason;
use crate::well_known::HOSTNAME;

/// A node, or with no slot, the node that a template would launch.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Target {
    pub(crate) site: ShapeId,
    pub(crate) slot: Option<NodeId>,
}

impl Target {
    pub(crate) fn template(site: ShapeId) -> Self {
        Self { site, slot: None }
    }
}

/// Which predicate refused. It is cheap to make, and is worded as a [`Reason`](crate::Reason) only on demand.
#[derive(Clone, Debug)]
pub(crate) enum FilterError<'c> {
    Blocked,
    Barred,
    Resources,
    Port(u16),
    ClaimInUse(&'c Sym),
    DiskConflict,
    AttachLimit(Sym, u32),
    Binding,
    SpreadKey(&'c Sym),
    Skew(Skew),
    Affinity(&'c Sym),
    AntiAffinity(&'c Sym),
    EmptyNode,
    Stopped(Stopped),
}

/// A domain that is too full until the emptiest one has `needed` pods.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Skew {
    pub(super) constraint: usize,
    pub(super) domain: Domain,
    pub(super) needed: u32,
}

/// The sites that one filter has been tried on, and those that passed.
#[derive(Clone, Default)]
pub(super) struct Verdicts {
    tried: FixedBitSet,
    passed: FixedBitSet,
}

impl Port {
    fn clashes_with(&self, other: &Self) -> bool {
        let overlap = self.address.is_none() || other.address.is_none() || self.address == other.address;
        self.number == other.number && self.protocol == other.protocol && overlap
    }
}

impl<'c> Scheduler<'c> {
    pub(crate) fn check(
        &mut self,
        class: &Class<'c>,
        pod: PodId,
        target: Target,
        outlook: Assume,
    ) -> Result<(), FilterError<'c>> {
        self.check_alone(class, pod, target, outlook)?;
        self.check_neighbours(class, target)
    }

    /// All but spread and affinity. For a template, the answer does not change as pods are placed, claims aside.
    pub(crate) fn check_alone(
        &mut self,
        class: &Class<'c>,
        pod: PodId,
        target: Target,
        outlook: Assume,
    ) -> Result<(), FilterError<'c>> {
        if class.blocked.is_some() {
            return Err(FilterError::Blocked);
        }
        if !self.admits(class, target.site, outlook) {
            return Err(FilterError::Barred);
        }
        if class.spec.requests.short_in(&self.free(target, outlook)).is_some() {
            return Err(FilterError::Resources);
        }
        for port in &class.spec.ports {
            if self.residents(target).flat_map(|other| &other.spec.ports).any(|taken| taken.clashes_with(port)) {
                return Err(FilterError::Port(port.number));
            }
        }
        self.check_volumes(class, pod, target)?;
        self.check_experience(class, pod, target)
    }

    /// What has come of earlier launches outranks the forecast.
    fn check_experience(&self, class: &Class<'c>, pod: PodId, target: Target) -> Result<(), FilterError<'c>> {
        let Some(forecast) = &self.sites[target.site].forecast else { return Ok(()) };
        let mut refusals = forecast.empty_nodes.iter().map(|node| self.refusal_by(node, pod)).peekable();
        if refusals.peek().is_some() && refusals.all(|refusal| refusal.is_some()) {
            return Err(FilterError::EmptyNode);
        }
        // This holds for launches too, or a stopped class would take those that were ordered for other pods.
        forecast.stopped.get(&class.id).map_or(Ok(()), |stopped| Err(FilterError::Stopped(*stopped)))
    }

    /// Why an empty node's own pods leave no place for this one.
    pub(super) fn refusal_by(&self, node: &EmptyNode<'_>, pod: PodId) -> Option<Reason> {
        let pod = &self.cluster.pods[pod];
        if let Some(shortage) = Reason::shortage(&pod.spec.requests, &node.free) {
            return Some(shortage);
        }
        let taken = || node.daemons.iter().flat_map(|daemon| &daemon.spec.ports);
        if let Some(port) = pod.spec.ports.iter().find(|port| taken().any(|taken| taken.clashes_with(port))) {
            return Some(Reason::HostPort(port.number));
        }
        let avoids = |one: &Pod, other: &Pod| {
            let on_host = one.spec.anti_affinity.iter().filter(|term| term.key.as_str() == HOSTNAME);
            on_host.into_iter().any(|term| self.cluster.term_matches(term, &other.identity))
        };
        let repels = node.daemons.iter().any(|daemon| avoids(pod, daemon) || avoids(daemon, pod));
        repels.then(|| Reason::PodAntiAffinity(HOSTNAME.to_owned()))
    }

    fn admits(&mut self, class: &Class<'c>, site: ShapeId, outlook: Assume) -> bool {
        if outlook == Assume::Best {
            return class.filter.check(&self.sites[site], outlook).is_ok();
        }
        self.verdicts.resize(self.verdicts.len().max(class.filter_id + 1), Verdicts::default());
        let verdicts = &mut self.verdicts[class.filter_id];
        if !verdicts.tried.contains(site) {
            verdicts.tried.grow(self.sites.len());
            verdicts.passed.grow(self.sites.len());
            verdicts.tried.insert(site);
            verdicts.passed.set(site, class.filter.check(&self.sites[site], outlook).is_ok());
        }
        verdicts.passed.contains(site)
    }

    pub(super) fn free(&self, target: Target, outlook: Assume) -> Cow<'_, Resources> {
        let site = &self.sites[target.site];
        let mut free = Cow::Borrowed(target.slot.map_or(&site.room, |slot| &self.slots[slot].free));
        if let Some(forecast) = site.forecast.as_ref().filter(|_| outlook == Assume::Best) {
            free.to_mut().add(&forecast.doubted_room, 1);
        }
        free
    }
}
