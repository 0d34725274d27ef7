//! Walks the outer levels of YAML documents, and hands on each item as JSON.
//!
//! This is written by hand, over a parser's events, because a dump can be larger than memory. A serde deserializer
//! wants the whole text, and cannot tell apart outputs that follow one another without `---`.

use std::collections::HashSet;
use std::mem;

use granit_parser::Event;

use super::scalar::{Expected, write_string};
use super::source::Source;
use super::transcode::{MERGE_KEY, Transcoder, merge};
use super::yaml_text::{Gauge, NO_BREAK_SPACE, YamlText};
use super::{Envelope, Role, Sink};
use crate::error::{Cause, Fault, Position};
use crate::limits;

/// Reads documents until the text stops being YAML. `aliased` counts what aliases have added to the file.
pub(super) fn split(source: &mut Source, keys: &[String], aliased: &mut usize, sink: &mut Sink) -> Result<(), Fault> {
    let gauge = Gauge::default();
    let start = source.at();
    let events = Transcoder::new(YamlText::new(source, &gauge), &gauge, start, aliased);
    let mut yaml = Yaml { events, keys, sink, json: String::new() };
    loop {
        match yaml.events.next()? {
            Event::StreamEnd { .. } => return Ok(()),
            Event::DocumentStart { .. } => yaml.events.start_document(),
            event if event.is_node() => yaml.document(event, 1)?,
            _ => {}
        }
    }
}

struct Yaml<'a> {
    events: Transcoder<'a>,
    keys: &'a [String],
    sink: &'a mut Sink,
    /// The latest value.
    json: String,
}

/// One output of a command, of the several that may share a top-level mapping.
struct Output {
    envelope: Envelope,
    first_key: Option<String>,
    keys: HashSet<String>,
    /// The key that says whose output it is.
    opener: Option<String>,
    bases: Vec<String>,
    /// Held back until the list ends. If the file is cut short, this item is too, and its error would hide the cause.
    last_item: Option<(String, Position)>,
}

impl Output {
    fn new(at: Position) -> Self {
        Self {
            envelope: Envelope::new(at),
            first_key: None,
            keys: HashSet::new(),
            opener: None,
            bases: Vec::new(),
            last_item: None,
        }
    }

    /// Whether `key` must belong to another output, which was appended without `---`.
    fn ends_at(&self, key: &str, opener: Option<&str>) -> bool {
        let repeated = self.keys.contains(key) && (opener.is_some() || self.first_key.as_deref() == Some(key));
        repeated || opener.zip(self.opener.as_deref()).is_some_and(|(next, current)| next != current)
    }

    fn send(self, sink: &mut Sink) -> Result<(), Fault> {
        if let Some((item, at)) = &self.last_item
            && (self.keys.contains("kind") || !self.bases.is_empty())
        {
            sink.send(Role::Item, item, *at)?;
        }
        let mut json = self.envelope.closed();
        let Envelope { role, at, .. } = self.envelope;
        if !self.bases.is_empty() {
            json = merge(&json, &self.bases).map_err(|cause| cause.at(at))?;
        }
        sink.send(role, &json, at)
    }
}

impl Yaml<'_> {
    /// A mapping, or a sequence of documents. One with an anchor has to be held whole.
    fn document(&mut self, event: Event<'_>, depth: usize) -> Result<(), Fault> {
        let at = self.events.at;
        self.events.start_object();
        match event {
            _ if depth > limits::DEPTH => Err(Cause::TooDeep.at(at)),
            Event::MappingStart { anchor_id: 0, .. } => self.mapping(depth == 1),
            Event::SequenceStart { anchor_id: 0, .. } => {
                let mut empty = true;
                while let Some(event) = self.events.element()? {
                    self.document(event, depth + 1)?;
                    empty = false;
                }
                if empty { self.sink.send(Role::Document, "[]", at) } else { Ok(()) }
            }
            _ => {
                self.value(event, 1)?;
                match self.json.as_str() {
                    "null" => Ok(()),
                    json if depth > 1 || json.starts_with(['{', '[']) => self.sink.send(Role::Document, json, at),
                    json if json.contains(NO_BREAK_SPACE) => Err(Cause::NoBreakSpace.at(at)),
                    _ => Err(Cause::StrayText.at(at)),
                }
            }
        }
    }

    fn mapping(&mut self, is_root: bool) -> Result<(), Fault> {
        let mut output = Output::new(self.events.at);
        while let Some(key) = self.events.key().map_err(|fault| fault.within(output.envelope.text.as_bytes()))? {
            let opener = match &*key {
                "apiVersion" | "kind" => Some("apiVersion"),
                key => self.keys.iter().any(|known| known == key).then_some(key),
            };
            if is_root && output.ends_at(&key, opener) {
                mem::replace(&mut output, Output::new(self.events.at)).send(self.sink)?;
                self.events.start_object();
            }
            output.opener = output.opener.or(opener.map(str::to_owned));
            output.first_key.get_or_insert_with(|| key.to_string());
            self.field(&key, &mut output).map_err(|fault| fault.within(output.envelope.text.as_bytes()))?;
        }
        output.send(self.sink)
    }

    fn field(&mut self, key: &str, output: &mut Output) -> Result<(), Fault> {
        if key != MERGE_KEY && !output.keys.insert(key.to_owned()) {
            return Err(Cause::Yaml(format!("the key {key:?} comes twice; is a `---` missing?")).at(self.events.at));
        }
        let event = self.events.next()?;
        if key == "items" && matches!(event, Event::SequenceStart { anchor_id: 0, .. }) {
            output.envelope.start_items(self.sink)?;
            return self.items(&mut output.last_item);
        }
        self.value(event, 2)?;
        if key == MERGE_KEY {
            output.bases.push(self.json.clone());
            return Ok(());
        }
        let mut quoted = String::new();
        write_string(&mut quoted, key);
        output.envelope.add(&quoted, &self.json)
    }

    fn items(&mut self, last: &mut Option<(String, Position)>) -> Result<(), Fault> {
        while let Some(event) = self.events.element()? {
            if let Some((item, at)) = last.take() {
                self.sink.send(Role::Item, &item, at)?;
                self.json = item;
            }
            let at = self.events.at;
            self.events.start_object();
            self.value(event, 1).map_err(|fault| fault.within(self.json.as_bytes()))?;
            *last = Some((mem::take(&mut self.json), at));
        }
        Ok(())
    }

    fn value(&mut self, event: Event<'_>, depth: usize) -> Result<(), Fault> {
        self.json.clear();
        self.events.write(event, &mut self.json, depth, Expected::Anything).map(drop)
    }
}
