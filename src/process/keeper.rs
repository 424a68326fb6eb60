//! The keeper: the small, unconfined leader of a worker's process group.
//!
//! It reaps the workers, reports how each ended, and kills the whole group when its line to the
//! server closes. The kernel closes that line however the server dies, so nothing outlives it.

use std::fs::OpenOptions;
use std::io;
use std::os::fd::OwnedFd;

use rustix::process::{Signal, kill_current_process_group};
use rustix::stdio::{dup2_stderr, dup2_stdin, dup2_stdout, stdin, stdout};

/// Splits a process that `Group::spawn` started in two. The parent becomes the keeper and never
/// returns. The child gets its socket to the server, and `/dev/null` for its standard streams.
///
/// # Safety
/// The process must have a single thread.
pub unsafe fn split_off() -> io::Result<OwnedFd> {
    let null = OpenOptions::new().read(true).write(true).open("/dev/null")?;
    let socket = stdout().try_clone_to_owned()?;
    dup2_stdout(&null)?;
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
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
        super::memory::exit_when_exhausted();
        return Ok(socket);
    }
    drop(socket);
    dup2_stderr(&null)?;
    let _ = rustix::io::retry_on_intr(|| rustix::io::read(stdin(), &mut [0]));
    let _ = kill_current_process_group(Signal::KILL);
    std::process::abort()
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
        let _ = rustix::net::send(stdin(), report.as_flattened(), rustix::net::SendFlags::DONTWAIT);
    }
}
