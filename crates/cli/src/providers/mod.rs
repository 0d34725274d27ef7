//! The clouds that the binary can scale, one file each.
//!
//! A provider's file holds its flags, its file reader, its fix wording and its connection, and is the only file that
//! names its crate. To add a provider, write that file, and add it to `Provider` here and to `GroupFiles`.

pub(crate) mod aws;
pub(crate) mod cluster_api;
mod files;

#[cfg(feature = "controller")]
use std::sync::Arc;

pub(crate) use self::files::GroupFiles;
#[cfg(feature = "controller")]
use crate::failure::Failure;
use crate::flags::Flag;
#[cfg(feature = "controller")]
use crate::flags::Settings;
#[cfg(feature = "controller")]
use nodecast_controller::Metrics;
#[cfg(feature = "controller")]
use nodecast_core::CloudProvider;
use nodecast_core::diff::GapReader;
use nodecast_core::{Finding, FixWording, Inventory, Template};

/// A cloud, as `--cloud-provider` chooses it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Provider {
    #[default]
    Aws,
    ClusterApi,
}

/// What a connection to a cloud is for.
#[cfg(feature = "controller")]
#[derive(Clone, Copy)]
pub(crate) enum Purpose<'a> {
    /// One answer about the managed groups.
    Answer,
    /// One answer that also looks at other groups, to find those that discovery just misses.
    Lint,
    /// The controller, which times each request.
    Control(#[cfg_attr(not(feature = "aws"), expect(dead_code))] &'a Metrics),
}

impl Provider {
    pub(crate) const ALL: &[Self] = &[Self::Aws, Self::ClusterApi];

    /// The value of `--cloud-provider`, which is also the feature that lets a build reach it.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Aws => "aws",
            Self::ClusterApi => "clusterapi",
        }
    }

    /// The flags that only this provider reads.
    pub(crate) fn flags(self) -> &'static [Flag] {
        match self {
            Self::Aws => aws::FLAGS,
            Self::ClusterApi => cluster_api::FLAGS,
        }
    }

    /// Checks a value of `--nodes`.
    pub(crate) fn check_nodes(self, value: &str) -> Result<(), String> {
        match self {
            Self::Aws => aws::check_nodes(value),
            Self::ClusterApi => cluster_api::check_nodes(value),
        }
    }

    /// Checks a value of `--node-group-auto-discovery`.
    pub(crate) fn check_discovery(self, value: &str) -> Result<(), String> {
        match self {
            Self::Aws => aws::check_discovery(value),
            Self::ClusterApi => cluster_api::check_discovery(value),
        }
    }

    pub(crate) fn group_files(self) -> GroupFiles {
        GroupFiles::new(self)
    }

    pub(crate) fn fix_wording(self) -> FixWording {
        match self {
            Self::Aws => aws::FIX_WORDING,
            Self::ClusterApi => cluster_api::FIX_WORDING,
        }
    }

    /// Tells which of its findings say that something is not known.
    pub(crate) fn gap_reader(self) -> GapReader {
        match self {
            Self::Aws => aws::gap_of,
            Self::ClusterApi => cluster_api::gap_of,
        }
    }

    /// What the stock Cluster Autoscaler lacks to wake and balance these groups.
    pub(crate) fn cluster_autoscaler_needs(self, inventory: &Inventory, templates: &[Template]) -> Vec<Finding> {
        match self {
            Self::Aws => aws::cluster_autoscaler_needs(inventory, templates),
            Self::ClusterApi => cluster_api::cluster_autoscaler_needs(inventory, templates),
        }
    }

    #[cfg(feature = "controller")]
    pub(crate) async fn connect(
        self,
        settings: &Settings,
        purpose: Purpose<'_>,
    ) -> Result<Arc<dyn CloudProvider>, Failure> {
        match self {
            #[cfg(feature = "aws")]
            Self::Aws => aws::connect(settings, purpose).await,
            #[cfg(feature = "clusterapi")]
            Self::ClusterApi => cluster_api::connect(settings, purpose).await,
            #[cfg(not(all(feature = "aws", feature = "clusterapi")))]
            _ => Err(Failure::input(format!(
                "--cloud-provider={0} needs the \"{0}\" feature, which this build lacks",
                self.name()
            ))),
        }
    }
}
