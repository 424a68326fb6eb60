//! Child processes: starting them, talking to them, and making sure that they end.
//!
//! A `Group` is the server's handle on a keeper and on the processes under it. A `Channel` carries
//! frames to and from one of those.

mod channel;
pub mod command_reaper;
mod group;
pub mod heap;
pub mod keeper;
pub mod memory;
pub mod program;

pub use channel::{Channel, Frame, is_readable};
pub use group::{Group, Pid, RUNAWAY_GROUP, Signal};

const MAX_DESCRIPTORS: u64 = 10_240;

/// Each context that has run a cell holds three descriptors, and the usual soft limit is low.
pub fn raise_descriptor_limit() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

    let limit = getrlimit(Resource::Nofile);
    let wanted = limit.maximum.unwrap_or(u64::MAX).min(MAX_DESCRIPTORS);
    if limit.current.is_some_and(|current| current < wanted) {
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), ..limit });
    }
}

/// A file that is opened later must not take the place of a closed stream, and get what is meant for that.
pub fn fill_closed_streams() {
    use std::os::fd::AsRawFd;

    let null = || std::fs::File::options().read(true).write(true).open("/dev/null").ok();
    std::iter::from_fn(null).take_while(|file| file.as_raw_fd() <= 2).for_each(std::mem::forget);
}

/// An empty folder that only this user can enter, removed when the result is dropped.
pub fn private_folder() -> std::io::Result<tempfile::TempDir> {
    use std::os::unix::fs::PermissionsExt;

    tempfile::Builder::new().prefix("aleph-").permissions(std::fs::Permissions::from_mode(0o700)).tempdir()
}

/// Waits for a signal that asks this process to end, and gives its number.
pub async fn asked_to_end() -> i32 {
    use tokio::signal::unix::{SignalKind, signal};

    let arrival = |number| {
        Box::pin(async move {
            match signal(SignalKind::from_raw(number)) {
                Ok(mut arrivals) => arrivals.recv().await,
                Err(_) => std::future::pending().await,
            };
            number
        })
    };
    futures_util::future::select_all([libc::SIGTERM, libc::SIGINT].map(arrival)).await.0
}

/// Ends this process as the signal would have. If that fails, gives the status that says so.
pub fn die_of(signal: i32) -> i32 {
    // SAFETY: it only restores the default action, and takes it.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
    128 + signal
}
