//! The kinds of object that planning reads.

use std::fmt;

use k8s_openapi::api::{apps, batch, core, node, policy, scheduling, storage};
use serde::{Deserialize, Serialize};

mod sealed {
    pub trait Sealed: serde::Serialize {}
}

/// The `k8s-openapi` type of a [`Kind`].
pub trait Object: sealed::Sealed {}

impl<T: Object> sealed::Sealed for std::sync::Arc<T> {}
impl<T: Object> Object for std::sync::Arc<T> {}

macro_rules! kinds {
    ($($variant:ident = $name:literal $type:ty;)+) => {
        /// A kind of Kubernetes object that planning reads.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[non_exhaustive]
        pub enum Kind {
            $(#[doc = concat!("A `", $name, "`.")] #[serde(rename = $name)] $variant,)+
        }

        impl Kind {
            /// Every kind.
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            /// Its name in Kubernetes, such as `CSINode`.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)+ }
            }

            /// Its `apiVersion`, such as `apps/v1`.
            pub fn api_version(self) -> &'static str {
                match self { $(Self::$variant => <$type as k8s_openapi::Resource>::API_VERSION,)+ }
            }

            /// Its name in URLs and RBAC rules, such as `csinodes`.
            pub fn plural(self) -> &'static str {
                match self { $(Self::$variant => <$type as k8s_openapi::Resource>::URL_PATH_SEGMENT,)+ }
            }
        }

        $(
            impl sealed::Sealed for $type {}
            impl Object for $type {}
        )+
    };
}

kinds! {
    Namespace = "Namespace" core::v1::Namespace;
    Node = "Node" core::v1::Node;
    Pod = "Pod" core::v1::Pod;
    PersistentVolume = "PersistentVolume" core::v1::PersistentVolume;
    PersistentVolumeClaim = "PersistentVolumeClaim" core::v1::PersistentVolumeClaim;
    StorageClass = "StorageClass" storage::v1::StorageClass;
    CsiNode = "CSINode" storage::v1::CSINode;
    CsiDriver = "CSIDriver" storage::v1::CSIDriver;
    VolumeAttachment = "VolumeAttachment" storage::v1::VolumeAttachment;
    DaemonSet = "DaemonSet" apps::v1::DaemonSet;
    ReplicaSet = "ReplicaSet" apps::v1::ReplicaSet;
    ReplicationController = "ReplicationController" core::v1::ReplicationController;
    StatefulSet = "StatefulSet" apps::v1::StatefulSet;
    Job = "Job" batch::v1::Job;
    PodDisruptionBudget = "PodDisruptionBudget" policy::v1::PodDisruptionBudget;
    ConfigMap = "ConfigMap" core::v1::ConfigMap;
    Deployment = "Deployment" apps::v1::Deployment;
    RuntimeClass = "RuntimeClass" node::v1::RuntimeClass;
    PriorityClass = "PriorityClass" scheduling::v1::PriorityClass;
}

impl Kind {
    /// The kinds that a controller watches. The others only complete hand-written manifests.
    pub const WATCHED: &[Self] = Self::ALL.split_at(Self::Deployment as usize).0;

    /// The kind of this name.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|kind| kind.name() == name)
    }

    /// Whether an `apiVersion` is of this kind's API group, and not of a custom resource with the same name.
    pub(super) fn is_served_by(self, api_version: &str) -> bool {
        let group = |version| str::split_once(version, '/').map_or("", |(group, _)| group);
        group(api_version) == group(self.api_version()) || group(api_version) == "extensions"
    }

    pub(super) fn is_namespaced(self) -> bool {
        use Kind::*;
        matches!(self, Pod | PersistentVolumeClaim | PodDisruptionBudget | ConfigMap) || self.is_workload()
    }

    pub(super) fn is_workload(self) -> bool {
        use Kind::*;
        matches!(self, DaemonSet | ReplicaSet | ReplicationController | StatefulSet | Job | Deployment)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
