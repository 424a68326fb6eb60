//! Child processes: starting them, talking to them, and making sure that they end.
//!
//! A `Group` is the server's handle on a keeper and on the processes under it. A `Channel` carries
//! frames to and from one of those. Any other program runs under a reaper, and a `KillGuard` ends it.

mod channel;
pub mod command_reaper;
mod group;
pub mod heap;
pub mod keeper;
pub mod memory;
pub mod program;

use std::fs::{File, Permissions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;

pub use channel::{Channel, Frame, is_readable};
pub use group::{Group, Pid, RUNAWAY_GROUP, Signal};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tempfile::TempDir;
use tokio::signal::unix::{SignalKind, signal};

const MAX_DESCRIPTORS: u64 = 10_240;

/// Each context that has run a cell holds three descriptors, and the usual soft limit is low.
pub fn raise_descriptor_limit() {
    let limit = getrlimit(Resource::Nofile);
    let wanted = limit.maximum.unwrap_or(u64::MAX).min(MAX_DESCRIPTORS);
    if limit.current.is_some_and(|current| current < wanted) {
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), ..limit });
    }
}

/// A file that is opened later must not take the place of a closed stream, and get what is meant for that.
pub fn fill_closed_streams() {
    while let Ok(null) = open_null()
        && null.as_raw_fd() <= libc::STDERR_FILENO
    {
        std::mem::forget(null);
    }
}

fn open_null() -> io::Result<File> {
    File::options().read(true).write(true).open("/dev/null")
}

/// An empty folder that only this user can enter, removed when the result is dropped.
pub fn private_folder() -> io::Result<TempDir> {
    tempfile::Builder::new().prefix("aleph-").permissions(Permissions::from_mode(0o700)).tempdir()
}

/// Waits for a signal that asks this process to end, and gives its number.
pub async fn asked_to_end() -> i32 {
    tokio::select! {
        () = arrival_of(libc::SIGTERM) => libc::SIGTERM,
        () = arrival_of(libc::SIGINT) => libc::SIGINT,
    }
}

/// Waits for ever if the signal cannot be listened for.
async fn arrival_of(number: i32) {
    let Ok(mut arrivals) = signal(SignalKind::from_raw(number)) else { return std::future::pending().await };
    arrivals.recv().await;
}

/// As a shell reports a program that the signal ended.
pub const fn exit_code_for_signal(signal: i32) -> i32 {
    128 + signal
}

/// Ends this process as the signal would have. If that fails, gives the status that says so.
pub fn die_of(signal: i32) -> i32 {
    // SAFETY: it only restores the default action, and takes it.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
    exit_code_for_signal(signal)
}
