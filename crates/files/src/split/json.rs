//! Walks the outer levels of a JSON document, and leaves each item in one piece.
//!
//! This is written by hand because a dump can be larger than memory. serde_json either takes a whole slice, or reads a
//! stream several times more slowly. So only the list around the items is walked here, and serde_json parses each item.

use serde::de::IgnoredAny;

use super::extent::{Extent, Progress};
use super::source::Source;
use super::{Envelope, Role, Sink};
use crate::error::{Cause, Fault};
use crate::limits;

/// Reads one document.
pub(super) fn split(source: &mut Source, sink: &mut Sink) -> Result<(), Fault> {
    Json { source, sink }.document(1)
}

struct Json<'a> {
    source: &'a mut Source,
    sink: &'a mut Sink,
}

impl Json<'_> {
    /// An object, or an array of documents.
    fn document(&mut self, depth: usize) -> Result<(), Fault> {
        let opener = self.token()?;
        let at = self.source.at();
        match opener {
            _ if depth > limits::DEPTH => Err(Cause::TooDeep.at(at)),
            b'[' => match self.entries(b']', |json| json.document(depth + 1))? {
                0 => self.sink.send(Role::Document, "[]", at),
                _ => Ok(()),
            },
            b'{' => {
                let mut envelope = Envelope::new(at);
                let read = self.entries(b'}', |json| json.field(&mut envelope));
                read.map_err(|fault| fault.within(envelope.text.as_bytes()))?;
                envelope.text.push('}');
                self.sink.send(envelope.role, &envelope.text, at)
            }
            _ => {
                let scalar = self.checked_value()?;
                self.sink.send(Role::Document, &scalar, at)
            }
        }
    }

    fn field(&mut self, envelope: &mut Envelope) -> Result<(), Fault> {
        if self.token()? != b'"' {
            return Err(self.unexpected("expected a key in double quotes"));
        }
        let key = self.checked_value()?;
        if self.token()? != b':' {
            return Err(self.unexpected("expected `:`"));
        }
        self.source.consume(1);
        if self.token()? == b'[' && key == r#""items""# {
            envelope.start_items(self.sink)?;
            return self.entries(b']', Self::item).map(drop);
        }
        envelope.add(&key, &self.checked_value()?)
    }

    fn item(&mut self) -> Result<(), Fault> {
        let length = self.measure()?;
        let text = self.source.text(length).map_err(|fault| fault.within(self.source.unread()))?;
        self.sink.send(Role::Item, text, self.source.at())?;
        self.source.consume(length);
        Ok(())
    }

    /// Reads from an opening bracket to its `closer`, and counts the entries between.
    fn entries(&mut self, closer: u8, mut entry: impl FnMut(&mut Self) -> Result<(), Fault>) -> Result<usize, Fault> {
        self.source.consume(1);
        let mut count = 0;
        while self.token()? != closer {
            if count > 0 {
                if self.token()? != b',' {
                    return Err(self.unexpected(&format!("expected `,` or `{}`", char::from(closer))));
                }
                self.source.consume(1);
                if self.token()? == closer {
                    return Err(self.unexpected("trailing comma"));
                }
            }
            entry(self)?;
            count += 1;
        }
        self.source.consume(1);
        Ok(count)
    }

    fn checked_value(&mut self) -> Result<String, Fault> {
        let length = self.measure()?;
        let text = self.source.text(length)?.to_owned();
        serde_json::from_str::<IgnoredAny>(&text).map_err(|error| Fault::in_json(&error, b"", self.source.at()))?;
        self.source.consume(length);
        Ok(text)
    }

    /// Reads all of the next value, and gives its length.
    fn measure(&mut self) -> Result<usize, Fault> {
        let mut extent = Extent::default();
        let cause = loop {
            match extent.advance(self.source.unread()) {
                Progress::Ends(length) => return Ok(length),
                Progress::TooDeep => break Cause::TooDeep,
                Progress::NeedsMore if self.source.unread().len() > limits::OBJECT_BYTES => break Cause::TooLarge,
                Progress::NeedsMore if !self.source.read_more()? => break Cause::EndsEarly,
                Progress::NeedsMore => {}
            }
        };
        // A lost quote or bracket looks like any of these, and only a real parser can point at it.
        let text = self.source.unread();
        let at = self.source.at();
        Err(match (serde_json::Deserializer::from_slice(text).into_iter::<IgnoredAny>().next(), cause) {
            (Some(Err(error)), _) if !error.is_eof() => Fault::in_json(&error, text, at),
            (_, Cause::EndsEarly) => Cause::EndsEarly.at(at.after(text)).within(text),
            (_, cause) => cause.at(at).within(text),
        })
    }

    fn token(&mut self) -> Result<u8, Fault> {
        self.source.next_token()?.ok_or_else(|| Cause::EndsEarly.at(self.source.at()))
    }

    fn unexpected(&self, problem: &str) -> Fault {
        Cause::Json(problem.to_owned()).at(self.source.at())
    }
}
