//! The minder: a fork of the server that stands between it and a program.
//!
//! It is the program's parent and a subreaper, so everything that the program starts ends up under
//! it, even after `setsid`. When the program exits, or the leash is dropped, or the server dies, it
//! kills them all and exits with the program's status. Since the server has threads, the minder
//! makes only async-signal-safe calls.

use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::{AtomicI32, Ordering};
use std::time::Duration;

/// A helper that is about to exit, such as git's maintenance after a commit, gets this many pauses to do so.
const GRACE_PAUSES: usize = 100;
const PAUSE: Duration = Duration::from_millis(1);

static PROGRAM: AtomicI32 = AtomicI32::new(0);

/// Dropping it ends the program and all that it has started.
pub struct KillGuard {
    line: UnixStream,
}

impl KillGuard {
    /// Whether the program left processes running when it exited. The minder has ended them.
    pub fn left_processes(&self) -> bool {
        rustix::net::recv(&self.line, &mut [0], rustix::net::RecvFlags::DONTWAIT).is_ok_and(|(read, _)| read > 0)
    }
}

/// Makes `command` run under a minder, in a session of its own and so without a terminal. Any
/// `pre_exec` that is added later applies to the program alone.
pub fn mind(command: &mut Command) -> io::Result<KillGuard> {
    let (watched, line) = UnixStream::pair()?;
    // SAFETY: from here to `exec` or `_exit`, only async-signal-safe calls are made.
    unsafe {
        command.pre_exec(move || {
            rustix::process::setsid()?;
            #[cfg(target_os = "linux")]
            rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
            match libc::fork() {
                ..0 => Err(io::Error::last_os_error()),
                0 => Ok(rustix::process::setsid().map(drop)?),
                program => watch(program, watched.as_raw_fd()),
            }
        });
    }
    Ok(KillGuard { line })
}

unsafe fn watch(program: i32, line: i32) -> ! {
    PROGRAM.store(program, Ordering::Relaxed);
    // SAFETY: these are plain system calls, on this process's own descriptors and children.
    unsafe {
        libc::dup2(line, 0);
        close_from(1);
        libc::signal(libc::SIGPIPE, libc::SIG_IGN);
        libc::signal(libc::SIGCHLD, reap as *const () as libc::sighandler_t);
        reap(0);
        while libc::read(0, [0u8].as_mut_ptr().cast(), 1) < 0 {}
        finish(128 + libc::SIGKILL)
    }
}

unsafe fn close_from(first: i32) {
    // SAFETY: nothing in the minder uses a descriptor but the first.
    unsafe {
        #[cfg(target_os = "linux")]
        if libc::syscall(libc::SYS_close_range, first, u32::MAX, 0) == 0 {
            return;
        }
        for descriptor in first..super::MAX_DESCRIPTORS as i32 {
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
            finish(if libc::WIFEXITED(status) { libc::WEXITSTATUS(status) } else { 128 + libc::WTERMSIG(status) });
        }
    }
}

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
    unsafe { libc::write(0, [1u8].as_ptr().cast(), 1) };
}

/// Each child that dies hands its own children to the minder, so this goes on until there are none.
fn finish(code: i32) -> ! {
    let mut list = [0u8; 4096];
    // SAFETY: plain system calls; `list` is valid for its length.
    unsafe {
        libc::signal(libc::SIGCHLD, libc::SIG_DFL);
        libc::kill(-PROGRAM.load(Ordering::Relaxed), libc::SIGKILL);
        loop {
            let children = libc::open(c"/proc/thread-self/children".as_ptr(), libc::O_RDONLY);
            let length = libc::read(children, list.as_mut_ptr().cast(), list.len()).max(0) as usize;
            libc::close(children);
            let ids = list[..length]
                .split_inclusive(|&byte| byte == b' ')
                .filter_map(|id| str::from_utf8(id.strip_suffix(b" ")?).ok()?.parse().ok());
            if ids.map(|child| libc::kill(child, libc::SIGKILL)).filter(|&failed| failed == 0).count() == 0 {
                libc::_exit(code);
            }
            libc::wait(std::ptr::null_mut());
        }
    }
}
