//! Holds items that have no kind until the end of their list names it.

use std::io::{self, BufReader, Read, Seek, Write};

use tempfile::SpooledTempFile;

use crate::error::{Cause, Fault, Position};
use crate::limits::MIB;

/// Past this, items go to an unnamed temporary file.
const IN_MEMORY: usize = 8 * MIB;

pub(crate) struct Spool {
    file: SpooledTempFile,
    items: Vec<(Position, usize)>,
}

impl Default for Spool {
    fn default() -> Self {
        Self { file: SpooledTempFile::new(IN_MEMORY), items: Vec::new() }
    }
}

impl Spool {
    pub(crate) fn push(&mut self, text: &str, at: Position) -> Result<(), Fault> {
        self.items.push((at, text.len()));
        Ok(self.file.write_all(text.as_bytes()).map_err(Cause::Spool)?)
    }

    pub(crate) fn replay(mut self, mut take: impl FnMut(&str, Position) -> Result<(), Fault>) -> Result<(), Fault> {
        self.file.rewind().map_err(Cause::Spool)?;
        let mut file = BufReader::new(self.file);
        let mut text = Vec::new();
        for (at, length) in self.items {
            text.resize(length, 0);
            file.read_exact(&mut text).map_err(Cause::Spool)?;
            take(str::from_utf8(&text).map_err(|error| Cause::Spool(io::Error::other(error)))?, at)?;
        }
        Ok(())
    }
}
