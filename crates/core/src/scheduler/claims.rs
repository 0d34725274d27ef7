//! Follows a pod's claims to their volumes and storage classes.

use std::cell::OnceCell;

use foldhash::HashMap;

use crate::cluster::Cluster;
use crate::cluster::intern::{Interned, Sym};
use crate::cluster::model::{Attachment, Claim, Mount, Pod, StorageClass, StorageTerms, Volume, VolumeTopology};
use crate::cluster::selector::Selector;
use crate::reason::Reason;

/// A pod's volumes, less the names of those that only it uses.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Storage<'c> {
    pub(crate) topologies: Vec<Interned<VolumeTopology>>,
    /// The CSI driver of each volume.
    pub(crate) drivers: Vec<Sym>,
    /// Smallest first, as the scheduler binds them.
    pub(super) unbound: Vec<Unbound<'c>>,
    /// Claims that only one pod at a time may use, and that others name too.
    pub(super) contested: Vec<(&'c Sym, &'c Sym)>,
    /// Claims that other pods may use too, and that so set this pod apart.
    shared: Vec<(&'c Sym, &'c Sym)>,
    pub(super) disks: Vec<(&'c Attachment, &'c [Sym], bool)>,
    problem: Option<(&'c Sym, Problem)>,
}

/// A claim that waits for its pod's node.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Unbound<'c> {
    pub(super) class: &'c Sym,
    pub(super) terms: &'c Interned<StorageTerms>,
    pub(super) selector: Option<&'c Selector>,
    pub(super) selected_node: Option<&'c Sym>,
    /// A volume that already names this claim.
    pub(super) reserved: Option<&'c Sym>,
    /// Its place among the pod's mounts.
    pub(super) mount: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Problem {
    Unusable(&'static str),
    TracksCapacity,
}

impl Storage<'_> {
    pub(super) fn blocked(&self) -> Option<Reason> {
        self.problem.map(|(claim, problem)| match problem {
            Problem::Unusable(problem) => Reason::Claim { claim: claim.to_string(), problem },
            Problem::TracksCapacity => {
                Reason::Unsupported(format!("the claim {claim} depends on CSI storage capacity, which is not modelled"))
            }
        })
    }
}

type Volumes<'c> = Vec<(&'c Sym, &'c Volume)>;

pub(super) struct Claims<'c> {
    cluster: &'c Cluster,
    /// Volumes that no claim has, by class, smallest first.
    spare: OnceCell<HashMap<&'c Sym, Volumes<'c>>>,
    /// Volumes by the claim that they name.
    reserved: OnceCell<HashMap<(&'c Sym, &'c Sym), Volumes<'c>>>,
}

impl<'c> Claims<'c> {
    pub(super) fn new(cluster: &'c Cluster) -> Self {
        Self { cluster, spare: OnceCell::new(), reserved: OnceCell::new() }
    }

