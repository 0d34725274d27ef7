//! AWS's objects, cut down to the fields that forecasts read. Files and SDK replies both become these.

mod group;
mod instance_type;
mod launch;
mod node_group;
mod requirements;

use jiff::Timestamp;
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

pub(crate) use group::*;
pub(crate) use instance_type::*;
pub(crate) use launch::*;
pub(crate) use node_group::*;
pub(crate) use requirements::*;

/// A string, number or boolean as text. People leave the quotes off `Version: 1` and `Value: true`.
pub(crate) fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

fn text<'de, D: Deserializer<'de>, T: From<String>>(deserializer: D) -> Result<T, D::Error> {
    scalar(&Value::deserialize(deserializer)?).map(T::from).ok_or_else(|| D::Error::custom("expected a string"))
}

/// A whole number, in quotes or not. CloudFormation templates, which people copy from, quote a group's sizes.
fn number<'de, D: Deserializer<'de>, T: DeserializeOwned>(deserializer: D) -> Result<T, D::Error> {
    let value = Value::deserialize(deserializer)?;
    let unquoted = value.as_str().and_then(|text| text.parse::<u64>().ok());
    T::deserialize(unquoted.map_or(value, Value::from)).map_err(D::Error::custom)
}

/// A time in either of the CLI's forms. It only ranks copies, so any other form is as good as none.
fn time<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Timestamp>, D::Error> {
    Ok(match Value::deserialize(deserializer)? {
        Value::String(text) => text.parse().ok(),
        other => other.as_f64().and_then(|seconds| Timestamp::from_millisecond((seconds * 1e3) as i64).ok()),
    })
}
