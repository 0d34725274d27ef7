//! A window that slides over a file's text.

use std::io::{self, Cursor, ErrorKind, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use crate::error::{Cause, Fault, Position};

const WINDOW_BYTES: usize = 128 * 1024;
/// How far to look for the first word of a document.
const LOOKAHEAD: usize = 256;
const BOM: &[u8] = "\u{feff}".as_bytes();

/// `kubectl cluster-info dump` puts containers' logs between its lists.
const LOG_START: &[u8] = b"==== START logs for ";
const LOG_END: &[u8] = b"==== END logs for ";

/// The bytes, with gzip undone if they start with its mark.
pub(crate) fn unpacked(mut bytes: impl Read + 'static) -> io::Result<Box<dyn Read>> {
    const GZIP: [u8; 2] = [0x1f, 0x8b];
    let mut start = Vec::new();
    bytes.by_ref().take(GZIP.len() as u64).read_to_end(&mut start)?;
    let is_packed = start == GZIP;
    let whole = Cursor::new(start).chain(bytes);
    Ok(if is_packed { Box::new(MultiGzDecoder::new(whole)) } else { Box::new(whole) })
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ahead {
    End,
    Json,
    Yaml,
    Log,
}

pub(super) struct Source {
    text: Box<dyn Read>,
    window: Vec<u8>,
    start: usize,
    end: usize,
    finished: bool,
    at: Position,
    consumed: usize,
}

impl Source {
    pub(super) fn new(bytes: impl Read + 'static) -> Self {
        let text = Box::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes));
        let window = vec![0; WINDOW_BYTES];
        Self { text, window, start: 0, end: 0, finished: false, at: Position::START, consumed: 0 }
    }

    /// What has been read and not consumed.
    pub(super) fn unread(&self) -> &[u8] {
        &self.window[self.start..self.end]
    }

    /// Where [`unread`](Self::unread) starts.
    pub(super) fn at(&self) -> Position {
        self.at
    }

    pub(super) fn consumed(&self) -> usize {
        self.consumed
    }

    pub(super) fn consume(&mut self, length: usize) {
        self.at = self.at.after(&self.unread()[..length]);
        self.start += length;
        self.consumed += length;
    }

    /// Adds to what is unread. False at the end of the file.
    pub(super) fn read_more(&mut self) -> Result<bool, Fault> {
        if self.start > 0 && !self.finished {
            self.window.copy_within(self.start..self.end, 0);
            self.end -= self.start;
            self.start = 0;
        }
        while !self.finished {
            self.window.resize(self.window.len().max(self.end + WINDOW_BYTES / 2), 0);
            match self.text.read(&mut self.window[self.end..]) {
                Ok(0) => self.finished = true,
                Ok(length) => {
                    self.end += length;
                    return Ok(true);
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) if error.kind() == ErrorKind::UnexpectedEof => return Err(Cause::GzipEndsEarly.into()),
                Err(error) => return Err(error.into()),
            }
        }
        Ok(false)
    }

    /// The next `length` bytes, or all that are left.
    pub(super) fn peek(&mut self, length: usize) -> Result<&[u8], Fault> {
        while self.unread().len() < length && self.read_more()? {}
        Ok(&self.unread()[..length.min(self.unread().len())])
    }

    /// Consumes white space, and gives the byte after it.
    pub(super) fn next_token(&mut self) -> Result<Option<u8>, Fault> {
        loop {
            let spaces = self.unread().len() - self.unread().trim_ascii_start().len();
            self.consume(spaces);
            if let Some(&byte) = self.unread().first() {
                return Ok(Some(byte));
            }
            if !self.read_more()? {
                return Ok(None);
            }
        }
    }

    /// Leaves the next line's indentation, which YAML needs. Files that were joined have a BOM at each joint.
    pub(super) fn skip_blank_lines(&mut self) -> Result<(), Fault> {
        loop {
            let text = self.peek(LOOKAHEAD)?;
            let spaces = text.len() - text.trim_ascii_start().len();
            let blank = match memchr::memrchr2(b'\n', b'\r', &text[..spaces]) {
                _ if text.starts_with(BOM) => BOM.len(),
                Some(line_end) => line_end + 1,
                None if spaces == text.len() => spaces,
                None => 0,
            };
            if blank == 0 {
                return Ok(());
            }
            self.consume(blank);
        }
    }

    /// What the text from here on looks like. YAML may open with a bracket too, but then its keys have no quotes.
    pub(super) fn ahead(&mut self) -> Result<Ahead, Fault> {
        let text = self.peek(LOOKAHEAD)?;
        let text = text.strip_prefix(BOM).unwrap_or(text);
        let mut tokens = text.iter().filter(|byte| !byte.is_ascii_whitespace()).peekable();
        let in_array = tokens.peek() == Some(&&b'[');
        let mut tokens = tokens.skip_while(|&&byte| byte == b'[');
        Ok(match (tokens.next(), tokens.next()) {
            (Some(b'{'), None | Some(b'"' | b'}')) => Ahead::Json,
            (Some(b'{'), _) => Ahead::Yaml,
            _ if in_array => Ahead::Json,
            _ if text.is_empty() => Ahead::End,
            _ if text.starts_with(LOG_START) => Ahead::Log,
            _ => Ahead::Yaml,
        })
    }

    pub(super) fn skip_log(&mut self) -> Result<(), Fault> {
        if !self.skip_past(LOG_END)? {
            return Err(Cause::EndsEarly.at(self.at));
        }
        self.skip_past(b"\n").map(drop)
    }

    fn skip_past(&mut self, mark: &[u8]) -> Result<bool, Fault> {
        loop {
            if let Some(found) = memchr::memmem::find(self.unread(), mark) {
                self.consume(found + mark.len());
                return Ok(true);
            }
            self.consume(self.unread().len().saturating_sub(mark.len() - 1));
            if !self.read_more()? {
                return Ok(false);
            }
        }
    }

    /// The next `length` bytes, which must have been read.
    pub(super) fn text(&self, length: usize) -> Result<&str, Fault> {
        let bytes = &self.unread()[..length];
        str::from_utf8(bytes).map_err(|error| Cause::NotText.at(self.at.after(&bytes[..error.valid_up_to()])))
    }
}
