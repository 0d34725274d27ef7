//! A connection to a cluster, and the one-off calls that need no controller.

use std::collections::BTreeSet;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use nodecast_core::{Finding, Kind, Memory};
use serde_json::{Value, json};

use crate::api::{Api, ApiError, Client, Query, set_entry};
use crate::config::Config;
use crate::error::Error;
use crate::{status, watch};

/// The way to one API server. Nothing is sent until it is used.
#[derive(Clone)]
pub struct Connection {
    pub(crate) api: Api,
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connection").finish_non_exhaustive()
    }
}

impl Connection {
    /// Uses a kubeconfig file's current context. `server` replaces its address, or alone is used without credentials.
    ///
    /// With neither, it tries `KUBECONFIG`, `~/.kube/config`, and then the pod's service account.
    pub async fn open(kubeconfig: Option<&Path>, server: Option<&str>) -> Result<Self, Error> {
        Ok(Self { api: Api(Arc::new(Client::open(kubeconfig, server).await?)) })
    }

    /// Hands the JSON of every object of one kind that planning reads to `each`, a page at a time.
    ///
    /// A kind that planning can do without, and that may not be read, gives a finding instead of an error.
    pub async fn list(&self, config: &Config, kind: Kind, each: impl FnMut(&str)) -> Result<Option<Finding>, Error> {
        let query = Query::for_planning(kind, &config.namespace);
        let Err(error) = self.api.list(&query, each).await else { return Ok(None) };
        match watch::loss_without(kind) {
            Some(loss) if error.is_forbidden() => Ok(Some(watch::denied(&query, loss))),
            Some(_) if error.is_not_found() => Ok(None),
            _ if error.is_forbidden() => {
                Err(Error::Unreachable(format!("listing {} is forbidden: it takes {}", kind.plural(), query.rule())))
            }
            _ => Err(Error::Unreachable(format!("cannot list {}: {error}", kind.plural()))),
        }
    }

    /// The memory that a controller has stored, and whether an operator has paused scale-down.
    ///
    /// Without a status ConfigMap, that is no memory and no pause.
    pub async fn stored(&self, config: &Config) -> Result<(Memory, bool), Error> {
        let map = self.api.get(&status::address(config)).await;
        let map = map.map_err(|error| Error::Unreachable(format!("cannot read {}: {error}", describe(config))))?;
        let Some(map) = map else { return Ok(Default::default()) };
        let unreadable = |error| Error::Invalid(format!("{}: {error}", describe(config)));
        Ok((status::stored_memory(&map).map_err(unreadable)?, status::is_paused(&map)))
    }

    /// Asks the controller to forget what it has seen of a group, its disproofs and its back-off.
    ///
    /// The request is an annotation on the status ConfigMap, which the controller removes after its next loop.
    pub async fn forget(&self, config: &Config, group: &str) -> Result<(), Error> {
        let ask = |map: &mut Value| {
            let groups: BTreeSet<String> =
                status::groups_to_forget(map).into_iter().chain([group.to_owned()]).collect();
            set_entry(map, "annotations", status::FORGET, Some(&json!(groups).to_string()));
            Ok::<_, ApiError>(true)
        };
        match self.api.edit(&status::address(config), ask).await {
            Ok(Some(_)) => Ok(()),
            Ok(None) => Err(Error::Invalid(format!("{} does not exist, so nothing is stored", describe(config)))),
            Err(error) => Err(Error::Unreachable(format!("cannot update {}: {error}", describe(config)))),
        }
    }
}

fn describe(config: &Config) -> String {
    format!("the ConfigMap {}/{}", config.namespace, config.status_name)
}
