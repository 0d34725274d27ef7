//! The resources of a plan or a state, each with its values and a note of which are unknown.

use std::collections::{BTreeMap, BTreeSet};

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::references::{Step, steps};
use crate::documents::DocumentError;
use crate::records::{self, scalar};
use crate::tags::{Kind, template_tag};

/// The attributes that are read even if they are sensitive, because their values are never shown.
const NEVER_SHOWN: [&str; 6] = ["id", "image_id", "subnet_ids", "user_data", "user_data_base64", "vpc_zone_identifier"];
/// The resources whose values are kept. The others are only followed as references.
const KINDS_READ: [&str; 7] = [
    "aws_autoscaling_group",
    "aws_autoscaling_group_tag",
    "aws_eks_cluster",
    "aws_eks_node_group",
    "aws_launch_configuration",
    "aws_launch_template",
    "aws_subnet",
];

#[derive(Clone)]
pub(super) struct Resource {
    pub address: String,
    /// The module instances that hold it, outermost first.
    pub modules: Vec<Step>,
    /// Its type, such as `aws_subnet`.
    pub kind: String,
    pub name: Step,
    pub is_data: bool,
    values: Value,
    /// Shaped like `values`, with `true` where a value is unknown or hidden.
    unknown: Value,
}

impl Resource {
    fn new(address: &str, values: &Value, unknown: &Value, sensitive: &Value) -> Option<Self> {
        let mut steps = steps(address);
        let name = steps.pop()?;
        let kind = steps.pop()?.name;
        // What is left is `module.NAME` for each module, and then `data` for a data source.
        let is_data = steps.len() % 2 == 1;
        let modules = steps.into_iter().skip(1).step_by(2).collect();
        let mut resource = Self {
            address: address.to_owned(),
            modules,
            kind,
            name,
            is_data,
            values: Value::Null,
            unknown: Value::Null,
        };
        if KINDS_READ.contains(&resource.kind.as_str()) && values.is_object() {
            resource.values = values.clone();
            resource.unknown = if unknown.is_object() { unknown.clone() } else { Value::Null };
            resource.hide_sensitive(sensitive);
        }
        Some(resource)
    }

    fn hide_sensitive(&mut self, sensitive: &Value) {
        let Value::Object(fields) = &mut self.values else { return };
        for (key, value) in fields.iter_mut().filter(|(key, _)| !NEVER_SHOWN.contains(&key.as_str())) {
            let marks = if *sensitive == true { sensitive } else { &sensitive[key] };
            if !has_mark(marks) {
                continue;
            }
            let unknown = &mut self.unknown[key];
            if key == "tag" {
                hide_template_tags(value, marks, unknown);
            } else {
                hide(value, marks, unknown);
            }
        }
    }

    /// Its values, as a struct. An error names the resource and the attribute.
    pub(super) fn parse<T: DeserializeOwned>(&self) -> Result<T, DocumentError> {
        records::parse(&self.values).map_err(|cause| DocumentError::new(&self.address, cause))
    }

    /// A top-level attribute. A state writes an unset one as the empty string.
    pub(super) fn text(&self, attribute: &str) -> Option<String> {
        scalar(&self.values[attribute]).filter(|text| !text.is_empty())
    }

    pub(super) fn value(&self, pointer: &str) -> &Value {
        self.values.pointer(pointer).unwrap_or(&Value::Null)
    }

    /// Whether the value at a JSON pointer is unknown as a whole, or is inside one that is.
    pub(super) fn is_unknown(&self, pointer: &str) -> bool {
        let ends = pointer.match_indices('/').map(|(end, _)| end).chain([pointer.len()]);
        ends.filter_map(|end| self.unknown.pointer(&pointer[..end])).any(|mark| *mark == true)
    }

    /// Whether a value was there, and is unknown only because it is sensitive.
    pub(super) fn is_hidden(&self, pointer: &str) -> bool {
        self.is_unknown(pointer) && self.values.pointer(pointer).is_some()
    }

    /// Whether any part of the value at a JSON pointer is unknown.
    pub(super) fn has_unknown(&self, pointer: &str) -> bool {
        self.is_unknown(pointer) || self.unknown.pointer(pointer).is_some_and(has_mark)
    }

    /// The keys of a map whose values are unknown.
    pub(super) fn unknown_keys(&self, attribute: &str) -> impl Iterator<Item = &String> {
        let marks = self.unknown[attribute].as_object().into_iter().flatten();
        marks.filter(|(_, mark)| has_mark(mark)).map(|(key, _)| key)
    }
}

fn has_mark(marks: &Value) -> bool {
    match marks {
        Value::Array(elements) => elements.iter().any(has_mark),
        Value::Object(fields) => fields.values().any(has_mark),
        mark => *mark == true,
    }
}

