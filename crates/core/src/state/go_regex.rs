//! Go's regular expressions, which priority ConfigMaps are written in, spelt for the `regex` crate.
//!
//! In Go `\w`, `\d` and `\s` are ASCII, `\Q…\E` quotes, classes do not nest, and a sign that cannot be an operator where
//! it stands is plain text.

use std::fmt::Write;

use regex::{Regex, RegexBuilder};

/// Far more than a pattern for names needs, and quick to refuse.
const PATTERN_BYTES: usize = 1 << 20;

/// `None` if it is no regular expression, or too large.
pub(super) fn compile(pattern: &str) -> Option<Regex> {
    RegexBuilder::new(&translate(pattern)?).size_limit(PATTERN_BYTES).build().ok()
}

fn translate(pattern: &str) -> Option<String> {
    let mut out = String::new();
    let mut rest = pattern;
    while !rest.is_empty() {
        if let Some(quoted) = rest.strip_prefix(r"\Q") {
            let (text, after) = quoted.split_once(r"\E").unwrap_or((quoted, ""));
            out += &regex::escape(text);
            rest = after;
        } else if let Some(class) = rest.strip_prefix('[') {
            rest = class;
            translate_class(&mut rest, &mut out)?;
        } else if rest.starts_with('{') && !starts_with_repetition(rest) {
            out += r"\{";
            rest = &rest[1..];
        } else {
            match take(&mut rest)? {
                Piece::Plain(sign) => out.push(sign),
                Piece::Single(text) | Piece::Class(text) => out += &text,
            }
        }
    }
    Some(out)
}

/// `rest` starts after the opening bracket, and is left after the closing one.
fn translate_class(rest: &mut &str, out: &mut String) -> Option<()> {
    out.push('[');
    if let Some(negated) = rest.strip_prefix('^') {
        out.push('^');
        *rest = negated;
    }
    loop {
        if let Some((name, after)) = rest.strip_prefix("[:").and_then(|named| named.split_once(":]")) {
            write!(out, "[:{name}:]").ok()?;
            *rest = after;
        } else {
            let first = take(rest)?;
            let may_start_range = !matches!(first, Piece::Class(_));
            *out += &first.in_class();
            if let Some(end) = rest.strip_prefix('-').filter(|end| may_start_range && !end.starts_with(']')) {
                *rest = end;
                write!(out, "-{}", take(rest)?.in_class()).ok()?;
            }
        }
        if let Some(after) = rest.strip_prefix(']') {
            out.push(']');
            *rest = after;
            return Some(());
        }
    }
}

fn starts_with_repetition(text: &str) -> bool {
    let Some((counts, _)) = text[1..].split_once('}') else { return false };
    let (least, most) = counts.split_once(',').unwrap_or((counts, ""));
    !least.is_empty() && least.chars().chain(most.chars()).all(|digit| digit.is_ascii_digit())
}

/// One character or escape of a pattern.
enum Piece {
    Plain(char),
    /// An escape that stands for one character, or for none.
    Single(String),
    /// An escape that stands for a class.
    Class(String),
}

impl Piece {
    fn in_class(self) -> String {
        match self {
            Self::Plain(sign) => regex::escape(&sign.to_string()),
            Self::Single(text) | Self::Class(text) => text,
        }
    }
}

fn take(rest: &mut &str) -> Option<Piece> {
    let mut signs = rest.chars();
    let piece = match signs.next()? {
        '\\' => match signs.next()? {
            'w' => Piece::Class("[[:word:]]".to_owned()),
            'W' => Piece::Class("[[:^word:]]".to_owned()),
            'd' => Piece::Class("[[:digit:]]".to_owned()),
            'D' => Piece::Class("[[:^digit:]]".to_owned()),
            's' => Piece::Class("[[:space:]]".to_owned()),
            'S' => Piece::Class("[[:^space:]]".to_owned()),
            letter @ ('p' | 'P' | 'x') => {
                let text = signs.as_str();
                let length = if text.starts_with('{') { text.find('}')? + 1 } else { 1 + usize::from(letter == 'x') };
                let (argument, after) = text.split_at_checked(length)?;
                signs = after.chars();
                let escape = format!("\\{letter}{argument}");
                if letter == 'x' { Piece::Single(escape) } else { Piece::Class(escape) }
            }
            sign if sign.is_ascii_punctuation() => Piece::Single(regex::escape(&sign.to_string())),
            letter => Piece::Single(format!("\\{letter}")),
        },
        sign => Piece::Plain(sign),
    };
    *rest = signs.as_str();
    Some(piece)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_match_what_they_do_in_go() {
        for (pattern, matching, other) in [
            (r"^spot[\w-.]*$", "spot-a.b", "spot/a"),
            (r"^\Qa.b\E$", "a.b", "axb"),
            (r"^\w{8}-\w{4}-\w{4}-\w{4}-\w{12}$", "1ac2b3d4-0a1b-2c3d-4e5f-0123456789ab", "1ac2b3d4"),
            (r"^\w$", "e", "é"),
            (r"^[a-c[]$", "[", "d"),
            (r"^[a&&b]$", "&", "c"),
            (r"^[^]a]$", "b", "]"),
            (r"^[[:upper:]-]$", "-", "a"),
            (r"^a{,2}\<$", "a{,2}<", "aa<"),
            (r"(?i)^\x41\p{Lu}", "aB", "bB"),
        ] {
            let compiled = compile(pattern).unwrap();
            assert!(compiled.is_match(matching) && !compiled.is_match(other), "{pattern}");
        }
    }

    #[test]
    fn what_go_refuses_is_refused() {
        for pattern in ["*spot*", "(a", "[a", "a\\", "[z-a]", r"\p{L"] {
            assert!(compile(pattern).is_none(), "{pattern}");
        }
    }
}
