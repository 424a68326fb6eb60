//! Streaming one output of a command into a text.

use std::io::{self, Read};
use std::os::fd::AsFd;
use std::sync::atomic::{AtomicBool, Ordering};

use super::{POLL_INTERVAL, Runner};
use crate::ingest::{self, IngestError, Ingested};
use crate::process::is_readable;

/// More than a pipe holds.
const MAX_BYTES_AFTER_EXIT: usize = 2 << 20;

pub struct Captured {
    pub output: Ingested,
    pub was_cut_off: bool,
}

/// At the size limit the pipe closes, which ends most programs.
pub fn capture(
    runner: &Runner<'_>,
    pipe: Option<impl Read + AsFd>,
    has_exited: &AtomicBool,
) -> Result<Captured, IngestError> {
    let max_bytes = runner.settings.max_file_size;
    let pipe = pipe.ok_or(io::Error::from(io::ErrorKind::BrokenPipe))?;
    let mut limited = UntilExit { pipe, has_exited, bytes_after_exit: 0 }.take(max_bytes);
    let output = ingest::read_output(&mut limited, max_bytes, runner.spool, runner.task)?;
    Ok(Captured { output, was_cut_off: limited.limit() == 0 })
}

/// A pipe that ends with the command, even if a process that could not be killed still holds it.
struct UntilExit<'a, P> {
    pipe: P,
    has_exited: &'a AtomicBool,
    bytes_after_exit: usize,
}

impl<P: Read + AsFd> Read for UntilExit<'_, P> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.bytes_after_exit < MAX_BYTES_AFTER_EXIT {
            let has_exited = self.has_exited.load(Ordering::Relaxed);
            if is_readable(&self.pipe, POLL_INTERVAL)? {
                let read = self.pipe.read(buffer)?;
                if has_exited {
                    self.bytes_after_exit += read;
                }
                return Ok(read);
            }
            if has_exited {
                break;
            }
        }
        Ok(0)
    }
}
