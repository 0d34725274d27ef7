//! What the controller writes on a node, and how it is taken back.
//!
//! The update that marks a node also records, in an annotation, which marks it added. Only those are ever taken off,
//! so an operator's own cordon or label stays, and a successor can undo a removal that it did not begin.
//!
//! The functions edit a node's JSON. Those that return a `bool` say whether it changed.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::metadata::{annotation, is_annotated_true, label, set_annotation, set_label};

/// The annotation that holds a [`RemovalRecord`].
pub(crate) const REMOVAL_RECORD: &str = "nodecast.io/removal";
pub(crate) const DELETION_TAINT: &str = "ToBeDeletedByClusterAutoscaler";
pub(crate) const SOFT_TAINT: &str = "DeletionCandidateOfClusterAutoscaler";
const EXCLUDE_FROM_LOAD_BALANCERS: &str = "node.kubernetes.io/exclude-from-external-load-balancers";
const SCALE_DOWN_DISABLED: &str = "cluster-autoscaler.kubernetes.io/scale-down-disabled";

/// What a removal has done to a node, besides tainting it. Later releases read this, so the names stay.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct RemovalRecord {
    cordoned: bool,
    excluded: bool,
    /// The call that ends the instance may have been made.
    terminating: bool,
    group: Option<String>,
}

impl RemovalRecord {
    pub(crate) fn of(node: &Value) -> Option<Self> {
        let text = annotation(node, REMOVAL_RECORD)?;
        // If someone has damaged the record, the instance may be ending for all we know.
        Some(serde_json::from_str(text).unwrap_or(Self { terminating: true, ..Self::default() }))
    }

    /// The instance's group. An instance that is no longer listed has ended only if its group still is.
    pub(crate) fn group(&self) -> Option<&str> {
        self.group.as_deref()
    }

    fn write_to(&self, node: &mut Value) {
        set_annotation(node, REMOVAL_RECORD, Some(&json!(self).to_string()));
    }
}

/// Why a removal may not go on with a node.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum MarkError {
    #[error("its removal has begun already")]
    AlreadyMarked,
    #[error("it has the annotation {SCALE_DOWN_DISABLED}")]
    ScaleDownDisabled,
    #[error("someone has lifted its taint or cordon")]
    Lifted,
}

/// Which removals to undo.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Undo {
    /// The instance is known not to be ending.
    Always,
    /// The instance may be ending if the record says so, and its node must then take no pods.
    UnlessTerminating,
}

/// Taints the node, cordons it if asked, and takes it out of load balancers.
pub(crate) fn mark_for_removal(node: &mut Value, group: &str, cordon: bool, now: Timestamp) -> Result<(), MarkError> {
    if RemovalRecord::of(node).is_some() || has_taint(node, DELETION_TAINT) {
        return Err(MarkError::AlreadyMarked);
    }
    if is_annotated_true(node, SCALE_DOWN_DISABLED) {
        return Err(MarkError::ScaleDownDisabled);
    }
    let mut record = RemovalRecord { group: Some(group.to_owned()), ..RemovalRecord::default() };
    add_taint(node, DELETION_TAINT, "NoSchedule", now);
    if cordon && !is_cordoned(node) {
        set_cordoned(node, true);
        record.cordoned = true;
    }
    if label(node, EXCLUDE_FROM_LOAD_BALANCERS).is_none() {
        set_label(node, EXCLUDE_FROM_LOAD_BALANCERS, Some("true"));
        record.excluded = true;
    }
    record.write_to(node);
    Ok(())
}

/// Fails if an operator has taken the node back.
pub(crate) fn check_still_marked(node: &Value) -> Result<RemovalRecord, MarkError> {
    if is_annotated_true(node, SCALE_DOWN_DISABLED) {
        return Err(MarkError::ScaleDownDisabled);
    }
    let record = RemovalRecord::of(node).ok_or(MarkError::Lifted)?;
    let was_uncordoned = record.cordoned && !is_cordoned(node);
    if was_uncordoned || !has_taint(node, DELETION_TAINT) {
        return Err(MarkError::Lifted);
    }
    Ok(record)
}

/// Records whether the call that ends the instance may have been made.
pub(crate) fn set_terminating(node: &mut Value, terminating: bool) -> Result<bool, MarkError> {
    let record = check_still_marked(node)?;
    if record.terminating == terminating {
        return Ok(false);
    }
    RemovalRecord { terminating, ..record }.write_to(node);
    Ok(true)
}

/// Takes back what the record lists.
pub(crate) fn undo(node: &mut Value, which: Undo) -> bool {
    let Some(record) = RemovalRecord::of(node) else { return false };
    if record.terminating && which == Undo::UnlessTerminating {
        return false;
    }
    remove_taint(node, DELETION_TAINT);
    if record.cordoned {
        set_cordoned(node, false);
    }
    if record.excluded {
        set_label(node, EXCLUDE_FROM_LOAD_BALANCERS, None);
    }
    set_annotation(node, REMOVAL_RECORD, None);
    true
}

