//! User data that cloud-init renders as a Jinja template.
//!
//! An expression becomes a value that is known only at boot. Statements are not followed.

use std::sync::LazyLock;

use regex::Regex;

use super::UNKNOWN;

static HEADER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?i)\A\s*##\s*template:\s*jinja\s*\n").expect("valid"));
static TAG: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?s)\{\{.*?\}\}|\{#.*?#\}").expect("valid"));

/// The text after rendering. `None` if it is no template, or has statements that decide what it says.
pub(super) fn render(text: &str) -> Option<String> {
    let body = &text[HEADER.find(text)?.end()..];
    if body.contains("{%") {
        return None;
    }
    let replace =
        |tag: &regex::Captures<'_>| if tag[0].starts_with("{#") { String::new() } else { UNKNOWN.to_string() };
    Some(TAG.replace_all(body, replace).into_owned())
}
