//! Which groups to manage, and what to assume of them.

use std::collections::BTreeMap;

use crate::names::{DEFAULT_API_GROUP, is_dns_name};
use crate::objects::Scalable;

/// The provider's settings. By default, every object with a maximum size is a group.
#[derive(Clone, Debug)]
pub struct Options {
    pub(crate) discovery: Vec<Discovery>,
    pub(crate) api_group: String,
    pub(crate) default_architecture: String,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            discovery: Vec::new(),
            api_group: DEFAULT_API_GROUP.to_owned(),
            default_architecture: "amd64".to_owned(),
        }
    }
}

/// A value of `--node-group-auto-discovery` that cannot be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct DiscoveryError(String);

/// One value of `--node-group-auto-discovery`. All its parts must hold.
#[derive(Clone, Debug, Default)]
pub(crate) struct Discovery {
    pub(crate) namespace: Option<String>,
    cluster: Option<String>,
    labels: BTreeMap<String, String>,
}

impl Options {
    /// Manages the groups that match `clusterapi:namespace=N,clusterName=C,LABEL=VALUE`. Each call adds more.
    ///
    /// # Errors
    /// If the text is not of that form.
    pub fn discovery(mut self, text: &str) -> Result<Self, DiscoveryError> {
        let malformed = || DiscoveryError("expected clusterapi:namespace=NAME,clusterName=NAME,LABEL=VALUE".to_owned());
        let parts = text.strip_prefix("clusterapi:").ok_or_else(malformed)?;
        let mut discovery = Discovery::default();
        for part in parts.split(',').filter(|part| !part.is_empty()) {
            match part.split_once('=').ok_or_else(malformed)? {
                ("", _) => return Err(malformed()),
                ("namespace", name) if is_dns_name(name) => discovery.namespace = Some(name.to_owned()),
                ("clusterName", name) if !name.is_empty() => discovery.cluster = Some(name.to_owned()),
                // A variable that was not set must not widen discovery to other clusters.
                (key @ ("namespace" | "clusterName"), name) => {
                    return Err(DiscoveryError(format!("{name:?} is not a valid {key}")));
                }
                (key, value) => drop(discovery.labels.insert(key.to_owned(), value.to_owned())),
            }
        }
        self.discovery.push(discovery);
        Ok(self)
    }

    /// Cluster API's API group, which is also the prefix of its annotations. `cluster.x-k8s.io` by default.
    #[must_use]
    pub fn api_group(mut self, group: impl Into<String>) -> Self {
        self.api_group = group.into();
        self
    }

    /// The architecture of a group whose infrastructure template and annotations name none. `amd64` by default.
    #[must_use]
    pub fn default_architecture(mut self, architecture: impl Into<String>) -> Self {
        self.default_architecture = architecture.into();
        self
    }

    /// The key of one of Cluster API's labels or annotations.
    pub(crate) fn key(&self, name: &str) -> String {
        format!("{}/{name}", self.api_group)
    }

    pub(crate) fn discovers(&self, object: &Scalable) -> bool {
        self.discovery.is_empty() || self.discovery.iter().any(|discovery| discovery.matches(object))
    }
}

impl Discovery {
    fn matches(&self, object: &Scalable) -> bool {
        self.namespace.as_ref().is_none_or(|namespace| *namespace == object.id.namespace)
            && self.cluster.as_ref().is_none_or(|cluster| *cluster == object.cluster)
            && self.labels.iter().all(|(key, value)| object.labels.get(key) == Some(value))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn discovery_that_is_malformed_or_lacks_a_name_is_refused() {
        for text in ["asg:tag=a", "clusterapi", "clusterapi:prod", "clusterapi:=a", "clusterapi:clusterName="] {
            assert!(Options::default().discovery(text).is_err(), "{text}");
        }
        assert!(Options::default().discovery("clusterapi:namespace=a/b").is_err());
        assert!(Options::default().discovery("clusterapi:").is_ok());
    }
}