    fn claim(&self, pod: &'c Pod, mount: &'c Mount) -> Option<&'c Claim> {
        let Mount::Claim { name, template, .. } = mount else { return None };
        self.cluster.claims.get(pod.namespace(), name).or(template.as_deref())
    }

    fn class_of(&self, claim: &Claim) -> Option<(&'c Sym, &'c StorageClass)> {
        let classes = &self.cluster.storage_classes;
        match &claim.class {
            Some(name) => classes.entry(name),
            None => {
                classes.sorted().into_iter().find(|(_, class)| class.is_default).map(|((_, name), class)| (name, class))
            }
        }
    }

    pub(super) fn storage_of(&self, pod: &'c Pod) -> Storage<'c> {
        let mut storage = Storage::default();
        for (index, mount) in pod.mounts.iter().enumerate() {
            match mount {
                Mount::Disk { attachment, names, shareable } => storage.disks.push((attachment, names, *shareable)),
                Mount::Claim { name, ephemeral, .. } => {
                    let is_repeat =
                        |earlier: &Mount| matches!(earlier, Mount::Claim { name: other, .. } if other == name);
                    if pod.mounts[..index].iter().any(is_repeat) {
                        continue;
                    }
                    if let Err(problem) = self.follow(pod, (index, name, *ephemeral), &mut storage) {
                        return Storage { problem: Some((name, problem)), ..Storage::default() };
                    }
                }
            }
            storage.drivers.extend(self.attachment(pod, mount).map(|attachment| attachment.driver));
        }
        storage.unbound.sort_by_key(|unbound| unbound.terms.bytes);
        storage
    }

    fn follow(
        &self,
        pod: &'c Pod,
        (mount, name, ephemeral): (usize, &'c Sym, bool),
        storage: &mut Storage<'c>,
    ) -> Result<(), Problem> {
        let claim =
            self.claim(pod, &pod.mounts[mount]).ok_or(Problem::Unusable("does not exist, or is not in the input"))?;
        let unusable = [
            (claim.deleting, "is being deleted"),
            (claim.lost, "has lost its volume"),
            (ephemeral && pod.uid.is_some() && claim.owner_uid != pod.uid, "was not made for this pod"),
        ];
        if let Some((_, problem)) = unusable.iter().find(|(holds, _)| *holds) {
            return Err(Problem::Unusable(problem));
        }
        if self.cluster.pods.by_claim.count(&(pod.namespace().clone(), name.clone())) > 1 {
            storage.shared.push((pod.namespace(), name));
            if claim.terms.modes.iter().any(|mode| mode.as_str() == "ReadWriteOncePod") {
                storage.contested.push((pod.namespace(), name));
            }
        }
        if let Some(volume) = claim.volume.as_ref().filter(|_| claim.bound) {
            let volume = self
                .cluster
                .volumes
                .named(volume)
                .ok_or(Problem::Unusable("is bound to a volume that does not exist, or is not in the input"))?;
            // The scheduler does not read the zone labels of an ephemeral claim's volume.
            let unlabelled =
                || Interned::new(VolumeTopology { zones: Vec::new(), ..VolumeTopology::clone(&volume.topology) });
            storage.topologies.push(if ephemeral { unlabelled() } else { volume.topology.clone() });
            return Ok(());
        }
        let Some((class_name, class)) =
            self.class_of(claim).filter(|(_, class)| class.waits_for_pod && claim.volume.is_none())
        else {
            // A manifest's claim will be bound somewhere before its pod is scheduled.
            let is_manifest = claim.uid.is_none() && claim.volume.is_none();
            return if is_manifest {
                Ok(())
            } else {
                Err(Problem::Unusable("is not bound yet, and does not wait for a node"))
            };
        };
        let tracks_capacity =
            |driver| self.cluster.csi_drivers.named(driver).is_some_and(|driver| driver.tracks_capacity);
        if class.driver.as_ref().is_some_and(tracks_capacity) {
            return Err(Problem::TracksCapacity);
        }
        storage.unbound.push(Unbound {
            class: class_name,
            terms: &claim.terms,
            selector: claim.selector.as_ref(),
            selected_node: claim.selected_node.as_ref(),
            reserved: self.reserved_for((pod.namespace(), name), claim, class_name),
            mount,
        });
        Ok(())
    }

    /// What a mount counts as against its driver's attach limit. A volume that is yet to be made goes by its claim.
    pub(super) fn attachment(&self, pod: &'c Pod, mount: &'c Mount) -> Option<Attachment> {
        let name = match mount {
            Mount::Disk { attachment, .. } => return Some(attachment.clone()),
            Mount::Claim { name, .. } => name,
        };
        let claim = self.claim(pod, mount)?;
        match claim.volume.as_ref().and_then(|volume| self.cluster.volumes.named(volume)) {
            Some(volume) => volume.attachment.clone(),
            None => Some(Attachment {
                driver: self.class_of(claim)?.1.driver.clone()?,
                handle: Sym::of(&format!("\0{}/{name}", pod.namespace())),
            }),
        }
    }

    fn volumes_by<K: Eq + std::hash::Hash>(&self, key: impl Fn(&'c Volume) -> Option<K>) -> HashMap<K, Volumes<'c>> {
        let mut found = HashMap::<K, Volumes<'c>>::default();
        for ((_, name), volume) in self.cluster.volumes.iter().filter(|(_, volume)| !volume.deleting) {
            if let Some(key) = key(volume) {
                found.entry(key).or_default().push((name, volume));
            }
        }
        found.values_mut().for_each(|volumes| volumes.sort_by_key(|(name, volume)| (volume.terms.bytes, *name)));
        found
    }

    pub(super) fn spare(&self, class: &'c Sym) -> &[(&'c Sym, &'c Volume)] {
        let is_spare = |volume: &'c Volume| (volume.claim.is_none() && volume.available).then_some(&volume.class);
        self.spare.get_or_init(|| self.volumes_by(is_spare)).get(class).map_or(&[], Vec::as_slice)
    }

    fn reserved_for(&self, key: (&'c Sym, &'c Sym), claim: &Claim, class: &Sym) -> Option<&'c Sym> {
        let named = |volume: &'c Volume| volume.claim.as_ref().map(|claim| (&claim.namespace, &claim.name));
        let suits = |volume: &Volume| {
            let same_claim = volume.claim.as_ref().is_some_and(|named| named.uid.is_none() || named.uid == claim.uid);
            same_claim && volume.class == *class && volume.terms.holds(&claim.terms)
        };
        let volumes = self.reserved.get_or_init(|| self.volumes_by(named)).get(&key)?;
        volumes.iter().find(|(_, volume)| suits(volume)).map(|(name, _)| *name)
    }
}

impl StorageTerms {
    /// Whether a volume on these terms is large enough, and of the right sort, for a claim.
    pub(super) fn holds(&self, claim: &Self) -> bool {
        self.bytes >= claim.bytes && self.block == claim.block && self.attributes_class == claim.attributes_class
    }
}
