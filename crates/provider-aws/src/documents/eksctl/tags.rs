//! The tags that eksctl gives a group's Auto Scaling group, and what goes wrong with them.

use nodecast_core::{Finding, Fix, Taint};

use super::CLUSTER_NAME;
use super::config::{Config, Group};
use super::user_data::Registration;
use crate::documents::declared::Declared;
use crate::labels::EKSCTL_NODE_GROUP;
use crate::origin::{Origin, yaml_map};
use crate::tags::{AUTOSCALER, ENABLED_TAG, Kind};

/// The most that an Auto Scaling group holds.
const MOST_TAGS: usize = 50;

pub(super) fn set(
    declared: &mut Declared,
    config: &Config,
    group: &Group,
    registration: &Registration<'_>,
    is_managed: bool,
) {
    let cluster = &config.metadata.name;
    let tags = &mut declared.record.tags;
    if group.propagate_asg_tags {
        tags.extend(registration.labels.iter().map(|(key, value)| (Kind::Label.key(key), value.clone())));
    }
    if group.propagate_asg_tags || !is_managed {
        tags.extend(group.tags.clone());
        tags.insert(CLUSTER_NAME.to_owned(), cluster.clone());
        tags.insert(EKSCTL_NODE_GROUP.to_owned(), group.name.clone());
    }
    tags.insert(format!("kubernetes.io/cluster/{cluster}"), "owned".to_owned());
    if group.iam.with_addon_policies.auto_scaler {
        tags.insert(ENABLED_TAG.to_owned(), "true".to_owned());
        tags.insert(format!("{AUTOSCALER}{cluster}"), "owned".to_owned());
    }
    if !group.propagate_asg_tags {
        return;
    }
    // The tags without an effect are ignored by every reader, so they are reported here and not kept.
    let is_tagged = |taint: &&Taint| group.tags.contains_key(&Kind::Taint.key(&taint.key));
    let without_effect: Vec<&Taint> = registration.taints.iter().filter(|taint| !is_tagged(taint)).collect();
    let count = tags.len() + without_effect.len();
    for taint in without_effect {
        let fix = fix_for_taint_tag(declared.origin(), taint, registration, is_managed);
        declared.note(taint_tag_without_effect(taint, is_managed).fixed_by(fix));
    }
    if count > MOST_TAGS {
        let message = format!("with propagateASGTags it has at least {count} tags, and AWS allows {MOST_TAGS}");
        let fix = Fix::advice("turn propagateASGTags off, or use fewer labels and tags");
        declared.note(Finding::error("too-many-tags", message).fixed_by(fix));
    }
}

fn taint_tag(taint: &Taint) -> (String, String) {
    (Kind::Taint.key(&taint.key), format!("{}:{}", taint.value, taint.effect))
}

/// A managed group's own tags replace the propagated ones. An unmanaged group's go on its stack, and may not.
fn fix_for_taint_tag(origin: &Origin, taint: &Taint, registration: &Registration<'_>, is_managed: bool) -> Fix {
    let (key, value) = taint_tag(taint);
    if is_managed {
        return origin.set(yaml_map("tags", &[(&key, &value)])).setting_tag(key, value);
    }
    let labels = registration.labels.iter().map(|(key, value)| (Kind::Label.key(key), value.clone()));
    let tags: Vec<(String, String)> = labels.chain(registration.taints.iter().map(taint_tag)).collect();
    let tags: Vec<(&str, &str)> = tags.iter().map(|(key, value)| (key.as_str(), value.as_str())).collect();
    origin
        .set(["propagateASGTags: false".to_owned()].into_iter().chain(yaml_map("tags", &tags)))
        .setting_tag(key, value)
}

fn taint_tag_without_effect(taint: &Taint, is_managed: bool) -> Finding {
    let key = Kind::Taint.key(&taint.key);
    let consequence = if is_managed {
        "the taint is known only through eks:DescribeNodegroup"
    } else {
        "the Cluster Autoscaler does not know of the taint while the group is empty"
    };
    let message = format!("propagateASGTags writes the tag {key} with no effect, so it is ignored, and {consequence}");
    Finding::warning("tag-invalid", message)
}
