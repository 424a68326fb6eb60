//! Readers that watch the bytes that pass through them: for the size limit, for progress and for a cancel.

use std::io::{self, Read};
use std::sync::atomic::{AtomicU64, Ordering};

use super::{IngestError, Options};
use crate::task::Task;
use crate::wording::size;

/// Asking Python whether a task is cancelled takes its lock, so readers ask once in this many bytes.
const CHECK_EVERY_BYTES: u64 = 4 << 20;

fn is_time_to_check(bytes_before: u64, bytes_after: u64) -> bool {
    bytes_before / CHECK_EVERY_BYTES != bytes_after / CHECK_EVERY_BYTES
}

fn stop_if_cancelled(task: &Task) -> io::Result<()> {
    if task.is_cancelled() { Err(io::Error::other(IngestError::Cancelled)) } else { Ok(()) }
}

/// Counts what comes out of a decompressor against the limit, and names the format if that fails.
pub struct Counted<'a, R> {
    pub unpacked: R,
    pub format: &'static str,
    /// Shared by every layer and member of a load.
    pub total_bytes: &'a AtomicU64,
    pub options: &'a Options<'a>,
    pub task: &'a Task,
}

impl<R: Read> Read for Counted<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let damaged = |error| io::Error::other(IngestError::damaged(self.format, error));
        let read = self.unpacked.read(buffer).map_err(damaged)?;
        let before = self.total_bytes.fetch_add(read as u64, Ordering::Relaxed);
        let after = before + read as u64;
        self.options.check_bytes(after).map_err(io::Error::other)?;
        if is_time_to_check(before, after) {
            stop_if_cancelled(self.task)?;
        }
        Ok(read)
    }
}

/// Tells the task how much of a file has been read.
pub struct Progress<'a, R> {
    pub stream: R,
    pub bytes_read: u64,
    pub expected_bytes: Option<u64>,
    pub task: &'a Task,
}

impl<R: Read> Read for Progress<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.stream.read(buffer)?;
        let before = self.bytes_read;
        self.bytes_read += read as u64;
        if is_time_to_check(before, self.bytes_read) {
            let status = format!("read {}", size(before));
            match self.expected_bytes {
                Some(total) => self.task.advance(status, before, total),
                None => self.task.report(status),
            }
            stop_if_cancelled(self.task)?;
        }
        Ok(read)
    }
}
