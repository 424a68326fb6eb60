//! Telling the end of a file from a cut that was made while it was being read.

use std::fs::{File, Metadata};
use std::io::{self, Read};

use super::{FileFault, IngestError};

/// Fails instead of ending early, as a log that is rotated with `copytruncate` would.
pub struct WholeFile<'a> {
    file: File,
    when_opened: &'a Metadata,
    bytes_read: u64,
}

impl<'a> WholeFile<'a> {
    pub fn new(file: File, when_opened: &'a Metadata) -> Self {
        Self { file, when_opened, bytes_read: 0 }
    }

    fn was_cut(&self) -> io::Result<bool> {
        if !self.when_opened.is_file() || self.bytes_read >= self.when_opened.len() {
            return Ok(false);
        }
        // A file under /sys is always shorter than it claims.
        let now = self.file.metadata()?;
        Ok(now.len() != self.when_opened.len() || now.modified()? != self.when_opened.modified()?)
    }
}

impl Read for WholeFile<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.file.read(buffer)?;
        self.bytes_read += read as u64;
        if read == 0 && !buffer.is_empty() && self.was_cut()? {
            return Err(io::Error::other(IngestError::from(FileFault::CutShort)));
        }
        Ok(read)
    }
}
