//! Settings of the cluster that planning reads: the priority ConfigMap, and what is turned on in `kube-system`.
//!
//! Of variables and other ConfigMaps only the names that are set to `true` are kept, so no secret is.

use super::csi::list;
use super::{Converter, spells};
use crate::cluster::intern::Sym;
use crate::cluster::model::ConfigMap;
use crate::cluster::store::Key;
use crate::cluster::wire::{self, entries, entry, given, items};
use crate::well_known::{KUBE_SYSTEM, PRIORITY_CONFIG_MAP};

pub(in crate::cluster) fn is_on(value: &str) -> bool {
    spells(value, "true")
}

/// The names of the variables that a container sets to `true`.
pub(in crate::cluster) fn switches(container: &wire::Container<'_>) -> Vec<String> {
    let variables: Vec<wire::EnvVar<'_>> = list(container.env);
    let turned_on = variables.iter().filter(|variable| given(&variable.value).is_some_and(is_on));
    turned_on.filter_map(|variable| Some(given(&variable.name)?.to_owned())).collect()
}

impl Converter {
    /// `None` if there is nothing to read in it.
    pub(in crate::cluster) fn config_map(
        &mut self,
        map: &wire::ConfigMap<'_>,
        (namespace, name): &Key,
    ) -> Option<ConfigMap> {
        if name.as_str() == PRIORITY_CONFIG_MAP {
            return Some(ConfigMap::Priorities(entry(&map.data, "priorities").unwrap_or_default().to_owned()));
        }
        let turned_on = entries(&map.data).filter(|(_, value)| namespace.as_str() == KUBE_SYSTEM && is_on(value));
        let keys: Vec<_> = turned_on.map(|(key, _)| self.sym(key)).collect();
        (!keys.is_empty()).then_some(ConfigMap::Switches(keys))
    }

    pub(super) fn switches_of(&mut self, template: &wire::Pod<'_>) -> Vec<Sym> {
        let containers = template.spec.iter().flat_map(|spec| items(&spec.containers));
        containers.flat_map(switches).map(|name| self.sym(&name)).collect()
    }
}
