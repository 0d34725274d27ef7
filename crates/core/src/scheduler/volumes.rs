//! The volume predicates that depend on what else is placed: conflicts, attach limits and binding.

use foldhash::{HashMap, HashSet};

use super::check::{FilterError, Target};
use super::claims::Unbound;
use super::class::Class;
use super::trial::{NodeId, Scheduler};
use crate::cluster::intern::Sym;
use crate::cluster::model::{Attachment, Mount, Pod, Volume};
use crate::cluster::pods::PodId;

/// What trial placements have done to volumes.
#[derive(Default)]
pub(super) struct Bindings<'c> {
    /// By claim: the pod that bound it, where, and to which pre-made volume.
    claims: HashMap<(&'c Sym, &'c Sym), (PodId, NodeId, Option<&'c Sym>)>,
    taken: HashSet<&'c Sym>,
    /// Worked out for a node when a pod with volumes first asks, and dropped when its pods change.
    pub(super) attached: HashMap<NodeId, Vec<Attachment>>,
}

fn claim_of<'c>(pod: &'c Pod, unbound: &Unbound<'c>) -> Option<(&'c Sym, &'c Sym)> {
    match pod.mounts.get(unbound.mount)? {
        Mount::Claim { name, .. } => Some((pod.namespace(), name)),
        Mount::Disk { .. } => None,
    }
}

