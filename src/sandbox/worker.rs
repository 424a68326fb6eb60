//! The server's handle on a running worker: a [`Worker`] takes requests, and its [`WorkerGroup`] has every process
//! that came from it.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::sync::Weak;
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;

use super::protocol::{self, Attachment, Ready, Request};
use super::{Cause, Crash};
use crate::confine::Protection;
use crate::process::{Channel, Group, Pid, RUNAWAY_GROUP, Signal, memory};
use crate::text::Text;

/// Generous, because a loaded machine or a cold disk is no reason to fail.
const START_PATIENCE: Duration = Duration::from_secs(20);
/// How long the keeper may take to report that a worker has died.
const EXIT_PATIENCE: Duration = Duration::from_millis(250);
/// A worker whose private pages are this many times its limit is out of memory.
const MEMORY_OVERSHOOT: u64 = 2;

pub struct WorkerGroup {
    pub processes: Group,
    pub worker: Worker,
}

pub struct Worker {
    pub channel: Channel,
    pub pid: Pid,
    /// The text that it holds as its context.
    pub bound: Weak<Text>,
}

impl WorkerGroup {
    /// A copy of the worker as it is now. It has its own socket, so a frame that the worker leaves
    /// half written dies with the worker.
    pub fn fork(&mut self) -> io::Result<Worker> {
        let (mut channel, socket) = Channel::to_child()?;
        protocol::send_request(&self.worker.channel, &Request::Fork, &Attachment::Descriptor(socket))?;
        let (pid, _) = await_ready(&mut channel, &self.processes)?;
        Ok(Worker { channel, pid, bound: self.worker.bound.clone() })
    }

    /// Kills every process but the worker and `spared`.
    pub fn kill_others(&self, spared: Option<Pid>) {
        for pid in self.processes.members(RUNAWAY_GROUP) {
            if pid != self.worker.pid && Some(pid) != spared {
                self.processes.signal(pid, Signal::KILL);
            }
        }
    }

    /// Checks the limits that the kernel does not enforce.
    pub fn check_limits(&self, max_memory: u64) -> Result<(), Cause> {
        if self.processes.members(RUNAWAY_GROUP).len() == RUNAWAY_GROUP {
            return Err(Cause::Forking);
        }
        // The kernel's limit leaves out pages that were filled and then made read-only.
        if memory::private_bytes(self.worker.pid).is_some_and(|bytes| bytes / MEMORY_OVERSHOOT > max_memory) {
            return Err(Cause::OutOfMemory(max_memory));
        }
        Ok(())
    }

    /// Why the worker's channel gave this error.
    pub fn cause_of(&mut self, error: &io::Error, max_memory: u64) -> Cause {
        let is_alive = matches!(error.kind(), io::ErrorKind::InvalidData | io::ErrorKind::WouldBlock);
        let patience = if is_alive { Duration::ZERO } else { EXIT_PATIENCE };
        match self.processes.exit_of(self.worker.pid, patience) {
            Some(status) if status.code() == Some(memory::OUT_OF_MEMORY) => Cause::OutOfMemory(max_memory),
            Some(status) if status.signal() == Some(libc::SIGKILL) => Cause::Crashed(Crash::Killed),
            Some(status) => Cause::Crashed(Crash::Exited(status)),
            None if is_alive => Cause::Crashed(Crash::Unresponsive(error.to_string())),
            None => Cause::Crashed(Crash::Disconnected),
        }
    }
}

impl Worker {
    /// A healthy worker says nothing between requests.
    pub fn is_waiting(&mut self) -> bool {
        matches!(self.channel.receive_within(Duration::ZERO), Ok(None))
    }

    /// The next event and its text, if one comes before the deadline.
    pub fn event_by<E: DeserializeOwned>(&mut self, deadline: Instant) -> io::Result<Option<(E, String)>> {
        let frame = self.channel.receive_within(deadline.saturating_duration_since(Instant::now()))?;
        frame.map(protocol::read_event).transpose()
    }
}

/// The id of the process that answers on a new channel, and the protection that it probed.
pub fn await_ready(channel: &mut Channel, group: &Group) -> io::Result<(Pid, Option<Protection>)> {
    let deadline = Instant::now() + START_PATIENCE;
    while let Some(patience) = deadline.checked_duration_since(Instant::now()) {
        let Some(frame) = channel.receive_within(patience)? else { continue };
        let (ready, _): (Ready, _) = protocol::read_event(frame)?;
        return match Pid::from_raw(ready.pid.max(0)) {
            Some(pid) if group.holds(pid) => Ok((pid, ready.protection)),
            _ => Err(io::ErrorKind::InvalidData.into()),
        };
    }
    Err(io::ErrorKind::TimedOut.into())
}
