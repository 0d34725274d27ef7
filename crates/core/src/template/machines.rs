//! The machines that a group may launch, as they would turn out in this cluster.

use std::borrow::Cow;

use super::Daemons;
use super::sightings::View;
use crate::adjustment::ClusterSetting;
use crate::cluster::intern::Sym;
use crate::cluster::model::ConfigMap;
use crate::cluster::{Cluster, Kind};
use crate::inventory::{Group, Machine};
use crate::well_known::KUBE_SYSTEM;

/// The group's machines, with the adjustments that the cluster's settings call for.
pub(super) fn adjusted<'g>(group: &'g Group, cluster: &Cluster, daemons: &Daemons<'_>) -> Cow<'g, [Machine]> {
    let mut machines = Cow::Borrowed(group.machines.as_slice());
    for (position, machine) in group.machines.iter().enumerate() {
        for adjustment in machine.adjustments.iter().filter(|each| holds(&each.when, cluster, daemons)) {
            let machine = &mut machines.to_mut()[position];
            machine.capacity.extend(adjustment.capacity.clone());
            machine.reserved.extend(adjustment.reserved.clone());
        }
    }
    machines
}

fn holds(setting: &ClusterSetting, cluster: &Cluster, daemons: &Daemons<'_>) -> bool {
    let runs = |name: &str| daemons.all.contains_key(&format!("{KUBE_SYSTEM}/{name}"));
    let is_among = |switches: &[Sym], name: &str| switches.iter().any(|switch| switch.as_str() == name);
    match setting {
        ClusterSetting::DaemonSet(name) => runs(name),
        ClusterSetting::NoDaemonSet(name) => cluster.knows(Kind::DaemonSet) && !runs(name),
        ClusterSetting::DaemonSetVariable(name, variable) => {
            let daemon_sets = cluster.workloads.get(&Kind::DaemonSet);
            let daemon_set = daemon_sets.and_then(|all| all.get(&Sym::of(KUBE_SYSTEM), &Sym::of(name)));
            daemon_set.is_some_and(|daemon_set| is_among(&daemon_set.switches, variable))
        }
        ClusterSetting::ConfigMapKey(name, key) => {
            let config_map = cluster.config_maps.get(&Sym::of(KUBE_SYSTEM), &Sym::of(name));
            matches!(config_map, Some(ConfigMap::Switches(keys)) if is_among(keys, key))
        }
    }
}

/// The types that a template is sized by: those that the settings list, and any other that current nodes show.
pub(super) fn to_size_by<'m>(group: &Group, listed: &'m [Machine], views: &[View<'_>]) -> Vec<Cow<'m, Machine>> {
    let settings_say_nothing = listed.iter().all(|it| it.instance_type.is_empty() && it.nominal.is_none());
    let mut shown: Vec<&str> = Vec::new();
    for view in views.iter().filter(|view| view.current || settings_say_nothing) {
        if !view.seen.instance_type.is_empty() && !shown.contains(&view.seen.instance_type.as_str()) {
            shown.push(&view.seen.instance_type);
        }
    }
    let named = |instance_type: &&str, like: &Machine| {
        Cow::Owned(Machine { instance_type: (*instance_type).to_owned(), ..like.clone() })
    };
    match listed {
        [] if shown.is_empty() => vec![Cow::Owned(Machine::default())],
        [unnamed] if unnamed.instance_type.is_empty() && !shown.is_empty() => {
            shown.iter().map(|instance_type| named(instance_type, unnamed)).collect()
        }
        _ => {
            // Attributes admit many types that are never launched, and the least of them all is no fair forecast.
            let takes_all = !group.picks_by_attributes || shown.is_empty();
            let likely = listed.iter().filter(|it| takes_all || shown.contains(&it.instance_type.as_str()));
            let unlisted = shown.iter().filter(|shown| listed.iter().all(|it| it.instance_type != **shown));
            likely.map(Cow::Borrowed).chain(unlisted.map(|it| named(it, &Machine::default()))).collect()
        }
    }
}
