//! The keys and annotations of the status ConfigMap.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::api::{ObjectRef, Resource};
use crate::config::Config;
use crate::metadata::{annotation, is_annotated_true, set_annotation};

/// The annotation that stops scale-down while it is `true`.
pub(crate) const PAUSE: &str = "nodecast.io/scale-down-paused";
/// The annotation that asks for groups to be forgotten: one name, or a JSON list. It is removed once that is done.
pub(crate) const FORGET: &str = "nodecast.io/forget";
const LAST_UPDATED: &str = "cluster-autoscaler.kubernetes.io/last-updated";

pub(crate) fn object_ref(config: &Config) -> ObjectRef {
    ObjectRef::new(Resource::ConfigMap, &config.namespace, &config.status_name)
}

pub(super) fn empty(at: &ObjectRef) -> Value {
    json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": at.name(), "namespace": at.namespace() } })
}

pub(super) fn set_status(map: &mut Value, time: &str, yaml: String) {
    set_annotation(map, LAST_UPDATED, Some(time));
    map["data"]["status"] = yaml.into();
}

pub(crate) fn memory_json(map: &Value) -> Option<&str> {
    map["data"]["memory"].as_str()
}

pub(super) fn set_memory_json(map: &mut Value, json: String) {
    map["data"]["memory"] = json.into();
}

pub(crate) fn is_paused(map: &Value) -> bool {
    is_annotated_true(map, PAUSE)
}

pub(super) fn groups_to_forget(map: &Value) -> Vec<String> {
    let Some(request) = annotation(map, FORGET) else { return Vec::new() };
    serde_json::from_str(request).unwrap_or_else(|_| vec![request.to_owned()])
}

/// Adds to any request that the controller has not seen yet.
pub(crate) fn ask_to_forget(map: &mut Value, group: &str) {
    let mut groups = BTreeSet::from_iter(groups_to_forget(map));
    groups.insert(group.to_owned());
    set_annotation(map, FORGET, Some(&json!(groups).to_string()));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_to_forget_adds_to_one_that_was_typed_by_hand() {
        let mut map = json!({ "metadata": { "annotations": { FORGET: "web" } } });
        assert_eq!(groups_to_forget(&map), ["web"]);
        ask_to_forget(&mut map, "batch");
        ask_to_forget(&mut map, "web");
        assert_eq!(groups_to_forget(&map), ["batch", "web"]);
    }
}
