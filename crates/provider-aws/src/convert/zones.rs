//! A group's zones, with their ids.
//!
//! The usual IAM policy cannot describe zones. But a name has one id throughout an account, and instances and groups
//! list both.

use std::collections::{BTreeMap, BTreeSet};

use nodecast_core::Zone;

use crate::account::Account;
use crate::labels;
use crate::records::GroupRecord;

/// Zone ids by zone name.
pub(super) type ZoneIds = BTreeMap<String, String>;

pub(super) fn ids(account: &Account) -> ZoneIds {
    let mut ids = account.zone_ids.clone();
    for instance in account.groups.values().flat_map(|group| &group.instances) {
        if let (Some(name), Some(id)) = (&instance.availability_zone, &instance.availability_zone_id) {
            ids.entry(name.clone()).or_insert_with(|| id.clone());
        }
    }
    // A group's two lists may be in different orders, so they pair a name only when it is the last one left.
    let mut groups: Vec<&GroupRecord> = account.groups.values().collect();
    groups.sort_by_key(|group| group.availability_zones.len());
    for group in groups {
        let names: Vec<_> = group.availability_zones.iter().filter(|name| !ids.contains_key(*name)).collect();
        let is_unpaired = |id: &&String| ids.values().all(|known| known != *id);
        let unpaired: Vec<_> = group.availability_zone_ids.iter().filter(is_unpaired).collect();
        if let ([name], [id]) = (&names[..], &unpaired[..]) {
            ids.insert((*name).clone(), (*id).clone());
        }
    }
    ids
}

pub(super) fn of_group(record: &GroupRecord, ids: &ZoneIds) -> Vec<Zone> {
    let mut names: BTreeSet<&String> = record.availability_zones.iter().collect();
    if names.is_empty() {
        names.extend(record.instances.iter().filter_map(|instance| instance.availability_zone.as_ref()));
    }
    let zone = |name: &String| {
        let mut zone = Zone::new(name);
        zone.id = ids.get(name).cloned();
        zone.labels.insert(labels::ZONE[1].to_owned(), name.clone());
        zone.labels.extend(labels::region_of(name).into_iter().flat_map(|region| labels::both(labels::REGION, region)));
        zone
    };
    names.into_iter().map(zone).collect()
}
