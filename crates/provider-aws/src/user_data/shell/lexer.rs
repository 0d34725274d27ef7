//! Splits a script into simple commands, each expanded as it is reached.

use super::expand::Expander;
use super::variables::{ELEMENT_BREAK, Variables, assignment};
use crate::user_data::Problem;
use crate::user_data::unpack::Work;

#[derive(Debug, Default)]
pub(super) struct Command {
    pub words: Vec<String>,
    /// Its here-document or here-string.
    pub here: Option<String>,
    /// The file that it prints to, and whether it appends.
    pub output: Option<(String, bool)>,
    pub joint: Joint,
}

/// What ties a command to the next.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Joint {
    #[default]
    None,
    Pipe,
    /// `&&` or `||`.
    Condition,
}

pub(super) struct Lexer<'s> {
    rest: &'s str,
    /// Where the script goes on at the end of this line, past its here-documents.
    after_documents: Option<&'s str>,
}

impl<'s> Lexer<'s> {
    pub(super) fn new(script: &'s str) -> Self {
        Self { rest: script, after_documents: None }
    }

    fn take(&mut self, token: &str) -> bool {
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn skip_blanks(&mut self) {
        while self.take(" ") || self.take("\t") || self.take("\\\n") {}
        if self.rest.starts_with('#') {
            self.rest = &self.rest[self.rest.find('\n').unwrap_or(self.rest.len())..];
        }
    }

    pub(super) fn command(&mut self, variables: &Variables, work: &mut Work) -> Result<Option<Command>, Problem> {
        if self.rest.is_empty() {
            return Ok(None);
        }
        let expander = &mut Expander { variables, work };
        let mut command = Command::default();
        loop {
            self.skip_blanks();
            if self.rest.starts_with(";;") {
                // The end of a `case` branch is a command of its own.
                if command.words.is_empty() && self.take(";;") {
                    command.words.push(";;".to_owned());
                }
            } else if self.take("\n") {
                self.rest = self.after_documents.take().unwrap_or(self.rest);
            } else if self.take("&&") || self.take("||") {
                command.joint = Joint::Condition;
            } else if self.take("|") {
                command.joint = Joint::Pipe;
            } else if self.redirection(&mut command, expander)? {
                continue;
            } else if !(self.rest.is_empty() || [";", "&", "(", ")"].into_iter().any(|end| self.take(end))) {
                let is_assignment = assignment(self.rest).is_some();
                let mut words = self.word(expander, !is_assignment)?;
                if let [word] = &mut words[..]
                    && is_assignment
                    && word.ends_with('=')
                    && self.take("(")
                {
                    let elements = self.array(expander)?;
                    if word.ends_with("+=") {
                        word.push(ELEMENT_BREAK);
                    }
                    word.push_str(&elements);
                }
                command.words.append(&mut words);
                continue;
            }
            return Ok(Some(command));
        }
    }

    fn redirection(&mut self, command: &mut Command, expander: &mut Expander<'_>) -> Result<bool, Problem> {
        let operator = self.rest.strip_prefix(|c: char| c.is_ascii_digit() || c == '&').unwrap_or(self.rest);
        let signs = ["<<<", "<<-", "<<", "<&", "<", ">>", ">&", ">|", ">"];
        let Some(sign) = signs.into_iter().find(|sign| operator.starts_with(sign)) else { return Ok(false) };
        let is_standard = self.rest.starts_with(['1', '&', '>']);
        self.rest = &operator[sign.len()..];
        self.skip_blanks();
        let written = self.rest;
        let target = self.word(expander, false)?.concat();
        match sign {
            "<<<" => command.here = Some(target),
            "<<" | "<<-" => {
                let is_literal = written[..written.len() - self.rest.len()].contains(['\'', '"', '\\']);
                let body = self.document(&target, sign == "<<-", expander.work)?;
                command.here = Some(if is_literal { body } else { expander.text(&mut body.as_str(), None, 0)? });
            }
            ">" | ">|" | ">>" if is_standard => command.output = Some((target, sign == ">>")),
            _ => {}
        }
        Ok(true)
    }

    /// The lines after this one, up to the delimiter or the end of the script.
    fn document(&mut self, delimiter: &str, strips_tabs: bool, work: &mut Work) -> Result<String, Problem> {
        let next_line = || self.rest.split_once('\n').map_or("", |(_, rest)| rest);
        let mut rest = self.after_documents.unwrap_or_else(next_line);
        let mut body = String::new();
        while !rest.is_empty() {
            let (line, later_lines) = rest.split_once('\n').unwrap_or((rest, ""));
            rest = later_lines;
            // Templating tools often strip the indent that their source shows.
            if line.trim() == delimiter {
                break;
            }
            body += if strips_tabs { line.trim_start_matches('\t') } else { line };
            body.push('\n');
        }
        work.spend(body.len())?;
        self.after_documents = Some(rest);
        Ok(body)
    }

    /// The elements up to the closing parenthesis.
    fn array(&mut self, expander: &mut Expander<'_>) -> Result<String, Problem> {
        let mut elements: Vec<String> = Vec::new();
        loop {
            self.skip_blanks();
            if self.take(")") {
                return Ok(elements.join(&ELEMENT_BREAK.to_string()));
            }
            let length = self.rest.len();
            if !self.take("\n") {
                elements.extend(self.word(expander, true)?);
            }
            if self.rest.len() == length {
                return Err(Problem::Unclosed);
            }
        }
    }

    /// One word as written. If it `splits`, an unquoted variable or an array makes several of it, or none.
    fn word(&mut self, expander: &mut Expander<'_>, splits: bool) -> Result<Vec<String>, Problem> {
        let mut words = Words::default();
        while let Some(c) = self.rest.chars().next().filter(|c| !" \t\n;&|<>()".contains(*c)) {
            if self.take("'") || self.take("$'") {
                let (text, rest) = self.rest.split_once('\'').ok_or(Problem::Unclosed)?;
                words.current().push_str(text);
                self.rest = rest;
            } else if self.take("\"") {
                let text = expander.text(&mut self.rest, Some('"'), 0)?;
                words.current();
                words.add(&text, |c| splits && c == ELEMENT_BREAK);
            } else if c == '$' || c == '`' {
                let text = expander.substitution(&mut self.rest, 0)?;
                words.add(&text, |c| splits && (c.is_whitespace() || c == ELEMENT_BREAK));
            } else if !self.take("\\\n") {
                self.take("\\");
                let mut characters = self.rest.chars();
                words.current().extend(characters.next());
                self.rest = characters.as_str();
            }
        }
        Ok(words.ended.into_iter().chain(words.current).collect())
    }
}

#[derive(Default)]
struct Words {
    ended: Vec<String>,
    current: Option<String>,
}

impl Words {
    fn current(&mut self) -> &mut String {
        self.current.get_or_insert_default()
    }

    fn add(&mut self, text: &str, is_break: impl Fn(char) -> bool) {
        for c in text.chars() {
            if is_break(c) {
                self.ended.extend(self.current.take());
            } else {
                self.current().push(if c == ELEMENT_BREAK { ' ' } else { c });
            }
        }
    }
}
