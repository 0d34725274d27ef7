//! Cluster API's MachineDeployments, MachineSets and MachinePools as node groups.
//!
//! [`Documents`] makes an [`Inventory`](nodecast_core::Inventory) of `kubectl get` output or manifests. With the feature
//! `client`, `ClusterApiProvider` watches and resizes the groups of a management cluster.
//!
//! ```
//! use nodecast_clusterapi::{Documents, Options};
//!
//! let mut documents = Documents::new(Options::default().discovery("clusterapi:namespace=fleet")?);
//! documents.add(&serde_json::json!({
//!     "apiVersion": "cluster.x-k8s.io/v1beta2",
//!     "kind": "MachineDeployment",
//!     "metadata": {"namespace": "fleet", "name": "web", "annotations": {
//!         "cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size": "9",
//!     }},
//!     "spec": {"clusterName": "prod", "replicas": 0},
//! }))?;
//! assert_eq!(documents.inventory().groups[0].name, "MachineDeployment/fleet/web");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod annotations;
#[cfg(feature = "client")]
mod client;
mod cluster_autoscaler;
mod commands;
mod convert;
mod documents;
mod members;
mod names;
mod objects;
mod options;
mod store;

#[cfg(feature = "client")]
pub use self::client::ClusterApiProvider;
pub use self::cluster_autoscaler::annotations_for_cluster_autoscaler;
pub use self::commands::fix_wording;
pub use self::convert::gap_of;
pub use self::documents::Documents;
pub use self::objects::ObjectError;
pub use self::options::{DiscoveryError, Options};
