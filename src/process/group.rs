//! The server's handle on a keeper and the processes under it.

use std::fs;
use std::io::{self, Read};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

pub use rustix::process::{Pid, Signal};
use rustix::process::{getpgid, getpid, kill_process, kill_process_group};

use super::channel::{Channel, is_readable};

/// A worker and its copies are three at most. A group this large is forking on its own.
pub const RUNAWAY_GROUP: usize = 12;
const PURGE_TIMEOUT: Duration = Duration::from_secs(1);
const PURGE_PAUSE: Duration = Duration::from_millis(2);

/// Dropping it kills every process of the group.
pub struct Group {
    keeper: Child,
    /// The keeper reports exits on it, and kills the group when it closes.
    socket: UnixStream,
    /// A fork of the host inherits this value, and must leave the processes alone.
    owner: Pid,
}

impl Group {
    /// Starts a program that calls `keeper::split_off`, and returns the channel to its worker.
    pub fn spawn(mut command: Command) -> io::Result<(Self, Channel)> {
        let (socket, keeper_end) = UnixStream::pair()?;
        let (channel, worker_end) = Channel::to_child()?;
        command.stdin(OwnedFd::from(keeper_end)).stdout(worker_end).stderr(Stdio::piped());
        let keeper = command.process_group(0).spawn()?;
        Ok((Self { keeper, socket, owner: getpid() }, channel))
    }

    /// Ends a group that failed to start, and returns what it wrote to stderr.
    pub fn last_words(mut self) -> String {
        let _ = kill_process_group(self.leader(), Signal::KILL);
        let mut words = Vec::new();
        if let Some(mut stderr) = self.keeper.stderr.take() {
            let _ = stderr.read_to_end(&mut words);
        }
        String::from_utf8_lossy(&words).trim().to_owned()
    }

    pub fn stop_listening_to_stderr(&mut self) {
        self.keeper.stderr = None;
    }

    fn leader(&self) -> Pid {
        Pid::from_child(&self.keeper)
    }

    /// Workers name their own ids, so an id counts only if it is in the group.
    pub fn holds(&self, pid: Pid) -> bool {
        pid != self.leader() && getpgid(Some(pid)) == Ok(self.leader())
    }

    pub fn signal(&self, pid: Pid, signal: Signal) {
        if self.holds(pid) {
            let _ = kill_process(pid, signal);
        }
    }

    pub fn members(&self, limit: usize) -> Vec<Pid> {
        descendants(self.leader(), limit)
    }

    /// Leaves only the keeper and `spared`, however fast the others fork. False if that failed.
    pub fn purge(&self, spared: Pid) -> bool {
        let _ = kill_process_group(self.leader(), Signal::STOP);
        let _ = kill_process(self.leader(), Signal::CONT);
        let deadline = Instant::now() + PURGE_TIMEOUT;
        // Two are enough to show that it is not alone.
        while self.members(2) != [spared] {
            if Instant::now() > deadline {
                return false;
            }
            for pid in self.members(usize::MAX).into_iter().filter(|&pid| pid != spared) {
                self.signal(pid, Signal::KILL);
            }
            std::thread::sleep(PURGE_PAUSE);
        }
        kill_process_group(self.leader(), Signal::CONT).is_ok()
    }

    /// How `pid` ended, if the keeper reports it within `timeout`.
    pub fn exit_of(&mut self, pid: Pid, timeout: Duration) -> Option<ExitStatus> {
        let mut report = [[0; 4]; 2];
        while is_readable(&self.socket, timeout).ok()? {
            self.socket.read_exact(report.as_flattened_mut()).ok()?;
            let [ended, status] = report.map(i32::from_le_bytes);
            if Pid::from_raw(ended) == Some(pid) {
                return Some(ExitStatus::from_raw(status));
            }
        }
        None
    }
}

/// Up to `limit` of them. Only Linux can list them; elsewhere the policy stops a worker from making any.
pub(super) fn descendants(pid: Pid, limit: usize) -> Vec<Pid> {
    let mut found = children(pid);
    let mut visited = 0;
    while visited < found.len() && found.len() < limit {
        found.extend(children(found[visited]));
        visited += 1;
    }
    found.truncate(limit);
    found
}

fn children(pid: Pid) -> Vec<Pid> {
    let Ok(threads) = fs::read_dir(format!("/proc/{}/task", pid.as_raw_nonzero())) else { return Vec::new() };
    let mut children = Vec::new();
    for thread in threads.flatten() {
        let list = fs::read_to_string(thread.path().join("children")).unwrap_or_default();
        children.extend(list.split_whitespace().filter_map(|id| Pid::from_raw(id.parse().ok()?)));
    }
    children
}

impl Drop for Group {
    fn drop(&mut self) {
        if self.owner == getpid() {
            let _ = kill_process_group(self.leader(), Signal::KILL);
            let _ = self.socket.shutdown(Shutdown::Both);
            let _ = self.keeper.wait();
        }
    }
}
