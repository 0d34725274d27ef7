//! Whether a group's nodes are set up as EKS sets them up, with its reservations and its limit of pods.

use super::launch::Launch;
use crate::records::GroupRecord;
use crate::user_data::Boot;

/// How the keys start of tags that EKS and eksctl put on a group.
const EKS_TAGS: [&str; 4] = ["eks:", "aws:eks:", "alpha.eksctl.io/", "eksctl."];
/// The same for kOps, and for Cluster API, which runs kubeadm.
const OTHER_TAGS: [&str; 2] = ["kops.k8s.io/", "sigs.k8s.io/cluster-api-provider-aws/"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Distribution {
    Eks,
    /// kOps, kubeadm and the like, which leave the kubelet its defaults.
    Other,
    /// Its user data or image shows no sign of either. It is EKS's unless the cluster lacks the VPC CNI.
    Unclear,
}

impl Distribution {
    /// `has_eks_image` if its node group, its image or the form of its user data has told the kind of image.
    pub(super) fn of(record: &GroupRecord, launch: &Launch<'_>, boot: &Boot, has_eks_image: bool) -> Self {
        let is_tagged = |starts: &[&str]| record.tags.keys().any(|key| starts.iter().any(|it| key.starts_with(it)));
        let image_name = launch.image.as_ref().map(|image| image.name.to_ascii_lowercase());
        let has_user_data = launch.data.is_some_and(|data| !data.user_data.is_empty());
        if has_eks_image || is_tagged(&EKS_TAGS) || image_name.as_ref().is_some_and(|name| name.contains("eks")) {
            Self::Eks
        } else if boot.has_other_installer || is_tagged(&OTHER_TAGS) {
            Self::Other
        } else if has_user_data || image_name.is_some() {
            Self::Unclear
        } else {
            // Nothing is known of how it boots, as in a group that someone wrote by hand.
            Self::Eks
        }
    }
}
