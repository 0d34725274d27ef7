//! Cuts a file into pieces of JSON text, on a thread of its own, while the caller converts the pieces before.

mod extent;
mod json;
mod scalar;
mod source;
mod transcode;
mod yaml;
mod yaml_text;

use std::io::Read;
use std::sync::Arc;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::{mem, thread};

use self::source::{Ahead, Source};
use crate::error::{Cause, Fault, Position};
use crate::limits;

/// Small enough to stay in the processor's cache between the two threads.
const BATCH_BYTES: usize = 96 * 1024;
const BATCHES_IN_FLIGHT: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// A value that stands alone, or in a bare array.
    Document,
    /// The fields that come before a list's `items`.
    ListStart,
    /// One of those items. Its brackets balance, but its syntax is unchecked.
    Item,
    /// The whole list, with `items` empty.
    ListEnd,
}

#[derive(Clone, Copy)]
pub(crate) struct Piece<'t> {
    pub(crate) role: Role,
    pub(crate) text: &'t str,
    pub(crate) at: Position,
}

/// Gives `take` the pieces of a file in order, up to the first fault. `keys` each open a document of the caller's.
pub(crate) fn for_each_piece(
    bytes: Box<dyn Read + Send>,
    keys: Arc<[String]>,
    mut take: impl FnMut(Piece<'_>) -> Result<(), Fault>,
) -> Result<(), Fault> {
    let (sender, batches) = sync_channel(BATCHES_IN_FLIGHT);
    // Not scoped: after a fault, nobody should wait for a thread that is blocked on a pipe.
    let splitter = thread::Builder::new().name("split".to_owned()).spawn(move || {
        let mut sink = Sink { batch: Batch::default(), sender };
        let outcome = split(&mut Source::new(bytes), &keys, &mut sink);
        sink.flush().and(outcome)
    })?;
    for Batch { text, pieces } in batches {
        let mut start = 0;
        for (role, at, end) in pieces {
            take(Piece { role, text: &text[start..end], at })?;
            start = end;
        }
    }
    splitter.join().unwrap_or_else(|_| Err(Cause::Stopped.into()))
}

/// JSON and YAML may follow one another, as when several commands write to one pipe.
fn split(source: &mut Source, keys: &[String], sink: &mut Sink) -> Result<(), Fault> {
    let mut aliased = 0;
    loop {
        source.skip_blank_lines()?;
        match source.ahead()? {
            Ahead::End => return Ok(()),
            Ahead::Json => json::split(source, sink)?,
            Ahead::Log => source.skip_log()?,
            Ahead::Yaml => yaml::split(source, keys, &mut aliased, sink)?,
        }
    }
}

#[derive(Default)]
struct Batch {
    text: String,
    /// Each piece's role, its place in the file, and where it ends in `text`.
    pieces: Vec<(Role, Position, usize)>,
}

struct Sink {
    batch: Batch,
    sender: SyncSender<Batch>,
}

impl Sink {
    fn send(&mut self, role: Role, text: &str, at: Position) -> Result<(), Fault> {
        if self.batch.text.len() + text.len() > self.batch.text.capacity() {
            self.flush()?;
            self.batch.text.reserve(BATCH_BYTES.max(text.len()));
        }
        self.batch.text.push_str(text);
        self.batch.pieces.push((role, at, self.batch.text.len()));
        Ok(())
    }

    fn flush(&mut self) -> Result<(), Fault> {
        Ok(self.sender.send(mem::take(&mut self.batch)).map_err(|_| Cause::Stopped)?)
    }
}

/// A document's top-level fields as JSON, gathered while its `items` stream past.
struct Envelope {
    text: String,
    at: Position,
    role: Role,
}

impl Envelope {
    fn new(at: Position) -> Self {
        Self { text: "{".to_owned(), at, role: Role::Document }
    }

    /// Both are JSON.
    fn add(&mut self, key: &str, value: &str) -> Result<(), Fault> {
        if self.text.len() + value.len() > limits::OBJECT_BYTES {
            return Err(Cause::TooLarge.at(self.at));
        }
        self.text.extend([if self.text.len() > 1 { "," } else { "" }, key, ":", value]);
        Ok(())
    }

    fn start_items(&mut self, sink: &mut Sink) -> Result<(), Fault> {
        if self.role == Role::ListEnd {
            return Err(Cause::ListWithoutKind.at(self.at));
        }
        sink.send(Role::ListStart, &self.closed(), self.at)?;
        self.role = Role::ListEnd;
        self.add(r#""items""#, "[]")
    }

    fn closed(&self) -> String {
        format!("{}}}", self.text)
    }
}
