//! The names that Kubernetes and EKS give to labels and resources, and what makes a label valid.

pub(crate) const OS: [&str; 2] = ["kubernetes.io/os", "beta.kubernetes.io/os"];
pub(crate) const ARCH: [&str; 2] = ["kubernetes.io/arch", "beta.kubernetes.io/arch"];
pub(crate) const INSTANCE_TYPE: [&str; 2] = ["node.kubernetes.io/instance-type", "beta.kubernetes.io/instance-type"];
pub(crate) const REGION: [&str; 2] = ["topology.kubernetes.io/region", "failure-domain.beta.kubernetes.io/region"];
pub(crate) const ZONE: [&str; 2] = ["topology.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/zone"];
pub(crate) const HOSTNAME: &str = "kubernetes.io/hostname";
pub(crate) const ZONE_ID: &str = "topology.k8s.aws/zone-id";
pub(crate) const NODE_GROUP: &str = "eks.amazonaws.com/nodegroup";
pub(crate) const NODE_GROUP_IMAGE: &str = "eks.amazonaws.com/nodegroup-image";
pub(crate) const CAPACITY_TYPE: &str = "eks.amazonaws.com/capacityType";
pub(crate) const EKSCTL_INSTANCE_ID: &str = "alpha.eksctl.io/instance-id";
pub(crate) const EKSCTL_NODE_GROUP: &str = "alpha.eksctl.io/nodegroup-name";
pub(crate) const KOPS_GROUP: &str = "kops.k8s.io/instancegroup";
pub(crate) const ENI_CONFIG: &str = "k8s.amazonaws.com/eniConfig";

/// Labels that say which group, image, subnet or rack a node is from, and not what it can run.
pub(crate) const IDENTITY: &[&str] = &[
    NODE_GROUP,
    NODE_GROUP_IMAGE,
    "eks.amazonaws.com/sourceLaunchTemplateId",
    "eks.amazonaws.com/sourceLaunchTemplateVersion",
    EKSCTL_INSTANCE_ID,
    EKSCTL_NODE_GROUP,
    KOPS_GROUP,
    "k8s.io/cloud-provider-aws",
    ENI_CONFIG,
    "vpc.amazonaws.com/eniConfig",
    "vpc.amazonaws.com/has-trunk-attached",
    "topology.k8s.aws/network-node-layer-1",
    "topology.k8s.aws/network-node-layer-2",
    "topology.k8s.aws/network-node-layer-3",
    "topology.k8s.aws/network-node-layer-4",
];

pub(crate) const CPU: &str = "cpu";
pub(crate) const MEMORY: &str = "memory";
pub(crate) const PODS: &str = "pods";
pub(crate) const DISK: &str = "ephemeral-storage";
pub(crate) const NVIDIA_GPU: &str = "nvidia.com/gpu";

/// The same value under a label's stable and beta keys.
pub(crate) fn both(keys: [&str; 2], value: &str) -> [(String, String); 2] {
    keys.map(|key| (key.to_owned(), value.to_owned()))
}

/// A zone's region, which ends at the first number: `us-west-2-lax-1a` is in `us-west-2`.
pub(crate) fn region_of(zone: &str) -> Option<&str> {
    let number = zone.find(|c: char| c.is_ascii_digit())?;
    let digits = zone[number..].bytes().take_while(u8::is_ascii_digit).count();
    let region = &zone[..number + digits];
    is_value(region).then_some(region)
}

/// Whether Kubernetes takes this as the value of a label or a taint.
pub(crate) fn is_value(text: &str) -> bool {
    let edge = |c: char| c.is_ascii_alphanumeric();
    let inside = text.len() <= 63 && text.chars().all(|c| edge(c) || "-_.".contains(c));
    text.is_empty() || inside && text.starts_with(edge) && text.ends_with(edge)
}

/// Whether Kubernetes takes this as the key of a label or a taint, or as a resource's name.
pub(crate) fn is_key(text: &str) -> bool {
    let (domain, name) = text.split_once('/').unwrap_or(("x", text));
    let is_part = |part: &str| !part.is_empty() && part.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-'));
    domain.len() <= 253 && domain.split('.').all(is_part) && !name.is_empty() && is_value(name)
}

/// Whether a kubelet may give its own node this label. It does not start with any other.
pub(crate) fn kubelet_may_set(key: &str) -> bool {
    let domain = key.split_once('/').map_or("", |(domain, _)| domain);
    let within = |parent: &str| domain.strip_suffix(parent).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'));
    !(within("kubernetes.io") || within("k8s.io"))
        || within("node.kubernetes.io")
        || within("kubelet.kubernetes.io")
        || key == HOSTNAME
        || [OS, ARCH, INSTANCE_TYPE, REGION, ZONE].as_flattened().contains(&key)
}
