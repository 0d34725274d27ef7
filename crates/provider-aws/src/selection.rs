//! Which groups are managed.

use std::collections::BTreeMap;

use crate::records::GroupRecord;

/// The groups to manage: those that are named, and those that have every discovery tag.
///
/// The default, with neither, is every group.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Selection {
    /// The least and the greatest size, by name.
    pub(crate) named: BTreeMap<String, (u32, u32)>,
    /// The value that each key must have. `None` takes any.
    pub(crate) tags: BTreeMap<String, Option<String>>,
}

/// A value of `--nodes` or `--node-group-auto-discovery` that does not parse.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{text:?} is not {form}: {cause}")]
pub struct SelectionError {
    text: String,
    form: &'static str,
    cause: &'static str,
}

impl Selection {
    /// Adds a group, as `MIN:MAX:NAME`. The limits replace the group's own.
    ///
    /// # Errors
    /// If the text has another form, or the minimum is above the maximum.
    pub fn nodes(mut self, spec: &str) -> Result<Self, SelectionError> {
        let error = |cause| SelectionError { text: spec.to_owned(), form: "MIN:MAX:NAME", cause };
        let [min, max, name] = spec.splitn(3, ':').collect::<Vec<_>>()[..] else {
            return Err(error("it needs three parts"));
        };
        let size = |text: &str| text.parse::<u32>().map_err(|_| error("the sizes must be whole numbers, from zero up"));
        let min = size(min)?;
        let max = size(max)?;
        if min > max {
            return Err(error("the minimum is above the maximum"));
        }
        if name.is_empty() {
            return Err(error("the name is empty"));
        }
        self.named.insert(name.to_owned(), (min, max));
        Ok(self)
    }

    /// Adds discovery tags, as `asg:tag=KEY,KEY=VALUE`. A group must have all of them, and those added before.
    ///
    /// # Errors
    /// If the text has another form.
    pub fn discovery(mut self, spec: &str) -> Result<Self, SelectionError> {
        let error = |cause| SelectionError { text: spec.to_owned(), form: "asg:tag=KEY[=VALUE],...", cause };
        let tags = spec.strip_prefix("asg:tag=").ok_or_else(|| error("it must begin with asg:tag="))?;
        for tag in tags.split(',') {
            let (key, value) = tag.split_once('=').unwrap_or((tag, ""));
            if key.is_empty() {
                return Err(error("a key is empty"));
            }
            self.tags.insert(key.to_owned(), (!value.is_empty()).then(|| value.to_owned()));
        }
        Ok(self)
    }

    pub(crate) fn is_everything(&self) -> bool {
        self.named.is_empty() && self.tags.is_empty()
    }

    pub(crate) fn includes(&self, group: &GroupRecord) -> bool {
        self.is_everything() || self.named.contains_key(&group.name) || self.discovers(group)
    }

    /// Whether there are discovery tags, and the group has them all.
    pub(crate) fn discovers(&self, group: &GroupRecord) -> bool {
        let has = |(key, wanted): (&String, &Option<String>)| {
            group.tags.get(key).is_some_and(|value| wanted.as_ref().is_none_or(|wanted| wanted == value))
        };
        !self.tags.is_empty() && self.tags.iter().all(has)
    }
}
