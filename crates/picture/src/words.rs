//! Counts, names and times, as the page shows them.

use std::time::SystemTime;

use itertools::Itertools;
use maud::{Markup, html};
use nodecast_core::{GroupNames, printable};

/// "node" or "nodes".
pub(crate) fn noun(count: usize, singular: &str) -> String {
    if count == 1 { singular.to_owned() } else { format!("{singular}s") }
}

/// "1 node", "2 nodes".
pub(crate) fn counted(count: usize, singular: &str) -> String {
    format!("{count} {}", noun(count, singular))
}

/// "a, b and 4 more".
pub(crate) fn some_of(names: &[&str], most: usize) -> String {
    let shown = names.iter().take(most).join(", ");
    if names.len() > most { format!("{shown} and {} more", names.len() - most) } else { shown }
}

/// A browser breaks a line at any hyphen. Each word is a box here, which breaks only if it is wider than the line.
///
/// Characters that would reorder the text around them are shown as escapes.
pub(crate) fn prose(names: &GroupNames, text: &str) -> Markup {
    html! {
        @for (position, word) in printable(&names.in_text(text)).split(' ').enumerate() {
            @if position > 0 { " " }
            @if word.contains('-') { span.word { (word) } } @else { (word) }
        }
    }
}

pub(crate) fn timestamp(time: SystemTime) -> String {
    let time = jiff::Timestamp::try_from(time);
    time.map(|time| time.strftime("%Y-%m-%d %H:%M:%S UTC").to_string()).unwrap_or_default()
}
