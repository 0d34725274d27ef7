//! The status ConfigMap: the report, the stored memory, and operators' requests.
//!
//! A failure to write it stops no scaling. A failure to read it never lifts a pause, and never costs stored memory.

pub(crate) mod config_map;
mod document;
mod memory;
mod reader;
mod saver;
mod writer;

pub(crate) use self::reader::StatusReader;
pub(crate) use self::saver::MemorySaver;
pub(crate) use self::writer::StatusWriter;
