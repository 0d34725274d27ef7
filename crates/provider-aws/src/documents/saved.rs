//! A snapshot's groups as records, so that a declared group can take the place of one.
//!
//! A snapshot keeps neither tags nor launch templates, only what they amount to.

use nodecast_core::{Group, Source, format_amount};

use crate::records::{GroupRecord, Tags};
use crate::tags::Kind;

pub(super) fn record_of(group: &Group) -> GroupRecord {
    GroupRecord {
        name: group.name.clone(),
        min_size: group.min,
        max_size: Some(group.max),
        desired_capacity: Some(group.desired),
        availability_zones: group.zones.iter().map(|zone| zone.name.clone()).collect(),
        tags: tags_of(group),
        ..GroupRecord::default()
    }
}

fn tags_of(group: &Group) -> Tags {
    let mut tags = Tags::new();
    for cluster in &group.cluster_tags {
        tags.insert(format!("kubernetes.io/cluster/{cluster}"), "owned".to_owned());
    }
    if let Some(node_group) = group.aliases.first() {
        tags.insert("eks:nodegroup-name".to_owned(), node_group.clone());
        tags.insert("eks:cluster-name".to_owned(), group.cluster_tags.first().cloned().unwrap_or_default());
    }
    // The Auto Scaling group's own tags come before the node group's.
    if let Some(declared) = group.evidence.iter().find(|evidence| evidence.source == Source::Tag) {
        for (key, value) in &declared.labels {
            tags.insert(Kind::Label.key(key), value.clone());
        }
        for taint in &declared.taints {
            tags.insert(Kind::Taint.key(&taint.key), format!("{}:{}", taint.value, taint.effect));
        }
        for (name, amount) in &declared.resources {
            tags.insert(Kind::Resource.key(name), format_amount(name, *amount));
        }
    }
    tags
}
