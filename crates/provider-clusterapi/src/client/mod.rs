//! The provider for a live management cluster.

mod api;
mod marks;
mod mirror;
mod removal;
mod write;

use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use async_trait::async_trait;
use nodecast_core::{Cancel, CloudProvider, FixWording, Inventory, ProviderError, ScaleUp, Termination};

use self::api::Api;
use self::marks::StaleMarks;
use self::mirror::{Mirror, Mode};
use self::removal::Goal;
use self::write::Writer;
use crate::options::Options;
use crate::{convert, fix_wording};

/// Watches and resizes the groups of a management cluster. It must be used within a Tokio runtime.
///
/// Reads come from watches, which start at the first call of [`inventory`](CloudProvider::inventory). Each write
/// follows a fresh read, and is made under that read's resource version.
///
/// A removal that is cut short can leave a Machine marked for deletion, which stops its group from shrinking. Call
/// [`tidy`](CloudProvider::tidy) a few times a minute, as `nodecast-controller` does, to have such marks taken off.
///
/// ```no_run
/// use nodecast_clusterapi::{ClusterApiProvider, Options};
/// use nodecast_core::CloudProvider;
///
/// # async fn example() -> Result<(), Box<dyn std::error::Error>> {
/// let mut config = kube::Config::infer().await?;
/// config.default_retry = false;
/// let options = Options::default().discovery("clusterapi:namespace=fleet,clusterName=prod")?;
/// let provider = ClusterApiProvider::new(kube::Client::try_from(config)?, options, None);
/// println!("{} groups", provider.inventory().await?.groups.len());
/// # Ok(())
/// # }
/// ```
pub struct ClusterApiProvider {
    api: Arc<Api>,
    mirror: Mirror,
    writer: Writer,
    stale_marks: StaleMarks,
}

impl fmt::Debug for ClusterApiProvider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ClusterApiProvider").field("options", &self.api.options).finish_non_exhaustive()
    }
}

impl ClusterApiProvider {
    /// `version` is that of Cluster API's kinds, such as `v1beta1`. `None` takes the one that the server prefers.
    ///
    /// Build the client with `default_retry` off, or `kube` may repeat a write long after its deadline.
    pub fn new(client: kube::Client, options: Options, version: Option<String>) -> Self {
        let api = Arc::new(Api::new(client, options, version));
        Self {
            mirror: Mirror::new(api.clone(), Mode::Watch),
            writer: Writer::new(api.clone()),
            stale_marks: StaleMarks::default(),
            api,
        }
    }

    /// Lists the objects for each inventory, and watches nothing. That suits one answer, and needs no `watch` right.
    #[must_use]
    pub fn without_watches(mut self) -> Self {
        self.mirror = Mirror::new(self.api.clone(), Mode::List);
        self
    }
}

#[async_trait]
impl CloudProvider for ClusterApiProvider {
    async fn inventory(&self) -> Result<Inventory, ProviderError> {
        let (store, findings) = self.mirror.read().await?;
        let mut inventory = convert::inventory(&store, &self.api.options);
        inventory.findings.extend(findings);
        if inventory.groups.is_empty() {
            inventory.findings.push(convert::discovery_empty());
        }
        Ok(inventory)
    }

    async fn grow(&self, step: &ScaleUp) -> Result<(), ProviderError> {
        self.writer.grow(step).await
    }

    async fn terminate(&self, step: &Termination) -> Result<(), ProviderError> {
        self.writer.shrink(&step.group, Goal::End(&step.instance), None).await
    }

    async fn prepare_termination(&self, step: &Termination) -> Result<(), ProviderError> {
        self.writer.check(&step.group, Goal::End(&step.instance)).await
    }

    async fn terminate_by(&self, step: &Termination, deadline: Instant) -> Result<(), ProviderError> {
        self.writer.shrink(&step.group, Goal::End(&step.instance), Some(deadline.into())).await
    }

    async fn cancel(&self, step: &Cancel) -> Result<(), ProviderError> {
        self.writer.shrink(&step.group, Goal::Cancel { from: step.from, to: step.to }, None).await
    }

    async fn tidy(&self) -> Result<(), ProviderError> {
        let (store, _) = self.mirror.read().await?;
        let mut outcome = Ok(());
        for (group, marks) in self.stale_marks.find(&store, &self.api.options) {
            outcome = outcome.and(self.writer.unmark_stale(&group, &marks).await);
        }
        outcome
    }

    fn fix_wording(&self) -> FixWording {
        fix_wording
    }
}