impl<'c> Scheduler<'c> {
    pub(super) fn check_volumes(
        &mut self,
        class: &Class<'c>,
        id: PodId,
        target: Target,
    ) -> Result<(), FilterError<'c>> {
        let pod = &self.cluster.pods[id];
        if pod.mounts.is_empty() {
            return Ok(());
        }
        for &(namespace, claim) in &class.storage.contested {
            let mut users = self.cluster.pods.by_claim.get(&(namespace.clone(), claim.clone()));
            if users.any(|user| *user != id && self.slot_of(*user).is_some()) {
                return Err(FilterError::ClaimInUse(claim));
            }
        }
        if !class.storage.disks.is_empty() && self.residents(target).any(|other| share_a_disk(pod, other)) {
            return Err(FilterError::DiskConflict);
        }
        self.check_attach_limits(pod, target)?;
        self.choose_volumes(class, pod, target).map(drop).ok_or(FilterError::Binding)
    }

    fn check_attach_limits(&mut self, pod: &'c Pod, target: Target) -> Result<(), FilterError<'c>> {
        if self.sites[target.site].csi.is_none() {
            return Ok(());
        }
        if let Some(slot) = target.slot.filter(|slot| !self.bindings.attached.contains_key(slot)) {
            self.bindings.attached.insert(slot, self.attachments(self.residents(target)));
        }
        let attached = target.slot.and_then(|slot| self.bindings.attached.get(&slot)).map_or(&[][..], Vec::as_slice);
        let mut new = self.attachments([pod]);
        new.retain(|attachment| !attached.contains(attachment));
        let mut lingering = self.lingering_on(target).to_vec();
        lingering.retain(|attachment| !attached.contains(attachment));
        for driver in self.sites[target.site].csi.iter().flat_map(|csi| &csi.drivers) {
            let count = |all: &[Attachment]| all.iter().filter(|attachment| attachment.driver == driver.name).count();
            if let Some(limit) = driver
                .limit
                .filter(|limit| count(&new) > 0 && count(&new) + count(attached) + count(&lingering) > *limit as usize)
            {
                return Err(FilterError::AttachLimit(driver.name.clone(), limit));
            }
        }
        Ok(())
    }

    fn attachments(&self, pods: impl IntoIterator<Item = &'c Pod>) -> Vec<Attachment> {
        let mut all = Vec::new();
        for pod in pods {
            for attachment in pod.mounts.iter().filter_map(|mount| self.classes.claims.attachment(pod, mount)) {
                if !all.contains(&attachment) {
                    all.push(attachment);
                }
            }
        }
        all
    }

    /// A volume stays attached for a while after its pod has gone. Until then it counts, even against a pod of its own.
    fn lingering_on(&self, target: Target) -> &[Attachment] {
        let lingering = self.lingering.get_or_init(|| {
            let mut by_node = HashMap::<&Sym, Vec<Attachment>>::default();
            for (_, held) in self.cluster.attachments.iter() {
                let volume = held.volume.as_ref().and_then(|name| self.cluster.volumes.named(name));
                if let Some(Volume { attachment: Some(attachment), in_tree: false, .. }) = volume {
                    let handle = attachment.handle.clone();
                    let (all, attachment) =
                        (by_node.entry(&held.node).or_default(), Attachment { driver: held.driver.clone(), handle });
                    all.extend((!all.contains(&attachment)).then_some(attachment));
                }
            }
            by_node
        });
        lingering.get(&self.sites[target.site].name).map_or(&[], Vec::as_slice)
    }

    /// For each unbound claim, the pre-made volume that it would get here, or `None` for a new one.
    fn choose_volumes(&self, class: &Class<'c>, pod: &'c Pod, target: Target) -> Option<Vec<Option<&'c Sym>>> {
        let site = &self.sites[target.site];
        let reachable = |volume: &Volume| {
            volume
                .topology
                .affinity
                .as_ref()
                .is_none_or(|affinity| affinity.check(None, &site.attributes.labels).is_ok())
        };
        let mut chosen = Vec::new();
        for unbound in &class.storage.unbound {
            if let Some(&(_, slot, volume)) = self.bindings.claims.get(&claim_of(pod, unbound)?) {
                (target.slot == Some(slot)).then(|| chosen.push(volume))?;
                continue;
            }
            let suits = |(name, volume): &&(&'c Sym, &'c Volume)| {
                volume.terms.holds(unbound.terms)
                    && unbound.terms.modes.iter().all(|mode| volume.terms.modes.contains(mode))
                    && unbound.selector.is_none_or(|selector| selector.matches(&volume.labels))
                    && reachable(volume)
                    && !self.bindings.taken.contains(name)
                    && !chosen.contains(&Some(*name))
            };
            let volume = match (unbound.selected_node, unbound.reserved) {
                (Some(node), _) => (*node == site.name).then_some(None)?,
                (None, Some(name)) => self.cluster.volumes.named(name).filter(|volume| reachable(volume)).map(|_| name),
                (None, None) => self.classes.claims.spare(unbound.class).iter().find(suits).map(|(name, _)| *name),
            };
            let storage_class = self.cluster.storage_classes.named(unbound.class)?;
            let allowed = storage_class
                .topologies
                .as_ref()
                .is_none_or(|allowed| allowed.check(None, &site.attributes.labels).is_ok());
            (volume.is_some() || (storage_class.driver.is_some() && allowed)).then(|| chosen.push(volume))?;
        }
        Some(chosen)
    }

    pub(super) fn bind_volumes(&mut self, class: &Class<'c>, id: PodId, slot: NodeId) {
        let pod = &self.cluster.pods[id];
        let chosen = self.choose_volumes(class, pod, self.target(slot)).unwrap_or_default();
        for (unbound, volume) in class.storage.unbound.iter().zip(chosen) {
            if let Some(claim) = claim_of(pod, unbound) {
                self.bindings.claims.entry(claim).or_insert((id, slot, volume));
                self.bindings.taken.extend(volume);
            }
        }
    }

    pub(super) fn unbind_volumes(&mut self, id: PodId) {
        let pod = &self.cluster.pods[id];
        for mount in &pod.mounts {
            if let Mount::Claim { name, .. } = mount
                && let Some(&(binder, _, volume)) = self.bindings.claims.get(&(pod.namespace(), name))
                && binder == id
            {
                self.bindings.claims.remove(&(pod.namespace(), name));
                volume.map(|volume| self.bindings.taken.remove(volume));
            }
        }
    }
}

fn share_a_disk(pod: &Pod, other: &Pod) -> bool {
    pod.mounts.iter().any(|own| {
        other.mounts.iter().any(|theirs| match (own, theirs) {
            (
                Mount::Disk { attachment, names, shareable },
                Mount::Disk { attachment: their, names: their_names, shareable: they_share },
            ) => {
                attachment == their
                    && names.iter().any(|name| their_names.contains(name))
                    && !(*shareable && *they_share)
            }
            _ => false,
        })
    })
}
