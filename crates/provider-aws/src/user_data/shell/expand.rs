//! Expands variables. The output of a command is unknown.

use super::variables::{ELEMENT_BREAK, Variables, name_length};
use crate::user_data::unpack::Work;
use crate::user_data::{MAX_DEPTH, PodLimit, Problem, UNKNOWN};

pub(super) struct Expander<'e> {
    pub variables: &'e Variables,
    pub work: &'e mut Work,
}

impl Expander<'_> {
    /// Expands the `$…` or backquote at the start of `rest`, and moves past it.
    pub(super) fn substitution(&mut self, rest: &mut &str, depth: usize) -> Result<String, Problem> {
        let (opener, after) = rest.split_at(1);
        let (value, after) = if opener == "`" {
            let (command, after) = after.split_once('`').ok_or(Problem::Unclosed)?;
            (PodLimit::output_of(command), after)
        } else if let Some(inner) = after.strip_prefix('(') {
            let (command, after) = bracketed(inner, ')')?;
            (PodLimit::output_of(command), after)
        } else if let Some(inner) = after.strip_prefix('{') {
            let (parameter, after) = bracketed(inner, '}')?;
            (self.parameter(parameter, depth)?, after)
        } else {
            let special = after.starts_with(|c: char| c.is_ascii_digit() || "@*#?$!".contains(c));
            match after.split_at(if special { 1 } else { name_length(after) }) {
                ("", after) => ("$".to_owned(), after),
                (name, after) => (self.parameter(name, depth)?, after),
            }
        };
        *rest = after;
        self.work.spend(value.len())?;
        Ok(value)
    }

    /// What stands between `${` and `}`.
    fn parameter(&mut self, text: &str, depth: usize) -> Result<String, Problem> {
        if depth > MAX_DEPTH {
            return Err(Problem::TooDeep);
        }
        let (name, operator) = text.split_at(name_length(text));
        let value = self.variables.get(name);
        let default = [":-", ":=", "-", "="].into_iter().find_map(|sign| operator.strip_prefix(sign));
        Ok(match (value, default) {
            (Some(""), Some(default)) if operator.starts_with(':') => self.text(&mut { default }, None, depth + 1)?,
            (None, Some(default)) if !self.variables.open => self.text(&mut { default }, None, depth + 1)?,
            (Some(value), Some(_)) => value.to_owned(),
            (Some(value), None) if operator == "[*]" => value.replace(ELEMENT_BREAK, " "),
            (Some(value), None) if ["", "[@]"].contains(&operator) || operator.starts_with(":?") => value.to_owned(),
            _ => UNKNOWN.to_string(),
        })
    }

    /// Expands text as between double quotes, up to the closing `quote` or, without one, to its end.
    pub(super) fn text(&mut self, rest: &mut &str, quote: Option<char>, depth: usize) -> Result<String, Problem> {
        let mut text = String::new();
        while let Some(c) = rest.chars().next() {
            if c == '$' || c == '`' {
                text += &self.substitution(rest, depth)?;
                continue;
            }
            *rest = &rest[c.len_utf8()..];
            match (c, rest.chars().next()) {
                _ if Some(c) == quote => return Ok(text),
                ('\\', Some(next)) if "$`\\\n".contains(next) || Some(next) == quote => {
                    // An escaped line end joins two lines.
                    if next != '\n' {
                        text.push(next);
                    }
                    *rest = &rest[1..];
                }
                _ => text.push(c),
            }
        }
        if quote.is_some() { Err(Problem::Unclosed) } else { Ok(text) }
    }
}

/// Splits at the bracket that closes one already opened.
fn bracketed(text: &str, close: char) -> Result<(&str, &str), Problem> {
    let mut awaited = vec![close];
    let mut characters = text.char_indices().peekable();
    while let Some((at, c)) = characters.next() {
        match (awaited.last(), c) {
            (Some(&closer), _) if c == closer => drop(awaited.pop()),
            (Some('\''), _) => {}
            (_, '\\') => drop(characters.next()),
            (_, '$') => awaited.extend(match characters.next_if(|(_, next)| "({".contains(*next)) {
                Some((_, '(')) => Some(')'),
                opened => opened.map(|_| '}'),
            }),
            (Some('"'), _) => {}
            (_, '"') | (Some(')'), '\'') => awaited.push(c),
            (Some(')'), '(') => awaited.push(')'),
            _ => {}
        }
        if awaited.is_empty() {
            return Ok((&text[..at], &text[at + 1..]));
        }
    }
    Err(Problem::Unclosed)
}
