//! A script's variables, and what is still known of them after a branch.

use std::collections::{BTreeMap, BTreeSet};

use crate::user_data::unpack::Work;
use crate::user_data::{Problem, UNKNOWN};

/// Stands between the elements of an array.
pub(super) const ELEMENT_BREAK: char = '\u{1f}';

#[derive(Clone, Debug, Default)]
pub(in crate::user_data) struct Variables {
    values: BTreeMap<String, String>,
    exported: BTreeSet<String>,
    /// Whether `set -a` is on.
    pub(super) exports_all: bool,
    /// Whether a file that we cannot see was sourced, so that any variable may be set.
    pub(super) open: bool,
    /// Whether a function may have been defined. Its body is followed where it stands, not where it is called.
    pub(in crate::user_data) has_functions: bool,
}

/// The length of the variable name at the start of a text.
pub(super) fn name_length(text: &str) -> usize {
    text.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || *byte == b'_').count()
}

/// `NAME=value` or `NAME+=value`: the name, whether it appends, and the value.
pub(super) fn assignment(word: &str) -> Option<(&str, bool, &str)> {
    let (name, rest) = word.split_at(name_length(word));
    let value = rest.strip_prefix("+=").or_else(|| rest.strip_prefix('='))?;
    (!name.is_empty()).then_some((name, rest.starts_with('+'), value))
}

impl Variables {
    pub(in crate::user_data) fn get(&self, name: &str) -> Option<&str> {
        self.values.get(name).map(String::as_str)
    }

    pub(in crate::user_data) fn set(&mut self, name: &str, value: &str) {
        self.values.insert(name.to_owned(), value.to_owned());
    }

    /// Whether nothing but the assignments that were followed, in that order, can have set them.
    pub(in crate::user_data) fn are_certain(&self) -> bool {
        !self.open && !self.has_functions
    }

    pub(super) fn assign(&mut self, word: &str) {
        match assignment(word) {
            Some((name, true, value)) => self.values.entry(name.to_owned()).or_default().push_str(value),
            Some((name, false, value)) => self.set(name, value),
            None => {}
        }
    }

    /// Takes `NAME` or `NAME=value`.
    pub(super) fn declare(&mut self, word: &str, export: bool) {
        self.assign(word);
        if export {
            self.exported.insert(word[..name_length(word)].to_owned());
        }
    }

    pub(super) fn snapshot(&self, work: &mut Work) -> Result<Self, Problem> {
        let texts = self.values.iter().flat_map(|(name, value)| [name, value]).chain(&self.exported);
        work.spend(texts.map(|text| text.len() + 8).sum())?;
        Ok(self.clone())
    }

    /// What a child process inherits.
    pub(super) fn into_environment(mut self) -> Self {
        self.values.retain(|name, _| self.exports_all || self.exported.contains(name));
        self
    }

    /// Keeps only what also holds in `other`, for when either may be the truth.
    pub(super) fn or(&mut self, other: &Self) {
        for name in other.values.keys() {
            self.values.entry(name.clone()).or_default();
        }
        for (name, value) in &mut self.values {
            *value = either(value, other.get(name).unwrap_or_default());
        }
        self.exported.extend(other.exported.iter().cloned());
        self.open |= other.open;
        self.has_functions |= other.has_functions;
    }
}

/// The start that two values share, up to a whole label or flag, and then the unknown.
fn either(one: &str, other: &str) -> String {
    const BREAKS: [char; 3] = [',', ' ', ELEMENT_BREAK];
    if one == other {
        return one.to_owned();
    }
    let shared: usize = one.chars().zip(other.chars()).take_while(|(a, b)| a == b).map(|(c, _)| c.len_utf8()).sum();
    let tails = [&one[shared..], &other[shared..]];
    let next_break = tails.iter().find_map(|tail| tail.chars().find(|c| BREAKS.contains(c)));
    let more = next_break.map(|separator| format!("{separator}{UNKNOWN}")).unwrap_or_default();
    if shared > 0 && tails.iter().all(|tail| tail.is_empty() || tail.starts_with(BREAKS)) {
        return format!("{}{more}", &one[..shared]);
    }
    let whole = one[..shared].rfind([',', ' ', '=', ELEMENT_BREAK]).map_or(0, |at| at + 1);
    format!("{}{UNKNOWN}{more}", &one[..whole])
}

/// A conditional or a loop. Each branch is followed from the same start, as there is no telling which is taken.
pub(super) struct Block {
    start: Variables,
    /// What holds after any of the branches that have ended.
    ended: Option<Variables>,
    has_else: bool,
}

impl Block {
    pub(super) fn open(variables: &Variables, work: &mut Work) -> Result<Self, Problem> {
        Ok(Self { start: variables.snapshot(work)?, ended: None, has_else: false })
    }

    pub(super) fn next_branch(
        &mut self,
        variables: &mut Variables,
        is_else: bool,
        work: &mut Work,
    ) -> Result<(), Problem> {
        let mut branch = std::mem::replace(variables, self.start.snapshot(work)?);
        if let Some(ended) = &self.ended {
            branch.or(&ended.snapshot(work)?);
        }
        self.ended = Some(branch);
        self.has_else |= is_else;
        Ok(())
    }

    pub(super) fn close(self, variables: &mut Variables) {
        let skipped = (!self.has_else).then_some(&self.start);
        self.ended.iter().chain(skipped).for_each(|other| variables.or(other));
    }
}
