//! VolumeRestrictions: no other pod has the pod's `ReadWriteOncePod` claim, and none on the node writes to its disk.

use crate::cluster::model::Mount;
use crate::cluster::pods::PodId;
use crate::scheduler::error::FilterError;
use crate::scheduler::{Class, Snapshot, Target};

pub(in crate::scheduler) fn check<'c>(
    class: &Class<'c>,
    id: PodId,
    target: Target,
    snapshot: &Snapshot<'c>,
) -> Result<(), FilterError<'c>> {
    for &(namespace, claim) in &class.storage.contested {
        let mut users = snapshot.cluster().pods.by_claim.get(&(namespace.clone(), claim.clone()));
        if users.any(|user| *user != id && snapshot.node_of(*user).is_some()) {
            return Err(FilterError::ClaimInUse(claim));
        }
    }
    if !class.storage.disks.is_empty() {
        let own = &snapshot.pod(id).mounts;
        let mut theirs = snapshot.residents(target).flat_map(|other| &other.mounts);
        if theirs.any(|their| own.iter().any(|own| conflict(own, their))) {
            return Err(FilterError::DiskConflict);
        }
    }
    Ok(())
}

fn conflict(one: &Mount, other: &Mount) -> bool {
    let Mount::Disk { attachment, names, shareable } = one else { return false };
    let Mount::Disk { attachment: their_attachment, names: their_names, shareable: they_share } = other else {
        return false;
    };
    let is_same_disk = attachment == their_attachment && names.iter().any(|name| their_names.contains(name));
    is_same_disk && !(*shareable && *they_share)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::testing::{bound_claim, node, pod, verdict, volume};

    #[test]
    fn two_pods_share_a_disk_only_if_both_just_read_it() {
        let with_disk = |name, read_only| {
            pod(name).spec(json!({ "volumes": [{ "gcePersistentDisk": { "pdName": "d", "readOnly": read_only } }] }))
        };
        assert_eq!(verdict([node("n"), with_disk("other", true).on("n"), with_disk("p", true)]), "fits");
        assert_eq!(verdict([node("n"), with_disk("other", true).on("n"), with_disk("p", false)]), "disk-conflict");
    }

    #[test]
    fn a_claim_for_one_pod_is_refused_on_every_node_while_another_pod_has_it() {
        let with_mode = |mode| {
            let claim = bound_claim("c", "v").spec(json!({ "accessModes": [mode] }));
            let pods = [pod("other").claiming("c").on("m"), pod("p").claiming("c")];
            verdict([node("n"), node("m"), volume("v"), claim].into_iter().chain(pods))
        };
        assert_eq!(with_mode("ReadWriteOncePod"), "volume-claim");
        assert_eq!(with_mode("ReadWriteOnce"), "fits");
    }
}
