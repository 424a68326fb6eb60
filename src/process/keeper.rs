//! The keeper: the small, unconfined leader of a worker's process group.
//!
//! It reaps the workers, reports how each ended, and kills the whole group when its socket to the
//! server closes. The kernel closes that socket however the server dies, so nothing outlives it.

use std::io;
use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use rustix::net::{SendFlags, send};
use rustix::process::{Signal, getpid, kill_current_process_group};
use rustix::stdio::{dup2_stderr, dup2_stdin, dup2_stdout, stdin, stdout};

use super::channel::is_readable;
use super::group::{RUNAWAY_GROUP, descendants};
use super::{memory, open_null};

const COUNT_EVERY: Duration = Duration::from_millis(500);

/// Splits a process that `Group::spawn` started in two. The parent becomes the keeper and never
/// returns. The child gets its socket to the server, and `/dev/null` for its standard streams.
///
/// # Safety
/// The process must have a single thread.
pub unsafe fn split_off() -> io::Result<OwnedFd> {
    let null = open_null()?;
    let socket = stdout().try_clone_to_owned()?;
    dup2_stdout(&null)?;
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(getpid()))?;
    // SAFETY: the handler makes only async-signal-safe calls, and the caller vouches for the fork.
    let forked = unsafe {
        libc::signal(libc::SIGCHLD, report_exits as *const () as libc::sighandler_t);
        libc::fork()
    };
    if forked < 0 {
        return Err(io::Error::last_os_error());
    }
    if forked == 0 {
        // SAFETY: ignoring the signal makes the kernel reap this worker's discarded copies.
        unsafe { libc::signal(libc::SIGCHLD, libc::SIG_IGN) };
        dup2_stdin(&null)?;
        memory::exit_when_exhausted();
        return Ok(socket);
    }
    drop(socket);
    dup2_stderr(&null)?;
    wait_for_the_end();
    let _ = kill_current_process_group(Signal::KILL);
    std::process::abort()
}

/// Returns when the socket closes, or when the group grows while the server is not watching.
fn wait_for_the_end() {
    let mut next_count = Instant::now() + COUNT_EVERY;
    let mut was_large = false;
    while let Ok(false) = is_readable(stdin(), next_count.saturating_duration_since(Instant::now())) {
        // A signal ended the wait early.
        if Instant::now() < next_count {
            continue;
        }
        let is_large = descendants(getpid(), RUNAWAY_GROUP).len() == RUNAWAY_GROUP;
        if is_large && was_large {
            return;
        }
        was_large = is_large;
        next_count = Instant::now() + COUNT_EVERY;
    }
}

/// Closes the stream on which a worker can explain why it failed to start.
pub fn close_stderr() -> io::Result<()> {
    Ok(dup2_stderr(stdout())?)
}

extern "C" fn report_exits(_signal: libc::c_int) {
    loop {
        let mut status = 0;
        // SAFETY: `status` is valid for the call.
        let pid = unsafe { libc::waitpid(-1, &raw mut status, libc::WNOHANG) };
        if pid <= 0 {
            return;
        }
        let report = [pid, status].map(i32::to_le_bytes);
        // A server that is not listening must not hold up the keeper.
        let _ = send(stdin(), report.as_flattened(), SendFlags::DONTWAIT);
    }
}
