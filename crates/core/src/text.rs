//! Keeps users' text from acting on a terminal or a shell.

use std::borrow::Cow;
use std::fmt::Write;

/// Control characters, and those that reorder or break a line.
fn acts_on_a_terminal(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The text with its control characters written as escapes, so that it cannot move a terminal's cursor.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(acts_on_a_terminal) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if acts_on_a_terminal(c) { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    Cow::Owned(shown)
}

/// One word of a shell command, on one line and free of control characters.
pub(crate) fn shell_word(word: &str) -> String {
    if !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:=,@+".contains(c)) {
        return word.to_owned();
    }
    if !word.contains(acts_on_a_terminal) {
        return format!("'{}'", word.replace('\'', r"'\''"));
    }
    // The quote is written as a number too, so that a shell without $'…' still sees one word.
    let mut quoted = String::from("$'");
    for byte in word.bytes() {
        if (b' '..=b'~').contains(&byte) && !b"'\\".contains(&byte) {
            quoted.push(char::from(byte));
        } else {
            let _ = write!(quoted, "\\{byte:03o}");
        }
    }
    quoted + "'"
}

/// A hash that stays the same across restarts and releases (FNV-1a), for what is stored.
pub(crate) fn stable_hash(text: &str) -> u64 {
    text.bytes().fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}

/// "1 node", "2 nodes".
pub(crate) fn counted(count: impl TryInto<u64>, noun: &str) -> String {
    match count.try_into().unwrap_or_default() {
        1 => format!("1 {noun}"),
        count => format!("{count} {noun}s"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_cannot_break_out_of_its_quotes() {
        assert_eq!(shell_word("web-1a"), "web-1a");
        assert_eq!(shell_word(""), "''");
        assert_eq!(shell_word("a'; $(id)"), r"'a'\''; $(id)'");
        assert_eq!(shell_word("a\n'\u{1b}"), r"$'a\012\047\033'");
    }

    #[test]
    fn control_characters_are_shown() {
        assert_eq!(printable("a\u{1b}[2J\r\u{202e}é"), r"a\u{1b}[2J\r\u{202e}é");
    }
}
