//! The few fields of an object that the watch itself needs. The planner's own parser reads the rest.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use crate::api::ApiError;
use crate::node_marks::REMOVAL_RECORD;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub(super) enum Change {
    Added,
    Modified,
    Deleted,
    Error,
    /// It only moves the resource version on. A type that this release does not know counts as one.
    #[serde(other)]
    Bookmark,
}

/// One line of a watch.
#[derive(Debug)]
pub(super) struct WatchEvent<'a> {
    change: Change,
    json: &'a str,
    metadata: Metadata<'a>,
}

#[derive(Deserialize)]
struct Line<'a> {
    #[serde(rename = "type")]
    change: Change,
    #[serde(borrow)]
    object: &'a RawValue,
}

#[derive(Deserialize)]
struct Head<'a> {
    #[serde(borrow)]
    metadata: Metadata<'a>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata<'a> {
    #[serde(borrow)]
    name: Cow<'a, str>,
    #[serde(borrow)]
    namespace: Cow<'a, str>,
    #[serde(borrow)]
    resource_version: Cow<'a, str>,
}

impl<'a> WatchEvent<'a> {
    /// An error that the server sends as an event is returned as an error.
    pub(super) fn parse(line: &'a str) -> Result<Self, ApiError> {
        let line: Line<'a> = serde_json::from_str(line)?;
        let json = line.object.get();
        if line.change == Change::Error {
            return Err(serde_json::from_str(json)?);
        }
        let head: Head<'a> = serde_json::from_str(json)?;
        Ok(Self { change: line.change, json, metadata: head.metadata })
    }

    pub(super) fn change(&self) -> Change {
        self.change
    }

    pub(super) fn json(&self) -> &str {
        self.json
    }

    pub(super) fn namespace(&self) -> &str {
        &self.metadata.namespace
    }

    pub(super) fn name(&self) -> &str {
        &self.metadata.name
    }

    pub(super) fn resource_version(&self) -> &str {
        &self.metadata.resource_version
    }
}

#[derive(Deserialize)]
pub(super) struct NodeHead {
    metadata: NodeMetadata,
}

#[derive(Deserialize)]
struct NodeMetadata {
    name: String,
    annotations: Option<BTreeMap<String, IgnoredAny>>,
}

impl NodeHead {
    pub(super) fn parse(json: &str) -> Option<Self> {
        serde_json::from_str(json).ok()
    }

    pub(super) fn name(&self) -> &str {
        &self.metadata.name
    }

    pub(super) fn has_removal_record(&self) -> bool {
        self.metadata.annotations.as_ref().is_some_and(|annotations| annotations.contains_key(REMOVAL_RECORD))
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PendingPod {
    spec: PodSpec,
    status: PodStatus,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodSpec {
    scheduler_name: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PodStatus {
    conditions: Vec<PodCondition>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PodCondition {
    #[serde(rename = "type")]
    kind: String,
    reason: String,
}

/// Whether a pod that has no node should cut the wait for the next plan short.
///
/// Most new pods are bound at once, so a pod counts only when the scheduler has given up on it, or when the planner
/// does not wait for its scheduler.
pub(super) fn is_worth_a_plan(pod_json: &str, bypassed_schedulers: &[String]) -> bool {
    // The planner could read this pod. If we cannot, a plan too many does no harm.
    let Ok(pod) = serde_json::from_str::<PendingPod>(pod_json) else { return true };
    let scheduler = pod.spec.scheduler_name.as_deref().unwrap_or("default-scheduler");
    if bypassed_schedulers.iter().any(|bypassed| bypassed == scheduler) {
        return true;
    }
    pod.status
        .conditions
        .iter()
        .any(|condition| condition.kind == "PodScheduled" && condition.reason == "Unschedulable")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_error_event_is_an_error_with_its_code() {
        let line = r#"{"type":"ERROR","object":{"kind":"Status","code":410,"message":"too old"}}"#;
        assert!(WatchEvent::parse(line).unwrap_err().is_expired());
    }

    #[test]
    fn a_bookmark_has_only_a_version() {
        let event = WatchEvent::parse(r#"{"type":"BOOKMARK","object":{"metadata":{"resourceVersion":"9"}}}"#).unwrap();
        assert_eq!((event.change(), event.resource_version()), (Change::Bookmark, "9"));
    }

    #[test]
    fn only_the_annotations_key_is_a_removal_record() {
        let has_record = |annotations| {
            let node = json!({ "metadata": { "name": "n1", "annotations": annotations } });
            NodeHead::parse(&node.to_string()).unwrap().has_removal_record()
        };
        assert!(has_record(json!({ REMOVAL_RECORD: "{}" })));
        assert!(!has_record(json!({ "note": REMOVAL_RECORD })));
        assert!(!has_record(json!(null)));
    }

    #[test]
    fn a_pod_is_worth_a_plan_once_the_scheduler_gives_up_on_it() {
        let with_reason =
            |reason| json!({ "status": { "conditions": [{ "type": "PodScheduled", "reason": reason }] } });
        assert!(is_worth_a_plan(&with_reason("Unschedulable").to_string(), &[]));
        assert!(!is_worth_a_plan(&with_reason("SchedulingGated").to_string(), &[]));
        assert!(!is_worth_a_plan(r#"{"metadata":{"labels":{"note":"Unschedulable"}}}"#, &[]));
    }

    #[test]
    fn a_pod_of_a_bypassed_scheduler_is_worth_a_plan_at_once() {
        let batch = ["batch".to_owned()];
        assert!(is_worth_a_plan(r#"{"spec":{"schedulerName":"batch"}}"#, &batch));
        assert!(!is_worth_a_plan(r#"{"metadata":{"namespace":"batch"}}"#, &batch));
        assert!(is_worth_a_plan("{}", &["default-scheduler".to_owned()]));
    }
}
