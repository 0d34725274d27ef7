//! Text for a person. All of it passes through here, so none of it can act on the terminal.

use std::fmt::Display;
use std::io::{self, Write};

use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};
use nodecast_core::{Finding, Fix, GroupNames, Severity, printable};
use textwrap::{Options, WordSeparator, WordSplitter, WrapAlgorithm};
use unicode_width::UnicodeWidthStr;

use super::Table;
use super::words::counted;
use crate::failure::Failure;

pub(super) const WIDTH: usize = 100;

/// The most entries of a list that can grow with the cluster.
const LIST_LIMIT: usize = 20;

/// Text for standard output is written out whenever there is this much.
const BUFFER_BYTES: usize = 1 << 16;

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
    names: GroupNames,
    is_full: bool,
    /// How writing to standard output has gone. `None` for a page that is kept as a string.
    written: Option<io::Result<()>>,
}

/// A page for standard output.
impl Default for Page {
    fn default() -> Self {
        let coloured = AutoStream::choice(&io::stdout()) != ColorChoice::Never;
        Self { coloured, written: Some(Ok(())), ..Self::in_memory() }
    }
}

/// Breaks lines at spaces only, so that a name or a tag key can be copied.
pub(super) fn wrapping(width: usize) -> Options<'static> {
    Options::new(width)
        .word_separator(WordSeparator::AsciiSpace)
        .word_splitter(WordSplitter::NoHyphenation)
        .wrap_algorithm(WrapAlgorithm::FirstFit)
        .break_words(false)
}

impl Page {
    /// A page without colour, for `into_text`.
    pub(crate) fn in_memory() -> Self {
        Self { text: String::new(), coloured: false, names: GroupNames::default(), is_full: false, written: None }
    }

    /// Has it call groups by these names, except in a fix.
    pub(crate) fn naming(self, names: GroupNames) -> Self {
        Self { names, ..self }
    }

    /// Whether to give every reason and every entry of a list, as `--all` asks.
    pub(crate) fn in_full(self, is_full: bool) -> Self {
        Self { is_full, ..self }
    }

    pub(crate) fn is_full(&self) -> bool {
        self.is_full
    }

    /// Whether the reader has gone, so that more text is of no use.
    pub(crate) fn is_closed(&self) -> bool {
        matches!(self.written, Some(Err(_)))
    }

    pub(crate) fn into_text(self) -> String {
        self.text
    }

    pub(crate) fn print(self) -> Result<(), Failure> {
        match self.written {
            Some(Err(error)) => super::finished(Err(error)),
            _ => super::print(self.text.as_bytes()),
        }
    }

    /// Call it only before a new line is added, since `gap` looks at the last one.
    fn write_out_if_long(&mut self) {
        let Some(written) = self.written.as_mut().filter(|_| self.text.len() >= BUFFER_BYTES) else { return };
        if written.is_ok() {
            *written = io::stdout().write_all(self.text.as_bytes());
        }
        self.text.clear();
    }

    /// A sentence as it is shown.
    fn shown(&self, text: impl Display) -> String {
        printable(&self.names.in_text(&text.to_string())).into_owned()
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
        self.write_out_if_long();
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
        self.wrapped(indent, tone, &self.shown(text));
    }

    /// A note in which a group keeps its own name.
    pub(crate) fn literal_note(&mut self, indent: usize, text: &str) {
        self.wrapped(indent, Tone::Quiet, &printable(text));
    }

    fn wrapped(&mut self, indent: usize, tone: Tone, text: &str) {
        for line in textwrap::wrap(text, wrapping(WIDTH - indent)) {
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
        self.labelled(indent, tone, &self.shown(label), &self.shown(text));
    }

    fn labelled(&mut self, indent: usize, tone: Tone, label: &str, text: &str) {
        let label = format!("{label}:");
        let first_word = text.split(' ').next().unwrap_or_default();
        if indent + label.width() > WIDTH * 2 / 3 || indent + label.width() + 1 + first_word.width() > WIDTH {
            self.wrapped(indent, tone, &label);
            return self.wrapped(indent + 2, Tone::Plain, text);
        }
        let first = " ".repeat(indent + label.width() + 1);
        let rest = " ".repeat(indent + 2);
        let text = textwrap::fill(text, wrapping(WIDTH).initial_indent(&first).subsequent_indent(&rest));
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
                self.labelled(indent, Tone::Good, "fix", &printable(lines.next().unwrap_or_default()));
                lines.for_each(|line| self.unbroken(indent + 2, Tone::Plain, &printable(line)));
            }
            Some(fix) => self.labelled(indent, Tone::Good, "fix", &printable(&fix.text)),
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
        let (head, body) = table.lines(WIDTH - indent, |cell| self.shown(cell));
        head.iter().for_each(|line| self.unbroken(indent, Tone::Quiet, line));
        body.iter().for_each(|line| self.unbroken(indent, Tone::Plain, line));
    }

    /// Writes the start of a long list, and says how much is left.
    pub(crate) fn some_of<T>(&mut self, list: &[T], noun: &str, write: impl FnOnce(&mut Self, &[T])) {
        let shown = self.part_of(list);
        write(self, shown);
        self.left_out(list.len() - shown.len(), noun);
    }

    /// As much of a list as is shown.
    pub(crate) fn part_of<'l, T>(&self, list: &'l [T]) -> &'l [T] {
        if self.is_full { list } else { &list[..list.len().min(LIST_LIMIT)] }
    }

    pub(crate) fn left_out(&mut self, count: usize, noun: &str) {
        if count > 0 {
            self.note(2, format!("And {}; --all lists them.", counted(count, &format!("more {noun}"))));
        }
    }
}
