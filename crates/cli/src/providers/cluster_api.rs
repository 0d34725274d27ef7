//! Cluster API's MachineDeployments, MachineSets and MachinePools.

#[cfg(feature = "clusterapi")]
use std::sync::Arc;

#[cfg(feature = "clusterapi")]
use nodecast_clusterapi::ClusterApiProvider;
pub(super) use nodecast_clusterapi::Documents as Files;
use nodecast_clusterapi::{Options, fix_wording};
pub(super) use nodecast_clusterapi::{annotations_for_cluster_autoscaler as cluster_autoscaler_needs, gap_of};
#[cfg(feature = "clusterapi")]
use nodecast_core::CloudProvider;
use nodecast_core::{FixWording, Inventory};

#[cfg(feature = "clusterapi")]
use super::Purpose;
use crate::failure::Failure;
use crate::flags::syntax::SWITCH;
use crate::flags::{Settings, honoured};

honoured! {
    /// The values of the flags that only Cluster API reads.
    struct Flags {} at cluster_api;
    static FLAGS;

    "Cluster API" {
        /// Without `--cloud-config`, the management cluster is the pod's own, and not that of `--kubeconfig`.
        "clusterapi-cloud-config-authoritative" cloud_config_authoritative: bool = SWITCH("false");
    }
}

pub(super) const FIX_WORDING: FixWording = fix_wording;

pub(super) fn check_nodes(_: &str) -> Result<(), String> {
    Err("Cluster API's groups have their sizes in annotations".to_owned())
}

pub(super) fn check_discovery(value: &str) -> Result<(), String> {
    Options::default().discovery(value).map(drop).map_err(|error| error.to_string())
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// The Cluster Autoscaler takes these from its environment.
fn base_options() -> Options {
    let mut options = Options::default();
    if let Some(group) = variable("CAPI_GROUP") {
        options = options.api_group(group);
    }
    if let Some(architecture) = variable("CAPI_SCALE_ZERO_DEFAULT_ARCH") {
        options = options.default_architecture(architecture);
    }
    options
}

fn options(settings: &Settings) -> Result<Options, Failure> {
    let mut options = base_options();
    for discovery in &settings.node_group_auto_discovery {
        options = options.discovery(discovery).map_err(Failure::input)?;
    }
    Ok(options)
}

pub(super) fn files() -> Files {
    Files::new(base_options())
}

pub(super) fn inventory(files: &Files, settings: &Settings) -> Result<Inventory, Failure> {
    let mut files = files.clone();
    files.set_options(options(settings)?);
    Ok(files.inventory())
}

#[cfg(feature = "clusterapi")]
pub(super) async fn connect(settings: &Settings, purpose: Purpose<'_>) -> Result<Arc<dyn CloudProvider>, Failure> {
    use nodecast_controller::{in_cluster_client, open_client};

    let management = match &settings.cloud_config {
        Some(path) => open_client(Some(path), None).await?,
        None if settings.cluster_api.cloud_config_authoritative => in_cluster_client()?,
        None => open_client(settings.kubeconfig.as_deref(), settings.kubernetes.as_deref()).await?,
    };
    let provider = ClusterApiProvider::new(management, options(settings)?, variable("CAPI_VERSION"));
    Ok(Arc::new(match purpose {
        Purpose::Control(_) => provider,
        Purpose::Answer | Purpose::Lint => provider.without_watches(),
    }))
}
