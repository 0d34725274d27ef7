//! Text for a person. All of it passes through here, so none of it can act on the terminal.

use std::fmt::Display;

use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};
use nodecast_core::{Finding, Fix, Severity, printable};
use textwrap::{Options, WordSeparator, WordSplitter, WrapAlgorithm};
use unicode_width::UnicodeWidthStr;

use super::Table;
use super::words::counted;
use crate::failure::Failure;

pub(super) const WIDTH: usize = 100;

/// The most entries of a list that can grow with the cluster.
const LIST_LIMIT: usize = 20;

#[derive(Clone, Copy)]
pub(crate) enum Tone {
    Plain,
    Strong,
    Quiet,
    Good,
    Warning,
    Bad,
}

pub(crate) struct Page {
    text: String,
    coloured: bool,
}

impl Default for Page {
    fn default() -> Self {
        Self { text: String::new(), coloured: AutoStream::choice(&std::io::stdout()) != ColorChoice::Never }
    }
}

/// Breaks lines at spaces only, so that a name or a tag key can be copied.
fn wrapping(width: usize) -> Options<'static> {
    Options::new(width)
        .word_separator(WordSeparator::AsciiSpace)
        .word_splitter(WordSplitter::NoHyphenation)
        .wrap_algorithm(WrapAlgorithm::FirstFit)
        .break_words(false)
}

impl Page {
    pub(crate) fn without_colour() -> Self {
        Self { text: String::new(), coloured: false }
    }

    pub(crate) fn into_text(self) -> String {
        self.text
    }
    pub(crate) fn print(self) -> Result<(), Failure> {
        super::print(self.text.as_bytes())
    }

    fn push(&mut self, tone: Tone, text: &str) {
        let style = match tone {
            _ if !self.coloured => Style::new(),
            Tone::Plain => Style::new(),
            Tone::Strong => Style::new().bold(),
            Tone::Quiet => Style::new().dimmed(),
            Tone::Good => AnsiColor::Green.on_default(),
            Tone::Warning => AnsiColor::Yellow.on_default(),
            Tone::Bad => AnsiColor::Red.on_default().bold(),
        };
        self.text += &format!("{style}{text}{style:#}");
    }

    fn unbroken(&mut self, indent: usize, tone: Tone, text: &str) {
        self.text += &" ".repeat(indent);
        self.push(tone, text);
        self.text.push('\n');
    }

    /// One empty line, unless there is one already.
    pub(crate) fn gap(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    pub(crate) fn say(&mut self, indent: usize, tone: Tone, text: impl Display) {
        for line in textwrap::wrap(&printable(&text.to_string()), wrapping(WIDTH - indent)) {
            self.unbroken(indent, tone, &line);
        }
    }

    pub(crate) fn line(&mut self, indent: usize, text: impl Display) {
        self.say(indent, Tone::Plain, text);
    }

    pub(crate) fn note(&mut self, indent: usize, text: impl Display) {
        self.say(indent, Tone::Quiet, text);
    }

    pub(crate) fn heading(&mut self, text: impl Display) {
        self.gap();
        self.say(0, Tone::Strong, text);
    }

    /// `label: text`, with further lines set in.
    pub(crate) fn item(&mut self, indent: usize, tone: Tone, label: impl Display, text: impl Display) {
        let label = printable(&format!("{label}:")).into_owned();
        if indent + label.width() > WIDTH * 2 / 3 {
            self.say(indent, tone, label);
            return self.line(indent + 2, text);
        }
        let first = " ".repeat(indent + label.width() + 1);
        let rest = " ".repeat(indent + 2);
        let text = textwrap::fill(
            &printable(&text.to_string()),
            wrapping(WIDTH).initial_indent(&first).subsequent_indent(&rest),
        );
        self.text += &" ".repeat(indent);
        self.push(tone, &label);
        self.unbroken(0, Tone::Plain, text.get(first.len() - 1..).unwrap_or_default());
    }

    /// A command or a snippet is never wrapped, and has its lines to itself, so that it can be pasted.
    pub(crate) fn fix(&mut self, indent: usize, fix: Option<&Fix>) {
        match fix {
            Some(fix) if fix.is_command => {
                self.unbroken(indent, Tone::Good, "fix:");
                self.unbroken(indent + 2, Tone::Plain, &printable(&fix.text));
            }
            Some(fix) if fix.is_snippet => {
                let mut lines = fix.text.lines();
                self.item(indent, Tone::Good, "fix", lines.next().unwrap_or_default());
                lines.for_each(|line| self.unbroken(indent + 2, Tone::Plain, &printable(line)));
            }
            Some(fix) => self.item(indent, Tone::Good, "fix", &fix.text),
            None => {}
        }
    }

    pub(crate) fn finding(&mut self, indent: usize, finding: &Finding) {
        let tone = if finding.severity == Severity::Error { Tone::Bad } else { Tone::Warning };
        let place = finding.group.as_ref().map(|group| format!(" on {group}")).unwrap_or_default();
        self.say(indent, tone, format!("{} {}{place}", finding.severity, finding.code));
        self.line(indent + 2, &finding.message);
        self.fix(indent + 2, finding.fix.as_ref());
    }

    pub(crate) fn table(&mut self, indent: usize, table: &Table) {
        let (head, body) = table.lines(WIDTH - indent);
        head.iter().for_each(|line| self.unbroken(indent, Tone::Quiet, line));
        body.iter().for_each(|line| self.unbroken(indent, Tone::Plain, line));
    }

    /// Writes the start of a long list, and says how much is left.
    pub(crate) fn some_of<T>(&mut self, list: &[T], noun: &str, write: impl FnOnce(&mut Self, &[T])) {
        write(self, &list[..list.len().min(LIST_LIMIT)]);
        if list.len() > LIST_LIMIT {
            self.note(
                2,
                format!("And {}; -o json has them all.", counted(list.len() - LIST_LIMIT, &format!("more {noun}"))),
            );
        }
    }
}