/// Clears what a Cluster Autoscaler left in mid-drain. It keeps no record, and would lift the cordon too.
pub(crate) fn clear_unrecorded(node: &mut Value, uncordon: bool) -> bool {
    if RemovalRecord::of(node).is_some() || !has_taint(node, DELETION_TAINT) {
        return false;
    }
    remove_taint(node, DELETION_TAINT);
    if uncordon {
        set_cordoned(node, false);
    }
    true
}

pub(crate) fn set_soft_taint(node: &mut Value, tainted: bool, now: Timestamp) -> bool {
    if has_taint(node, SOFT_TAINT) == tainted {
        return false;
    }
    if tainted {
        add_taint(node, SOFT_TAINT, "PreferNoSchedule", now);
    } else {
        remove_taint(node, SOFT_TAINT);
    }
    true
}

fn has_taint(node: &Value, key: &str) -> bool {
    node["spec"]["taints"].as_array().is_some_and(|taints| taints.iter().any(|taint| taint["key"] == key))
}

/// The value is the Unix time, as the Cluster Autoscaler writes it.
fn add_taint(node: &mut Value, key: &str, effect: &str, now: Timestamp) {
    let taint = json!({ "key": key, "value": now.as_second().to_string(), "effect": effect });
    match &mut node["spec"]["taints"] {
        Value::Array(taints) => taints.push(taint),
        missing => *missing = json!([taint]),
    }
}

fn remove_taint(node: &mut Value, key: &str) {
    if let Some(Value::Array(taints)) = node.pointer_mut("/spec/taints") {
        taints.retain(|taint| taint["key"] != key);
    }
}

fn is_cordoned(node: &Value) -> bool {
    node["spec"]["unschedulable"] == true
}

fn set_cordoned(node: &mut Value, cordoned: bool) {
    node["spec"]["unschedulable"] = cordoned.into();
}

#[cfg(test)]
mod tests {
    use super::*;

    fn marked(mut node: Value) -> Value {
        mark_for_removal(&mut node, "web", true, Timestamp::UNIX_EPOCH).unwrap();
        node
    }

    /// Whether it is tainted, cordoned, and out of load balancers.
    fn marks(node: &Value) -> [bool; 3] {
        [has_taint(node, DELETION_TAINT), is_cordoned(node), label(node, EXCLUDE_FROM_LOAD_BALANCERS).is_some()]
    }

    #[test]
    fn the_record_keeps_the_form_that_released_versions_wrote() {
        let node = marked(json!({}));
        let record: Value = serde_json::from_str(annotation(&node, REMOVAL_RECORD).unwrap()).unwrap();
        assert_eq!(record, json!({ "cordoned": true, "excluded": true, "terminating": false, "group": "web" }));
    }

    #[test]
    fn an_undo_takes_back_only_what_the_removal_added() {
        let mut plain = marked(json!({}));
        assert_eq!(marks(&plain), [true; 3]);
        assert!(undo(&mut plain, Undo::Always));
        assert_eq!(marks(&plain), [false; 3]);

        let mut held = marked(json!({
            "metadata": { "labels": { EXCLUDE_FROM_LOAD_BALANCERS: "" } },
            "spec": { "unschedulable": true, "taints": [{ "key": "theirs" }] },
        }));
        assert!(undo(&mut held, Undo::Always));
        assert_eq!(marks(&held), [false, true, true]);
        assert!(has_taint(&held, "theirs"));
    }

    #[test]
    fn a_node_whose_instance_may_be_ending_keeps_its_marks() {
        let mut terminating = marked(json!({}));
        assert_eq!(set_terminating(&mut terminating, true), Ok(true));
        let mut damaged = marked(json!({}));
        set_annotation(&mut damaged, REMOVAL_RECORD, Some("{"));
        for mut node in [terminating, damaged] {
            assert!(!undo(&mut node, Undo::UnlessTerminating));
            assert!(!clear_unrecorded(&mut node, true));
            assert!(undo(&mut node, Undo::Always));
        }
    }

    #[test]
    fn a_node_that_someone_else_is_removing_is_not_marked() {
        let mut node = json!({ "spec": { "taints": [{ "key": DELETION_TAINT }] } });
        assert_eq!(mark_for_removal(&mut node, "web", true, Timestamp::UNIX_EPOCH), Err(MarkError::AlreadyMarked));
    }

    #[test]
    fn an_operator_takes_a_node_back_by_its_cordon_its_taint_or_an_annotation() {
        let after = |change: fn(&mut Value)| {
            let mut node = marked(json!({}));
            change(&mut node);
            check_still_marked(&node).err()
        };
        assert_eq!(after(|_| {}), None);
        assert_eq!(after(|node| set_cordoned(node, false)), Some(MarkError::Lifted));
        assert_eq!(after(|node| remove_taint(node, DELETION_TAINT)), Some(MarkError::Lifted));
        assert_eq!(
            after(|node| set_annotation(node, SCALE_DOWN_DISABLED, Some(" True"))),
            Some(MarkError::ScaleDownDisabled)
        );
    }
}
