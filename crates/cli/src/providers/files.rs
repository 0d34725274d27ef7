//! What the files say of groups.
//!
//! Every provider reads them, since `lint` may learn from the files themselves which provider is meant.

use std::error::Error;

use nodecast_core::{Finding, Fix, Inventory};
use nodecast_files::Reader;
use serde_json::Value;

use super::{Provider, aws, cluster_api};
use crate::failure::Failure;
use crate::flags::Settings;

#[derive(Clone)]
pub(crate) struct GroupFiles {
    /// Only this provider's documents count as input, and only its errors end the reading.
    chosen: Provider,
    aws: aws::Files,
    cluster_api: cluster_api::Files,
}

impl Reader for GroupFiles {
    fn keys(&self) -> &[&str] {
        self.of(self.chosen).keys()
    }

    fn read(&mut self, document: &Value) -> Result<bool, Box<dyn Error + Send + Sync>> {
        let as_aws = self.aws.read(document);
        let as_cluster_api = self.cluster_api.read(document);
        match self.chosen {
            Provider::Aws => as_aws,
            Provider::ClusterApi => as_cluster_api,
        }
    }

    fn start_file(&mut self, name: &str) {
        Reader::start_file(&mut self.aws, name);
    }

    fn start_layer(&mut self) {
        Reader::start_layer(&mut self.aws);
    }

    fn advice(&self) -> Option<&str> {
        self.of(self.chosen).advice()
    }
}

impl GroupFiles {
    pub(super) fn new(chosen: Provider) -> Self {
        Self { chosen, aws: aws::Files::default(), cluster_api: cluster_api::files() }
    }

    fn of(&self, provider: Provider) -> &dyn Reader {
        match provider {
            Provider::Aws => &self.aws,
            Provider::ClusterApi => &self.cluster_api,
        }
    }

    pub(crate) fn reader(&self) -> &dyn Reader {
        self
    }

    pub(crate) fn reader_mut(&mut self) -> &mut dyn Reader {
        self
    }

    /// Puts a snapshot's groups beneath those that the files describe.
    pub(crate) fn set_saved(&mut self, inventory: Inventory) {
        self.aws.set_saved(inventory.clone());
        self.cluster_api.set_saved(inventory);
    }

    /// Whether they describe the groups both before and after a change.
    pub(crate) fn hold_a_change(&self) -> bool {
        self.chosen == Provider::Aws && self.aws.has_plan()
    }

    /// The groups that the flags choose, before and after a change.
    pub(crate) fn compare(&self, after: &Self, settings: &Settings) -> Result<(Inventory, Inventory), Failure> {
        match settings.provider {
            Provider::Aws => aws::compare(&self.aws, &after.aws, settings),
            Provider::ClusterApi => Ok((self.inventory(settings)?, after.inventory(settings)?)),
        }
    }

    /// The groups that the flags choose.
    pub(crate) fn inventory(&self, settings: &Settings) -> Result<Inventory, Failure> {
        if settings.provider == Provider::ClusterApi {
            return cluster_api::inventory(&self.cluster_api, settings);
        }
        let mut inventory = aws::inventory(&self.aws, settings)?;
        let has_no_group = inventory.groups.is_empty() && settings.nodes.is_empty();
        if has_no_group && !self.cluster_api.inventory().groups.is_empty() {
            let finding = Finding::warning("input-incomplete", "the groups in the files are Cluster API's, not AWS's");
            inventory.findings.push(finding.fixed_by(Fix::advice("add --cloud-provider=clusterapi")));
        }
        Ok(inventory)
    }
}
