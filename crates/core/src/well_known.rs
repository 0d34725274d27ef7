//! Names that Kubernetes and the Cluster Autoscaler give a meaning to.

pub(crate) const CPU: &str = "cpu";
pub(crate) const MEMORY: &str = "memory";
pub(crate) const DISK: &str = "ephemeral-storage";
pub(crate) const PODS: &str = "pods";

pub(crate) const HOSTNAME: &str = "kubernetes.io/hostname";
pub(crate) const OS: &str = "kubernetes.io/os";
pub(crate) const ZONE: &str = "topology.kubernetes.io/zone";
pub(crate) const REGION: &str = "topology.kubernetes.io/region";
pub(crate) const BETA_ZONE: &str = "failure-domain.beta.kubernetes.io/zone";
pub(crate) const BETA_REGION: &str = "failure-domain.beta.kubernetes.io/region";
pub(crate) const INSTANCE_TYPE: &str = "node.kubernetes.io/instance-type";
pub(crate) const BETA_INSTANCE_TYPE: &str = "beta.kubernetes.io/instance-type";
pub(crate) const ACCELERATOR: &str = "k8s.amazonaws.com/accelerator";
pub(crate) const EXCLUDE_FROM_LOAD_BALANCERS: &str = "node.kubernetes.io/exclude-from-external-load-balancers";
pub(crate) const NAMESPACE_NAME: &str = "kubernetes.io/metadata.name";

pub(crate) const UNSCHEDULABLE: &str = "node.kubernetes.io/unschedulable";
pub(crate) const TO_BE_DELETED: &str = "ToBeDeletedByClusterAutoscaler";
pub(crate) const DELETION_CANDIDATE: &str = "DeletionCandidateOfClusterAutoscaler";

pub(crate) const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";
pub(crate) const SAFE_LOCAL_VOLUMES: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes";
pub(crate) const DAEMON_EVICTION: &str = "cluster-autoscaler.kubernetes.io/enable-ds-eviction";
pub(crate) const DAEMON_POD: &str = "cluster-autoscaler.kubernetes.io/daemonset-pod";
pub(crate) const SCALE_UP_DELAY: &str = "cluster-autoscaler.kubernetes.io/pod-scale-up-delay";
pub(crate) const SCALE_DOWN_DISABLED: &str = "cluster-autoscaler.kubernetes.io/scale-down-disabled";
pub(crate) const DELAY_DELETION_PREFIX: &str = "delay-deletion.cluster-autoscaler.kubernetes.io/";
pub(crate) const AUTOSCALER_ENABLED: &str = "k8s.io/cluster-autoscaler-enabled";
pub(crate) const MIRROR: &str = "kubernetes.io/config.mirror";
pub(crate) const BIND_COMPLETED: &str = "pv.kubernetes.io/bind-completed";
pub(crate) const SELECTED_NODE: &str = "volume.kubernetes.io/selected-node";
pub(crate) const BETA_STORAGE_CLASS: &str = "volume.beta.kubernetes.io/storage-class";
pub(crate) const DEFAULT_STORAGE_CLASS: &str = "storageclass.kubernetes.io/is-default-class";
pub(crate) const MIGRATED_PLUGINS: &str = "storage.alpha.kubernetes.io/migrated-plugins";

pub(crate) const PRIORITY_CONFIG_MAP: &str = "cluster-autoscaler-priority-expander";

/// Whether planning reads this annotation. A snapshot keeps no other.
pub(crate) fn is_read_annotation(key: &str) -> bool {
    key.starts_with(DELAY_DELETION_PREFIX)
        || [
            SAFE_TO_EVICT,
            SAFE_LOCAL_VOLUMES,
            DAEMON_EVICTION,
            DAEMON_POD,
            SCALE_UP_DELAY,
            SCALE_DOWN_DISABLED,
            AUTOSCALER_ENABLED,
            MIRROR,
            BIND_COMPLETED,
            SELECTED_NODE,
            BETA_STORAGE_CLASS,
            DEFAULT_STORAGE_CLASS,
            MIGRATED_PLUGINS,
        ]
        .contains(&key)
}

/// For nodes whose provider has not said which of their resources are accelerators.
pub(crate) fn is_accelerator(resource: &str) -> bool {
    resource.ends_with("/gpu")
        || resource.starts_with("nvidia.com/mig-")
        || ["aws.amazon.com/neuron", "aws.amazon.com/neuroncore", "habana.ai/gaudi", "google.com/tpu"]
            .contains(&resource)
}

/// Resources that the kubelet reports itself, as soon as it registers.
pub(crate) fn is_native(resource: &str) -> bool {
    !resource.contains('/')
}
