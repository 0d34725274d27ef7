//! Finds what a tag's key was meant to be.
//!
//! A key is compared word by word, so that case and separators do not count. Each fixed segment may be a plural
//! and two edits off. What follows the fixed segments is the user's own, and is never changed.

use super::values::OPTIONS;
use super::{Kind, TEMPLATE};

const MAX_EDITS: usize = 2;
/// Twice what AWS allows. A longer key is no slip of the hand, and is not compared.
const MAX_KEY_BYTES: usize = 256;

fn is_separator(c: char) -> bool {
    !c.is_alphanumeric()
}

/// The letters and digits alone, in lower case.
pub(super) fn squashed(text: &str) -> String {
    text.chars().filter(|c| !is_separator(*c)).flat_map(char::to_lowercase).collect()
}

/// How many edits make `text` of a fixed segment, if it is near enough.
pub(super) fn edits(text: &str, segment: &str) -> Option<usize> {
    let text = squashed(text);
    let segment = squashed(segment);
    if text.len().abs_diff(segment.len()) > 4 * MAX_EDITS {
        return None;
    }
    let singular = |word: &'_ str| word.strip_suffix('s').unwrap_or(word).to_owned();
    let edits = strsim::osa_distance(&text, &segment).min(strsim::osa_distance(&singular(&text), &singular(&segment)));
    (edits <= MAX_EDITS).then_some(edits)
}

/// Takes the words that best spell a segment off the front of `text`. Gives the edits and the rest.
fn strip<'k>(text: &'k str, segment: &str) -> Option<(usize, &'k str)> {
    let word_ends = text.match_indices(is_separator).map(|(end, _)| end).chain([text.len()]);
    let (edits, end) = word_ends.filter_map(|end| Some((edits(&text[..end], segment)?, end))).min()?;
    Some((edits, text[end..].trim_start_matches(is_separator).trim_end()))
}

/// Splits a key around `cluster-autoscaler`, in any spelling: the domain, and what follows.
pub(super) fn around_autoscaler(key: &str) -> Option<(&str, &str)> {
    // This tag holds a cluster's name, which may well begin with "autoscaler".
    if key.len() > MAX_KEY_BYTES || key.starts_with("kubernetes.io/cluster/") && !key.contains("/node") {
        return None;
    }
    let word_starts = key.match_indices(is_separator).map(|(at, separator)| at + separator.len());
    let spellings = [0].into_iter().chain(word_starts).filter_map(|start| {
        let (edits, rest) = strip(&key[start..], "cluster-autoscaler")?;
        Some((edits, start, rest))
    });
    let (_, start, rest) = spellings.min()?;
    Some((&key[..start], rest))
}

/// The template tag that this key is, or nearly is: its kind, and the name that it declares.
pub(crate) fn template_tag(key: &str) -> Option<(Kind, &str)> {
    let exact = key.strip_prefix(TEMPLATE).and_then(|rest| rest.split_once('/')).and_then(|(segment, name)| {
        let kind = Kind::ALL.into_iter().find(|kind| kind.segment() == segment)?;
        Some((kind, name.trim_start_matches('/').trim()))
    });
    let (kind, name) = exact.or_else(|| {
        let (_, rest) = strip(around_autoscaler(key)?.1, "node-template")?;
        let kinds = Kind::ALL.into_iter().filter_map(|kind| Some((strip(rest, kind.segment())?, kind)));
        let ((_, name), kind) = kinds.min_by_key(|((edits, _), _)| *edits)?;
        (!name.is_empty()).then_some((kind, name))
    })?;
    if kind != Kind::Option {
        return Some((kind, name));
    }
    let (_, option) = OPTIONS.into_iter().filter_map(|option| Some((edits(name, option)?, option))).min()?;
    Some((kind, option))
}
