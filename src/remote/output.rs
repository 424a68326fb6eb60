//! What a server's program writes: its messages, up to a limit, and the end of its stderr.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt, DuplexStream};

use super::error::{Cause, Failure};
use super::repair::repaired;
use crate::text::suffix;

/// What a server may send from one request to the next.
pub const MAX_BYTES: usize = 512 << 20;
pub const MAX_MESSAGES: usize = 30_000;
/// Each message counts as this many bytes besides its own, so that one counter enforces both limits.
const BYTES_PER_MESSAGE: usize = MAX_BYTES / MAX_MESSAGES;

const READ_BYTES: usize = 64 << 10;
const KEPT_STDERR_BYTES: usize = 2000;
const SHOWN_STDERR_CHARS: usize = 800;
/// The last words of a program may still be in the pipe when its failure is noticed.
const STDERR_DELAY: Duration = Duration::from_millis(30);

#[derive(Default)]
pub struct Output {
    bytes: AtomicUsize,
    stderr: Mutex<Vec<u8>>,
}

impl Output {
    pub fn begin_request(&self) {
        self.bytes.store(0, Ordering::Relaxed);
    }

    fn is_flooded(&self) -> bool {
        self.bytes.load(Ordering::Relaxed) > MAX_BYTES
    }

    /// Repairs each message and passes it on, until the output ends or passes the limit.
    pub async fn forward_messages(self: Arc<Self>, mut stdout: impl AsyncRead + Unpin, mut sink: DuplexStream) {
        let mut block = vec![0; READ_BYTES];
        let mut pending = Vec::new();
        while let Ok(length @ 1..) = stdout.read(&mut block).await {
            let mut rest = &block[..length];
            let messages = bytecount::count(rest, b'\n');
            self.bytes.fetch_add(length + messages * BYTES_PER_MESSAGE, Ordering::Relaxed);
            if self.is_flooded() {
                return;
            }
            while let Some(end) = memchr::memchr(b'\n', rest) {
                pending.extend_from_slice(&rest[..=end]);
                rest = &rest[end + 1..];
                let message = repaired(std::mem::take(&mut pending));
                if sink.write_all(message.as_bytes()).await.is_err() {
                    return;
                }
            }
            pending.extend_from_slice(rest);
        }
        // A server that exits may leave the LF off its last message.
        if pending.ends_with(b"}") {
            let _ = sink.write_all(repaired(pending).as_bytes()).await;
        }
    }

    pub async fn keep_stderr_tail(self: Arc<Self>, mut stderr: impl AsyncRead + Unpin) {
        let mut block = vec![0; READ_BYTES];
        while let Ok(length @ 1..) = stderr.read(&mut block).await {
            let mut tail = self.stderr.lock();
            tail.extend_from_slice(&block[..length]);
            let excess = tail.len().saturating_sub(KEPT_STDERR_BYTES);
            tail.drain(..excess);
        }
    }

    /// Adds what the output says about a failure.
    pub async fn explain(&self, cause: Cause) -> Failure {
        if self.is_flooded() {
            return Cause::Flooded.into();
        }
        tokio::time::sleep(STDERR_DELAY).await;
        let printed = match String::from_utf8_lossy(&self.stderr.lock()).trim() {
            "" => None,
            text => Some(suffix(text, SHOWN_STDERR_CHARS).to_owned()),
        };
        Failure { cause, printed }
    }
}
