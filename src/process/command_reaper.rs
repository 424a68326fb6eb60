//! The reaper: a fork of the server that stands between it and a program.
//!
//! It is the program's parent and a subreaper, so everything that the program starts ends up under
//! it, even after `setsid`. When the program exits, or its `KillGuard` is dropped, or the server dies,
//! it kills them all and exits with the program's status. Since the server has threads, the reaper
//! makes only async-signal-safe calls.

use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::{AtomicI32, Ordering};
use std::time::Duration;

use rustix::net::{RecvFlags, recv};

use super::{MAX_DESCRIPTORS, exit_code_for_signal};

/// A helper that is about to exit, such as git's maintenance after a commit, gets this many pauses to do so.
const GRACE_PAUSES: usize = 100;
const PAUSE: Duration = Duration::from_millis(1);

/// The reaper's end of its socket to the server. It has no other descriptor.
const SERVER_SOCKET: i32 = 0;
/// Children that do not fit are listed in the next round.
const CHILD_LIST_BYTES: usize = 4096;

/// The program's process id, for the signal handler.
static PROGRAM: AtomicI32 = AtomicI32::new(0);

/// Dropping it ends the program and all that it has started.
pub struct KillGuard {
    /// The reaper acts when it closes.
    socket: UnixStream,
}

impl KillGuard {
    /// Whether the program left processes running when it exited. The reaper has ended them.
    pub fn left_processes(&self) -> bool {
        recv(&self.socket, &mut [0], RecvFlags::DONTWAIT).is_ok_and(|(read, _)| read > 0)
    }
}

/// Makes `command` run under a reaper, in a session of its own and so without a terminal. Any
/// `pre_exec` that is added later applies to the program alone.
pub fn supervise(command: &mut Command) -> io::Result<KillGuard> {
    let (reapers_end, socket) = UnixStream::pair()?;
    // SAFETY: from here to `exec` or `_exit`, only async-signal-safe calls are made.
    unsafe {
        command.pre_exec(move || {
            rustix::process::setsid()?;
            #[cfg(target_os = "linux")]
            rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
            match libc::fork() {
                ..0 => Err(io::Error::last_os_error()),
                0 => {
                    rustix::process::setsid()?;
                    Ok(())
                }
                program => become_reaper(program, reapers_end.as_raw_fd()),
            }
        });
    }
    Ok(KillGuard { socket })
}

unsafe fn become_reaper(program: i32, socket: i32) -> ! {
    PROGRAM.store(program, Ordering::Relaxed);
    // SAFETY: these are plain system calls, on this process's own descriptors and children.
    unsafe {
        libc::dup2(socket, SERVER_SOCKET);
        close_from(SERVER_SOCKET + 1);
        libc::signal(libc::SIGPIPE, libc::SIG_IGN);
        libc::signal(libc::SIGCHLD, reap as *const () as libc::sighandler_t);
        // The program may have ended before the handler was set.
        reap(libc::SIGCHLD);
        // The server never writes, so this returns when its end closes.
        while libc::read(SERVER_SOCKET, [0u8].as_mut_ptr().cast(), 1) < 0 {}
        kill_all_and_exit(exit_code_for_signal(libc::SIGKILL))
    }
}

unsafe fn close_from(first: i32) {
    // SAFETY: nothing in the reaper uses a descriptor but the first.
    unsafe {
        #[cfg(target_os = "linux")]
        if libc::syscall(libc::SYS_close_range, first, u32::MAX, 0) == 0 {
            return;
        }
        for descriptor in first..MAX_DESCRIPTORS as i32 {
            libc::close(descriptor);
        }
    }
}

extern "C" fn reap(_signal: libc::c_int) {
    let mut status = 0;
    // SAFETY: `status` is valid for the call.
    while let ended @ 1.. = unsafe { libc::waitpid(-1, &raw mut status, libc::WNOHANG) } {
        if ended == PROGRAM.load(Ordering::Relaxed) {
            report_running_children();
            kill_all_and_exit(exit_code(status));
        }
    }
}

fn exit_code(status: libc::c_int) -> i32 {
    if libc::WIFEXITED(status) { libc::WEXITSTATUS(status) } else { exit_code_for_signal(libc::WTERMSIG(status)) }
}

/// Sends the server a byte if any child outlasts the grace period.
fn report_running_children() {
    let mut pauses = 0;
    while pauses < GRACE_PAUSES {
        // SAFETY: no status is asked for.
        match unsafe { libc::waitpid(-1, std::ptr::null_mut(), libc::WNOHANG) } {
            ..0 => return,
            0 => {
                std::thread::sleep(PAUSE);
                pauses += 1;
            }
            _ => {}
        }
    }
    // SAFETY: the byte is valid for the call.
    unsafe { libc::write(SERVER_SOCKET, [1u8].as_ptr().cast(), 1) };
}

/// Each child that dies hands its own children to the reaper, so this goes on until there are none.
fn kill_all_and_exit(code: i32) -> ! {
    // SAFETY: these are plain system calls, on this process's own children.
    unsafe {
        libc::signal(libc::SIGCHLD, libc::SIG_DFL);
        libc::kill(-PROGRAM.load(Ordering::Relaxed), libc::SIGKILL);
        while kill_children() {
            libc::wait(std::ptr::null_mut());
        }
        libc::_exit(code)
    }
}

/// Whether there was any that could be killed.
fn kill_children() -> bool {
    let mut list = [0u8; CHILD_LIST_BYTES];
    // SAFETY: `list` is valid for its length.
    let length = unsafe {
        let file = libc::open(c"/proc/thread-self/children".as_ptr(), libc::O_RDONLY);
        let length = libc::read(file, list.as_mut_ptr().cast(), list.len());
        libc::close(file);
        length.max(0) as usize
    };
    let mut has_killed = false;
    for child in list[..length].split_inclusive(|&byte| byte == b' ').filter_map(whole_id) {
        // SAFETY: it takes no pointer.
        has_killed |= unsafe { libc::kill(child, libc::SIGKILL) } == 0;
    }
    has_killed
}

/// An id without its closing space was cut off, and would name another process.
fn whole_id(entry: &[u8]) -> Option<i32> {
    str::from_utf8(entry.strip_suffix(b" ")?).ok()?.parse().ok()
}
