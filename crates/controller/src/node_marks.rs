//! What a removal writes on a node. The same update records what was changed, so that only that is ever undone.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::api::{entry, set_entry};
use crate::context::timestamp;
use crate::drain::DrainError;

/// The annotation that holds a [`Record`].
pub(crate) const RECORD: &str = "nodecast.io/removal";
pub(crate) const TO_BE_DELETED: &str = "ToBeDeletedByClusterAutoscaler";
pub(crate) const CANDIDATE: &str = "DeletionCandidateOfClusterAutoscaler";
const EXCLUDED: &str = "node.kubernetes.io/exclude-from-external-load-balancers";
const DISABLED: &str = "cluster-autoscaler.kubernetes.io/scale-down-disabled";

/// What a removal has done, besides tainting.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Record {
    cordoned: bool,
    excluded: bool,
    /// The call that ends the instance may have been made.
    pub(crate) terminating: bool,
    /// The instance's group. An instance that is not listed has ended only if its group still is.
    pub(crate) group: Option<String>,
}

/// Which removals to undo.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Undo {
    /// The instance is known not to be ending.
    Always,
    UnlessTerminating,
}

pub(crate) fn record(node: &Value) -> Option<Record> {
    // Of one that has been tampered with, assume the worst.
    let unreadable = Record { terminating: true, ..Record::default() };
    entry(node, "annotations", RECORD).map(|text| serde_json::from_str(text).unwrap_or(unreadable))
}

pub(crate) fn version(node: &Value) -> &str {
    node["metadata"]["resourceVersion"].as_str().unwrap_or_default()
}

/// Taints the node, cordons it if asked, and takes it out of load balancers.
pub(crate) fn take(node: &mut Value, group: &str, cordon: bool, now: SystemTime) -> Result<bool, DrainError> {
    if record(node).is_some() || !add_taint(node, TO_BE_DELETED, "NoSchedule", now) {
        return Err(DrainError::Kept("its removal has begun already".to_owned()));
    }
    let cordoned = cordon && !is_cordoned(node);
    if cordoned {
        node["spec"]["unschedulable"] = true.into();
    }
    let excluded = entry(node, "labels", EXCLUDED).is_none();
    if excluded {
        set_entry(node, "labels", EXCLUDED, Some("true"));
    }
    write(node, Record { cordoned, excluded, terminating: false, group: Some(group.to_owned()) });
    check_ours(node).map(|_| true)
}

/// Fails if an operator has taken the node back.
pub(crate) fn check_ours(node: &Value) -> Result<Record, DrainError> {
    if entry(node, "annotations", DISABLED).is_some_and(|value| value.trim().eq_ignore_ascii_case("true")) {
        return Err(DrainError::Kept(format!("it has the annotation {DISABLED}")));
    }
    let intact = |record: &Record| has_taint(node, TO_BE_DELETED) && (is_cordoned(node) || !record.cordoned);
    record(node).filter(intact).ok_or_else(|| DrainError::Failed("someone has lifted its taint or cordon".to_owned()))
}

pub(crate) fn set_terminating(node: &mut Value, terminating: bool) -> Result<bool, DrainError> {
    let record = check_ours(node)?;
    let changes = record.terminating != terminating;
    write(node, Record { terminating, ..record });
    Ok(changes)
}

/// Takes back what the record lists. Returns whether anything changed.
pub(crate) fn undo(node: &mut Value, which: Undo) -> bool {
    let Some(record) = record(node).filter(|record| which == Undo::Always || !record.terminating) else { return false };
    remove_taint(node, TO_BE_DELETED);
    if record.cordoned {
        node["spec"]["unschedulable"] = false.into();
    }
    if record.excluded {
        set_entry(node, "labels", EXCLUDED, None);
    }
    set_entry(node, "annotations", RECORD, None);
    true
}

/// Clears what a Cluster Autoscaler left in mid-drain. It keeps no record, and would itself lift the cordon too.
pub(crate) fn clear_leftover(node: &mut Value, cordon: bool) -> bool {
    let cleared = record(node).is_none() && remove_taint(node, TO_BE_DELETED);
    if cleared && cordon {
        node["spec"]["unschedulable"] = false.into();
    }
    cleared
}

/// Returns whether it was missing.
pub(crate) fn add_taint(node: &mut Value, key: &str, effect: &str, now: SystemTime) -> bool {
    if has_taint(node, key) {
        return false;
    }
    let taint = json!({ "key": key, "value": timestamp(now).as_second().to_string(), "effect": effect });
    match &mut node["spec"]["taints"] {
        Value::Array(taints) => taints.push(taint),
        none => *none = json!([taint]),
    }
    true
}

/// Returns whether it was there.
pub(crate) fn remove_taint(node: &mut Value, key: &str) -> bool {
    let had = has_taint(node, key);
    if let Some(Value::Array(taints)) = node.pointer_mut("/spec/taints") {
        taints.retain(|taint| taint["key"] != key);
    }
    had
}

fn has_taint(node: &Value, key: &str) -> bool {
    node["spec"]["taints"].as_array().is_some_and(|taints| taints.iter().any(|taint| taint["key"] == key))
}

fn is_cordoned(node: &Value) -> bool {
    node["spec"]["unschedulable"] == true
}

fn write(node: &mut Value, record: Record) {
    set_entry(node, "annotations", RECORD, Some(&json!(record).to_string()));
}