/// Blanks each value that `marks` has `true` for, and notes it in `unknown`.
fn hide(value: &mut Value, marks: &Value, unknown: &mut Value) {
    if *unknown == true || !has_mark(marks) || value.is_null() {
        return;
    }
    match value {
        Value::Object(fields) if marks.is_object() => {
            if !unknown.is_object() {
                *unknown = Value::Object(Default::default());
            }
            for (key, field) in fields {
                hide(field, &marks[key], &mut unknown[key]);
            }
        }
        Value::Array(elements) if marks.is_array() => {
            let mut notes = unknown.as_array().cloned().unwrap_or_default();
            notes.resize(elements.len(), Value::Null);
            for (index, (element, note)) in elements.iter_mut().zip(&mut notes).enumerate() {
                hide(element, &marks[index], note);
            }
            *unknown = notes.into();
        }
        _ => {
            *value = Value::Null;
            *unknown = true.into();
        }
    }
}

/// One sensitive tag marks the whole set. The values of other tags are never shown, and discovery needs them.
fn hide_template_tags(tags: &mut Value, marks: &Value, unknown: &mut Value) {
    let mark_of = |(index, tag): (usize, &Value)| {
        let is_marked = *marks == true || has_mark(&marks[index]);
        let is_shown = tag["key"].as_str().and_then(template_tag).is_some_and(|(kind, _)| kind != Kind::Option);
        serde_json::json!({"value": is_marked && is_shown})
    };
    let marks = tags.as_array().into_iter().flatten().enumerate().map(mark_of).collect();
    hide(tags, &marks, unknown);
}

/// Resources by address.
#[derive(Default)]
pub(super) struct ResourceSet(BTreeMap<String, Resource>);

impl ResourceSet {
    pub(super) fn of_state(values: &Value) -> Result<Self, DocumentError> {
        let mut set = Self::default();
        set.add_module(&values["root_module"], &BTreeMap::new())?;
        Ok(set)
    }

    /// The resources before a plan, and after it.
    pub(super) fn of_plan(plan: &Value) -> Result<(Self, Self), DocumentError> {
        let mut changes = BTreeMap::new();
        // A deposed object is the remains of an earlier replacement.
        for listed in elements(&plan["resource_changes"]).iter().filter(|change| change["deposed"].is_null()) {
            changes.insert(address_of(listed)?, listed);
        }
        let mut prior = Self::of_state(&plan["prior_state"]["values"])?;
        let mut planned = Self::default();
        planned.add_module(&plan["planned_values"]["root_module"], &changes)?;

        let mut gone = BTreeSet::new();
        for (address, listed) in &changes {
            let change = &listed["change"];
            if let Some(previous) = listed["previous_address"].as_str() {
                prior.0.remove(previous);
            }
            if change["before"].is_object() {
                prior.add(address, &change["before"], &Value::Null, &change["before_sensitive"]);
            }
            if change["after"].is_object() {
                planned.add(address, &change["after"], &change["after_unknown"], &change["after_sensitive"]);
            } else if elements(&change["actions"]).iter().any(|action| action == "delete") {
                gone.insert(*address);
            }
        }
        // A plan made with -target leaves out the rest, and any plan leaves out the data sources that it has read.
        for (address, resource) in &prior.0 {
            let stays = resource.is_data || !changes.is_empty() && !gone.contains(address.as_str());
            if stays {
                planned.0.entry(address.clone()).or_insert_with(|| resource.clone());
            }
        }
        Ok((prior, planned))
    }

    fn add_module(&mut self, module: &Value, changes: &BTreeMap<&str, &Value>) -> Result<(), DocumentError> {
        for resource in elements(&module["resources"]).iter().filter(|resource| resource["deposed_key"].is_null()) {
            let address = address_of(resource)?;
            let unknown = changes.get(address).map_or(&Value::Null, |listed| &listed["change"]["after_unknown"]);
            self.add(address, &resource["values"], unknown, &resource["sensitive_values"]);
        }
        for child in elements(&module["child_modules"]) {
            self.add_module(child, changes)?;
        }
        Ok(())
    }

    /// The first copy stays.
    fn add(&mut self, address: &str, values: &Value, unknown: &Value, sensitive: &Value) {
        if !self.0.contains_key(address)
            && let Some(resource) = Resource::new(address, values, unknown, sensitive)
        {
            self.0.insert(address.to_owned(), resource);
        }
    }

    pub(super) fn get(&self, address: &str) -> Option<&Resource> {
        self.0.get(address)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Resource> {
        self.0.values()
    }

    /// The resources of a kind, less the data sources.
    pub(super) fn managed(&self, kind: &str) -> impl Iterator<Item = &Resource> {
        self.iter().filter(move |resource| resource.kind == kind && !resource.is_data)
    }
}

/// A resource's kind is read from its address, so passing over a bad one could lose a group.
fn address_of(resource: &Value) -> Result<&str, DocumentError> {
    let address = resource["address"].as_str().unwrap_or_default();
    let kind = resource["type"].as_str();
    match &steps(address)[..] {
        [.., named, name] if kind.is_none_or(|kind| kind == named.name) && is_name(&name.name) => Ok(address),
        _ => Err(DocumentError::new(kind.unwrap_or("a resource"), "its address is not as Terraform writes it")),
    }
}

fn is_name(text: &str) -> bool {
    !text.contains(|c: char| c.is_whitespace() || c.is_control())
}

/// A number, even if it is in quotes.
pub(super) fn amount(value: &Value) -> Option<f64> {
    scalar(value)?.parse().ok()
}

fn elements(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}
