//! The clouds that the binary can scale, one file each.
//!
//! A provider's file holds its flags, its file reader, its fix wording and its connection, and is the only file that
//! names its crate. To add a provider, write that file and give the two enums here a variant.

pub(crate) mod aws;

#[cfg(feature = "live")]
use std::sync::Arc;

#[cfg(feature = "live")]
use nodecast_controller::Metrics;
#[cfg(feature = "live")]
use nodecast_core::CloudProvider;
use nodecast_core::diff::GapReader;
use nodecast_core::{Finding, FixWording, Inventory, Template};
use nodecast_files::Reader;

use crate::failure::Failure;
use crate::flags::{Flag, Settings};

/// A cloud, as `--cloud-provider` chooses it.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) enum Provider {
    #[default]
    Aws,
}

/// What a connection to a cloud is for.
#[cfg(feature = "live")]
#[derive(Clone, Copy)]
pub(crate) enum Purpose<'a> {
    /// One answer about the managed groups.
    Answer,
    /// One answer that also looks at other groups, to find those that discovery just misses.
    Lint,
    /// The controller, which times each request.
    Control(&'a Metrics),
}

impl Provider {
    pub(crate) const ALL: &[Self] = &[Self::Aws];

    /// The flags that only this provider reads.
    pub(crate) fn flags(self) -> &'static [Flag] {
        match self {
            Self::Aws => aws::FLAGS,
        }
    }

    /// Checks a value of `--nodes`.
    pub(crate) fn check_nodes(self, value: &str) -> Result<(), String> {
        match self {
            Self::Aws => aws::check_nodes(value),
        }
    }

    /// Checks a value of `--node-group-auto-discovery`.
    pub(crate) fn check_discovery(self, value: &str) -> Result<(), String> {
        match self {
            Self::Aws => aws::check_discovery(value),
        }
    }

    pub(crate) fn group_files(self) -> GroupFiles {
        match self {
            Self::Aws => GroupFiles::Aws(aws::Files::default()),
        }
    }

    pub(crate) fn fix_wording(self) -> FixWording {
        match self {
            Self::Aws => aws::FIX_WORDING,
        }
    }

    /// Tells which of its findings say that something is not known.
    pub(crate) fn gap_reader(self) -> GapReader {
        match self {
            Self::Aws => aws::gap_of,
        }
    }

    /// What the stock Cluster Autoscaler lacks to wake and balance these groups.
    pub(crate) fn cluster_autoscaler_needs(self, inventory: &Inventory, templates: &[Template]) -> Vec<Finding> {
        match self {
            Self::Aws => aws::cluster_autoscaler_needs(inventory, templates),
        }
    }

    #[cfg(feature = "live")]
    pub(crate) async fn connect(
        self,
        settings: &Settings,
        purpose: Purpose<'_>,
    ) -> Result<Arc<dyn CloudProvider>, Failure> {
        match self {
            Self::Aws => aws::connect(settings, purpose).await,
        }
    }
}

/// What the files say of a provider's groups.
#[derive(Clone)]
pub(crate) enum GroupFiles {
    Aws(aws::Files),
}

impl GroupFiles {
    pub(crate) fn reader(&self) -> &dyn Reader {
        match self {
            Self::Aws(files) => files,
        }
    }

    pub(crate) fn reader_mut(&mut self) -> &mut dyn Reader {
        match self {
            Self::Aws(files) => files,
        }
    }

    /// Puts a snapshot's groups beneath those that the files describe.
    pub(crate) fn set_saved(&mut self, inventory: Inventory) {
        match self {
            Self::Aws(files) => files.set_saved(inventory),
        }
    }

    /// Whether they describe the groups both before and after a change.
    pub(crate) fn hold_a_change(&self) -> bool {
        match self {
            Self::Aws(files) => files.has_plan(),
        }
    }

    /// The groups that the flags choose, before and after a change.
    pub(crate) fn compare(&self, after: &Self, settings: &Settings) -> Result<(Inventory, Inventory), Failure> {
        match (self, after) {
            (Self::Aws(before), Self::Aws(after)) => aws::compare(before, after, settings),
        }
    }

    /// The groups that the flags choose.
    pub(crate) fn inventory(&self, settings: &Settings) -> Result<Inventory, Failure> {
        match self {
            Self::Aws(files) => aws::inventory(files, settings),
        }
    }
}
