//! Reads and edits the metadata of a Kubernetes object that is held as JSON.

use serde_json::{Value, json};

pub(crate) fn uid(object: &Value) -> Option<&str> {
    object["metadata"]["uid"].as_str()
}

pub(crate) fn resource_version(object: &Value) -> &str {
    object["metadata"]["resourceVersion"].as_str().unwrap_or_default()
}

pub(crate) fn label<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object["metadata"]["labels"][key].as_str()
}

pub(crate) fn annotation<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object["metadata"]["annotations"][key].as_str()
}

/// Whether an annotation says `true`. Operators type these by hand, so case and spaces do not matter.
pub(crate) fn is_annotated_true(object: &Value, key: &str) -> bool {
    annotation(object, key).is_some_and(|value| value.trim().eq_ignore_ascii_case("true"))
}

/// `None` removes the label.
pub(crate) fn set_label(object: &mut Value, key: &str, value: Option<&str>) {
    set_entry(&mut object["metadata"]["labels"], key, value);
}

/// `None` removes the annotation.
pub(crate) fn set_annotation(object: &mut Value, key: &str, value: Option<&str>) {
    set_entry(&mut object["metadata"]["annotations"], key, value);
}

fn set_entry(map: &mut Value, key: &str, value: Option<&str>) {
    match (map.as_object_mut(), value) {
        (Some(entries), Some(value)) => {
            entries.insert(key.to_owned(), value.into());
        }
        (Some(entries), None) => {
            entries.remove(key);
        }
        (None, Some(value)) => *map = json!({ key: value }),
        (None, None) => {}
    }
}
